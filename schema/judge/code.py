"""Compares the fact `code`. All of its changes in a step have one cause."""

from collections.abc import Iterator, Mapping

from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.code import CODE, DIGEST_CHARACTERS, Body, format_code, parse_code
from kerneldrift.schema.judge.findings import Cause, Finding
from kerneldrift.schema.judge.values import Subject

_CODE = Cause(CODE, predicate="have other code", values=(None, None))


def compare_code(
    subject: Subject, old: str | None, new: str | None, renamed: Mapping[str, str]
) -> Iterator[Finding]:
    """An artifact that only one side has, as when a back end has failed, is not compared."""
    before, after = parse_code(old), parse_code(new)
    shared = [artifact for artifact in before if artifact in after]
    for artifact in shared:
        digest, symbols = before[artifact]
        if Body(digest, tuple(renamed.get(name, name) for name in symbols)) != after[artifact]:
            # From the first artifact that differs, so that the change says which one to show.
            shown = shared[shared.index(artifact) :]
            was, now = (_brief(side, shown) for side in (before, after))
            yield subject.finding(CODE, was, now, _CODE)
            return


def _brief(bodies: Mapping[str, Body], artifacts: list[str]) -> str:
    """With the symbols folded into the digests, since there may be hundreds."""

    def folded(body: Body) -> Body:
        return Body(digest_of(body)[:DIGEST_CHARACTERS]) if body.symbols else body

    return format_code({artifact: folded(bodies[artifact]) for artifact in artifacts})
