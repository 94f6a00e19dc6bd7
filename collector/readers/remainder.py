"""The module's own `code`: whatever the assembly holds that belongs to no symbol of the IR."""

from collections.abc import Mapping

from kerneldrift.collector.readers.digests import short_digest
from kerneldrift.schema.code import CODE, DATA, Body, format_code, parse_code
from kerneldrift.schema.results import ASSEMBLY, MODULE, Facts


def remainder_facts(loose_code: str | None, made_by_back_end: Facts) -> dict[str, str]:
    """`loose_code` is that of the lines outside any symbol, such as a table of constructors."""
    owners = {name: found for name, found in made_by_back_end.items() if _has_body(found)}
    if loose_code:
        owners[MODULE] = {CODE: loose_code}
    if not owners:
        return {}
    contents: list[object] = []
    mentioned: list[str] = []
    for name, found in sorted(owners.items()):
        body = parse_code(found.get(CODE) or found[DATA])[ASSEMBLY]
        others = sorted(item for item in found.items() if item[0] not in (CODE, DATA))
        contents.append((body.digest, others))
        mentioned += body.symbols if name == MODULE else (name, *body.symbols)
    return {CODE: format_code({ASSEMBLY: Body(short_digest(repr(contents)), tuple(mentioned))})}


def _has_body(facts: Mapping[str, str]) -> bool:
    return CODE in facts or DATA in facts
