"""Writes the lit tests, which pass on a compiler that behaves as the old one did."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from kerneldrift.schema.cells import Target
from kerneldrift.schema.judge.compile_time import COMPILE_TIME
from kerneldrift.schema.judge.fact_kinds import artifact_of
from kerneldrift.schema.ptxas_options import options_for
from kerneldrift.schema.reproducer.checks import check_lines
from kerneldrift.schema.reproducer.commands import (
    commands_for,
    disassembly,
    folder_of,
    program_of,
    way_to,
)
from kerneldrift.schema.reproducer.evidence import Evidence, IrCase
from kerneldrift.schema.result_checks import RESULTS, RESULTS_RULE_KEY
from kerneldrift.schema.results import ASSEMBLER, ASSEMBLY, PTXAS, STATUS_KEYS

CONFIG = """\
import os
import shlex
import shutil

import lit.formats

config.name = "reproducer"
config.test_format = lit.formats.ShTest()
config.suffixes = [".test"]
for name, default in (("compiler", "{program}"), ("filecheck", "FileCheck"), ("ptxas", "ptxas")):
    program = lit_config.params.get(name, default)
    program = os.path.abspath(shutil.which(program) or program)
    config.substitutions.append(("%" + name, shlex.quote(program)))
    if name == "compiler":
        folder, own = os.path.split(program)
        opt = os.path.join(folder, own.replace("llc", "opt"))
        config.substitutions.append(("%opt", shlex.quote(opt)))
"""
UNSUPPORTED = "UNSUPPORTED: true"

# A shell's "!" takes a crash for a failure, as lit's "not" does not.
_FAILS = "sh -c '! \"$@\"' - "


class NoTest(Exception):
    """The message says why."""


class _Tools(NamedTuple):
    """How a test calls the programs that judge the compiler's output."""

    filecheck: str
    ptxas: str
    assembler: str | None


def source_test(evidence: Evidence) -> str:
    return _test(evidence, "mkdir -p '%t' && cp -R '%S/src' '%t/src'")


def ir_test(case: IrCase) -> str:
    copy = f"cp '%S/{case.file}' '%t/src/{case.evidence.sources.main}'"
    return _test(case.evidence, f"mkdir -p '%t/src' && {copy}")


def ir_for_llvm(case: IrCase) -> bytes:
    """The IR, headed by the lines that it would have among LLVM's own tests."""
    evidence, target = case.evidence, Target.parse(case.evidence.change.cell.target)
    first, *rest = (_for_lit(*command) for command in case.llvm_commands)
    pipeline = " | ".join([f"{first} < %s", *rest])
    assembler = f"llvm-mc -triple={target.triple} -mcpu={target.processor} -filetype=null"
    try:
        lines = list(_judging(evidence, pipeline, _Tools("FileCheck %s", PTXAS, assembler)))
    except NoTest as reason:
        lines = [f"RUN: {pipeline}", str(reason)]
    return _commented(lines).encode() + b"\n" + evidence.sources.files[evidence.sources.main]


def why_no_test(evidence: Evidence) -> str | None:
    try:
        list(_lines(evidence, ""))
    except NoTest as reason:
        return str(reason)
    return None


def _test(evidence: Evidence, copying: str) -> str:
    try:
        return _commented(list(_lines(evidence, copying)))
    except NoTest as reason:
        return _commented([str(reason), UNSUPPORTED])


def _lines(evidence: Evidence, copying: str) -> Iterator[str]:
    change, step = evidence.change, evidence.step
    if change.key == COMPILE_TIME:
        raise NoTest("Only the time to compile differs, which a lit test cannot check.")
    # A cell that fails has the commands of the steps that it did not reach, too.
    runs = {
        name: f"{'%opt' if program == 'opt' else '%compiler'} {_for_lit(*arguments)}"
        for name, (program, *arguments) in commands_for(evidence.old, step).items()
    }
    if (last := runs.pop(step, None)) is None:
        raise NoTest("The old compiler has no such output to check.")
    home = f"RUN: cd '%t' && cd {_for_lit(folder_of(evidence))}"
    yield from (f"RUN: rm -rf '%t' && {copying}", home)
    for name, run in runs.items():
        if (way := way_to(evidence, name)) == ".":
            yield f"RUN: {run}"
        else:  # lit's own shell has no parentheses.
            yield from (f"RUN: cd {_for_lit(f'./{way}')}", f"RUN: {run}", home)
    target = Target.parse(change.cell.target)
    assembler = (
        f"%compiler -x assembler -c --target={target.triple} -mcpu={target.processor} "
        "-nogpulib -o '%t.o'"
    )
    has_assembler = program_of(evidence) == "clang"
    yield from _judging(
        evidence, last, _Tools("%filecheck '%s'", "%ptxas", assembler if has_assembler else None)
    )


def _judging(evidence: Evidence, command: str, tools: _Tools) -> Iterator[str]:
    """The lines that run `command`, and judge what it prints."""
    change, step = evidence.change, evidence.step
    ptxas = f"{tools.ptxas} -v {' '.join(options_for(evidence.old.text(ASSEMBLY)))} -o '%t.cubin'"
    if change.key in (RESULTS, RESULTS_RULE_KEY):
        raise NoTest("Only running the kernel shows its results. 'kerneldrift check' does that.")
    if change.key == "outcome":
        if evidence.old.outcome.compiled == evidence.new.outcome.compiled:
            raise NoTest("Both compilers fail, each in its own way.")
        yield f"RUN: {'' if evidence.old.outcome.compiled else _FAILS}{command}"
    elif checker := STATUS_KEYS.get(change.key):
        program = {ASSEMBLER: tools.assembler, PTXAS: ptxas}.get(checker, checker)
        if program is None or "ok" not in (change.old, change.new):
            raise NoTest("No command here tells the two verdicts on the output apart.")
        yield f"RUN: {command} > '%t.out'"
        yield f"RUN: {'' if change.old == 'ok' else _FAILS}{program} '%t.out'"
    elif artifact_of(change) == PTXAS:
        yield f"RUN: {command} > '%t.ptx'"
        yield f"RUN: {ptxas} '%t.ptx' 2>&1 | {tools.filecheck}"
        yield from _checks(evidence, PTXAS)
    else:
        yield f"RUN: {command}{disassembly(evidence, step)} | {tools.filecheck}"
        yield from _checks(evidence, step)


def _checks(evidence: Evidence, artifact: str) -> list[str]:
    if lines := check_lines(evidence.change, *(s.text(artifact) for s in evidence.sides)):
        return lines
    raise NoTest("No line of the output shows this change by itself. See changes.diff.")


def _for_lit(*arguments: str) -> str:
    return shlex.join(arguments).replace("%", "%%").replace("\n", " ")


def _commented(lines: list[str]) -> str:
    return "".join(f"; {line}\n" for line in lines)
