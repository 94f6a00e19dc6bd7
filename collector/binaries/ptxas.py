"""Assembles PTX with NVIDIA's ptxas."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kerneldrift.collector.cell_cache import CellCache
from kerneldrift.collector.compilers.running import run_confirmed
from kerneldrift.collector.process import Limits
from kerneldrift.collector.scratch import Scratch
from kerneldrift.schema.cells import digest_of_bytes
from kerneldrift.schema.ptxas_options import options_for
from kerneldrift.schema.results import ASSEMBLY, OVER_THE_LIMIT, PTXAS

EDITION = 2
"""Raise this when ptxas is run or reported otherwise. It starts a new baseline."""

_CUBIN = "kerneldrift.cubin"
_FATAL = "ptxas fatal"
# These say that this ptxas is the wrong one for the job, and nothing about the compiler.
_UNKNOWN_PROCESSOR = "is not defined for option 'gpu-name'"
_UNKNOWN_VERSION = "Unsupported .version"


@dataclass(frozen=True)
class RunPtxas:
    """Yields what ptxas says of the PTX. Its version, not its command, identifies the cell.

    A compiler knows the ptxas of the kernel's SDK, and must not emit a version beyond it.
    """

    program: str
    is_of_sdk: bool = False
    cache: CellCache | None = None

    @property
    def commands(self) -> dict[str, list[str]]:
        return {}

    def run(self, scratch: Scratch) -> None:
        ptx = scratch.artifacts[ASSEMBLY]
        name = f"{PTXAS}-{digest_of_bytes(ptx)}"
        if known := self.cache and self.cache.recall(name):
            scratch.artifacts[PTXAS] = known
        elif report := self.report(ptx, scratch.folder, scratch.limits):
            scratch.artifacts[PTXAS] = report.encode()
            # A refusal is not kept, since it may be the machine's doing and has to be confirmed.
            if self.cache and _FATAL not in report:
                self.cache.keep(name, report.encode())

    def report(self, ptx: bytes, folder: Path, limits: Limits) -> str:
        """Empty if this ptxas cannot judge it."""
        (folder / "kerneldrift.ptx").write_bytes(ptx)
        command = [self.program, "-v", "kerneldrift.ptx", "-o", _CUBIN, *options_for(ptx.decode())]
        finished = run_confirmed(command, folder, limits, repeat_timeout=True)
        if finished.exceeded:
            return f"{_FATAL} : {OVER_THE_LIMIT[finished.exceeded]}\n"
        report = re.sub(r".*Compile time.*\n", "", finished.stderr)
        if _UNKNOWN_PROCESSOR in report or (_UNKNOWN_VERSION in report and not self.is_of_sdk):
            return ""
        if finished.status or not (folder / _CUBIN).exists():
            return f"{report}{_FATAL} : status {finished.status}\n"
        sizes = sorted(_code_sizes((folder / _CUBIN).read_bytes()))
        return report + "".join(f"Code of '{name}': {size} bytes\n" for name, size in sizes)


def _code_sizes(cubin: bytes) -> Iterator[tuple[str, int]]:
    """A cubin is a 64-bit ELF file, with a section .text.NAME for each function."""
    if not cubin.startswith(b"\x7fELF\x02"):
        return
    table, entry_size, count, names_index = struct.unpack_from("<Q10x3H", cubin, 0x28)
    sections = [struct.unpack_from("<I20x2Q", cubin, table + i * entry_size) for i in range(count)]
    for name_offset, _, size in sections:
        start = sections[names_index][1] + name_offset
        name = cubin[start : cubin.index(b"\0", start)].decode(errors="replace")
        if name.startswith(".text."):
            yield name.removeprefix(".text."), size
