"""Turns kernels into cells, each with all that is needed to compile it."""

import posixpath
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kerneldrift.collector.compilers import flags
from kerneldrift.collector.compilers.toolchain import Ptxas
from kerneldrift.collector.kernels.sources import take_snapshot
from kerneldrift.schema.cells import Cell, Side, Sources, Target, digest_of, digest_of_bytes

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Kernel:
    """Relative paths in `flags` start at `base`."""

    name: str
    source: Path
    language: str
    targets: Sequence[str]
    base: Path
    flags: Sequence[str] = ()
    levels: Sequence[str] = ("O0", "O2")
    sides: Sequence[Side] = ("device", "host")
    headers: Sequence[Path] = ()
    device_libs: Sequence[Path] = ()
    prelude: bool = True
    parity_group: str | None = None
    launch: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Request:
    """A cell's compile, independent of any toolchain or file system."""

    cell: Cell
    sources: Sources
    commands: dict[str, list[str]]
    ptxas: Ptxas | None
    launch: Mapping[str, Any] | None = None


def builtin_kernels(extra_targets: Sequence[str] = ()) -> list[Kernel]:
    """An extra target goes to every kernel that is already compiled for its kind of device."""

    def kind(target: str) -> str:
        family = Target.parse(target).family
        return "other" if family == "x86" else family

    folder = _HERE / "kernels/builtin"
    index = tomllib.loads((folder / "index.toml").read_text("utf-8"))
    kernels = []
    for name, entry in index["kernels"].items():
        targets = [index["targets"][alias] for alias in entry["targets"]]
        kinds = set(map(kind, targets))
        targets += [extra for extra in extra_targets if kind(extra) in kinds]
        located = {"source": folder / entry["source"], "targets": list(dict.fromkeys(targets))}
        kernels.append(Kernel(name=name, base=folder, **(entry | located)))
    return kernels


def requests_for(kernel: Kernel, ptxas: Ptxas | None) -> Iterator[Request]:
    snapshot = take_snapshot(
        kernel.source, kernel.flags, kernel.headers, kernel.device_libs, kernel.base
    )
    folder, name = posixpath.split(snapshot.sources.main)
    supplied = {posixpath.join(folder, path): text for path, text in _supplied_files(kernel)}
    sources = Sources(snapshot.sources.files | supplied, snapshot.sources.main)
    file_digests = {path: digest_of_bytes(content) for path, content in sources.files.items()}
    # "./" keeps a name that starts with "-" or "@" from being read as an option.
    inputs = [*snapshot.flags, f"./{name}" if name[0] in "-@" else name]
    sides = [side for side in flags.sides_of(kernel.language) if side in kernel.sides]
    for target in kernel.targets:
        parsed = Target.parse(target)
        for level in kernel.levels:
            for side in sides:
                launch = kernel.launch if side == "device" else None
                commands = flags.commands_for(
                    kernel.language,
                    parsed,
                    level,
                    side,
                    inputs=inputs,
                    device_libs=snapshot.device_libs,
                    prelude=kernel.prelude,
                    timed=bool(launch),
                )
                assembler = ptxas if parsed.family == "nvptx" and side == "device" else None
                slot = (kernel.name, target, level, side)
                identity = [slot, file_digests, commands, assembler and assembler.version]
                digest = digest_of([*identity, launch] if launch else identity)
                cell = Cell(*slot, kernel.language, digest, kernel.parity_group)
                yield Request(cell, sources, commands, assembler, launch)


def _supplied_files(kernel: Kernel) -> Iterator[tuple[str, bytes]]:
    language = flags.LANGUAGES[kernel.language]
    for name in language.get("empty_files", ()):
        yield name, b""
    if kernel.prelude:
        for name in language.get("prelude", ()):
            yield f"{flags.PRELUDE_FOLDER}/{name}", (_HERE / "prelude" / name).read_bytes()
