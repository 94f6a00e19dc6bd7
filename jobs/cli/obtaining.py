"""Gets the results of the REFs that a reading command names, with a progress bar."""

from kerneldrift.jobs.cli.terminal import progress_bar
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.references import Obtained, read_refs
from kerneldrift.jobs.project import Project
from kerneldrift.schema.errors import JobError


def obtain(project: Project, *refs: str) -> list[Obtained]:
    project.database.allow_unsaved_writes()
    with progress_bar() as progress:
        obtained = read_refs(Collector(project, progress), refs)
    project.judged_database()
    return obtained


def obtain_built(project: Project, *refs: str) -> list[Obtained]:
    obtained = obtain(project, *refs)
    for ref, found in zip(refs, obtained, strict=True):
        if (log := found.measurement.build_log) is not None:
            raise JobError(f"{ref} does not build. Its log ends:\n{log[-1500:]}")
    return obtained
