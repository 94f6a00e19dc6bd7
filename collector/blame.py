"""Reads from a failed attempt at a packed file why it failed, and which kernels it names."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from kerneldrift.collector.attempts import Attempt
from kerneldrift.collector.readers.ptxas import read_ptxas
from kerneldrift.collector.readers.verdicts import read_verdict
from kerneldrift.schema.judge.reasons import reason_in
from kerneldrift.schema.packing import Failure, owner_of
from kerneldrift.schema.results import ASSEMBLY, CHECKERS, IR, MODULE, PTXAS, Outcome

_FUNCTION = re.compile(r"(?:on function '@|[Ii]n function:? |declaration ')(\w+)")
_ERROR_IN_SOURCE = re.compile(r"^(?!kerneldrift)\S+:(\d+):\d+: error: .*", re.MULTILINE)
_ERROR_IN_ASSEMBLY = re.compile(r"kerneldrift\.(?:s:|ptx, line )(\d+)[:;\d ]*(?:error|fatal).*")
_START_OF_FUNCTION = re.compile(r"-- Begin function (\w+)|^(?:\.\w+ )*\.entry (\w+)", re.MULTILINE)
_VARIABLE = re.compile(r"(?:\.\w+ )*\.(?:global|const|shared) ")
_PLACE = re.compile(r" \(in function: \w+\)")


def failure_of(made: Attempt) -> Failure | None:
    if made.outcome != Outcome.OK:
        return Failure(_kind_of(made), _steady(made.message))
    refusals = (_refusal(checker, made.output.text(checker)) for checker in CHECKERS)
    return next(filter(None, refusals), None)


def blamed_by(made: Attempt, by_line: Mapping[int, str]) -> dict[str, Failure]:
    """The kernels that the diagnostics name, each with the first complaint about it."""
    blamed: dict[str, Failure] = {}
    for kernel, failure in _complaints(made, by_line):
        if kernel and failure:
            blamed.setdefault(kernel, failure)
    return blamed


def _complaints(
    made: Attempt, by_line: Mapping[int, str]
) -> Iterator[tuple[str | None, Failure | None]]:
    kernels = set(by_line.values())
    if made.outcome == Outcome.CRASH:
        for function in _FUNCTION.findall(made.stderr)[-1:]:
            yield owner_of(function, kernels), failure_of(made)
    elif made.outcome != Outcome.OK:
        for error in _ERROR_IN_SOURCE.finditer(made.stderr):
            yield by_line.get(int(error[1])), Failure(_kind_of(made), _steady(error[0]))
    assembly = made.output.text(ASSEMBLY).split("\n")
    for checker in CHECKERS:
        for error in _ERROR_IN_ASSEMBLY.finditer(made.output.text(checker)):
            yield _kernel_at(assembly[: int(error[1])], kernels), _refusal(checker, error[0])


def _kernel_at(lines: Sequence[str], kernels: Collection[str]) -> str | None:
    """A guess, for the last of the lines. A variable may stand under any function's heading."""
    if lines and _VARIABLE.match(lines[-1]):
        return owner_of(lines[-1], kernels)
    starts = _START_OF_FUNCTION.findall("\n".join(lines))
    return owner_of("".join(starts[-1]), kernels) if starts else None


def _kind_of(made: Attempt) -> Outcome:
    """An error before there is any IR means that the release lacks a type or a builtin."""
    is_too_old = made.outcome == Outcome.ERROR and IR not in made.output.artifacts
    return Outcome.UNSUPPORTED if is_too_old else made.outcome


def _refusal(checker: str, report: str) -> Failure | None:
    facts = read_ptxas(report) if checker == PTXAS else read_verdict(checker, report)
    status = facts[MODULE][f"{checker}:status"]
    return None if status == "ok" else Failure(checker, status)


def _steady(message: str) -> str:
    """The reason, less what differs between two kernels with one fault."""
    return reason_in(_PLACE.sub("", message))
