"""SDKs made of pinned conda-forge packages."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from kerneldrift.collector import conda
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.schema.cells import digest_of

_TABLE: dict[str, Any] = tomllib.loads(
    files(__package__).joinpath("packages.toml").read_text("utf-8")
)
PACKAGES: dict[str, dict[str, str]] = _TABLE["packages"]

_HOST = "host"
_PARTS = {"host": [], "cuda": ["cuda"], "rocm": ["rocm-libraries"]}


@dataclass(frozen=True)
class FetchedSdk:
    name: str

    @property
    def parts(self) -> frozenset[str]:
        return frozenset(["headers", *_PARTS[self.name.partition("-")[0]]])

    @property
    def identity(self) -> str:
        return digest_of([PACKAGES[_HOST], PACKAGES[self.name]])

    def locate(self, cache: Path) -> Places:
        host, own = (self._fetch(name, cache) for name in (_HOST, self.name))
        gcc = PACKAGES[_HOST]["libstdcxx-devel_linux-64"]
        headers = {
            language: [str(host / folder.format(gcc=gcc)) for folder in folders]
            for language, folders in _TABLE["headers"].items()
        }
        fetched = list(dict.fromkeys([str(host), str(own)]))
        bitcode = str(own / "lib/amdgcn/bitcode")
        return Places(headers, cuda=str(own), bitcode=bitcode, fetched=fetched)

    def _fetch(self, name: str, cache: Path) -> Path:
        links = _TABLE["cuda_links"] if name.startswith("cuda") else {}
        return conda.unpack(f"the SDK {name}", name, PACKAGES[name], links, cache / "releases")
