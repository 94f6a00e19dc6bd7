"""Turns kernels into cells, each with all that is needed to compile it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from os.path import dirname
from typing import Any

from kerneldrift.collector.binaries import ptxas
from kerneldrift.collector.binaries.tools import Tool, ToolFinder, newest_ptx
from kerneldrift.collector.checking.plan import Plan, plan_for
from kerneldrift.collector.compilers import flags
from kerneldrift.collector.compilers.choice import compiler_for
from kerneldrift.collector.compilers.clang import RELOCATABLE_FLAGS
from kerneldrift.collector.compilers.compiler import Invocation, Unit
from kerneldrift.collector.compilers.flags import PRELUDE_FOLDER
from kerneldrift.collector.kernels.fortran_modules import FORTRAN, ModuleFinder
from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.layout import Layout, lay_out
from kerneldrift.collector.kernels.preludes import prelude_for
from kerneldrift.collector.kernels.sources import Snapshot, SourceReader, relative_path
from kerneldrift.collector.sdks.sdk import Sdk
from kerneldrift.schema.cells import Cell, Side, Sources, Target, digest_of


@dataclass(frozen=True, slots=True)
class Request:
    """A cell's compile, independent of any toolchain or file system.

    `tool` checks its binary, unless that is up to the SDK's ptxas. `origin` says where the user's
    files came from, and serves only to list their headers.
    """

    cell: Cell
    sources: Sources
    invocation: Invocation
    origin: Snapshot
    sdk: Sdk | None = None
    tool: Tool | None = None
    launch: Mapping[str, Any] | None = None
    checking: Plan | None = None

    @property
    def is_timed(self) -> bool:
        return bool(self.launch and self.launch.get("timed", True))

    def with_flags(self, more: Sequence[str]) -> "Request":
        return replace(self, invocation=self.invocation.with_flags(more))


@dataclass(frozen=True)
class _Placed:
    """A kernel's files, and the other units among them. `identity` covers all of that."""

    layout: Layout
    identity: object
    modules: Sequence[Unit] = ()
    relocatable: Sequence[Unit] = ()


def requests_for(
    program: Sequence[Kernel], reader: SourceReader, tools: ToolFinder
) -> Iterator[Request]:
    """`program` holds the files of one entry, which may use each other's modules and code."""
    placer = _Placer(program, reader)
    for kernel in program:
        for target in kernel.targets:
            yield from _requests_on(target, kernel, placer, tools)


def _requests_on(
    name: str, kernel: Kernel, placer: "_Placer", tools: ToolFinder
) -> Iterator[Request]:
    target, sdk = Target.parse(name), kernel.sdk
    parts = flags.parts_that_serve(target, sdk.parts) if sdk else frozenset()
    prelude = prelude_for(kernel, target, parts)
    placed, snapshot = placer.place(kernel, prelude), placer.reader.snapshot(kernel)
    unit = placed.layout.units[kernel.name]
    sources = Sources(placed.layout.contents, unit.path)
    libraries = [relative_path(path, dirname(snapshot.source)) for path in snapshot.device_libs]
    sides = [side for side in flags.sides_of(kernel.language) if side in kernel.sides]
    device_tool = None if "cuda" in parts else tools.for_target(target)
    plan = plan_for(kernel, target)
    for level, side in product(kernel.levels, sides):
        launch, checking = (kernel.launch, plan) if side == "device" else (None, None)
        is_checked_on_device = bool(checking and checking.on_device)
        invocation = Invocation(
            *(kernel.language, target, level, side, unit, parts),
            prelude=f"{PRELUDE_FOLDER}/{prelude[0]}" if prelude else None,
            device_libs=libraries,
            timed=side == "device" and (kernel.is_timed or is_checked_on_device),
            newest_ptx=_newest_ptx(kernel, target, device_tool),
            modules=placed.modules,
            relocatable=placed.relocatable,
        )
        tool = device_tool if side == "device" else None
        slot = (kernel.name, name, level, side)
        # What a cell lacks is left out, so that adding a feature never moves another's identity.
        identity = [slot, placed.identity, _commands(invocation), tool and tool.version]
        identity += filter(None, [launch, sdk and sdk.identity, _ptxas_edition(target, side)])
        identity += filter(None, [checking and checking.identity])
        cell = Cell(*slot, kernel.language, digest_of(identity), kernel.parity_group)
        yield Request(cell, sources, invocation, snapshot, sdk, tool, launch, checking)


def _newest_ptx(kernel: Kernel, target: Target, tool: Tool | None) -> int:
    """A timed kernel keeps to the oldest, which every driver loads. A kernel may choose its own."""
    if target.family != "nvptx" or kernel.is_timed or any("+ptx" in f for f in kernel.flags):
        return 0
    return newest_ptx(tool.version if tool else "")


def _ptxas_edition(target: Target, side: Side) -> int | None:
    return ptxas.EDITION if target.family == "nvptx" and side == "device" else None


def _commands(invocation: Invocation) -> dict[str, list[str]]:
    """Those of the language's usual compiler."""
    steps = compiler_for(invocation.language).steps(invocation, ())
    return {name: command for step in steps for name, command in step.commands.items()}


class _Placer:
    """Lays out each kernel with the other files of its program that it needs."""

    def __init__(self, program: Sequence[Kernel], reader: SourceReader) -> None:
        self.reader = reader
        self._modules = ModuleFinder(program, reader)
        self._relocatable: dict[str, list[Kernel]] = defaultdict(list)
        for kernel in filter(_is_relocatable, program):
            self._relocatable[kernel.language].append(kernel)
        self._linked: dict[tuple[str, Sequence[str]], _Placed] = {}

    def place(self, kernel: Kernel, prelude: Sequence[str]) -> _Placed:
        if kernel.language == FORTRAN:
            providers, ready_made = self._modules.needed_by(kernel)
            if kernel.prelude and self._modules.uses_omp_lib([kernel, *providers]):
                prelude = ["omp_lib.f90"]
            layout = lay_out([kernel, *providers], self.reader, prelude, ready_made)
            return _Placed(
                layout, layout.digests, modules=[layout.units[k.name] for k in providers]
            )
        if _is_relocatable(kernel) and len(self._relocatable[kernel.language]) > 1:
            if (key := (kernel.language, prelude)) not in self._linked:
                layout = lay_out(self._relocatable[kernel.language], self.reader, prelude, {})
                units = list(layout.units.values())
                self._linked[key] = _Placed(layout, digest_of([layout.digests, units]), (), units)
            return self._linked[key]
        layout = lay_out([kernel], self.reader, prelude, {})
        return _Placed(layout, layout.digests)


def _is_relocatable(kernel: Kernel) -> bool:
    return kernel.language in ("cuda", "hip") and any(f in kernel.flags for f in RELOCATABLE_FLAGS)
