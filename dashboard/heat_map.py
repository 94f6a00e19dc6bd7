"""Loads the rows of a track's heat map, with each tile's state and events."""

from collections.abc import Sequence
from dataclasses import dataclass

from kerneldrift.dashboard import marking
from kerneldrift.dashboard.coverage import FAILING
from kerneldrift.dashboard.fact_readings import Samples
from kerneldrift.dashboard.lane_histories import lane_histories
from kerneldrift.dashboard.paging import Page
from kerneldrift.dashboard.request_state import session
from kerneldrift.dashboard.tile_states import HIDDEN, UNBUILT, Outcomes, quiet_states
from kerneldrift.schema.cell_choice import CellChoice
from kerneldrift.schema.cells import Lane
from kerneldrift.schema.results import Outcome
from kerneldrift.schema.store.queries import timeline
from kerneldrift.schema.store.queries.event_filter import EventFilter, Mark, Place, marks
from kerneldrift.schema.store.queries.fact_history import OUTCOME, distinct_values
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.store.tables import EventRow, TrackRow

MAX_DRAWN_ROWS = 60


@dataclass(frozen=True)
class Row:
    """`hidden` has the events that are silenced, or that the filters leave out."""

    place: Place
    states: list[str | None]
    marks: list[list[Mark]]
    hidden: list[list[Mark]]


@dataclass(frozen=True)
class HeatMap:
    """The rows are those of the page."""

    columns: list[Column]
    lanes: list[Lane]
    page: Page
    rows: list[Row]


def heat_map(track: TrackRow, chosen: EventFilter, most_rows: int) -> HeatMap:
    cells = chosen.cells
    columns = timeline.columns(session(), track.id, chosen.first, chosen.last)
    led = [_lead(track, columns), *columns] if columns else []
    by_lane = {
        lane: _outcomes(samples, cells)
        for lane, samples in lane_histories(led, OUTCOME, cells).items()
    }
    places = _places(by_lane, by_cell=bool(cells.kernels or (cells.language and cells.target)))
    window = Page.requested(len(places), MAX_DRAWN_ROWS, most_rows)
    shown = places[window.window]

    unfiltered = EventFilter(track.name, cells, first=chosen.first, last=chosen.last)
    every = marks(session(), unfiltered, with_silenced=True)
    placed, passing = marking.by_place(every, cells, shown), _heard(every, chosen, unfiltered)
    starts = _new_baselines(track, led)
    blanks = [None if timeline.has_build(column) else UNBUILT for column in columns]
    rows = []
    for place in shown:
        quiet = quiet_states(_of_place(by_lane[place[0]], place), starts)[1:]
        found = marking.by_column(columns, [m for m in placed[place] if m.id in passing])
        hidden = marking.by_column(columns, [m for m in placed[place] if m.id not in passing])
        states = list(map(_state, found, hidden, quiet, blanks))
        rows.append(Row(place, states, found, hidden))
    return HeatMap(columns, list(dict.fromkeys(lane for lane, _ in places)), window, rows)


def _heard(every: Sequence[Mark], chosen: EventFilter, unfiltered: EventFilter) -> set[int]:
    """The ids of those that pass the filters, and are not silenced."""
    heard = {mark.id for mark in every if mark.silenced is None}
    if chosen == unfiltered:
        return heard
    passing = chosen.query(session()).with_only_columns(EventRow.id).order_by(None)
    return heard.intersection(session().scalars(passing))


def _state(
    found: list[Mark], hidden: list[Mark], quiet: str | None, blank: str | None
) -> str | None:
    if found:
        return found[0].severity
    return HIDDEN if hidden and quiet != FAILING else quiet or blank


def _lead(track: TrackRow, columns: Sequence[Column]) -> Column:
    """What the first column's last revision was compared with, if anything."""
    previous = timeline.built_before(session(), track.id, columns[0][-1].position)
    return [previous] if previous else []


def _new_baselines(track: TrackRow, columns: Sequence[Column]) -> set[int]:
    """The single revisions that no recipe has built together with the one before."""
    starts, previous = set(), None
    for index, column in enumerate(columns):
        last = next((point for point in reversed(column) if point.manifest_id), None)
        if previous and last and len(column) == 1:
            is_comparable = timeline.share_a_baseline(session(), track.id, previous, last)
            starts.update([] if is_comparable else [index])
        previous = last or previous
    return starts


def _outcomes(samples: Samples, cells: CellChoice) -> list[Outcomes | None]:
    distinct = {
        identity: {
            (cell.kernel, cell.level): Outcome(str(own[0]))
            for cell, own in values.items()
            if cells.admits(cell)
        }
        for identity, values in distinct_values(samples).items()
    }
    return [distinct[id(sample.values)] if sample else None for sample in samples]


def _places(by_lane: dict[Lane, list[Outcomes | None]], *, by_cell: bool) -> list[Place]:
    places: list[Place] = []
    for lane, row in by_lane.items():
        if cells := set[tuple[str, str]]().union(
            *{id(own): own for own in row[1:] if own}.values()
        ):
            places += [(lane, cell) for cell in sorted(cells)] if by_cell else [(lane, None)]
    return places


def _of_place(row: list[Outcomes | None], place: Place) -> list[Outcomes | None]:
    if (cell := place[1]) is None:
        return row
    alone = {outcome: {cell: outcome} for outcome in Outcome}
    return [alone[own[cell]] if own and cell in own else None for own in row]
