"""The files that Kerneldrift puts beside a source, in place of an SDK's."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from kerneldrift.collector.compilers.flags import LANGUAGES, PRELUDE_FOLDER
from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.sources import SourceFile
from kerneldrift.schema.cells import Target

PRELUDE_SOURCES = Path(__file__).parent / "prelude"
_GUARD = "guard.h"


def prelude_for(kernel: Kernel, target: Target, sdk_parts: frozenset[str]) -> tuple[str, ...]:
    """The prelude's files. The first is forced in."""
    language = LANGUAGES[kernel.language]
    prelude = language.get("prelude")
    if not (kernel.prelude and prelude) or prelude["replaced_by"] in sdk_parts:
        return ()
    is_foreign = language.get("family", target.family) != target.family
    files = ("other_targets.h", *prelude["files"]) if is_foreign else tuple(prelude["files"])
    return (_GUARD, *files) if is_strict(kernel) or _clashing_macros(kernel, files) else files


def supplied_files(kernel: Kernel, prelude: Sequence[str]) -> Iterator[tuple[str, SourceFile]]:
    for name in LANGUAGES[kernel.language].get("empty_files", ()):
        yield name, SourceFile(b"")
    for name in prelude:
        file = _guard(kernel, prelude[1:]) if name == _GUARD else _prelude_file(name)
        yield f"{PRELUDE_FOLDER}/{name}", file


def is_strict(kernel: Kernel) -> bool:
    return any(flag.startswith(("-Werror", "-pedantic-errors")) for flag in kernel.flags)


def _clashing_macros(kernel: Kernel, prelude: Sequence[str]) -> list[str]:
    """The user's -D names that the prelude has as names of its own, such as T."""
    defined = set(re.findall(r"\0-D\0?([A-Za-z]\w*)", "\0".join(["", *kernel.flags])))
    return sorted(name for name in defined if any(name in _names_in(file) for file in prelude))


def _guard(kernel: Kernel, prelude: Sequence[str]) -> SourceFile:
    """Includes the prelude out of reach of the user's macros and warnings."""
    names = _clashing_macros(kernel, prelude)
    lines = [
        "#pragma clang system_header",
        *(f'#pragma push_macro("{name}")\n#undef {name}' for name in names),
        f'#include "{prelude[0]}"',
        *(f'#pragma pop_macro("{name}")' for name in names),
    ]
    return SourceFile("\n".join([*lines, ""]).encode())


@cache
def _names_in(prelude_file: str) -> set[str]:
    code = re.sub(rb"//[^\n]*|/\*.*?\*/", b"", _prelude_file(prelude_file).content, flags=re.DOTALL)
    return set(re.findall(r"\w+", code.decode()))


@cache
def _prelude_file(name: str) -> SourceFile:
    return SourceFile((PRELUDE_SOURCES / name).read_bytes())
