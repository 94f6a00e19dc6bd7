"""Makes a reproducer with both compilers at hand: explained, standing alone, reduced and tested."""

import math
from dataclasses import dataclass, replace

from kerneldrift.collector.preprocessing import standing_alone
from kerneldrift.jobs.explain.compiles import CannotTell, Compiles, End
from kerneldrift.jobs.explain.explainer import Explainer
from kerneldrift.jobs.explain.explaining import explain_change, symptom_in
from kerneldrift.jobs.explain.ir_cases import StageInput
from kerneldrift.jobs.explain.lit_runs import verdict_on, verdict_on_llvm_test
from kerneldrift.schema.events import Change, RecordedEvent
from kerneldrift.schema.explanations import Stage
from kerneldrift.schema.judge.symptoms import Symptom
from kerneldrift.schema.reproducer.evidence import Evidence, IrCase
from kerneldrift.schema.reproducer.folder import IR_TEST, SOURCE_TEST, compose
from kerneldrift.schema.reproducer.lit_tests import why_no_test


@dataclass(frozen=True)
class Reproducer:
    """`remarks` say what was checked, and what could not be made."""

    files: dict[str, bytes]
    remarks: list[str]


def reproduce_afresh(
    explainer: Explainer, recorded: RecordedEvent, change: Change, reduce_seconds: float | None
) -> Reproducer:
    """Raises CannotTell."""
    policy = explainer.collector.project.policy
    with explainer.compiling(recorded.event, change) as (compiles, change):
        symptom = symptom_in(compiles, change, policy)
        explanation = explain_change(compiles, change, policy)
        compiles.most = math.inf
        recorded = replace(recorded, explanation=explainer.placed(explanation, change))
        alone, remarks = _without_sdk(compiles, symptom)
        evidence = _evidence(recorded, alone, symptom_in(alone, change, policy))
        case, more = _ir_case(compiles, symptom, explanation.stage, evidence, reduce_seconds)
        files = compose(evidence, (), case)
        tests = {SOURCE_TEST: evidence} | ({IR_TEST: case.evidence} if case else {})
        verdicts = [
            f"{test} checks nothing. {reason}"
            if (reason := why_no_test(own))
            else verdict_on(test, files, alone.stages, is_from_ir=test == IR_TEST)
            for test, own in tests.items()
        ]
        if case and not why_no_test(case.evidence):
            verdicts.append(verdict_on_llvm_test(case.file, files, alone.stages))
    remarks = [*verdicts, *remarks, *more]
    return Reproducer(compose(evidence, remarks, case), remarks)


def _evidence(recorded: RecordedEvent, compiles: Compiles, symptom: Symptom) -> Evidence:
    old, new = (
        compiles.whole(end).compilation(compiles.stages[end].toolchain.version) for end in End
    )
    return Evidence(recorded, symptom.change, compiles.stages[End.NEW].request.sources, old, new)


def _without_sdk(compiles: Compiles, symptom: Symptom) -> tuple[Compiles, list[str]]:
    """A compiler's own headers may use what only it has, so each one's preprocessor is tried."""
    if not compiles.stages[End.NEW].request.invocation.sdk_parts:
        return compiles, []
    for request in filter(None, map(standing_alone, compiles.stages.values())):
        old, new = (replace(compiles.stages[end], request=request) for end in End)
        alone = Compiles(old, new)
        if symptom.makes_the_event(alone.whole(End.OLD).result, alone.whole(End.NEW).result):
            return alone, ["src/ needs no SDK: headers are preprocessed, and libraries copied in."]
    return compiles, [
        "The source does not show it on both compilers once it is preprocessed, so the commands "
        "name the SDK by its folder on this machine."
    ]


def _ir_case(
    compiles: Compiles,
    symptom: Symptom,
    stage: Stage | None,
    evidence: Evidence,
    reduce_seconds: float | None,
) -> tuple[IrCase | None, list[str]]:
    if stage is None or stage not in (Stage.OPTIMISER, Stage.BACK_END):
        why = f"it comes from {stage.noun}" if stage else "its stage is not known"
        unreduced = f"Nothing was reduced: llvm-reduce works on IR, and {why}."
        return None, [unreduced] if reduce_seconds else []
    try:
        found = StageInput.find(compiles, symptom, stage)
    except CannotTell as reason:
        return None, [
            f"There is no test from IR{', and nothing to reduce' * bool(reduce_seconds)}. {reason}"
        ]
    remarks = []
    if found.is_unread_by_old:
        remarks.append(f"{stage}.ll is the new compiler's IR, which the old one cannot read.")
    if reduce_seconds:
        found, how = found.reduced(reduce_seconds)
        remarks.insert(0, how)
    return found.case(evidence, is_reduced=bool(reduce_seconds)), remarks
