"""Pairs many old names with their new ones in near-linear time, where one change made them all.

The pieces of a name that the change left alone tell it from the others, and serve as its key.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import TypeVar

from kerneldrift.schema.judge.name_tokens import Name, Token

MAX_PAIRS = 400
"""Up to this many, each old name may be held against each new one."""

_Item = TypeVar("_Item")
_Fits = Callable[[Name, Name], bool]
_Key = Callable[[Name], Hashable]


def alike_by(
    key: Callable[[_Item], Hashable], old: Iterable[_Item], new: Iterable[_Item]
) -> list[tuple[list[_Item], list[_Item]]]:
    """The old and the new under each key that both sides have."""
    groups: dict[Hashable, tuple[list[_Item], list[_Item]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((old, new)):
        for item in items:
            groups[key(item)][side].append(item)
    return [group for group in groups.values() if all(group)]


def match_names(old: Sequence[Name], new: Sequence[Name], fits: _Fits) -> Iterator[tuple[str, str]]:
    """Names are paired only if they `fit`, since some may simply have come or gone."""
    for gone, came in alike_by(_untouched_tokens(old, new), old, new):
        if len(gone) * len(came) <= MAX_PAIRS or len(gone) == len(came):
            yield from _match_ties(gone, came, fits)
        else:
            for tie in alike_by(_telling_tokens(gone, came), gone, came):
                yield from _match_ties(*tie, fits)


def _untouched_tokens(old: Sequence[Name], new: Sequence[Name]) -> _Key:
    """Those that occur as often after as before. They may have moved, so order is left out."""
    before, after = (Counter(t for name in side for t in name.spelt) for side in (old, new))
    return lambda name: tuple(sorted(t for t in name.spelt if before[t] == after[t]))


def _telling_tokens(old: Sequence[Name], new: Sequence[Name]) -> _Key:
    """For when names come or go, which upsets the counts. What a change adds, it adds to all."""

    def in_some_but_not_all(side: Sequence[Name]) -> set[Token]:
        holders = Counter(token for name in side for token in name.counts)
        return {token for token, count in holders.items() if count < len(side)}

    telling = in_some_but_not_all(old) & in_some_but_not_all(new)
    return lambda name: tuple(token for token in name.spelt if token in telling)


def _match_ties(old: Sequence[Name], new: Sequence[Name], fits: _Fits) -> Iterator[tuple[str, str]]:
    """The same edit to each name keeps them in order, which decides where nothing else does."""
    old, new = (sorted(side, key=lambda name: name.tokens) for side in (old, new))
    if 1 < len(old) * len(new) <= MAX_PAIRS:
        pairs = _nearest_first(old, new)
    else:
        pairs = list(zip(old, new, strict=True)) if len(old) == len(new) else []
    taken: set[str] = set()
    for was, now in pairs:
        if taken.isdisjoint((was.text, now.text)) and fits(was, now):
            taken |= {was.text, now.text}
            yield was.text, now.text


def _nearest_first(old: Sequence[Name], new: Sequence[Name]) -> list[tuple[Name, Name]]:
    places = [(i, j) for i in range(len(old)) for j in range(len(new))]
    places.sort(key=lambda at: (_distance(old[at[0]], new[at[1]]), abs(at[0] - at[1])))
    return [(old[i], new[j]) for i, j in places]


def _distance(old: Name, new: Name) -> tuple[bool, int, int]:
    shorter, longer = sorted((old.spelt, new.spelt), key=len)
    remaining = iter(longer)
    only_inserts = all(token in remaining for token in shorter)
    differing = (old.counts - new.counts).total() + (new.counts - old.counts).total()
    side_by_side = zip(old.tokens, new.tokens, strict=False)
    common_start = len(list(takewhile(lambda pair: pair[0] == pair[1], side_by_side)))
    return not only_inserts, differing, -common_start
