"""Tells a commit that does not build from a machine that cannot, by building one that did."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from kerneldrift.collector.tracks.track import BuildFailed, Programs, Track
from kerneldrift.schema.errors import JobError
from kerneldrift.schema.revisions import Revision, short_name

_ERROR = re.compile(r"\berror\b.*", re.IGNORECASE)
_QUOTED_CHARACTERS = 600


@dataclass(frozen=True)
class Control:
    """`revision` has built before. `proven` holds the errors that are known to be commits' own.

    A control takes as long as a first build, and all commits of a broken stretch fail alike.
    """

    revision: Revision
    proven: frozenset[str] = frozenset()


def error_of(build_log: str) -> str:
    """What two failures with one cause have in common. Empty if the log names no error."""
    found = _ERROR.search(build_log)
    return re.sub(r"\d+", "", found[0]).strip() if found else ""


@contextmanager
def controlled_programs(
    track: Track, revision: Revision, control: Control | None
) -> Iterator[Programs]:
    """Like Track.programs, but raises JobError where the machine is at fault."""
    with ExitStack() as stack:
        try:
            programs = stack.enter_context(track.programs(revision))
        except BuildFailed as failure:
            if control is None or error_of(str(failure)) in control.proven - {""}:
                raise
            if not track.still_builds(control.revision):
                raise JobError(
                    f"{short_name(revision.name)} does not build, but nor does "
                    f"{short_name(control.revision.name)}, which did before. So this machine is at "
                    "fault: nothing was recorded, and the next run tries again. The log ends:\n"
                    f"{str(failure)[-_QUOTED_CHARACTERS:]}"
                ) from None
            # The machine may have been at fault only for a moment.
            programs = stack.enter_context(track.programs(revision))
        yield programs
