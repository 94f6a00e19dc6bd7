"""The kernels that come with Kerneldrift, listed in builtin/index.toml."""

import tomllib
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from kerneldrift.collector.compilers.flags import LANGUAGES
from kerneldrift.collector.kernels import families
from kerneldrift.collector.kernels.families.source import source_of
from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.schema.cells import Target

_FOLDER = Path(__file__).parent / "builtin"


def builtin_kernels(extra_targets: Sequence[str] = ()) -> list[Kernel]:
    """An extra target goes to every kernel that is already compiled for its kind of device."""

    def kind(target: str) -> str:
        family = Target.parse(target).family
        return "other" if family == "x86" else family

    index = tomllib.loads((_FOLDER / "index.toml").read_text("utf-8"))
    kernels = []
    for name, entry in index["kernels"].items():
        targets = [index["targets"][alias] for alias in entry["targets"]]
        kinds = set(map(kind, targets))
        targets += [extra for extra in extra_targets if kind(extra) in kinds]
        entry["targets"] = list(dict.fromkeys(targets))
        if family := entry.pop("family", None):
            entry["source"] = family + LANGUAGES[entry["language"]]["extensions"][0]
            entry["content"] = _generated(family, entry["language"])
        entry["source"] = _FOLDER / entry["source"]
        kernels.append(Kernel(name=name, base=_FOLDER, **entry))
    return kernels


def _generated(family: str, language: str) -> bytes:
    return source_of(import_module(f"{families.__name__}.{family}").members(), language).encode()
