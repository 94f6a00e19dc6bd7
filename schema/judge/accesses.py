"""Compares the widths and address spaces of a function's loads and stores.

Unrolling and dead code change how much is moved. So a loss counts only where about as much turns
up in a costlier form.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.findings import Cause, Finding
from kerneldrift.schema.judge.knowledge import TABLES
from kerneldrift.schema.judge.values import Subject

_PREFIX = "accesses:"
_TABLE = TABLES["accesses"]
_MINOR = Cause("accesses:*", predicate="have other counts or widths of loads and stores")


class _Loss(NamedTuple):
    predicate: str
    item: str
    keys: set[str]


def is_access_key(key: str) -> bool:
    return key.startswith(_PREFIX)


def compare_accesses(
    subject: Subject, old: Mapping[str, str], new: Mapping[str, str]
) -> Iterator[Finding]:
    is_judged = subject.noun == "kernels" and subject.cell.level != "O0"
    losses = [*_cheap_loads_lost(old, new), *_wide_accesses_lost(old, new)] if is_judged else []
    for key in sorted(filter(is_access_key, old.keys() | new.keys())):
        was, now = old.get(key), new.get(key)
        if was == now:
            continue
        if loss := next((loss for loss in losses if key in loss.keys), None):
            detail = f"{loss.predicate} {subject.cell.family}"
            cause = Cause("accesses:*", detail, predicate=loss.predicate)
            yield subject.finding(key, was, now, cause, Severity.PERFORMANCE, (loss.item,))
        else:
            yield subject.finding(key, was, now, _MINOR, Severity.INFO)


def _cheap_loads_lost(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[_Loss]:
    for kind, name in _TABLE["cheap_loads"].items():
        before, after = (widths_of(side, [kind]) for side in (old, new))
        plain_before, plain_after = (widths_of(side, _TABLE["plain_loads"]) for side in (old, new))
        if _has_moved(_bits(before), _bits(after), _bits(plain_after) - _bits(plain_before)):
            item = f"{before.total()} → {after.total()}"
            yield _Loss(f"lose {name} loads", item, _keys([kind], before + after))


def _wide_accesses_lost(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[_Loss]:
    for name, kinds in _TABLE["pools"].items():
        before, after = widths_of(old, kinds), widths_of(new, kinds)
        if after.total() < before.total() * _TABLE["more_instructions"]:
            continue
        for width in sorted(before, reverse=True):
            narrow = Counter({w: count for w, count in (after - before).items() if w < width})
            wide_before, wide_after = _bits(before, width), _bits(after, width)
            gained = (_bits(after) - wide_after) - (_bits(before) - wide_before)
            if narrow and _has_moved(wide_before, wide_after, gained):
                item = f"{name} of {width} → {narrow.most_common(1)[0][0]} bits"
                yield _Loss("lose wide loads or stores", item, _keys(kinds, before + after))
                break


def _has_moved(before: int, after: int, gained_elsewhere: int) -> bool:
    lost = before - after
    share: float = _TABLE["share"]
    return lost > 0 and lost >= share * before and gained_elsewhere >= share * lost


def widths_of(facts: Mapping[str, str], kinds: list[str]) -> Counter[int]:
    """How many instructions there are of each width."""
    widths: Counter[int] = Counter()
    for key in filter(is_access_key, facts):
        _, kind, width = key.split(":")
        if kind in kinds:
            widths[int(width)] += int(facts[key])
    return widths


def _bits(widths: Counter[int], least_width: int = 0) -> int:
    return sum(width * count for width, count in widths.items() if width >= least_width)


def _keys(kinds: list[str], widths: Counter[int]) -> set[str]:
    return {f"{_PREFIX}{kind}:{width}" for kind in kinds for width in widths}
