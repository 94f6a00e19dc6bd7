"""Draws one key's history, with each change linked to its event."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from urllib.parse import urlencode

from kerneldrift.dashboard import marking
from kerneldrift.dashboard.addresses import cell_query, slot_of
from kerneldrift.dashboard.charts.grid import GridRow, Tile, grid
from kerneldrift.dashboard.charts.rendering import FAINT, SERIES_COLOURS, Flag, column_label, hover
from kerneldrift.dashboard.charts.steps import StepLine, step_lines
from kerneldrift.dashboard.fact_readings import ValueCounts
from kerneldrift.dashboard.request_state import session
from kerneldrift.dashboard.templating import lane_label
from kerneldrift.dashboard.tile_states import UNBUILT
from kerneldrift.schema.cells import Cell, Lane
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.respellings import canonical
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries import timeline
from kerneldrift.schema.store.queries.event_filter import EventFilter, Mark, Place, marks
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.store.tables import TrackRow
from kerneldrift.schema.wording import counted, value_of

MAX_LINES = 12
_ABSENT, _NO_OUTPUT, _OTHER = "absent", "no output", "other values"
_NEUTRAL = {_ABSENT: FAINT, _NO_OUTPUT: "rgba(128,140,160,0.05)", UNBUILT: "#3b424e"}


@dataclass(frozen=True)
class FactCharts:
    track: TrackRow
    key: str
    chosen: EventFilter
    columns: Sequence[Column]
    by_lane: Mapping[Lane, Sequence[ValueCounts | None]]

    def lines(self, series: Mapping[Cell, Sequence[int | None]]) -> str:
        """The first MAX_LINES of them."""
        places: dict[Cell, Place] = {
            cell: (cell.lane, (cell.kernel, cell.level)) for cell in list(series)[:MAX_LINES]
        }
        placed = marking.by_place(self._marks, self.chosen.cells, places.values())
        lines = [
            StepLine(
                cell.brief,
                cell_query(cell),
                series[cell],
                _where(_steps(series[cell]), self._links(placed[place], **slot_of(cell))),
            )
            for cell, place in places.items()
        ]
        moved = defaultdict(list)
        for lane, row in self.by_lane.items():
            for x in (x for x, reading in enumerate(row) if reading and reading.moved):
                moved[x].append(lane_label(lane))
        links = self._links(self._marks)
        changes = {
            x: Flag(
                "#7b8696",
                "changed",
                hover(column_label(self.columns[x]), ", ".join(lanes)),
                links[x],
            )
            for x, lanes in moved.items()
        }
        return step_lines(self.columns, self._column_links, lines, changes, self.key)

    def lanes(self) -> str:
        described = _described(self.key, self.by_lane)
        labels = [hover(short_name(column[-1].name)) for column in self.columns]
        blanks = [
            None if timeline.has_build(c) else Tile(UNBUILT, "x", UNBUILT) for c in self.columns
        ]
        placed = marking.by_place(
            self._marks, self.chosen.cells, [(lane, None) for lane in self.by_lane]
        )

        def tile(x: int, reading: ValueCounts, link: str) -> Tile:
            kind, tally = described[id(reading.counts)]
            return Tile(kind, "◆" * reading.moved, f"{labels[x]}<br>{tally}", link)

        rows = []
        for lane, row in self.by_lane.items():
            moved = (bool(own and own.moved) for own in row)
            links = _where(moved, self._links(placed[lane, None], **lane._asdict()))
            tiles = [tile(x, own, links[x]) if own else blanks[x] for x, own in enumerate(row)]
            rows.append(GridRow(lane_label(lane), urlencode(lane._asdict()), tiles))
        rows, colours = _coloured(rows)
        return grid(self.columns, self._column_links, rows, colours, unnamed=_NEUTRAL)

    @cached_property
    def _marks(self) -> list[Mark]:
        """A change is drawn whatever its event's grade or state, so all of those can be reached."""
        every = replace(self.chosen, severity=Severity.INFO, states=(), text=None)
        return marks(session(), every, with_silenced=True)

    @cached_property
    def _column_links(self) -> list[str]:
        return marking.column_links(self.track, self.columns, key=self.key)

    def _links(self, found: Sequence[Mark], **narrowed: str) -> list[str]:
        links = marking.MarkLinks(self.track.name, severity=None, state=None, q=None, fact=self.key)
        placed = zip(self.columns, marking.by_column(self.columns, found), strict=True)
        return [links.unless_wide(column, own, **narrowed) for column, own in placed]


def _steps(values: Sequence[int | None]) -> Iterator[bool]:
    """Whether each point differs from the last that is known."""
    last = None
    for value in values:
        yield last is not None and value not in (None, last)
        last = last if value is None else value


def _where(moved: Iterable[bool], links: Sequence[str]) -> list[str]:
    """An event may touch a cell without moving this fact in it, so a flat point opens its cell."""
    return [link if has_moved else "" for has_moved, link in zip(moved, links, strict=True)]


def _described(
    key: str, by_lane: Mapping[Lane, Sequence[ValueCounts | None]]
) -> dict[int, tuple[str, str]]:
    """Each tally's kind and hover, by its id. Two spellings of a value take the newer's name."""

    @cache
    def meaning(value: str | None) -> object:
        spelt = {} if value is None else canonical({key: value})
        return tuple((k, f.meaning) for k, f in sorted(spelt.items()) if f.meaning is not None)

    # Columns in which a lane is the same share their counts.
    tallies = {id(r.counts): r.counts for row in by_lane.values() for r in reversed(row) if r}
    names: dict[object, str] = {(): _ABSENT}
    described = {}
    for identity, counts in tallies.items():
        present = sorted({names.setdefault(meaning(v), value_of(v, 40)) for v in counts})
        tally = [f"{value_of(v)}: {counted(n, 'cell')}" for v, n in counts.most_common(4)]
        described[identity] = " + ".join(present) or _NO_OUTPUT, hover(*tally)
    return described


def _coloured(rows: Sequence[GridRow]) -> tuple[list[GridRow], dict[str, str]]:
    """The commonest values get a colour each, and the rest share one."""
    kinds = Counter(tile.kind for row in rows for tile in row.tiles if tile)
    common = [kind for kind, _ in kinds.most_common() if kind not in _NEUTRAL]
    colours = dict(zip(common, SERIES_COLOURS, strict=False)) | {_OTHER: "#9aa5b4"} | _NEUTRAL

    def recoloured(tile: Tile | None) -> Tile | None:
        return tile._replace(kind=_OTHER) if tile and tile.kind not in colours else tile

    return [row._replace(tiles=list(map(recoloured, row.tiles))) for row in rows], colours
