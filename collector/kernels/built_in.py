"""The kernels that come with Kerneldrift, listed in builtin/index.toml."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from kerneldrift.collector.compilers.flags import LANGUAGES
from kerneldrift.collector.kernels import families
from kerneldrift.collector.kernels.families import ir_source
from kerneldrift.collector.kernels.families.source import FLAGS, source_of
from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.references import has_launches
from kerneldrift.schema.cells import Target

_FOLDER = Path(__file__).parent / "builtin"
_LANGUAGE_OF_FAMILIES = {"amdgcn": "hip", "nvptx": "cuda", "spir": "opencl"}


def builtin_kernels(extra_targets: Sequence[str] = ()) -> list[Kernel]:
    """An extra target goes to every kernel that is already compiled for its kind of device."""
    index = tomllib.loads((_FOLDER / "index.toml").read_text("utf-8"))

    def targets_of(aliases: Sequence[str]) -> list[str]:
        targets = [index["targets"][alias] for alias in aliases]
        kinds = set(map(_kind, targets))
        return list(dict.fromkeys(targets + [t for t in extra_targets if _kind(t) in kinds]))

    kernels = []
    for name, entry in index["kernels"].items():
        located = {"source": _FOLDER / entry["source"], "targets": targets_of(entry["targets"])}
        kernels.append(Kernel(name=name, base=_FOLDER, **(entry | located)))
    for family, aliases in index["families"].items():
        kernels += _generated(family, targets_of(aliases))
    for family, aliases in index["ir_families"].items():
        kernels += _generated_ir(family, targets_of(aliases))
    return [replace(kernel, has_references=has_launches(kernel.name)) for kernel in kernels]


def _kind(target: str) -> str:
    family = Target.parse(target).family
    return "other" if family == "x86" else family


def _members_of(family: str) -> list[Any]:
    return list(import_module(f"{families.__name__}.{family}").members())


def _generated_ir(family: str, targets: Sequence[str]) -> Iterator[Kernel]:
    """IR is written for one architecture, so each has a file of its own."""
    members = _members_of(family)
    for kind in dict.fromkeys(map(_kind, targets)):
        yield Kernel(
            name=f"ir-{kind}-family-{family}",
            source=_FOLDER / f"family_{family}_{kind}.ll.in",
            base=_FOLDER,
            language=ir_source.LANGUAGE,
            targets=[target for target in targets if _kind(target) == kind],
            levels=("O2",),
            content=ir_source.ir_of(members, kind).encode(),
        )


def _generated(family: str, targets: Sequence[str]) -> Iterator[Kernel]:
    members = _members_of(family)
    for kind, language in _LANGUAGE_OF_FAMILIES.items():
        if own := [target for target in targets if _kind(target) == kind]:
            yield Kernel(
                name=f"{language}-family-{family}",
                source=_FOLDER / f"family_{family}{LANGUAGES[language]['extensions'][0]}",
                base=_FOLDER,
                language=language,
                targets=own,
                flags=FLAGS[language],
                levels=("O2",),
                sides=("device",),
                content=source_of(members, language).encode(),
            )
