"""What every kind of SDK offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Places:
    """Where an SDK's parts lie on this machine.

    `headers` has the system folders for "c" and "c++". Without them, clang finds the machine's.
    `fetched` holds the folders in the cache, whose names must not get into any output.
    """

    headers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    cuda: str = ""
    rocm: str = ""
    hip_version: str = ""
    bitcode: str = ""
    fetched: Sequence[str] = ()


class Sdk(Protocol):
    """Hashable, and safe to send to a worker."""

    @property
    def name(self) -> str: ...

    @property
    def parts(self) -> frozenset[str]:
        """Of "headers", "cuda", "rocm-libraries" and "hip". flags.toml says what each changes."""

    @property
    def identity(self) -> str:
        """Changes with the SDK's contents. Cheap: it downloads nothing."""

    def locate(self, cache: Path) -> Places:
        """Downloads the SDK if need be."""
