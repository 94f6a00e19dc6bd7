"""Proposes FileCheck lines for a change in a kernel's figures or in its kinds of instruction."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from kerneldrift.schema.events import Change
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.figures import number_in
from kerneldrift.schema.reproducer.patterns import (
    Candidate,
    Checks,
    Directive,
    at_least,
    at_most,
    regex,
    text,
)

# What stands before and after each figure, for each program that prints it.
_FIGURES = {
    "resource:vgprs": [("; NumVgprs: ", "$")],
    "resource:agprs": [("; NumAgprs: ", "$")],
    "resource:sgprs": [("NumSgprs: ", "$")],
    "resource:occupancy": [("; Occupancy: ", "$")],
    "resource:code-size": [("; codeLenInByte = ", "$")],
    "resource:scratch": [("; ScratchSize: ", "$"), ("__local_depot[0-9]+\\[", "]")],
    "resource:shared-memory": [("; LDSByteSize: ", " bytes"), ("[.]shared .*\\[", "]")],
    "resource:vgpr-spills": [("[.]vgpr_spill_count: ", "$")],
    "resource:sgpr-spills": [("[.]sgpr_spill_count: ", "$")],
    "ptxas:registers": [("Used ", " registers")],
    "ptxas:stack": [("^ ", " bytes stack frame")],
    "ptxas:spill-stores": [(", ", " bytes spill stores")],
    "ptxas:spill-loads": [(", ", " bytes spill loads")],
    "ptxas:shared-memory": [(", ", " bytes smem")],
}
# The instructions that a key counts. The first entry that fits it holds.
_INSTRUCTIONS = {
    "*:atomic-cas": "cmpswap|cmpst|[.]cas[.]|OpAtomicCompareExchange",
    "*:call": "s_swap_?pc|s_call|^ ?call[. ]|OpFunctionCall",
    "*:fence": "_inv|_wb|fence|membar|OpMemoryBarrier",
    "*atomic*": "_atomic_|^ ?(atom|red)[.]|^ ?ds_|OpAtomic|[.](relaxed|acquire|release|volatile)",
    "*:generic-load*": "^ ?ld([.]volatile)?([.]v[248])?[.][bsuf][0-9]",
    "*:generic-store*": "^ ?st([.]volatile)?([.]v[248])?[.][bsuf][0-9]",
    "*:scalar-load*": "s_(buffer_)?load",
    "*:readonly-load*": "^ ?ldu[.]|[.]nc[.]",
    "*:shared-load*": "ds_(read|load)|^ ?ld[.].*shared",
    "*:shared-store*": "ds_(write|store)|^ ?st[.].*shared",
    **{
        f"*:{space}-{verb}*": f"{space}_{verb}|^ ?{short}[.].*{space}"
        for space in ("global", "flat", "buffer", "scratch", "local", "const", "param")
        for verb, short in (("load", "ld"), ("store", "st"))
    },
    "*:barrier": "s_barrier|^ ?bar(rier)?[.]|OpControlBarrier",
    "*:branch": "s_c?branch| bra|OpBranch",
}
_KINDS = ("resource:", "ptxas:", "instructions:", "accesses:", "assembly-atomics:")
_SCOPE_MODIFIER = re.compile(r" (sc0 sc1|sc[01]|scope:\w+)\b")
_TWIN = "__clang_ocl_kern_imp_"
_END = "-- End function"


def knows(change: Change) -> bool:
    return change.key.startswith(_KINDS)


def is_about(change: Change, line: str) -> bool:
    figures = (f"{start}[0-9]+{end}" for start, end in _FIGURES.get(change.key, ()))
    expressions = [*figures, *filter(None, [_instructions_of(change.key)])]
    spaced = re.sub(r"[ \t]+", " ", line)
    return any(re.search(each, spaced) for each in expressions)


def candidates(change: Change, old: str, new: str) -> Iterator[Candidate]:
    """A kernel's figures include its callees', so the search widens from it to the whole file."""
    for symbol in (change.symbol, _TWIN + change.symbol, None):
        if kind_of(change.key).figure == "resource":
            yield from _bounds(change, symbol)
        elif counted := _instructions_of(change.key):
            yield from _counts(change, symbol, counted, old, new)


def _bounds(change: Change, symbol: str | None) -> Iterator[Candidate]:
    """Half way, so that a compiler that is nearly as good as the old one passes too."""
    was, now = number_in(change.old) or 0, number_in(change.new) or 0
    most = (was + now) // 2
    rises = now > was
    good, bad = (at_most(most), at_least(most + 1))[:: 1 if rises else -1]
    bound = f"at most {most}" if rises else f"at least {most + 1}"
    remark = f"The figure went from {was} to {now}. It must be {bound}."
    for start, end in _FIGURES.get(change.key, ()):
        if symbol is None:
            yield Checks([Directive(regex(start + bad + end), "-NOT")], remark)
            continue
        # Nothing of the kind may come between the heading and a good figure.
        wanted = Directive(regex(start + good + end))
        unwanted = Directive(regex(f"{start}[0-9]+{end}"), "-NOT")
        yield Checks([_heading(change.key, symbol), unwanted, wanted], remark)


def _heading(key: str, symbol: str) -> Directive:
    """The last line before a function's figures that names it."""
    if key.startswith("ptxas:"):
        return Directive(text(f"Function properties for {symbol}") + regex("$"))
    if key.endswith("-spills"):
        return Directive(regex("[.]name: ") + text(symbol) + regex("$"))
    return _begin(symbol)


