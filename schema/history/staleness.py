"""Says which steps must be judged again, and which results a digest has yet to cover."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from importlib.resources import files

from kerneldrift.schema.cells import digest_of, digest_of_bytes
from kerneldrift.schema.history.archive import Measured
from kerneldrift.schema.history.line import Node, built_on_line, place
from kerneldrift.schema.judge.compile_time import is_large_move
from kerneldrift.schema.judge.knowledge import judge_digest
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.results import Verdict


def stamp_of(policy: Policy) -> str:
    """A step that was judged under another stamp is stale."""
    return digest_of([judge_digest(), _own_digest(), repr(policy)])[:16]


@lru_cache
def _own_digest() -> str:
    sources = sorted((f for f in files(__package__).iterdir() if f.name.endswith(".py")), key=str)
    return digest_of_bytes(b"".join(file.read_bytes() for file in sources))


def affected_by(node: Node, neighbours: Sequence[Node]) -> set[int]:
    """The steps that a change to a revision's results or position makes stale.

    So it does those of any merge or force push that holds the revision.
    """
    stale = {node.id, *(other.id for other in neighbours if other.previous_id == node.id)}
    if node.position is not None:
        later = [other for other in built_on_line(neighbours) if place(other) > node.position]
        stale.update(other.id for other in later[:1])
        for other in later:
            if other.looked_back_to is not None and other.looked_back_to <= node.position:
                stale.add(other.id)
    return stale


def timed_stretch(timed: Iterable[Node]) -> range:
    """The positions that new timings make stale. A binary may first appear at any in between."""
    positions = [node.position for node in timed if node.position is not None]
    return range(min(positions, default=0) + 1, max(positions, default=0) + 1)


def is_quiet(
    own: Sequence[Measured], previous: Sequence[Measured], varying: Collection[str]
) -> bool:
    """Whether a step has the very results of the one before, so that no policy finds anything.

    `varying` holds the builds that have disagreed with themselves.
    """
    if len(own) != 1 or len(previous) != 1:
        return False
    (new,), (old,) = own, previous
    is_steady = old.build not in varying and new.build not in varying
    return is_steady and (old.baseline, old.manifest_id) == (new.baseline, new.manifest_id)


def is_new_evidence(old: Mapping[int, Verdict], new: Mapping[int, Verdict]) -> bool:
    """Whether measuring a revision again may bring news. More kernels alone do not."""
    shared = ((old[cell_id], new[cell_id]) for cell_id in old.keys() & new.keys())
    return not old or any(
        (a.outcome, a.facts_id) != (b.outcome, b.facts_id) or is_large_move(a.seconds, b.seconds)
        for a, b in shared
    )
