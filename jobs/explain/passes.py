"""Finds the pass, by stopping both compilers at the same place in one stage, again and again.

Half-optimised code is unlike the finished kernel, so it is always the two compilers that are
compared with each other, never one with its own final result.
"""

import re
import tomllib
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from kerneldrift.collector.readers.call_graph import CallGraph
from kerneldrift.jobs.explain import traces
from kerneldrift.jobs.explain.compiles import CannotTell, End
from kerneldrift.jobs.explain.crossing import Crossing, Pair
from kerneldrift.jobs.explain.traces import Cut, Pass
from kerneldrift.schema.explanations import Stage
from kerneldrift.schema.judge.compile_time import COMPILE_TIME
from kerneldrift.schema.judge.symptoms import Symptom
from kerneldrift.schema.results import IR, is_entry_point

TABLE: dict[str, Any] = tomllib.loads(files(__package__).joinpath("passes.toml").read_text("utf-8"))

# The least IR on which every pass runs.
_A_LOOP = b"""
define void @f(i1 %again) {
  br label %loop
loop:
  br i1 %again, label %loop, label %end
end:
  ret void
}
"""


@dataclass(frozen=True)
class FoundPass:
    name: str
    function: str | None
    evidence: str


def find_pass(crossing: Crossing, stage: Stage) -> FoundPass:
    """For the optimiser or the back end. Raises CannotTell."""
    if found := _by_marker(crossing, stage):
        return found
    if stage == Stage.OPTIMISER and crossing.symptom.change.key == COMPILE_TIME:
        # A back end can take minutes over half-optimised code, and would drown its time.
        alone = replace(crossing, ends_at_ir=True)
        crossing = alone if alone.shows(alone.pair(stage)) else crossing
    old, new = (_passes_of(crossing, stage, end) for end in End)
    if not traces.line_up(old, new):
        raise CannotTell("The two compilers' passes are too unlike to be stopped at one place.")
    cuts = traces.cuts_through(old, new)
    # The last runs every pass, and is known to show the change.
    pairs: dict[int, Pair] = {len(cuts) - 1: crossing.pair(stage)}
    hidden, shown, failed = -1, len(cuts) - 1, set[int]()
    while untried := [index for index in range(hidden + 1, shown) if index not in failed]:
        index = untried[len(untried) // 2]
        pair = pairs[index] = crossing.pair(stage, _limits(cuts[index]))
        if not all(crossing.symptom.can_be_seen_in(made.result) for made in pair):
            failed.add(index)
        elif crossing.symptom.has_begun(pair[0].result, pair[1].result):
            shown = index
        else:
            hidden = index
    if shown - hidden > 1:
        raise CannotTell(f"The compilers fail when {stage.noun} is stopped where it matters.")
    if shown == 0:
        raise CannotTell(
            f"It still shows with every optional pass of {stage.noun} skipped, so it comes from "
            "one that always runs."
        )
    if not _takes_the_time(crossing.symptom, pairs[hidden], pairs[shown]):
        raise CannotTell(
            "The slower compiler is as slow before the pass after which the two differ, so the "
            "time goes elsewhere. Its -ftime-report may say where."
        )
    return _found(crossing, cuts[shown], pairs[hidden], pairs[shown])


def _takes_the_time(symptom: Symptom, before: Pair, after: Pair) -> bool:
    """Half-optimised code can be slow for both, until a pass relieves the faster compiler."""
    if symptom.change.key != COMPILE_TIME or symptom.distance is None:
        return True
    slower = 1 if symptom.distance > 0 else 0
    was, now = (pair[slower].result.seconds or 0 for pair in (before, after))
    return now - was > abs(symptom.distance) / 2


def _input_of(crossing: Crossing, stage: Stage) -> bytes:
    if stage == Stage.OPTIMISER:
        return crossing.unoptimised(crossing.donor)
    return crossing.optimised(crossing.donor).ir


def _passes_of(crossing: Crossing, stage: Stage, end: End) -> list[Pass]:
    """To know which passes change nothing shortens the search, but a large file prints too much."""
    ir = _input_of(crossing, stage)
    trace = crossing.compiles.trace(end, stage, ir, [traces.LIST_PASSES, traces.SAY_WHAT_CHANGES])
    trace = trace or crossing.compiles.trace(end, stage, ir, [traces.LIST_PASSES])
    if trace is None:
        raise CannotTell(f"The {end} compiler gives no list of its passes.")
    passes = traces.about(traces.passes_in(trace), *_functions(crossing, stage))
    if stage == Stage.OPTIMISER:
        return passes
    # One release lists the back end's passes by description, and another by name.
    dumps = crossing.compiles.trace(crossing.donor.other, stage, _A_LOOP, [traces.DUMP_EACH])
    return traces.by_name(passes, traces.names_in(dumps or ""))


def _functions(crossing: Crossing, stage: Stage) -> tuple[set[str], set[str]]:
    """All that the stage is given, and those of them that can matter to the change."""
    compiles, symbol = crossing.compiles, crossing.symptom.change.symbol
    is_from_source = stage == Stage.OPTIMISER and compiles.stages[End.NEW].has_front_end
    given = compiles.front_end(crossing.donor) if is_from_source else compiles.whole(crossing.donor)
    facts = given.result.facts
    if not is_entry_point(facts.get(symbol, {})):
        return set(facts), set(facts)
    return set(facts), set(CallGraph(facts, IR).reached_from(symbol))


def _limits(cut: Cut) -> dict[End, list[str]]:
    limits = {End.OLD: cut.old_limit, End.NEW: cut.new_limit}
    return {end: [f"-opt-bisect-limit={limit}"] for end, limit in limits.items()}


def _found(crossing: Crossing, cut: Cut, before: Pair, after: Pair) -> FoundPass:
    last = cut.new or cut.old
    assert last
    name = _name_of(last)
    evidence = (
        f"With both stopped before {name}, it does not show{crossing.figures(before)}; "
        f"with both stopped after it, it does{crossing.figures(after)}."
    )
    if not (cut.old and cut.new):
        evidence += f" Only the {'new' if cut.new else 'old'} compiler runs it at that point."
    return FoundPass(name, last.function, evidence)


def _by_marker(crossing: Crossing, stage: Stage) -> FoundPass | None:
    """For an instruction that only one back end emits."""
    change = crossing.symptom.change
    marker = TABLE["markers"].get(change.key)
    if stage != Stage.BACK_END or not marker or (change.old and change.new):
        return None
    options = [traces.DUMP_EACH, f"-filter-print-funcs={change.symbol}"]
    has_it = End.NEW if change.new else End.OLD
    dumps = {
        end: crossing.compiles.trace(end, stage, _input_of(crossing, stage), options) for end in End
    }
    own, other = dumps[has_it], dumps[has_it.other]
    first = traces.first_dump_with(marker, own) if own and other else None
    if first is None or re.search(marker, other or ""):
        return None
    name = _name_of(first)
    evidence = (
        f"In the {has_it} back end's dumps, the instruction first appears after {name}. "
        f"It is in none of the {has_it.other} one's."
    )
    return FoundPass(name, change.symbol, evidence)


def _name_of(found: Pass) -> str:
    return str(TABLE["names"].get(found.name, found.name))
