"""The table of resources as plain text or Markdown."""

from collections.abc import Callable, Iterator, Sequence

from kerneldrift.schema.demangling import demangled
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.judge.resources import FIGURES, Pair, Resources, Row
from kerneldrift.schema.wording import counted, escape_markdown

_Table = Sequence[Sequence[str]]
_UNKNOWN = "?"


def as_text(resources: Resources, operands: Sequence[str], scope: str) -> Iterator[str]:
    yield f"{' → '.join(operands)}: {_tally(resources, len(operands) == 2)}. {scope}"
    yield from _tables(resources, len(operands) == 2, _aligned)


def as_markdown(resources: Resources, operands: Sequence[str], scope: str) -> Iterator[str]:
    yield f"### GPU kernel resources: {' → '.join(map(escape_markdown, operands))}"
    yield from ("", f"{_tally(resources, len(operands) == 2)}. {scope}")
    yield from _tables(resources, len(operands) == 2, _piped)


def _tally(resources: Resources, is_comparison: bool) -> str:
    kernels = counted(len(resources.rows), "kernel")
    if not is_comparison:
        return kernels
    unchanged = sum(map(_is_unchanged, resources.rows))
    return f"{kernels}, of which {unchanged:,} unchanged and not listed" if unchanged else kernels


def _tables(
    resources: Resources, is_comparison: bool, render: Callable[[_Table], Iterator[str]]
) -> Iterator[str]:
    def shown(pair: Pair) -> str:
        old, new = (_UNKNOWN if value is None else f"{value:,}" for value in pair)
        return f"{old} → {new}" if is_comparison and old != new else new

    kernels = [
        [_name_of(row), row.cell.brief, *map(shown, row.figures.values())]
        for row in resources.rows
        if not (is_comparison and _is_unchanged(row))
    ]
    if kernels:
        yield from ("", *render([["kernel", "cell", *FIGURES], *kernels]))
    totals = [
        [target, figure, shown(Pair(total.old, total.new)), str(total.helped), str(total.hurt)]
        for target, own in resources.totals.items()
        for figure, total in own.items()
        if total.new is not None
    ]
    if totals:
        table = [["target", "figure", "total", "helped", "hurt"], *totals]
        yield from ("", *render(table if is_comparison else [line[:3] for line in table]))


def _name_of(row: Row) -> str:
    return shorten(demangled(row.symbol), 60) + (f" ({row.flaw})" if row.flaw else "")


def _is_unchanged(row: Row) -> bool:
    return not row.flaw and all(old == new for old, new in row.figures.values())


def _aligned(table: _Table) -> Iterator[str]:
    """The first two columns are names, and the rest numbers."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        names = (text.ljust(width) for text, width in zip(line[:2], widths, strict=False))
        numbers = (text.rjust(width) for text, width in zip(line[2:], widths[2:], strict=True))
        yield "  ".join([*names, *numbers])


def _piped(table: _Table) -> Iterator[str]:
    heading, *lines = ([escape_markdown(text) for text in line] for line in table)
    rule = ["---", "---", *["---:"] * len(heading[2:])]
    yield from (f"| {' | '.join(line)} |" for line in (heading, rule, *lines))
