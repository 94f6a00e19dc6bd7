"""The cells that the filters pick at one revision, or at two."""

from dataclasses import dataclass

from kerneldrift.dashboard import parameters
from kerneldrift.dashboard.coverage import PageCoverage
from kerneldrift.dashboard.measured_cells import (
    CellPair,
    RevisionPair,
    cells_of,
    coverage_of,
    manifest_of,
    pair_of,
    ref_of,
)
from kerneldrift.dashboard.request_state import chosen_track, revision_named, session, text
from kerneldrift.schema.store.queries import revisions
from kerneldrift.schema.store.tables import RevisionRow


@dataclass(frozen=True)
class Selection:
    """With no `pair`, the cells have only their new side."""

    after: RevisionRow
    pair: RevisionPair | None
    cells: list[CellPair]

    @classmethod
    def of(cls, before: RevisionRow | None, after: RevisionRow) -> "Selection":
        if before:
            pair = pair_of(before, after)
            return cls(after, pair, pair.cells)
        parameters.note_tracks_shown(after.track.name)
        return cls(after, None, [CellPair(None, own) for own in cells_of(manifest_of(after))])

    @property
    def refs(self) -> dict[str, str]:
        return self.pair.refs if self.pair else {"b": ref_of(self.after)}

    @property
    def is_built(self) -> bool:
        return all(map(manifest_of, [self.after, self.pair.before] if self.pair else [self.after]))

    @property
    def coverage(self) -> PageCoverage:
        if self.pair:
            return self.pair.coverage
        return coverage_of(manifest_of(self.after), ref_of(self.after))


def requested_selection() -> Selection | None:
    """At `b`, by default the track's newest, and at `a` if given. None if nothing is measured."""
    if b := text("b"):
        after: RevisionRow | None = revision_named(b)
    else:
        after = revisions.newest(session(), track.name) if (track := chosen_track()) else None
    before = revision_named(a) if (a := text("a")) else None
    return Selection.of(before, after) if after else None
