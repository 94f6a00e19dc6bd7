"""The dashboard for any WSGI server: waitress-serve --call kerneldrift.jobs.wsgi:create_app."""

import gc
import os
from collections.abc import Iterator

from flask import Flask

from kerneldrift.collector.kernels.built_in import builtin_kernels
from kerneldrift.collector.kernels.listed import names_one_file
from kerneldrift.collector.programs.request import LEVEL, TARGET
from kerneldrift.dashboard import app
from kerneldrift.dashboard.settings import ConfiguredKernel, Settings
from kerneldrift.jobs import environment
from kerneldrift.jobs.config.sections import Config
from kerneldrift.jobs.project import Project, config_path
from kerneldrift.schema.cells import PROGRAM
from kerneldrift.schema.judge.policy import CellFilter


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
    # Templates keep each page's data in cycles, and freeing ten pages' at once stalls a request.
    gc.set_threshold(15_000)
    return made


def app_for(project: Project) -> Flask:
    token = os.environ.get("KERNELDRIFT_TRIAGE_TOKEN", "").strip() or None
    config = project.config
    settings = Settings(
        project.judged_database(),
        project.policy,
        project.repositories,
        token,
        revisions={
            name: [*(r.clang for r in track.releases), *(c.name for c in track.installed)]
            for name, track in config.tracks.items()
        },
        kernels=tuple(_configured_kernels(config)),
        excluded=tuple(CellFilter(**cells.model_dump()) for cells in config.matrix.exclude),
    )
    return app.create_app(settings)


def _configured_kernels(config: Config) -> Iterator[ConfiguredKernel]:
    """Not from the matrix, which needs sources and SDKs that a web server may lack."""
    builtin = builtin_kernels(config.matrix.extra_targets) if config.builtin_kernels else []
    for kernel in builtin:
        places = tuple(kernel.targets), tuple(kernel.levels), kernel.sides[0]
        yield ConfiguredKernel(kernel.name, kernel.language, *places, kernel.is_timed)
    for entry in config.kernels:
        places = tuple(entry.targets or ()), tuple(entry.levels), entry.sides[0]
        has_many_files = not (entry.source and names_one_file(entry.source))
        yield ConfiguredKernel(
            entry.name,
            entry.language or "",
            *places,
            bool(entry.launch and entry.launch.timed),
            has_many_files,
        )
    for program in config.programs:
        yield ConfiguredKernel(program.name, PROGRAM, (TARGET,), (LEVEL,), "device", True)
