"""The order of a track's revisions, and what an edited list or a force push does to it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple


class Node(NamedTuple):
    """A stored revision, as far as history is concerned. The columns of its row say more."""

    id: int
    track_id: int
    name: str
    position: int | None
    parent: str | None = None
    built: bool = True
    previous_id: int | None = None
    rewritten_after: int | None = None
    looked_back_to: int | None = None
    reported: bool = False
    replaced_id: int | None = None
    is_former: bool = False


class Rewrite(NamedTuple):
    """A force push that no new revision has followed yet. It left all up to `floor` alone."""

    old_tip_id: int
    floor: int


def place(node: Node) -> int:
    """For sorting. What is off the line comes first."""
    return node.position or 0


def built_on_line(nodes: Iterable[Node]) -> list[Node]:
    return sorted((node for node in nodes if node.built and node.position is not None), key=place)


def previous_id_of(node: Node, neighbours: Sequence[Node]) -> int | None:
    """What a revision is compared with: as a rule, the nearest before it that builds.

    The first tip after a force push stays with the old tip, and answers for the rewritten stretch
    before it, whose revisions are therefore compared with nothing.
    """
    if node.position is None or node.rewritten_after is not None:
        return node.previous_id
    line = built_on_line(neighbours)
    for tip in line:
        if tip.rewritten_after is not None and tip.rewritten_after < node.position < place(tip):
            return None
    earlier = [other.id for other in line if place(other) < node.position]
    return earlier[-1] if earlier else None


def order_of(node: Node, find: Callable[[int], Node]) -> tuple[int, int]:
    """Sorts a revision that has left the line just after the one from which it branched."""
    visited: set[int] = set()
    while node.position is None and node.id not in visited:
        visited.add(node.id)
        if (earlier_id := node.replaced_id or node.previous_id) is None:
            break
        node = find(earlier_id)
    return place(node), len(visited)


def only_makes_room(old: Mapping[str, int | None], new: Mapping[str, int | None]) -> bool:
    """Whether the same revisions are on the line, in the same order."""

    def line(positions: Mapping[str, int | None]) -> list[str]:
        placed = {name: at for name, at in positions.items() if at is not None}
        return sorted(placed, key=placed.__getitem__)

    return line(old) == line(new)


def moved(node: Node, positions: Mapping[str, int | None]) -> Node:
    """One that joins the line for the first time may bring news, whatever digests have gone by."""
    position = positions.get(node.name, node.position)
    is_newcomer = node.position is None and position is not None and node.previous_id is None
    return node._replace(position=position, reported=node.reported and not is_newcomer)


def heirs_of_unlisted(before: Sequence[Node], after: Sequence[Node]) -> dict[int, int | None]:
    """For each compiler that leaves a list, the next that stays: its step now covers the gap."""
    staying = {node.id for node in after if node.position is not None}
    heirs: dict[int, int | None] = {}
    heir = None
    for node in reversed(built_on_line(before)):
        if node.id in staying:
            heir = node.id
        else:
            heirs[node.id] = heir
    return heirs


def move_branch(
    nodes: Sequence[Node], positions: Mapping[str, int | None], pending: Rewrite | None
) -> tuple[list[Node], Rewrite | None]:
    """A git track's revisions after a push, and the rewrite that still awaits a new tip."""
    after = {node.id: moved(node, positions) for node in nodes}
    on_line = {node.id for node in after.values() if node.position is not None}
    for node in list(after.values()):
        if node.id in on_line and node.previous_id in on_line:  # Any old tip is back.
            after[node.id] = node._replace(rewritten_after=None)
    if pending and pending.old_tip_id in on_line:
        pending = None

    old_line, new_line = built_on_line(nodes), built_on_line(after.values())
    newcomers = {node.id for node in nodes if node.position is None and node.previous_id is None}
    if old_line and old_line[-1].id not in on_line:
        survivors = [node for node in new_line if node.id not in newcomers]
        leavers = [node for node in old_line if node.id not in on_line]
        old_tip_id = pending.old_tip_id if pending else old_line[-1].id
        pending = Rewrite(old_tip_id, _floor(survivors, leavers, pending))
    if pending and new_line and new_line[-1].id in newcomers:
        after[new_line[-1].id], pending = succeeding(new_line[-1], pending), None
    return list(after.values()), pending


def succeeding(node: Node, rewrite: Rewrite) -> Node:
    """The first new tip to build after a force push is compared with the old tip."""
    return node._replace(previous_id=rewrite.old_tip_id, rewritten_after=rewrite.floor)


def _floor(survivors: Sequence[Node], leavers: Sequence[Node], pending: Rewrite | None) -> int:
    """The last survivor's position, or lower if an earlier force push has yet to answer for it."""
    if not survivors:
        return 0
    floors = [place(survivors[-1]), *([pending.floor] if pending else [])]
    if survivors[-1].previous_id is None:
        floors += (node.rewritten_after for node in leavers if node.rewritten_after is not None)
    return min(floors)
