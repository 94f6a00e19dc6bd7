"""What every kind of track offers."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from kerneldrift.collector.process import Limits
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.journal import Step
from kerneldrift.schema.revisions import Revision, ToolchainId

if TYPE_CHECKING:
    from kerneldrift.collector.tracks.repository import RepositoryTrack

# Paths by name: clang, flang, llc, opt. The first gives the toolchain its version.
Programs = dict[str, Path]
# Where on a cluster a track's cells can be compiled.
Placement = Literal["coordinator", "any worker", "builder"]


@dataclass(frozen=True)
class BuildNotes:
    """What building has taught one copy of a track, for the coordinator's copy to learn."""

    builds: int = 0
    read_after_all: Sequence[str] = ()
    control_builds: int = 0
    steps: Sequence[Step] = ()


class BuildFailed(Exception):
    """The revision does not build, or its compiler does not start. The message ends the log.

    The machine may still be at fault, which `Track.still_builds` tells.
    """


class RevisionGone(InputError):
    """A commit that the cache has lost and the repository no longer has, as after a force push.

    It cannot be built again, but what was measured of it still stands. A repository that does not
    answer raises JobError instead.
    """


class Track(Protocol):
    """The methods with a body are right for a track that builds nothing."""

    name: str
    kind: str
    """Stored with its history, so that no other kind of track takes that over."""
    placement: Placement

    def default_revisions(self) -> list[Revision]:
        """What `collect` measures when it is given no REF, oldest first."""

    def resolve(self, name: str) -> Revision:
        """Raises InputError for a name that the track does not have."""

    def positions(self, names: Iterable[str]) -> dict[str, int | None]:
        """Where revisions that were measured earlier now stand."""

    def line_id(self) -> str:
        """Changes if positions may have, while this object lives."""
        return ""

    def identify(self, revision: Revision) -> ToolchainId:
        """Cheap: builds nothing, and fetches only a commit that was lost. Raises RevisionGone."""

    def programs(self, revision: Revision) -> AbstractContextManager[Programs]:
        """Downloads or builds the toolchain if need be. Raises BuildFailed, RevisionGone."""

    def still_builds(self, revision: Revision) -> bool:
        """The control after a BuildFailed: whether a revision that built before does so afresh.

        If not, the machine is at fault. Raises RevisionGone.
        """
        return True

    def check(self, limits: Limits) -> str:
        """For `doctor`: a line on what was found. Raises InputError or JobError."""

    @property
    def bisectable(self) -> "RepositoryTrack | None":
        """The commits between its measured revisions, if there are any to build."""
        return None

    def author_address(self, name: str) -> str:
        """Of a revision's author. Empty if it has none."""
        return ""

    def build_notes(self) -> BuildNotes:
        return BuildNotes()

    def learn(self, notes: BuildNotes) -> None:
        return None