def _counts(
    change: Change, symbol: str | None, counted: str, old: str, new: str
) -> Iterator[Candidate]:
    def within(*directives: Directive) -> Checks:
        if symbol is None:
            return Checks(directives)
        return Checks([_begin(symbol), *directives, Directive(text(_END))])

    if change.old is None:
        yield within(Directive(regex(counted), "-NOT"))
    before, after = (_shapes(_body(symbol, output), counted) for output in (old, new))
    rises = (number_in(change.new) or 0) > (number_in(change.old) or 0)
    moves = {shape: after[shape] - before[shape] for shape in before + after}
    is_count = not change.key.startswith("assembly-atomics:")
    for shape in sorted(moves, key=lambda s: (bool(before[s] and after[s]), -abs(moves[s]), s)):
        if not moves[shape] or (is_count and (moves[shape] > 0) != rises):
            continue
        pattern = text(shape[0]) + regex(" .*" if shape[1] else "( |;|$)") + text(shape[1])
        if moves[shape] < 0:
            yield within(Directive(pattern, count=(before[shape] + after[shape]) // 2 + 1))
        else:
            known = [Directive(pattern, count=before[shape])] if before[shape] else []
            yield within(*known, Directive(pattern, "-NOT"))


def _shapes(lines: Sequence[str], counted: str) -> Counter[tuple[str, str]]:
    """Each instruction's mnemonic, with the modifier that gives its scope."""
    shapes: Counter[tuple[str, str]] = Counter()
    for line in filter(re.compile(counted).search, lines):
        if mnemonic := re.search(r"(?<![\w%@.])[A-Za-z][\w.:]*", line):
            modifier = _SCOPE_MODIFIER.search(line)
            shapes[mnemonic[0], modifier[1] if modifier else ""] += 1
    return shapes


def _body(symbol: str | None, output: str) -> list[str]:
    if symbol is not None:
        output = output.partition(f"-- Begin function {symbol}\n")[2].partition(_END)[0]
    return output.split("\n")


def _begin(symbol: str) -> Directive:
    return Directive(text(f"-- Begin function {symbol}") + regex("$"))


def _instructions_of(key: str) -> str | None:
    if key.startswith(("resource:", "ptxas:")):
        return None
    return next((found for glob, found in _INSTRUCTIONS.items() if fnmatchcase(key, glob)), None)
