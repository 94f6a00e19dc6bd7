"""What every kind of track offers."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from kerneldrift.schema.revisions import Revision, ToolchainId

# clang, and flang where there is one.
Programs = dict[str, Path]


class BuildFailed(Exception):
    """The revision itself does not build. The message is the end of the log."""


class Track(Protocol):
    name: str
    kind: str

    def default_revisions(self) -> list[Revision]:
        """What `collect` measures when it is given no REF, oldest first."""

    def resolve(self, name: str) -> Revision:
        """Raises InputError for a name that the track does not have."""

    def positions(self, names: Iterable[str]) -> dict[str, int | None]:
        """Where revisions that were measured earlier now stand."""

    def line_id(self) -> str:
        """Changes if positions may have, while this object lives."""

    def identify(self, revision: Revision) -> ToolchainId:
        """Cheap: downloads and builds nothing."""

    def programs(self, revision: Revision) -> AbstractContextManager[Programs]:
        """Downloads or builds the toolchain if need be. Raises BuildFailed."""
