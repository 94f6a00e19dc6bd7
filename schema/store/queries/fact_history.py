"""One key's values along a track, from the index.

A long history is summarised by comparing ids, and only the values that are drawn are loaded.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from kerneldrift.schema.cells import Cell, Lane
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries.results import load_cells
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.store.tables import FactColumnRow

OUTCOME = "outcome"
# Keys that hold a symbol's name or its outputs, and so have no history across kernels.
NOT_INDEXED = ("call:", "call-site:", "registration:", "results:")

# None stands for an absent fact. A cell with no output has no values.
Values = list[str | None]
# By column: ids of tables of outcomes and of values. Equal ids mean an equal history.
Passages = tuple[tuple[tuple[int, int], ...], ...]
# The ids of a lane's outcomes and of its values.
_PartIds = tuple[int, int | None]
# A manifest's tables of outcomes and of values.
_State = tuple[dict[str, int], dict[str, int]]


class LaneValues(NamedTuple):
    """A lane at the last revision of a column. `varied`: it changed within the column.

    Columns in which a lane is the same share one `values` object.
    """

    values: dict[Cell, Values]
    varied: bool


def distinct_values(samples: Sequence[LaneValues | None]) -> dict[int, dict[Cell, Values]]:
    """Each `values` object once, by its id."""
    return {id(sample.values): sample.values for sample in samples if sample}


def known_keys(session: Session) -> list[str]:
    """Hops along the index, since DISTINCT would read every manifest's rows."""
    keys = select(func.min(FactColumnRow.key).label("key")).cte(recursive=True)
    following = select(func.min(FactColumnRow.key)).where(FactColumnRow.key > keys.c.key)
    keys = keys.union_all(select(following.scalar_subquery()).where(keys.c.key.is_not(None)))
    return sorted(key for key in session.scalars(select(keys.c.key)) if key)


def passages(session: Session, columns: Sequence[Column], key: str) -> Passages:
    """For each column, the tables that it passes through, the last ones first."""
    manifests = [dict.fromkeys(map(attrgetter("manifest_id"), c[::-1])) for c in columns]
    wanted = {manifest_id for ids in manifests for manifest_id in ids if manifest_id}
    outcomes = _table_ids(session, OUTCOME, wanted)
    facts = outcomes if key == OUTCOME else _table_ids(session, key, wanted)
    return tuple(
        tuple(dict.fromkeys((outcomes[m], facts.get(m, 0)) for m in ids if m in outcomes))
        for ids in manifests
    )


def history(
    session: Session, columns: Passages, wanted: Callable[[Lane], bool]
) -> dict[Lane, list[LaneValues | None]]:
    """A sample for each column, or None where the lane was not measured."""
    by_lane: dict[str, dict[int, tuple[_PartIds, bool]]] = defaultdict(dict)
    for index, states in enumerate(_states(session, columns)):
        last, varied_lanes = _summary(states)
        for name, ids in last.items():
            by_lane[name][index] = ids, name in varied_lanes
    lanes = sorted(filter(wanted, map(Lane.parse, by_lane)), key=_oldest_processor_first)
    values = _load(session, {ids for lane in lanes for ids, _ in by_lane[str(lane)].values()})
    found: dict[Lane, list[LaneValues | None]] = {lane: [None] * len(columns) for lane in lanes}
    for lane, samples in found.items():
        for index, (ids, varied) in by_lane[str(lane)].items():
            samples[index] = LaneValues(values[ids], varied)
    return found


def _oldest_processor_first(lane: Lane) -> tuple[str, str, int, Lane]:
    return lane.language, lane.target.partition(":")[0], len(lane.target), lane


def _states(session: Session, columns: Passages) -> Iterator[list[_State]]:
    tables = blobs.get_all_json(session, (i for column in columns for ids in column for i in ids))
    for column in columns:
        yield [(tables[listing], tables.get(values, {})) for listing, values in column]


def _summary(states: Sequence[_State]) -> tuple[dict[str, _PartIds], set[str]]:
    """Each lane's last parts, and the lanes whose values were ever others."""
    last: dict[str, _PartIds] = {}
    last_values: dict[str, int] = {}
    varied: set[str] = set()
    for listing, values in states:
        for name in listing.keys() - last.keys():
            last[name] = listing[name], values.get(name)
            if name in values:
                last_values[name] = values[name]
        varied.update(name for name, _ in values.items() ^ last_values.items() if name in listing)
    return last, varied


def _table_ids(session: Session, key: str, manifest_ids: set[int]) -> dict[int, int]:
    query = select(FactColumnRow.manifest_id, FactColumnRow.content_id).filter_by(key=key)
    span = min(manifest_ids, default=0), max(manifest_ids, default=0)
    rows = session.connection().execute(query.where(FactColumnRow.manifest_id.between(*span)))
    return {manifest_id: i for manifest_id, i in rows.all() if manifest_id in manifest_ids}


def _load(session: Session, wanted: set[_PartIds]) -> dict[_PartIds, dict[Cell, Values]]:
    parts = blobs.get_all_json(session, (part_id for ids in wanted for part_id in ids if part_id))
    listings = {listing_id: parts[listing_id] for listing_id, _ in wanted}
    cells = load_cells(session, (row[0] for rows in listings.values() for row in rows))
    absent: dict[int, dict[Cell, Values]] = {
        listing_id: {cells[cell_id]: [None] * has_output for cell_id, _, has_output in rows}
        for listing_id, rows in listings.items()
    }
    return {
        (listing_id, values_id): absent[listing_id]
        | {cells[row[0]]: row[1] for row in parts.get(values_id or 0, ())}
        for listing_id, values_id in wanted
    }
