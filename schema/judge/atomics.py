"""Compares the scopes and orderings of a function's atomics and fences."""

from collections.abc import Iterator, Mapping

from kerneldrift.schema.atomics import ASSEMBLY_ATOMICS, IR_ATOMICS, ways_in
from kerneldrift.schema.events import Severity
from kerneldrift.schema.judge.accesses import widths_of
from kerneldrift.schema.judge.findings import Cause, Finding
from kerneldrift.schema.judge.values import Subject

_PREDICATE = "change the scope or ordering of atomics and fences"
_MINOR = Cause("atomics:*", "operations", predicate="use other atomic operations")
_NOT_UPDATES = ("load", "store", "fence")

_Ways = set[tuple[str, str]]


def is_atomic_key(key: str) -> bool:
    return key.startswith((IR_ATOMICS, ASSEMBLY_ATOMICS))


def compare_atomics(
    subject: Subject, old: Mapping[str, str], new: Mapping[str, str]
) -> Iterator[Finding]:
    for key in sorted(filter(is_atomic_key, old.keys() | new.keys())):
        was, now = old.get(key), new.get(key)
        if was == now:
            continue
        prefix, operation = key[: key.index(":") + 1], key.partition(":")[2]
        before, after = ways_in(was), ways_in(now)
        if operation not in _NOT_UPDATES:
            before = before or _ways_of_substitutes(after, old, prefix)
            after = after or _ways_of_substitutes(before, new, prefix)
        # Only a kernel's facts include its callees', so inlining adds to any other function's.
        is_clear = subject.noun == "kernels" or (before - after and after - before)
        if (
            is_clear
            and not _goes_with_its_loop(key, old, new)
            and not _has_gone_to_the_stack(key, old, new)
            and not (subject.cell.family == "amdgcn" and _is_plain_access(key, old, new))
            and (items := _described(operation, before, after))
        ):
            back_end = subject.cell.family if prefix == ASSEMBLY_ATOMICS else ""
            cause = Cause(f"{prefix}*", back_end, predicate=_PREDICATE)
            yield subject.finding(key, was, now, cause, items=items)
        else:
            yield subject.finding(key, was, now, _MINOR, Severity.INFO)


def _goes_with_its_loop(key: str, old: Mapping[str, str], new: Mapping[str, str]) -> bool:
    """A loop of compare-and-swap starts with a load, of which a plain update has no need."""
    swap = f"{ASSEMBLY_ATOMICS}cas"
    return key == f"{ASSEMBLY_ATOMICS}load" and key not in new and swap in old.keys() - new.keys()


def _has_gone_to_the_stack(key: str, old: Mapping[str, str], new: Mapping[str, str]) -> bool:
    """A volatile access counts as an atomic, until the back end finds that it is a thread's own."""
    operation = key.partition(":")[2]
    if key in new or f"{IR_ATOMICS}{operation}" in old:
        return False
    before, after = (widths_of(side, [f"local-{operation}"]).total() for side in (old, new))
    return after > before


def _is_plain_access(key: str, old: Mapping[str, str], new: Mapping[str, str]) -> bool:
    """AMDGPU gives a scope to loads and stores that are not atomic too, to steer its caches."""
    operation = key.partition(":")[2]
    in_ir = f"{IR_ATOMICS}{operation}"
    is_access = key.startswith(ASSEMBLY_ATOMICS) and operation in ("load", "store")
    return is_access and not (in_ir in old and in_ir in new)


def _ways_of_substitutes(own: _Ways, other_side: Mapping[str, str], prefix: str) -> _Ways:
    """One update may stand in for another, as compare-and-swap does for an add."""
    ways = {
        way
        for key, value in other_side.items()
        if key.startswith(prefix) and key.removeprefix(prefix) not in _NOT_UPDATES
        for way in ways_in(value)
    }
    return own if own <= ways else ways


def _described(operation: str, before: _Ways, after: _Ways) -> tuple[str, ...]:
    """Empty if nothing is amiss, as when a library's atomic is now inline."""
    if before == after or (not before and operation != "fence"):
        return ()
    if not after or (operation == "fence" and (before < after or after < before)):
        noun = "fence" if operation == "fence" else f"atomic {operation}"
        verb = "gained" if before < after else "lost"
        return tuple(f"{noun} {verb} ({' '.join(way).strip()})" for way in sorted(before ^ after))
    # Ways that stay are named only where nothing else is left to name.
    lost, gained = before - after or before, after - before or after
    items = []
    for position, aspect in enumerate(("scope", "ordering")):
        was, now = ("/".join(sorted({way[position] for way in ways})) for ways in (lost, gained))
        if was != now:
            items.append(f"{aspect} {was} → {now}")
    return tuple(items) or ("scopes and orderings paired otherwise",)
