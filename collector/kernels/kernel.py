"""One source file, with how and for what it is compiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kerneldrift.collector.sdks.sdk import Sdk
from kerneldrift.schema.cells import Side


@dataclass(frozen=True)
class Kernel:
    """Relative paths in `flags` start at `base`.

    An empty `language` is told from the source, and empty `targets` from the language.
    A generated file has its `content` here, and nothing at `source`. A built-in kernel that
    `has_references` gets its launches from references/. Its SPIR-V is run only if it `runs_spirv`.
    """

    name: str
    source: Path
    base: Path
    language: str = ""
    targets: Sequence[str] = ()
    flags: Sequence[str] = ()
    levels: Sequence[str] = ("O0", "O2")
    sides: Sequence[Side] = ("device", "host")
    headers: Sequence[Path] = ()
    device_libs: Sequence[Path] = ()
    prelude: bool = True
    sdk: Sdk | None = None
    parity_group: str | None = None
    launch: Mapping[str, Any] | None = None
    content: bytes | None = None
    has_references: bool = False
    runs_spirv: bool = False

    @property
    def is_timed(self) -> bool:
        return bool(self.launch and self.launch.get("timed", True))
