"""Says which earlier events each one continues, and whose id it keeps.

Steps are judged again whenever a range narrows, a kernel is added or the judge changes, and their
events are then made anew. An event is its changes, so it is by those that it is known again.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from kerneldrift.schema.events import Change, Confirmation, Fact, State
from kerneldrift.schema.history.line import Node, place
from kerneldrift.schema.history.news import Announcement
from kerneldrift.schema.history.steps import Placed
from kerneldrift.schema.judge.compile_time import COMPILE_TIME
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


@dataclass
class Link:
    """An earlier event that shows some of a new one's changes. `shown` maps index to index."""

    earlier: Earlier
    has_same_ends: bool
    shown: dict[int, int] = field(default_factory=dict)

    def predates(self, change: Change) -> bool:
        """Whether only a new kernel or a better judgement can have brought the change to light."""
        return self.has_same_ends or change.cell not in self.earlier.placed.compared


@dataclass(frozen=True)
class Lineage:
    """`parent` is the link that counts most. Without `keeps_id`, the event has split from it."""

    links: list[Link]
    parent: Link | None
    keeps_id: bool


def trace(found: Sequence[Placed], earlier: Sequence[Earlier]) -> list[Lineage]:
    """For each event found. They come oldest first, so that the earlier part keeps an id."""
    by_fact: dict[Fact, list[tuple[Earlier, int]]] = defaultdict(list)
    for known in earlier:
        for index, change in enumerate(known.placed.event.changes):
            by_fact[change.fact].append((known, index))
    links = [_links(placed, by_fact) for placed in found]
    keepers = _keepers(found, links)
    lineages = []
    for number, own in enumerate(links):
        strongest = max(own, key=partial(_claim, found[number], number), default=None)
        lineages.append(Lineage(own, keepers.get(number, strongest), number in keepers))
    return lineages


def spans(before: Node, step: Node, node: Node) -> bool:
    """Whether an event from `before` to `step` may turn out to belong to a revision in between."""
    if before.position is None or step.rewritten_after is not None:
        return False
    return before.position < place(node) < place(step)


def _links(placed: Placed, by_fact: dict[Fact, list[tuple[Earlier, int]]]) -> list[Link]:
    links: dict[int, Link | None] = {}
    for index, change in enumerate(placed.event.changes):
        for known, known_index in by_fact.get(change.fact, ()):
            if known.id not in links:
                is_near = _overlap(known.placed, placed)
                has_same_ends = known.placed.ends == placed.ends
                links[known.id] = Link(known, has_same_ends) if is_near else None
            link = links[known.id]
            if link and _is_same_change(
                link, known.placed.event.changes[known_index], placed, change
            ):
                link.shown.setdefault(index, known_index)
    return [link for link in links.values() if link and link.shown]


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


def _is_same_change(link: Link, old: Change, placed: Placed, new: Change) -> bool:
    """Whether to have seen one change of a fact is to have seen the other."""
    is_figure, is_time = bool(kind_of(new.key).figure), new.key in (TIME, COMPILE_TIME)
    if link.has_same_ends:
        # The same compilers, read or graded anew. Only an edit to the kernel can show more.
        is_alike = is_figure or is_time or link.earlier.placed.event.new == placed.event.new
        return is_alike or old.cell == new.cell or old.new == new.new
    if new.severity.rank < old.severity.rank:
        return False
    if is_time:  # No two runs give the same times, so the direction must do.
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


def _keepers(found: Sequence[Placed], links: Sequence[list[Link]]) -> dict[int, Link]:
    """By the number of a new event, the link along which it takes over an id."""
    claims = [(number, link) for number, own in enumerate(links) for link in own]
    claims.sort(key=lambda claim: _claim(found[claim[0]], *claim), reverse=True)
    keepers: dict[int, Link] = {}
    taken = set()
    for number, link in claims:
        if number not in keepers and link.earlier.id not in taken:
            keepers[number] = link
            taken.add(link.earlier.id)
    return keepers


def _claim(placed: Placed, number: int, link: Link) -> tuple[int, ...]:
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
