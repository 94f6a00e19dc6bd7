"""Drafts the bug report."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from kerneldrift.schema.demangling import readable
from kerneldrift.schema.diffing import unified_diff
from kerneldrift.schema.judge.compile_time import COMPILE_TIME
from kerneldrift.schema.judge.fact_kinds import artifact_of
from kerneldrift.schema.reproducer.checks import relevance
from kerneldrift.schema.reproducer.commands import commands_for, in_its_folder
from kerneldrift.schema.reproducer.evidence import Evidence, IrCase
from kerneldrift.schema.result_checks import RESULTS, RESULTS_RULE_KEY
from kerneldrift.schema.results import PTXAS, STATUS_KEYS
from kerneldrift.schema.wording import cells_of, escape_markdown, move_of, origin_of, range_of

_MAX_QUOTED_LINES = 60
_MAX_DIFFERING_LINES = 12


def report(evidence: Evidence, case: IrCase | None) -> Iterator[str]:
    recorded, change = evidence.recorded, evidence.change
    event, explanation = recorded.event, recorded.explanation
    yield from (f"# {escape_markdown(readable(event.summary))}", "")
    facts = [
        f"Change: {move_of(event)}",
        f"Seen in: {cells_of(event)}",
        *_own_move(evidence),
        f"Origin: {origin_of(recorded) if recorded.track else range_of(recorded)}",
        *(["The commit claims no functional change."] if recorded.claims_nfc else []),
        f"Old: {recorded.before.name} ({evidence.old.compiler})",
        f"New: {recorded.after.name} ({evidence.new.compiler})",
    ]
    yield from (f"- {escape_markdown(fact)}" for fact in facts)
    if explanation:
        yield from ("", "## Stage and pass", "", escape_markdown(explanation.headline))
        yield from ("", escape_markdown(readable(explanation.evidence)))
    yield from ("", f"## Source of {escape_markdown(str(change.cell))}")
    yield from _source(evidence, "src/")
    yield from ("", "## Commands", "", "The attached folder has the headers that they name.")
    commands = commands_for(evidence.new, evidence.step).items()
    yield from _quoted([in_its_folder(evidence, name, shlex.join(c)) for name, c in commands])
    if case:
        yield from ("", f"## From IR: {case.file}")
        first, *rest = map(shlex.join, case.llvm_commands)
        yield from _quoted([" | ".join([f"{first} < {case.file}", *rest])])
        if case.is_reduced:
            yield from _source(case.evidence, case.file)
    yield from _difference(evidence)


def _own_move(evidence: Evidence) -> Iterator[str]:
    """The event's values are its commonest, which the cell at hand need not have."""
    event, change = evidence.recorded.event, evidence.change
    has_values = (event.old or event.new) and not event.key.startswith("rule:")
    if has_values and (change.key, change.old, change.new) != (event.key, event.old, event.new):
        own = replace(event, key=change.key, old=change.old, new=change.new, changes=(change,))
        yield f"In the source below: {move_of(own)}"


def _source(evidence: Evidence, place: str) -> Iterator[str]:
    source = evidence.sources.files[evidence.sources.main]
    lines = source.decode(errors="replace").splitlines()
    if b"\0" in source or len(lines) > _MAX_QUOTED_LINES:
        yield from ("", f"It is attached, in {place}.")
    else:
        yield from _quoted(lines)


def _difference(evidence: Evidence) -> Iterator[str]:
    change = evidence.change
    if change.key == "outcome":
        for title, side in (("Before", evidence.old), ("After", evidence.new)):
            yield from ("", f"## {title}", *_quoted((side.message or "It compiles.").splitlines()))
    elif checker := STATUS_KEYS.get(change.key):
        for title, side in (("Before", evidence.old), ("After", evidence.new)):
            said = side.text(checker).splitlines()[:_MAX_DIFFERING_LINES]
            yield from ("", f"## {title}: {checker}", *_quoted(said or ["It has no complaint."]))
    elif change.key in (RESULTS, RESULTS_RULE_KEY):
        for title, seen in (("Before", change.old), ("After", change.new)):
            yield from ("", f"## {title}: the results", *_quoted([seen or "No fault was seen."]))
        yield from ("", "The diff of the two outputs is in changes.diff.")
    elif change.key == COMPILE_TIME:
        took = f"These commands took {change.old} and {change.new} of processor time."
        yield from ("", "## What differs", "", took)
    else:
        yield from ("", "## What differs", "", "The whole diff is in changes.diff.")
        yield from _quoted(_telling_lines(evidence))


def _telling_lines(evidence: Evidence) -> list[str]:
    """Of each side, those that say most about the change, in the order of the diff."""
    artifact = PTXAS if artifact_of(evidence.change) == PTXAS else evidence.step
    diff = list(unified_diff(evidence.old.text(artifact), evidence.new.text(artifact), "", ""))[2:]
    ranks = {
        number: relevance(evidence.change, line[1:].rstrip("\n"))
        for number, line in enumerate(diff)
        if line.startswith(("-", "+"))
    }
    telling = [number for number in ranks if ranks[number]] or list(ranks)
    chosen = []
    for sign in "-+":
        own = sorted((n for n in telling if diff[n][0] == sign), key=lambda n: -ranks[n])
        chosen += own[: _MAX_DIFFERING_LINES // 2]
    return [diff[number].rstrip("\n") for number in sorted(chosen)]


def _quoted(lines: list[str]) -> Iterator[str]:
    """Indented, since no content can end that kind of block."""
    whole = [part for line in lines for part in line.splitlines() or [""]]
    yield from ("", *(f"    {line}" for line in whole[:_MAX_QUOTED_LINES]))
    if len(whole) > _MAX_QUOTED_LINES:
        yield f"    ... and {len(whole) - _MAX_QUOTED_LINES} more lines"
