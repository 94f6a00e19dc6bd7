"""Reads from a failed attempt at a packed file why it failed, and which kernels it names."""

import re
from collections.abc import Iterator, Mapping

from kerneldrift.collector.attempts import Attempt
from kerneldrift.collector.readers.ptxas import read_ptxas
from kerneldrift.collector.readers.verdicts import read_verdict
from kerneldrift.schema.judge.reasons import NO_REASON, reason_in
from kerneldrift.schema.packing import Failure, owner_of
from kerneldrift.schema.results import ASSEMBLY, CHECKERS, IR, MODULE, PTXAS, Outcome

_FUNCTION = re.compile(r"(?:on function '@|[Ii]n function:? |declaration ')(\w+)")
_ERROR_IN_SOURCE = re.compile(r"^(?!kerneldrift)\S+:(\d+):\d+: error: .*", re.MULTILINE)
_ERROR_IN_ASSEMBLY = re.compile(r"kerneldrift\.(?:s:|ptx, line )(\d+)[:;\d ]*(?:error|fatal).*")
_START_OF_FUNCTION = re.compile(r"-- Begin function (\w+)|^(?:\.\w+ )*\.entry (\w+)", re.MULTILINE)
_PASS = re.compile(r"""Running pass ['"]([^'"<\n]+)""")
# Addresses, and the numbers of nodes and registers.
_VOLATILE = re.compile(r"\b0x[0-9a-f]{6,}\b|\bt\d+\b|(?<=%)\d+")
_PLACE = re.compile(r" \(in function: \w+\)")


def failure_of(made: Attempt) -> Failure | None:
    if made.outcome != Outcome.OK:
        return Failure(_kind_of(made), _reason_for(made))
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
            for start in _START_OF_FUNCTION.findall("\n".join(assembly[: int(error[1])]))[-1:]:
                yield owner_of("".join(start), kernels), _refusal(checker, error[0])


def _kind_of(made: Attempt) -> Outcome:
    """An error before there is any IR means that the release lacks a type or a builtin."""
    is_too_old = made.outcome == Outcome.ERROR and IR not in made.output.artifacts
    return Outcome.UNSUPPORTED if is_too_old else made.outcome


def _refusal(checker: str, report: str) -> Failure | None:
    facts = read_ptxas(report) if checker == PTXAS else read_verdict(checker, report)
    status = facts[MODULE][f"{checker}:status"]
    return None if status == "ok" else Failure(checker, status)


def _reason_for(made: Attempt) -> str:
    """A crash that says nothing is told from another by the pass in which it happens."""
    passes, reason = _PASS.findall(made.stderr), _steady(made.message)
    return f"in the pass {passes[-1]}" if passes and reason == NO_REASON else reason


def _steady(message: str) -> str:
    """The reason, less what differs between two runs or two kernels with one fault."""
    return reason_in(_PLACE.sub("", _VOLATILE.sub("…", message)))
