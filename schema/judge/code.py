"""Compares the fact `code`. All of its changes in a step have one cause."""

from collections.abc import Iterator, Mapping

from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.code import CODE, DIGEST_CHARACTERS, Body, format_code, parse_code
from kerneldrift.schema.judge.findings import Cause, Finding, short_symbol
from kerneldrift.schema.judge.values import Subject
from kerneldrift.schema.results import ASSEMBLY, IR, MODULE, Facts

_CODE = Cause(CODE, predicate="have other code", values=(None, None))
_HEADINGS = {"assembly-target", "spirv-version"}
_ABSENT = Body("absent")
_REMAINDER = "assembly that belongs to no symbol of the IR"


def has_assembly(facts: Facts) -> bool:
    """Assembly that a user has brought may have no heading."""
    has_heading = not _HEADINGS.isdisjoint(facts.get(MODULE, {}))
    in_functions = (ASSEMBLY in parse_code(found.get(CODE)) for found in facts.values())
    return has_heading or any(in_functions)


def compare_code(
    subject: Subject,
    old: str | None,
    new: str | None,
    renamed: Mapping[str, str],
    *,
    in_assembly: bool,
) -> Iterator[Finding]:
    """`in_assembly` says that both modules have assembly, so that to be missing from it counts."""
    before, after = parse_code(old), parse_code(new)
    if in_assembly and (subject.symbol == MODULE or (IR in before and IR in after)):
        before, after = (
            {**side, ASSEMBLY: side.get(ASSEMBLY, _ABSENT)} for side in (before, after)
        )
    shared = [artifact for artifact in before if artifact in after]
    for artifact in shared:
        digest, symbols = before[artifact]
        if Body(digest, tuple(renamed.get(name, name) for name in symbols)) != after[artifact]:
            # From the first artifact that differs, so that the change says which one to show.
            shown = shared[shared.index(artifact) :]
            was, now = (_brief(side, shown) for side in (before, after))
            item = _REMAINDER if subject.symbol == MODULE else short_symbol(subject.symbol, 60)
            yield subject.finding(CODE, was, now, _CODE, items=(item,))
            return


def _brief(bodies: Mapping[str, Body], artifacts: list[str]) -> str:
    """With the symbols folded into the digests, since there may be hundreds."""

    def folded(body: Body) -> Body:
        return Body(digest_of(body)[:DIGEST_CHARACTERS]) if body.symbols else body

    return format_code({artifact: folded(bodies[artifact]) for artifact in artifacts})
