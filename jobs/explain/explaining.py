"""Explains one change, given its cell's stages on both compilers."""

from dataclasses import replace

from kerneldrift.jobs.explain.compiles import MOST_COMPILES, CannotTell, Compiles, End, OutOfTime
from kerneldrift.jobs.explain.crashes import explain_crash
from kerneldrift.jobs.explain.crossing import find_stage
from kerneldrift.jobs.explain.passes import TABLE, find_pass
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.explanations import Explanation, Stage
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.judge.symptoms import Symptom


def symptom_in(compiles: Compiles, change: Change, policy: Policy) -> Symptom:
    """Compiles the cell afresh. Raises CannotTell."""
    old, new = (compiles.whole(end).result for end in End)
    if symptom := Symptom.of(change, old, new, policy):
        return symptom
    raise CannotTell("It does not show when this cell is compiled again by itself.")


def explain_change(compiles: Compiles, change: Change, policy: Policy) -> Explanation:
    """Raises OutOfTime, and JobError for a fault of the machine."""
    compiles.most = MOST_COMPILES - 1  # One is kept for a workaround.
    try:
        symptom = symptom_in(compiles, change, policy)
        found = _from_crash(compiles, symptom) or _by_crossing(compiles, symptom)
    except OutOfTime:
        raise
    except CannotTell as reason:
        return Explanation(str(reason), compiles=compiles.count)
    compiles.most = MOST_COMPILES
    to_avoid = found.pass_name if change.severity != Severity.INFO else None
    if to_avoid and (workaround := _workaround(compiles, symptom, to_avoid)):
        evidence = f"{found.evidence} With the workaround, the new compiler does not show it."
        found = replace(found, workaround=workaround, evidence=evidence)
    return replace(found, compiles=compiles.count)


def _from_crash(compiles: Compiles, symptom: Symptom) -> Explanation | None:
    if symptom.change.key != "outcome":
        return None
    failing = End.OLD if compiles.whole(End.NEW).is_ok else End.NEW
    return explain_crash(compiles.whole(failing).stderr)


def _by_crossing(compiles: Compiles, symptom: Symptom) -> Explanation:
    followed = symptom.of_its_cause(*(compiles.whole(end).result for end in End))
    blame = find_stage(compiles, followed)
    if followed != symptom:
        blame = replace(blame, evidence=f"It follows from {followed.change.key}. {blame.evidence}")
    if blame.stage not in (Stage.OPTIMISER, Stage.BACK_END):
        return Explanation(blame.evidence, blame.stage)
    try:
        found = find_pass(blame.crossing, blame.stage)
    except OutOfTime:
        raise
    except CannotTell as reason:
        return Explanation(f"{blame.evidence} {reason}", blame.stage)
    return Explanation(
        f"{blame.evidence} {found.evidence}", blame.stage, found.name, found.function
    )


def _workaround(compiles: Compiles, symptom: Symptom, pass_name: str) -> tuple[str, ...] | None:
    """Flags with which the new compiler, given the source, goes back to the old behaviour."""
    old, new = (compiles.whole(end).result for end in End)
    by_name = [] if " " in pass_name else ["-mllvm", f"-opt-disable={pass_name}"]
    for flags in filter(None, (by_name, TABLE["switches"].get(pass_name))):
        if compiles.count >= compiles.most:
            break
        tried = compiles.whole(End.NEW, flags).result
        breaks_nothing = tried.outcome.compiled and (old.failed or not tried.failed)
        if breaks_nothing and symptom.shows(tried, new) and not symptom.shows(old, tried):
            return tuple(flags)
    return None
