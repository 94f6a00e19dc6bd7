"""The dashboard for any WSGI server: waitress-serve --call kerneldrift.jobs.wsgi:create_app."""

import gc
import os

from flask import Flask

from kerneldrift.dashboard import app
from kerneldrift.dashboard.settings import Settings
from kerneldrift.jobs import environment
from kerneldrift.jobs.project import Project, config_path


def create_app() -> Flask:
    """Reads $KERNELDRIFT_CONFIG, then ./kerneldrift.toml."""
    path = config_path()
    environment.load(path)
    return ready_to_serve(Project(path))


def ready_to_serve(project: Project) -> Flask:
    """Spares the first requests some work that is done once."""
    made = app_for(project)
    for name in made.jinja_env.list_templates():
        made.jinja_env.get_template(name)
    # The collector would otherwise walk every library's objects in the middle of a request.
    gc.freeze()
    return made


def app_for(project: Project) -> Flask:
    token = os.environ.get("KERNELDRIFT_TRIAGE_TOKEN", "").strip() or None
    return app.create_app(
        Settings(project.judged_database(), project.policy, project.repositories, token)
    )
