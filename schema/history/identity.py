"""Says which earlier event each one continues, and what it inherits from it.

Steps are judged again whenever a range narrows, a kernel is added or the judge changes, and their
events are then made anew. Ids, triage and mail records pass to them change by change. So a change
that nobody has seen is never hidden behind one that was, however the two are grouped.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from kerneldrift.schema.events import Change, Confirmation, Fact, State
from kerneldrift.schema.history.confirmation import needs_confirmation
from kerneldrift.schema.history.line import Node, place
from kerneldrift.schema.history.news import Announcement
from kerneldrift.schema.history.steps import Placed
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.trials import TIME

# A figure may pass its known end by this share of the known move, and still be that move.
_OVERSHOOT = 0.1


@dataclass(frozen=True)
class Standing:
    """What people, digests and repeated compiles have made of an event."""

    state: State = State.NEW
    note: str | None = None
    announcement: Announcement | None = None
    confirmation: Confirmation = Confirmation.DUE


@dataclass(frozen=True)
class Earlier:
    """An event as it was recorded, whether it is live or retired."""

    id: int
    placed: Placed
    standing: Standing


@dataclass(frozen=True)
class Heir:
    """With no `id` the event is a new one, though perhaps a part of another."""

    id: int | None
    split_from: int | None
    standing: Standing


@dataclass
class _Link:
    """An earlier event that shows some of a new one's changes. `shown` maps index to index."""

    earlier: Earlier
    has_same_ends: bool
    shown: dict[int, int] = field(default_factory=dict)

    def predates(self, change: Change) -> bool:
        """Whether only a new kernel or a better judgement can have brought the change to light."""
        return self.has_same_ends or change.cell not in self.earlier.placed.compared


def inherit(found: Sequence[Placed], earlier: Sequence[Earlier]) -> list[Heir]:
    """An heir for each event found. They come oldest first, so the earlier part keeps an id."""
    by_fact: dict[Fact, list[tuple[Earlier, int]]] = defaultdict(list)
    confirmed: dict[tuple[int, int], set[object]] = defaultdict(set)
    for known in earlier:
        for index, change in enumerate(known.placed.event.changes):
            by_fact[change.fact].append((known, index))
        if known.standing.confirmation == Confirmation.DONE:
            confirmed[_ends(known.placed)] |= {c.cell.slot for c in known.placed.event.changes}
    links = [_links(placed, by_fact) for placed in found]
    keepers = _keepers(found, links)

    heirs = []
    for number, (placed, own) in enumerate(zip(found, links, strict=True)):
        kept = keepers.get(number)
        parent = kept or max(own, key=lambda link: _claim(placed, link, 0), default=None)
        slots = (change.cell.slot for change in placed.event.changes)
        is_settled = not needs_confirmation(placed) or not confirmed[_ends(placed)].isdisjoint(
            slots
        )
        standing = Standing(
            _state(placed, parent, own),
            parent.earlier.standing.note if parent else None,
            _announcement(placed, parent, own),
            Confirmation.DONE if is_settled else _confirmation(parent),
        )
        split_from = parent.earlier.id if parent and not kept else None
        heirs.append(Heir(kept.earlier.id if kept else None, split_from, standing))
    return heirs


def spans(before: Node, step: Node, node: Node) -> bool:
    """Whether an event from `before` to `step` may turn out to belong to a revision in between."""
    if before.position is None or step.rewritten_after is not None:
        return False
    return before.position < place(node) < place(step)


def _links(placed: Placed, by_fact: dict[Fact, list[tuple[Earlier, int]]]) -> list[_Link]:
    links: dict[int, _Link | None] = {}
    for index, change in enumerate(placed.event.changes):
        for known, known_index in by_fact.get(change.fact, ()):
            if known.id not in links:
                is_near = _overlap(known.placed, placed)
                has_same_ends = _ends(known.placed) == _ends(placed)
                links[known.id] = _Link(known, has_same_ends) if is_near else None
            link = links[known.id]
            if link and _is_same_change(
                link, known.placed.event.changes[known_index], placed, change
            ):
                link.shown.setdefault(index, known_index)
    return [link for link in links.values() if link and link.shown]


def _ends(placed: Placed) -> tuple[int, int]:
    return placed.before.id, placed.after.id


def _overlap(old: Placed, new: Placed) -> bool:
    if (old.before.id == old.after.id) != (new.before.id == new.after.id):
        return False  # A revision's disagreement with itself is no change between two.
    if old.step.id == new.step.id:
        return True
    if old.step.is_former or new.step.is_former:
        return False  # Each replacement of a compiler is a change of its own.
    if old.before.id == new.before.id and old.step.position is None:
        return True  # A list has another compiler in the place of its last.
    (old_start, old_end), (new_start, new_end) = _stretch(old), _stretch(new)
    return old_start < new_end and new_start < old_end


