"""The dashboard for any WSGI server: waitress-serve --call kerneldrift.jobs.wsgi:create_app."""

import gc
import os

from flask import Flask

from kerneldrift.dashboard import app
from kerneldrift.dashboard.settings import Settings
from kerneldrift.jobs.project import Project, config_path


def create_app() -> Flask:
    """Reads $KERNELDRIFT_CONFIG, then ./kerneldrift.toml."""
    return app_for(Project(config_path()))


def app_for(project: Project) -> Flask:
    token = os.environ.get("KERNELDRIFT_TRIAGE_TOKEN", "").strip() or None
    made = app.create_app(
        Settings(project.judged_database(), project.policy, project.repositories, token)
    )
    # The collector would otherwise walk every library's objects in the middle of a request.
    gc.freeze()
    return made
