"""The kernels that come with Kerneldrift, listed in builtin/index.toml."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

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
        located = {"source": _FOLDER / entry["source"], "targets": list(dict.fromkeys(targets))}
        kernels.append(Kernel(name=name, base=_FOLDER, **(entry | located)))
    return kernels
