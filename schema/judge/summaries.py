"""Writes an event's sentence, with where it applies."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from kerneldrift.schema.cells import Cell, Target
from kerneldrift.schema.judge.findings import Cause, Finding

LANGUAGE_NAMES = {
    "opencl": "OpenCL",
    "hip": "HIP",
    "cuda": "CUDA",
    "openmp": "OpenMP",
    "openmp-c": "C OpenMP",
    "openmp-fortran": "Fortran OpenMP",
    "sycl": "SYCL",
    "c": "C",
    "ir": "LLVM IR",
    "ir-with-cpp": "LLVM IR",
    "assembly": "Assembly",
    "program": "Program",
}
_MAX_ITEMS = 4
_MAX_NAMED_KERNELS = 2


def summarise(cause: Cause, findings: Sequence[Finding], compared: Collection[Cell]) -> str:
    """Names a language, processor, level or kernel only where others were spared."""
    cells = {finding.change.cell for finding in findings}
    if all(cell.is_program for cell in cells):
        return _of_programs(cause, findings, cells)
    compared = cells.union(compared)
    places = {_architecture(cell) for cell in cells}
    peers = [cell for cell in compared if _architecture(cell) in places]
    languages = _languages(cells, compared)
    where = _where(cells, peers, compared) + _levels(cells, peers)
    if cause.predicate:
        subject = f"{languages} {_noun(findings)}" if languages else _noun(findings).capitalize()
        sentence = f"{cause.label}{subject}{where} {cause.predicate}"
    else:
        unsaid = not set(languages.split()) <= set(cause.statement.split())
        sentence = cause.statement + where + (f", {languages} only" if unsaid else "")
    return sentence + _items(findings) + _kernels(cells, peers)


def _of_programs(cause: Cause, findings: Sequence[Finding], cells: set[Cell]) -> str:
    """They have no target or level to speak of."""
    sentence = f"{cause.label}Programs {cause.predicate}" if cause.predicate else cause.statement
    return f"{sentence}{_items(findings)} (in {_join(sorted({cell.kernel for cell in cells}))})"


@lru_cache(maxsize=4096)
def _architecture(cell: Cell) -> str:
    return "the host" if cell.side == "host" else Target.parse(cell.target).architecture


def _noun(findings: Iterable[Finding]) -> str:
    nouns = {finding.noun for finding in findings}
    if nouns == {"kernels", "functions"}:
        return "kernels and functions"
    return nouns.pop() if len(nouns) == 1 else "symbols"


def _languages(cells: set[Cell], compared: Collection[Cell]) -> str:
    affected = {cell.language for cell in cells}
    if len(affected) > 3 or (len(affected) > 1 and affected == {c.language for c in compared}):
        return ""
    return _join(dict.fromkeys(name for key, name in LANGUAGE_NAMES.items() if key in affected))


def _where(cells: set[Cell], peers: Sequence[Cell], compared: Collection[Cell]) -> str:
    places = sorted({_architecture(cell) for cell in cells}, key=lambda p: (p == "the host", p))
    if len(places) > 2 and len(places) == len({_architecture(cell) for cell in compared}):
        return " on every target"
    kernels = {cell.kernel for cell in cells}
    named = []
    for place in places:
        affected = {cell.target for cell in cells if _architecture(cell) == place}
        possible = {c.target for c in peers if _architecture(c) == place and c.kernel in kernels}
        processors = sorted(Target.parse(target).processor or target for target in affected)
        named += processors if affected < possible and place != "the host" else [place]
    return f" on {_join(named)}"


def _levels(cells: set[Cell], peers: Sequence[Cell]) -> str:
    kernels = {cell.kernel for cell in cells}
    levels = {cell.level for cell in cells}
    spared = {cell.level for cell in peers if cell.kernel in kernels} - levels
    return f" at {_join(sorted(levels))}" if spared else ""


def _kernels(cells: set[Cell], peers: Sequence[Cell]) -> str:
    kernels = sorted({cell.kernel for cell in cells})
    few = len(kernels) <= _MAX_NAMED_KERNELS and len(kernels) < len({cell.kernel for cell in peers})
    return f" (in {_join(kernels)})" if few else ""


def _items(findings: Sequence[Finding]) -> str:
    findings = _worst_of_each_symbol(findings)
    counts = Counter(item for finding in findings for item in finding.items)
    weights = {item: finding.weight for finding in reversed(findings) for item in finding.items}
    shown = sorted(counts, key=lambda item: (-weights[item], -counts[item], item))[:_MAX_ITEMS]
    more = f" and {len(counts) - len(shown)} more" if len(counts) > len(shown) else ""
    separator = "; " if any("," in item for item in shown) else ", "
    return f": {separator.join(shown)}{more}" if shown else ""


def _worst_of_each_symbol(findings: Sequence[Finding]) -> list[Finding]:
    """Of those with a weight, so that one kernel on many processors does not fill the list."""
    weighed = sorted((f for f in findings if f.weight), key=lambda f: (f.weight, f.items))
    worst = {(f.change.cell.kernel, f.change.symbol): f for f in weighed}
    return [*worst.values(), *(finding for finding in findings if not finding.weight)]


def _join(words: Iterable[str]) -> str:
    *rest, last = words
    return f"{', '.join(rest)} and {last}" if rest else last
