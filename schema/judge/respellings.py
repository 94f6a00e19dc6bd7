"""Brings a symbol's facts to one spelling, remembering how each got there."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from kerneldrift.schema.judge.knowledge import TABLES, entries_for, for_processor
from kerneldrift.schema.judge.pointers import opaque


class CanonicalFact(NamedTuple):
    """A fact's meaning (None when it says nothing), and the facts as they were written."""

    meaning: str | None
    written: tuple[tuple[str, str], ...]
    respellings: frozenset[str] = frozenset()


ABSENT = CanonicalFact(None, ())

# The key and the meaning, and the keys of the facts that are being respelt.
Rewrite = tuple[str, str | None, list[str]]


def canonical(facts: Mapping[str, str]) -> dict[str, CanonicalFact]:
    spelt = dict(map(_by_table, facts.items()))
    for method, summary in _RESPELLING_METHODS:
        if rewrites := list(method(facts)):
            for _, _, sources in rewrites:
                for source in sources:
                    spelt.pop(_by_table((source, facts[source]))[0], None)
            for key, meaning, sources in rewrites:
                written = tuple((source, facts[source]) for source in sources)
                key, fact = _respell(key, CanonicalFact(meaning, written, frozenset([summary])))
                spelt[key] = fact
    return spelt


# Most kernels of one language and target have the same attributes.
@lru_cache(maxsize=2**13)
def _by_table(written: tuple[str, str]) -> tuple[str, CanonicalFact]:
    return _respell(written[0], CanonicalFact(written[1], (written,)))


def _respell(key: str, fact: CanonicalFact) -> tuple[str, CanonicalFact]:
    for entry in entries_for("respellings", key):
        meaning = fact.meaning
        if meaning is None or meaning == entry.get("drop"):
            meaning = None
        elif "replace" in entry:
            meaning = re.sub(entry["replace"][0], entry["replace"][1], meaning)
        if meaning != fact.meaning or "rename" in entry:
            fact = CanonicalFact(meaning, fact.written, fact.respellings | {entry["summary"]})
            key = entry.get("rename", key)
    return key, fact


def _opaque_pointers(facts: Mapping[str, str]) -> Iterator[Rewrite]:
    for key, value in facts.items():
        if "*" in value and (meaning := opaque(value)) != value:
            yield key, meaning, [key]


_AXES = {
    name: [f"annotation:{stem}{axis}" for axis in "xyz"]
    for name, stem in (("maxntid",) * 2, ("reqntid",) * 2, ("cluster_dim", "cluster_dim_"))
}


def _launch_bounds(facts: Mapping[str, str]) -> Iterator[Rewrite]:
    for name in ("minctasm", "maxnreg", "maxclusterrank"):
        if (key := f"annotation:{name}") in facts:
            yield f"attribute:nvvm.{name}", facts[key], [key]
    for name, axes in _AXES.items():
        if present := list(filter(facts.__contains__, axes)):
            sizes = [facts.get(key, "1") for key in axes[: axes.index(present[-1]) + 1]]
            yield f"attribute:nvvm.{name}", ",".join(sizes), present


def _denormal_modes(facts: Mapping[str, str]) -> Iterator[Rewrite]:
    if (key := "attribute:denormal_fpenv") not in facts:
        return
    for part in facts[key].split(","):
        scope, _, modes = part.rpartition(":")
        modes = modes.strip().replace("preservesign", "preserve-sign")
        output, _, read = modes.replace("positivezero", "positive-zero").partition("|")
        suffix = {"": "", "float": "-f32"}.get(scope.strip(), f"-{scope.strip()}")
        meaning = f"{output},{read or output}"
        is_default = meaning == "ieee,ieee" and not suffix
        yield f"attribute:denormal-fp-math{suffix}", None if is_default else meaning, [key]


_ACCESS = {"readnone": "none", "readonly": "read", "writeonly": "write"}
_LOCATIONS = {
    "argmemonly": ["argmem"],
    "inaccessiblememonly": ["inaccessiblemem"],
    "inaccessiblemem_or_argmemonly": ["argmem", "inaccessiblemem"],
}


def _memory_effects(facts: Mapping[str, str]) -> Iterator[Rewrite]:
    if present := [name for name in (*_ACCESS, *_LOCATIONS) if f"attribute:{name}" in facts]:
        access = _ACCESS.get(present[0], "readwrite")
        locations = _LOCATIONS.get(present[-1], []) if access != "none" else []
        meaning = ", ".join(f"{location}: {access}" for location in locations) or access
        yield "attribute:memory", meaning, [f"attribute:{name}" for name in present]


def _superseded_ptx_versions(facts: Mapping[str, str]) -> Iterator[Rewrite]:
    if "+ptx" not in facts.get(key := "attribute:target-features", ""):
        return
    features = facts[key].split(",")
    versions = [feature for feature in features if feature.startswith("+ptx")]
    if superseded := set(sorted(versions, key=lambda version: (len(version), version))[:-1]):
        yield key, ",".join(feature for feature in features if feature not in superseded), [key]


def _redundant_kernel_annotation(facts: Mapping[str, str]) -> Iterator[Rewrite]:
    if facts.get("calling-convention") == "ptx_kernel" and (key := "annotation:kernel") in facts:
        yield key, None, [key]


def _implied_most_waves(facts: Mapping[str, str]) -> Iterator[Rewrite]:
    least, _, most = facts.get(key := "attribute:amdgpu-waves-per-eu", "").partition(",")
    processor = facts.get("attribute:target-cpu", "")
    if most and most == for_processor("most_waves", processor):
        yield key, least, [key]


READ_TOGETHER = frozenset(
    ["calling-convention", "attribute:target-cpu", *chain(*_AXES.values())]
    + [f"attribute:{name}" for name in (*_ACCESS, *_LOCATIONS)]
)
"""The keys on which the meaning of another may depend. A method that reads more must add them."""

_METHODS: dict[str, Callable[[Mapping[str, str]], Iterator[Rewrite]]] = {
    "opaque_pointers": _opaque_pointers,
    "launch_bounds": _launch_bounds,
    "denormal_modes": _denormal_modes,
    "memory_effects": _memory_effects,
    "superseded_ptx_versions": _superseded_ptx_versions,
    "redundant_kernel_annotation": _redundant_kernel_annotation,
    "implied_most_waves": _implied_most_waves,
}
_RESPELLING_METHODS = [
    (_METHODS[entry["method"]], entry["summary"])
    for entry in TABLES["respellings"]
    if "method" in entry
]
