"""One unattended run: fetch, collect, time, bisect, mail."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from kerneldrift.jobs.bisection.bisector import Bisector
from kerneldrift.jobs.mail import posting
from kerneldrift.jobs.measure.catching_up import catch_up
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.timer import Timer
from kerneldrift.jobs.project import Project
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.store.records import outbox
from kerneldrift.schema.store.records.runs import finish_run, log_line, note_trouble, start_run


@dataclass
class Night:
    """`faults` holds what could not be done. A tip that does not build is not among them."""

    run_id: int
    event_ids: list[int | None] = field(default_factory=list)
    builds: dict[str, int] = field(default_factory=dict)
    messages_sent: int = 0
    faults: list[InputError | JobError] = field(default_factory=list)


def run_nightly(project: Project, echo: Callable[[str], None]) -> Night:
    """Progress goes to the run's log, and to `echo`."""
    names = project.track_names()
    with alone(project):
        with project.database.writing() as session:
            night = Night(start_run(session, names))

        def report(line: str) -> None:
            echo(line)
            with project.database.writing() as session:
                log_line(session, night.run_id, line)

        project.report = report
        collector = Collector(project)
        timer = Timer(collector)
        for name in names:
            _follow_track(collector, timer, name, night)
        with _contained(project, night):
            with project.judged_database().reading() as session:
                night.event_ids = [item.recorded.id for item in outbox.news(session)]
            posting.queue_digests(project)
            night.messages_sent = posting.deliver(project)
        report("failed" if night.faults else "done")
        with project.database.writing() as session:
            finish_run(session, night.run_id, succeeded=not night.faults)
    return night


def _follow_track(collector: Collector, timer: Timer, name: str, night: Night) -> None:
    project, earlier_faults = collector.project, len(night.faults)
    project.report(f"{name}: starting")
    trouble = None
    with _contained(project, night, name):
        if not catch_up(collector, project.track(name)):
            trouble = "The tip does not build, nor does any new commit that was tried."
    with project.database.writing() as session:
        failed = night.faults[earlier_faults:]
        note_trouble(session, night.run_id, name, str(failed[0]) if failed else trouble)
    if failed:
        return
    with _contained(project, night, name):
        if project.config.timing.nightly:
            timer.time_recent(name)
    with _contained(project, night, name):
        if track := project.track(name).bisectable:
            bisector = Bisector(collector, track, timer=timer)
            bisector.note_suspects()
            bisector.run(track.max_builds)
            night.builds[name] = track.builds


@contextmanager
def _contained(project: Project, night: Night, track: str = "") -> Iterator[None]:
    """Whatever goes wrong in one part, the others still run and the mail still goes out."""
    try:
        yield
    except Exception as error:
        expected = isinstance(error, InputError | JobError | OSError)
        message = f"{track}{track and ': '}{error if expected else repr(error)}"
        night.faults.append((InputError if isinstance(error, InputError) else JobError)(message))
        project.report(message if expected else traceback.format_exc())


@contextmanager
def alone(project: Project) -> Iterator[None]:
    """Keeps nightlies out. The system drops the lock when its holder dies, so it never sticks."""
    lock = FileLock(project.lock_path("nightly"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise JobError("another nightly is still running on this database. It goes on.") from None
    try:
        yield
    finally:
        lock.release()