def _stretch(placed: Placed) -> tuple[int, int]:
    """The positions between which it came onto the line. Empty if it has left the line."""
    end = place(placed.step)
    is_along_line = placed.after.id == placed.step.id and placed.before.position is not None
    if is_along_line and placed.step.rewritten_after is None:
        return min(place(placed.before), end), end
    return max(end - 1, 0), end


def _is_same_change(link: _Link, old: Change, placed: Placed, new: Change) -> bool:
    """Whether to have seen one change of a fact is to have seen the other."""
    is_figure = bool(kind_of(new.key).figure)
    if link.has_same_ends:
        # The same compilers, read or graded anew. Only an edit to the kernel can show more.
        is_alike = is_figure or new.key == TIME or link.earlier.placed.event.new == placed.event.new
        return is_alike or old.cell == new.cell or old.new == new.new
    if new.severity.rank < old.severity.rank:
        return False
    if new.key == TIME:  # No two runs give the same times, so the direction must do.
        is_replaced = link.earlier.placed.after.is_former and not placed.after.is_former
        return new.severity == old.severity and not is_replaced
    return old.new == new.new or (is_figure and _is_part_of_move(old, new))


def _is_part_of_move(whole: Change, part: Change) -> bool:
    try:
        start, end, first, last = (int(v or 0) for v in (whole.old, whole.new, part.old, part.new))
    except ValueError:
        return False
    is_same_way = (end - start) * (last - first) > 0
    return is_same_way and (last - start) / (end - start) <= 1 + _OVERSHOOT


def _keepers(found: Sequence[Placed], links: Sequence[list[_Link]]) -> dict[int, _Link]:
    """By the number of a new event, the link along which it takes over an id."""
    claims = [(number, link) for number, own in enumerate(links) for link in own]
    claims.sort(key=lambda claim: _claim(found[claim[0]], claim[1], claim[0]), reverse=True)
    keepers: dict[int, _Link] = {}
    taken = set()
    for number, link in claims:
        if number not in keepers and link.earlier.id not in taken:
            keepers[number] = link
            taken.add(link.earlier.id)
    return keepers


def _claim(placed: Placed, link: _Link, number: int) -> tuple[int, ...]:
    """The strongest claim to an id is the greatest."""
    old, new, standing = link.earlier.placed.event, placed.event, link.earlier.standing
    is_triaged = standing.state != State.NEW or standing.note is not None
    # Where changes are only grouped anew, the id goes with the triage, and then with most of them.
    regrouping = (is_triaged, len(link.shown)) if link.has_same_ends else (False, 0)
    likeness = (
        old.key == new.key,
        old.severity == new.severity,
        (old.old, old.new) == (new.old, new.new),
    )
    return link.has_same_ends, *likeness, *regrouping, -number, -link.earlier.id


def _state(placed: Placed, parent: _Link | None, links: Sequence[_Link]) -> State:
    """Triage holds while it covers every change that gives the event its severity."""
    if parent is None:
        return State.NEW
    state, event = parent.earlier.standing.state, placed.event
    covered = {i for link in links if link.earlier.standing.state == state for i in link.shown}
    for index, change in enumerate(event.changes):
        is_leading = change.severity == event.severity and change.silenced is None
        if is_leading and index not in covered and not parent.predates(change):
            return State.NEW
    return state


def _announcement(
    placed: Placed, parent: _Link | None, links: Sequence[_Link]
) -> Announcement | None:
    """None while no digest has considered any of it."""
    is_old_history = placed.before.reported and placed.after.reported and placed.step.reported
    considered: set[int] = set()
    waiting: set[int] = set()
    threads: dict[str, str] = {}
    culprit = None
    for link in links:
        earlier = link.earlier.standing.announcement
        for index, earlier_index in link.shown.items():
            is_waiting = earlier is None or earlier_index in earlier.waiting
            (waiting if is_waiting else considered).add(index)
        if earlier and earlier.threads:
            threads = {**earlier.threads, **threads}
            culprit = culprit if culprit == placed.after.name else earlier.culprit

    def is_known(index: int, change: Change) -> bool:
        if index in considered:
            return True
        if index in waiting:
            return False
        return is_old_history or (parent is not None and _joins_quietly(placed, parent, change))

    changes = placed.event.changes
    unknown = frozenset(i for i, change in enumerate(changes) if not is_known(i, change))
    if len(unknown) == len(changes) and not threads:
        return None
    return Announcement(culprit, threads, unknown)


def _joins_quietly(placed: Placed, parent: _Link, change: Change) -> bool:
    """One more cell that shows a cause which a digest has already covered is not news."""
    announcement, earlier = parent.earlier.standing.announcement, parent.earlier.placed.event
    is_no_worse = placed.event.severity.rank >= earlier.severity.rank
    return announcement is not None and is_no_worse and parent.predates(change)


def _confirmation(parent: _Link | None) -> Confirmation:
    if parent and parent.has_same_ends:
        return parent.earlier.standing.confirmation
    return Confirmation.DUE
