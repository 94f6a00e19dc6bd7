"""Compiles with clang: OpenCL, HIP, CUDA, OpenMP, SYCL, C and IR."""

import os
import posixpath
import re
from collections.abc import Collection
from dataclasses import replace

from kerneldrift.collector.binaries.spirv import EmitSpirv
from kerneldrift.collector.compilers.compiler import Invocation, Unit
from kerneldrift.collector.compilers.flags import LANGUAGES
from kerneldrift.collector.compilers.late_arguments import linking_in
from kerneldrift.collector.compilers.linking import LinkAcrossFiles
from kerneldrift.collector.compilers.one_run import EmitAssembly, EmitInOneRun
from kerneldrift.collector.compilers.printers import add_no_pass
from kerneldrift.collector.steps import Emit, Prepare, Step
from kerneldrift.schema.cells import Side
from kerneldrift.schema.results import IR

RELOCATABLE_FLAGS = ("-fgpu-rdc", "-fcuda-rdc")

_TO_IR = ("-S", "-emit-llvm", "-o", "-")
_PREPROCESSED = "kerneldrift-input.ll"
_DEBUG_FLAG = re.compile(r"-g(?!pu|cc-|en-|0$).*")
# PTX spells the folder and the compiler's version byte by byte, where no scrubbing finds them.
_STEADY_DEBUG_INFO = ("-fdebug-compilation-dir", ".", "-fno-ident")


class Clang:
    program = "clang"

    def steps(self, cell: Invocation, programs: Collection[str]) -> list[Step]:
        if cell.side == "host":
            return [Emit(IR, [*_front_end(cell, "host"), *_inputs(cell.unit), *_TO_IR])]
        steps: list[Step] = []
        if _reads_host_ir(cell):
            to_bitcode = ["-c", "-emit-llvm", "-o", "host.bc"]
            host = [*_front_end(cell, "host"), *_inputs(cell.unit), *to_bitcode]
            steps.append(Prepare("host-ir", host))
        if template := LANGUAGES[cell.language].get("preprocess"):
            command = [*cell.expand(*template), *_inputs(cell.unit), "-o", _PREPROCESSED]
            steps.append(Prepare("preprocess", command))
            cell = replace(cell, unit=cell.unit._replace(path=_PREPROCESSED))
        start = _device_command(cell)
        if cell.relocatable:
            steps.append(_linking(cell))
            start.append("?linked")
        return [*steps, *_device_steps(cell, start)]

    def header_listing(self, cell: Invocation) -> list[str]:
        # This is -M, which from 22 the driver mishandles for HIP. -MG names a missing header too.
        options = ("-dependency-file", "-", "-MT", "rule", "-sys-header-deps", "-MG")
        listing = [word for option in options for word in ("-Xclang", option)]
        # -v prints the folders that the compiler adds.
        return [*_front_end(cell, cell.side), *listing, "-E", "-o", os.devnull, "-v"]


def _reads_host_ir(cell: Invocation) -> bool:
    return bool(LANGUAGES[cell.language].get("device_reads_host_ir"))


def _front_end(cell: Invocation, side: Side) -> list[str]:
    first, *rest = cell.expand(*LANGUAGES[cell.language][side])
    if cell.prelude:
        rest += ["-include", cell.prelude, "-idirafter", posixpath.dirname(cell.prelude)]
    return [first, *rest]


def _inputs(unit: Unit) -> list[str]:
    has_debug_info = any(map(_DEBUG_FLAG.fullmatch, unit.flags))
    return [*(_STEADY_DEBUG_INFO if has_debug_info else ()), *unit.flags, unit.name]


def _device_command(cell: Invocation) -> list[str]:
    command = _front_end(cell, "device")
    if _reads_host_ir(cell):
        command += cell.expand("@host_ir")
    command += linking_in(cell.device_libs)
    for argument in _inputs(cell.unit):
        is_replaced = argument in RELOCATABLE_FLAGS and cell.language == "hip"
        command += cell.expand("@relocatable") if is_replaced else [argument]
    return command


def _device_steps(cell: Invocation, start: list[str]) -> list[Step]:
    to_ir, to_binary = [*start, *_TO_IR], cell.binary_steps(start)
    pipeline = cell.level if _has_usual_passes(cell) else None
    if cell.has_assembly:
        return [EmitInOneRun(to_ir, EmitAssembly(start), cell.target, pipeline), *to_binary]
    match to_binary:
        case [EmitSpirv() as to_spirv]:
            return [EmitInOneRun(to_ir, to_spirv, cell.target, pipeline)]
    return [Emit(IR, to_ir), *to_binary]


def _has_usual_passes(cell: Invocation) -> bool:
    """AMD's own driver may link libraries after the optimiser. At O0 the last pass varies."""
    links = "rocm-libraries" in cell.sdk_parts or cell.device_libs
    return cell.level != "O0" and not links and add_no_pass(cell.unit.flags)


def _linking(cell: Invocation) -> LinkAcrossFiles:
    def to_ir(unit: Unit) -> list[str]:
        return [*_front_end(cell, "device"), *_inputs(unit), *_TO_IR]

    return LinkAcrossFiles(cell.unit, cell.relocatable, to_ir, cell.expand("@bitcode_of_text"))
