"""Finds the kernels of a packed file that fail, and compiles the file without them.

A kernel is blamed only if it fails alone. What a diagnostic names merely shortens the search.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kerneldrift.collector.attempts import Attempt
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.readers.output import read_facts
from kerneldrift.schema import packing
from kerneldrift.schema.judge.reasons import reason_in
from kerneldrift.schema.packing import Failure
from kerneldrift.schema.results import ASSEMBLY, CHECKERS, IR, Outcome, Output, Result

_FUNCTION = re.compile(r"(?:on function '@|[Ii]n function:? |declaration ')(\w+)")
_LINE_OF_SOURCE = re.compile(r"^(?!kerneldrift)\S+:(\d+):\d+: error", re.MULTILINE)
_LINE_OF_ASSEMBLY = re.compile(r"kerneldrift\.(?:s:|ptx, line )(\d+)[:;\d ]*(?:error|fatal)")
_START_OF_FUNCTION = re.compile(r"-- Begin function (\w+)|^(?:\.\w+ )*\.entry (\w+)", re.MULTILINE)
_PASS = re.compile(r"""Running pass ['"]([^'"<\n]+)""")
# Addresses, and the numbers of nodes and registers.
_VOLATILE = re.compile(r"\b0x[0-9a-f]{6,}\b|\bt\d+\b|(?<=%)\d+")


def without_failing_kernels(request: Request, run: Callable[[Request], Attempt]) -> Attempt:
    """The whole file's attempt, unless leaving some of its kernels out makes the rest compile."""
    whole = run(request)
    by_line = packing.kernels_by_line(request.sources.files[request.sources.main])
    search = _Search(request, run, by_line)
    if not (by_line and search.failure_of(whole)) or search.failure_of(search.only(())):
        return whole
    kernels = list(dict.fromkeys(by_line.values()))
    failures = dict(search.failures_among(kernels, whole))
    if len(failures) in (0, len(kernels)):
        return whole
    failures = {name: failures[name] for name in kernels if name in failures}
    rest = search.compiled_with(packing.flags_without(failures))
    # Kernels that fail only together are the file's failure.
    return whole if search.failure_of(rest) else replace(rest, message=packing.message_listing(failures))


class _Search:
    def __init__(
        self, request: Request, run: Callable[[Request], Attempt], by_line: dict[int, str]
    ) -> None:
        self._request, self._run, self._by_line = request, run, by_line

    def compiled_with(self, flags: Sequence[str]) -> Attempt:
        invocation = self._request.invocation
        unit = invocation.unit._replace(flags=(*invocation.unit.flags, *flags))
        return self._run(replace(self._request, invocation=replace(invocation, unit=unit)))

    def only(self, kernels: Sequence[str]) -> Attempt:
        return self.compiled_with(packing.flags_for_only(kernels))

    def failures_among(self, kernels: list[str], made: Attempt) -> Iterator[tuple[str, Failure]]:
        """`made` is the attempt at just these kernels."""
        if not (failure := self.failure_of(made)):
            return
        if len(kernels) == 1:
            yield kernels[0], failure
            return
        named = self._named_in(made)
        parts = [[name] for name in kernels if name in named]
        parts.append([name for name in kernels if name not in named])
        if len(parts) == 1:
            parts = [kernels[: len(kernels) // 2], kernels[len(kernels) // 2 :]]
        for part in filter(None, parts):
            yield from self.failures_among(part, self.only(part))

    def failure_of(self, made: Attempt) -> Failure | None:
        if made.outcome != Outcome.OK:
            # An error before there is any IR means that the release lacks a type or a builtin.
            is_too_old = made.outcome == Outcome.ERROR and IR not in made.output.artifacts
            return Failure(Outcome.UNSUPPORTED if is_too_old else made.outcome, _reason_for(made))
        reports = {name: made.output.artifacts.get(name, b"") for name in CHECKERS}
        checked = Result(made.outcome, read_facts(self._request.cell, Output({}, reports)))
        return next((Failure(*said) for said in checked.statuses.items() if said[1] != "ok"), None)

    def _named_in(self, made: Attempt) -> set[str | None]:
        said = "\n".join([made.stderr, *map(made.output.text, CHECKERS)])
        functions = _FUNCTION.findall(said)
        assembly = made.output.text(ASSEMBLY).split("\n")
        for line in _LINE_OF_ASSEMBLY.findall(said):
            starts = _START_OF_FUNCTION.findall("\n".join(assembly[: int(line)]))
            functions += map("".join, starts[-1:])
        kernels = set(self._by_line.values())
        named = {packing.owner_of(function, kernels) for function in functions}
        return named | {self._by_line.get(int(line)) for line in _LINE_OF_SOURCE.findall(said)}


def _reason_for(made: Attempt) -> str:
    """A crash that says nothing is told from another by the pass in which it happens."""
    passes = _PASS.findall(made.stderr)
    if passes and made.message.startswith("PLEASE submit"):
        return f"in the pass {passes[-1]}"
    return reason_in(_VOLATILE.sub("…", made.message))
