"""Sees through the names of types, whose numbers shift whenever clang has made one more type."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.results import Facts

NAMED_TYPE = re.compile(r'%(?:"([^"]*)"|([-\w.$]+))')
_NUMBER = re.compile(r"(?<!\d)(?:\.\d+)+(?=(?:\.base)?$)")
_MAX_DEPTH = 100


def is_named_type(symbol: str) -> bool:
    return symbol.startswith("%")


def with_new_type_names(old: Facts, new: Facts, kept: Iterable[tuple[str, str]]) -> Facts:
    """The old facts, with each type called as in the new fact, if that has one of the same layout.

    `kept` holds each symbol's old name and its new.
    """
    before, after = _Layouts(old), _Layouts(new)
    aligned = dict(old)
    for old_name, name in kept:
        if (was := old[old_name]) == (now := new[name]):
            continue
        if is_named_type(name) and before.lives_on(old_name, after):
            aligned[old_name] = now  # Its name has only passed to another instance.
            continue
        aligned[old_name] = was | {
            key: before.renamed(was[key], after, now[key])
            for key in was.keys() & now.keys()
            if "%" in was[key] and was[key] != now[key]
        }
    return aligned


def _name_in(mention: re.Match[str]) -> str:
    return f"%{mention[1] or mention[2]}"


def _stem(name: str) -> str:
    return _NUMBER.sub("", name)


class _Layouts:
    """Of one module's types."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._digests: dict[str, str] = {}

    def _mentions_in(self, value: str) -> dict[str, list[re.Match[str]]]:
        """In order, by the digest of their type."""
        mentions = defaultdict(list)
        for mention in NAMED_TYPE.finditer(value):
            if digest := self._digest_of(mention):
                mentions[digest].append(mention)
        return mentions

    def renamed(self, value: str, later: "_Layouts", later_value: str) -> str:
        """A move to another type is a change if the first is still there, whatever its layout."""
        remaining = {digest: iter(ms) for digest, ms in later._mentions_in(later_value).items()}

        def rename(mention: re.Match[str]) -> str:
            other = next(remaining.get(self._digest_of(mention), iter(())), mention)
            is_renumbered = _stem(_name_in(mention)) == _stem(_name_in(other))
            return (
                other[0] if is_renumbered or _name_in(mention) not in later._facts else mention[0]
            )

        return NAMED_TYPE.sub(rename, value)

    def lives_on(self, name: str, later: "_Layouts") -> bool:
        """Whether the later module has as many types of this name and layout, by any number."""
        instance = self._instance(name)
        return later._instances[instance] >= self._instances[instance]

    @cached_property
    def _instances(self) -> Counter[tuple[str, str]]:
        return Counter(map(self._instance, filter(is_named_type, self._facts)))

    def _instance(self, name: str) -> tuple[str, str]:
        return _stem(name), self._digest(name)

    def _digest_of(self, mention: re.Match[str], depth: int = 0) -> str:
        """Empty for a name that is no type's, such as an argument's."""
        name = _name_in(mention)
        return self._digest(name, depth) if name in self._facts and depth < _MAX_DEPTH else ""

    def _digest(self, name: str, depth: int = 0) -> str:
        if name not in self._digests:
            # With typed pointers, a type may mention itself. An opaque one has only its name.
            self._digests[name] = _stem(name)
            if (members := self._facts[name].get("type", "opaque")) != "opaque":
                layout = NAMED_TYPE.sub(lambda m: self._digest_of(m, depth + 1) or m[0], members)
                self._digests[name] = digest_of(layout)
        return self._digests[name]
