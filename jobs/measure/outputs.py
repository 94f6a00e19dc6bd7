"""Reads what two compilers have already written: two files, or two folders of them."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kerneldrift.collector.binaries.ptxas import RunPtxas
from kerneldrift.collector.binaries.tools import ToolFinder
from kerneldrift.collector.kernels.languages import target_of_ir
from kerneldrift.collector.kernels.sources import read_source
from kerneldrift.collector.process import Limits
from kerneldrift.collector.readers.output import read_facts
from kerneldrift.collector.readers.volatile import scrub
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.schema.cells import Cell, Side, Target
from kerneldrift.schema.coverage import Coverage
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.results import (
    ASSEMBLY,
    IR,
    PTXAS,
    Outcome,
    Output,
    Result,
    Results,
    has_functions,
)

_EXTENSIONS = (".ll", ".s", ".ptx")
# An output does not say at which level it was compiled.
_LEVEL = "as-given"
_PTX_TARGET = re.compile(r"^\s*\.target\s+(sm_\w+)", re.MULTILINE)
_AMDGPU_TARGET = re.compile(r'^\s*\.amdgcn_target\s+"([\w.]+-\w*-\w*)-\w*-?([^"]*)"', re.MULTILINE)
_IR_LINE = re.compile(r"^\s*(?:define |declare |target triple|; ModuleID)", re.MULTILINE)


class Outputs(NamedTuple):
    """`files` includes those that could not be paired or read."""

    old: Results
    new: Results
    files: int

    def coverage(self) -> Coverage:
        coverage = Coverage(cells=self.files - len(self.new))
        coverage.add(self.old, self.new)
        return coverage


class _Unreadable(InputError):
    pass


def is_output(path: Path) -> bool:
    """By its name, so that one that is missing is reported as such."""
    return path.is_dir() or path.suffix.lower() in _EXTENSIONS


def read_outputs(old: Path, new: Path, report: Callable[[str], None]) -> Outputs:
    """In two folders, files are paired by their paths. `report` hears of each that is not."""
    if old.is_dir() != new.is_dir():
        raise InputError(f"give two files or two folders, not {old} and {new}.")
    if old.is_dir():
        before, after = _outputs_in(old), _outputs_in(new)
    else:
        before, after = {new.name: old}, {new.name: new}
    for name in sorted(before.keys() ^ after.keys()):
        report(f"{name}: not compared, since only {old if name in before else new} has it")

    tools = ToolFinder(cache_folder())
    was: dict[Cell, Result] = {}
    now: dict[Cell, Result] = {}
    for name in sorted(before.keys() & after.keys()):
        try:
            cell, was_result, now_result = _read_pair(name, before[name], after[name], tools)
        except _Unreadable as error:
            if not old.is_dir():
                raise
            report(f"{name}: not compared, since {error}")
        else:
            was[cell], now[cell] = was_result, now_result
    return Outputs(was, now, len(before | after))


def _outputs_in(folder: Path) -> dict[str, Path]:
    paths = (path for path in folder.rglob("*") if path.suffix.lower() in _EXTENSIONS)
    found = {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}
    if not found:
        raise InputError(
            f"{folder} has no bin/clang or bin/llc, and no .ll, .s or .ptx file. Name a build "
            "folder, or one of outputs."
        )
    return found


def _read_pair(name: str, old: Path, new: Path, tools: ToolFinder) -> tuple[Cell, Result, Result]:
    (old_kind, old_target, old_text), (kind, target, text) = _identified(old), _identified(new)
    family = Target.parse(target).family
    if old_kind != kind or (kind == ASSEMBLY and Target.parse(old_target).family != family):
        raise _Unreadable(f"{old} and {new} are not the same kind of output.")
    side: Side = "host" if "-linux" in target else "device"
    cell = Cell(name, target, _LEVEL, side, "ir" if kind == IR else "assembly", digest=name)

    ptxas = tools.for_target(Target.parse(target)) if kind == ASSEMBLY else None

    def result_of(content: str) -> Result:
        artifacts = {kind: content.encode()}
        if ptxas:
            with tempfile.TemporaryDirectory(prefix="kerneldrift-") as folder:
                said = RunPtxas(ptxas.path).report(artifacts[kind], Path(folder), Limits())
            artifacts[PTXAS] = said.encode()
        facts = read_facts(cell, Output({}, artifacts))
        return Result(Outcome.OK if has_functions(facts) else Outcome.EMPTY, facts)

    return cell, result_of(old_text), result_of(text)


def _identified(path: Path) -> tuple[str, str, str]:
    """A file's artifact, target and text. Its content decides, since .s may hold any of them."""
    content = read_source(str(path)).content
    text = scrub(content.decode(errors="replace"))
    if found := _AMDGPU_TARGET.search(text):
        return ASSEMBLY, f"{found[1]}:{found[2]}", text
    if found := _PTX_TARGET.search(text):
        return ASSEMBLY, f"nvptx64-nvidia-cuda:{found[1]}", text
    if _IR_LINE.search(text):
        return IR, target_of_ir(content) or "unknown", text
    raise _Unreadable(f"{path} is not LLVM IR, AMDGPU assembly or PTX, in UTF-8.")
