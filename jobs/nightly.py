"""One unattended run: fetch, collect, time, explain, bisect, mail."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from kerneldrift.jobs.bisection.bisector import Bisector
from kerneldrift.jobs.explain.recorded import OpenEvents
from kerneldrift.jobs.mail import posting
from kerneldrift.jobs.measure.catching_up import catch_up
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.timer import Timer
from kerneldrift.jobs.project import Project
from kerneldrift.schema.documents import Document
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.journal import Undone, UndoneKind
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.records import outbox
from kerneldrift.schema.store.records.runs import (
    finish_run,
    log_line,
    note_trouble,
    save_report,
    start_run,
)
from kerneldrift.schema.unfinished_events import unfinished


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

        def save(document: Document) -> None:
            # A busy or full database must not fail a build. The next save has everything.
            with suppress(JobError), project.database.writing() as session:
                save_report(session, night.run_id, document)

        project.report, project.journal.save = report, save
        collector = Collector(project)
        timer, explainer = Timer(collector), OpenEvents(collector)
        for name in names:
            _follow_track(collector, timer, explainer, name, night)
            _note_unfinished_events(project, name, night)
        _mail(project, night)
        report("failed" if night.faults else "done")
        with project.database.writing() as session:
            save_report(session, night.run_id, project.journal.document())
            finish_run(session, night.run_id, succeeded=not night.faults)
    return night


def _follow_track(
    collector: Collector, timer: Timer, explainer: OpenEvents, name: str, night: Night
) -> None:
    project, earlier_faults = collector.project, len(night.faults)
    project.report(f"{name}: starting")
    trouble = None
    with _contained(project, night, "track", name):
        if not catch_up(collector, project.track(name)):
            trouble = "The tip does not build, nor does any new commit that was tried."
    with project.database.writing() as session:
        failed = night.faults[earlier_faults:]
        note_trouble(session, night.run_id, name, str(failed[0]) if failed else trouble)
    if failed:
        return
    with _contained(project, night, "timing", name):
        if project.config.timing.nightly:
            timer.time_recent(name)
    with _contained(project, night, "bisection", name):
        if track := project.track(name).bisectable:
            with _contained(project, night, "explanation", name):
                explainer.explain(name)  # A pass's name is a hint for the search.
            bisector = Bisector(collector, track, timer=timer)
            bisector.note_suspects()
            bisector.run(track.max_builds)
            night.builds[name] = track.builds
            if bisector.ran_out_of_builds:
                reason = f"It needs more builds than max_builds = {track.max_builds} allows a run."
                project.journal.leave(Undone("bisection", name, reason))
    with _contained(project, night, "explanation", name):
        explainer.leave_undone(name, explainer.explain(name))


def _note_unfinished_events(project: Project, name: str, night: Night) -> None:
    """Also after a failure, when there are most."""
    with _contained(project, night, "bisection", name), project.database.reading() as session:
        heard = events.without_changes(session.scalars(events.open_and_unproved(name)))
        is_bisectable = project.repositories[name] is not None
        project.journal.leave(*unfinished(heard, is_bisectable=is_bisectable))


def _mail(project: Project, night: Night) -> None:
    earlier_faults = len(night.faults)
    with _contained(project, night, None):
        with project.judged_database().reading() as session:
            night.event_ids = [item.recorded.id for item in outbox.news(session)]
        posting.queue_digests(project)
        night.messages_sent = posting.deliver(project)
    with project.database.reading() as session:
        queued = len(outbox.pending(session))
    if failed := night.faults[earlier_faults:]:
        project.journal.leave(Undone("mail", None, str(failed[0]), queued))
    elif queued:
        project.journal.leave(Undone("mail", None, "The configuration has no [alerts].", queued))


@contextmanager
def _contained(
    project: Project, night: Night, part: UndoneKind | None, track: str = ""
) -> Iterator[None]:
    """Whatever goes wrong in one part, the others still run and the mail still goes out.

    The journal is told that `part` was left undone. With none, that is up to the caller.
    """
    try:
        yield
    except Exception as error:
        expected = isinstance(error, InputError | JobError | OSError)
        reason = str(error) if expected else repr(error)
        message = f"{track}{track and ': '}{reason}"
        night.faults.append((InputError if isinstance(error, InputError) else JobError)(message))
        if part:
            project.journal.leave(Undone(part, track, reason))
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
