"""What must hold within one revision, with no baseline to compare against."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.emission import (
    AS_A_FUNCTION,
    BY_THE_BACK_END,
    EMITTED,
    NOT_AT_ALL,
    WITHOUT_A_CALLEE,
    WITHOUT_METADATA,
    WITHOUT_WORK,
)
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.policy import Policy, UserRule
from kerneldrift.schema.judge.reasons import reason_in
from kerneldrift.schema.judge.respellings import ABSENT, canonical
from kerneldrift.schema.judge.right_results import FAULTS
from kerneldrift.schema.judge.statuses import refusal
from kerneldrift.schema.result_checks import RESULTS_RULE, Status, checks_in
from kerneldrift.schema.results import MODULE, Facts, Outcome, Result, Results, is_entry_point

BINARY_RULE = "makes-a-binary"
RULES = {
    "kernel-does-work": "A kernel is not unreachable, empty or missing",
    RESULTS_RULE: "A launched kernel computes the results of its reference",
    "call-convention": "A call uses its callee's convention",
    "no-kernel-calls": "Nothing calls an amdgpu_kernel or ptx_kernel function",
    "entry-point-marked": "An entry point is marked as its target requires",
    "registered-kernel-exists": "Each kernel that the host registers exists on the device",
    BINARY_RULE: "The compiler neither crashes nor hangs, and its output makes a valid binary",
}

_KERNEL_CONVENTION = {"amdgcn": "amdgpu_kernel", "nvptx": "ptx_kernel", "spir": "spir_kernel"}
_FAILURES = {
    Outcome.CRASH: "The compiler crashes",
    Outcome.TIMEOUT: "The compiler hangs",
    Outcome.ERROR: "The back end fails",
}
# The rule, the fault, and what the back end does.
_SPOILT = {
    NOT_AT_ALL: ("kernel-does-work", "go missing in the back end", "does not emit {}"),
    WITHOUT_WORK: (
        "kernel-does-work",
        "lose all their work in the back end",
        "reduces {} to a return or a trap, though its IR stores to memory",
    ),
    WITHOUT_A_CALLEE: (
        "kernel-does-work",
        "call functions that go missing in the back end",
        "does not emit a function that {} calls, though the IR defines it",
    ),
    WITHOUT_METADATA: (
        "entry-point-marked",
        "leave the back end without metadata that names their descriptors",
        "emits the entry point {} without metadata that names its descriptor",
    ),
    AS_A_FUNCTION: (
        "entry-point-marked",
        "leave the back end as plain functions",
        "emits the entry point {} as a plain function",
    ),
}
_UNCALLABLE = ("amdgpu_kernel", "ptx_kernel")


@dataclass(frozen=True)
class Violation:
    """`fault` completes "kernels ..." and names no symbol; `summary` is a whole sentence."""

    rule: str
    cell: Cell
    symbol: str
    fault: str
    summary: str


def check(results: Results, user_rules: Sequence[UserRule] = ()) -> list[Violation]:
    by_slot = {cell.slot: result.facts for cell, result in results.items()}
    working: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for cell, result in results.items():
        names = (name for name, facts in result.facts.items() if facts.get("body") == "works")
        working[cell.kernel, cell.target, cell.side].update(names)

    violations: list[Violation] = []
    for cell in sorted(results):
        facts = results[cell].facts
        host = by_slot.get((cell.kernel, cell.target, cell.level, "host"), {})
        if facts and cell.side == "device":
            violations += _entry_points(cell, facts, _registered_kernels(host))
            violations += _bodies(cell, facts, working[cell.kernel, cell.target, cell.side])
            violations += _spoilt_kernels(cell, facts)
        violations += _calls(cell, facts)
        for rule in user_rules:
            violations += _user_rule(rule, cell, facts) if rule.cells.matches(cell) else ()
    return violations


def check_under(results: Results, policy: Policy) -> tuple[list[Violation], list[Violation]]:
    """The violations that stand, and those that an override silences."""
    standing: list[Violation] = []
    silenced: list[Violation] = []
    for found in (*check(results, policy.rules), *_failures(results), *_bad_results(results)):
        key = f"rule:{found.rule}"
        change = policy.apply(Change(found.cell, found.symbol, key, None, "", Severity.BROKEN), key)
        (standing if change.silenced is None else silenced).append(found)
    return standing, silenced


def _failures(results: Results) -> Iterator[Violation]:
    """Not in `check`, since a comparison reports these as changes of outcome and status.

    An error before there is any IR is the source's own.
    """
    for cell, result in sorted(results.items(), key=lambda item: item[0]):
        for symbol in (MODULE, *result.left_out):
            for why in _why_no_binary(result.of_kernel(symbol)):
                summary = f"{why.removesuffix('.')}, in {symbol}" if symbol else why
                yield Violation(BINARY_RULE, cell, symbol, "make no valid binary", summary)


def _bad_results(results: Results) -> Iterator[Violation]:
    """Not in `check` either, since "not checked" must not pass for mended."""
    for cell in sorted(results):
        for kernel, found in checks_in(results[cell].facts).items():
            if found.status.is_bad:
                verb = "computes wrong results" if found.status == Status.WRONG else "faults"
                summary = f"{kernel} {verb} ({found.place}): {found.detail}"
                yield Violation(RESULTS_RULE, cell, kernel, FAULTS[found.status], summary)


def _why_no_binary(result: Result) -> Iterator[str]:
    yield from (refusal(c, status) for c, status in result.statuses.items() if status != "ok")
    if result.outcome in _FAILURES and (result.facts or result.outcome != Outcome.ERROR):
        yield f"{_FAILURES[result.outcome]}: {reason_in(result.message)}"


def _registered_kernels(host: Facts) -> set[str]:
    registrations = host.get(MODULE, {}).items()
    prefix = "registration:"
    return {
        k.removeprefix(prefix) for k, v in registrations if k.startswith(prefix) and v == "kernel"
    }


def _entry_points(cell: Cell, facts: Facts, registered: set[str]) -> Iterator[Violation]:
    for name in sorted(registered):
        if facts.get(name, {}).get("kind") != "function":
            fault = "lack a definition under the name that the host registers"
            summary = f"The host registers {name}, which the device does not define"
            yield Violation("registered-kernel-exists", cell, name, fault, summary)
    required = _KERNEL_CONVENTION.get(cell.family)
    for name, symbol in facts.items():
        if required and "body" in symbol and (is_entry_point(symbol) or name in registered):
            convention = symbol["calling-convention"]
            annotated = cell.family == "nvptx" and symbol.get("annotation:kernel") == "1"
            if convention != required and not annotated:
                fault = f"lack the {required} convention"
                summary = f"The entry point {name} is {convention}, not {required}"
                yield Violation("entry-point-marked", cell, name, fault, summary)


def _bodies(cell: Cell, facts: Facts, works_at_some_level: set[str]) -> Iterator[Violation]:
    for name, symbol in facts.items():
        body = symbol.get("body")
        # A kernel that is empty at every level was written that way.
        lost = body == "unreachable" or (body == "empty" and name in works_at_some_level)
        if lost and is_entry_point(symbol):
            fault = f"compile to an {body} body"
            yield Violation("kernel-does-work", cell, name, fault, f"The body of {name} is {body}")


def _spoilt_kernels(cell: Cell, facts: Facts) -> Iterator[Violation]:
    for name, symbol in facts.items():
        if how := symbol.get(EMITTED):
            rule, fault, deed = _SPOILT[how]
            yield Violation(rule, cell, name, fault, BY_THE_BACK_END + deed.format(name))


def _calls(cell: Cell, facts: Facts) -> Iterator[Violation]:
    callees = {f"call:{name}": name for name in facts if "calling-convention" in facts[name]}
    for caller, symbol in facts.items():
        for key in sorted(symbol.keys() & callees.keys()):
            callee, used = callees[key], symbol[key]
            expected = facts[callee]["calling-convention"]
            if used != expected:
                fault = f"make {used} calls to {expected} functions"
                summary = f"{caller} calls {callee} as {used}, but it is {expected}"
                yield Violation("call-convention", cell, caller, fault, summary)
            elif expected in _UNCALLABLE:
                summary = f"{caller} calls {callee}, which is {expected} and cannot be called"
                yield Violation(
                    "no-kernel-calls", cell, caller, f"call {expected} functions", summary
                )


def _user_rule(rule: UserRule, cell: Cell, facts: Facts) -> Iterator[Violation]:
    # By meaning, so that a rule written for one release survives a respelling in the next.
    wanted = canonical({rule.key: rule.equals or ""})
    for name, symbol in facts.items():
        if not applies_to(rule, name, symbol):
            continue
        spelt = canonical(symbol)
        found = {key: spelt.get(key, ABSENT).meaning for key in wanted}
        if rule.equals is not None:
            holds = all(found[key] == wanted[key].meaning for key in wanted)
        elif all(fact.meaning is None for fact in wanted.values()):
            holds = rule.present == (rule.key in symbol)
        else:
            holds = rule.present == any(meaning is not None for meaning in found.values())
        if not holds:
            value = symbol.get(rule.key)
            state = "absent" if value is None else f'"{value}"' if value else "present"
            summary = f"{rule.name}: {rule.key} is {state} on {name or 'the module'}"
            yield Violation(rule.name, cell, name, f'break the rule "{rule.name}"', summary)


def applies_to(rule: UserRule, name: str, symbol: Mapping[str, str]) -> bool:
    if rule.symbol is not None:
        return name != MODULE and fnmatchcase(name, rule.symbol)
    return name == MODULE if kind_of(rule.key).of_module else is_entry_point(symbol)
