"""The versions of its tools that a commit's CMake files ask for, and how to get them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Version = tuple[int, ...]

# Relative to a recipe's source_dir.
STATING_FILES = ("CMakeLists.txt", "cmake/modules/CheckCompilerVersion.cmake")

HOW_TO_GET = {
    "cmake": "Without root: pip install --upgrade cmake, and put it first on PATH.",
    "older cmake": "Without root: pip install 'cmake<4', and put it first on PATH.",
    "ninja": "Without root: pip install --upgrade ninja, and put it first on PATH.",
    "compiler": (
        "Without root: micromamba create -n gcc -c conda-forge gcc gxx, and set $CC and $CXX to "
        "its gcc and g++."
    ),
    "python": (
        "Without root: micromamba create -n python -c conda-forge python, and put its bin folder "
        "first on PATH."
    ),
    "ccache": "Without root: micromamba create -n ccache -c conda-forge ccache.",
}

_NUMBER = r"\"?(\d+(?:\.\d+)*)"
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_CMAKE_MINIMUM = rf"cmake_minimum_required\s*\(\s*VERSION\s+{_NUMBER}"
# LLVM warns for a release or so before it raises a minimum.
_CMAKE_ANNOUNCED = rf"CMAKE_VERSION\W+VERSION_LESS\s+{_NUMBER}\"?\s*\)\s*message\s*\(\s*WARNING"
_COMPILERS = {"GCC": "GCC", "Clang": "CLANG", "Apple Clang": "APPLECLANG"}
_TRUE = ("1", "ON", "YES", "TRUE", "Y")


@dataclass(frozen=True)
class Need:
    """Below `least` a commit refuses to build, and below `announced` it warns that it soon will."""

    least: Version = ()
    announced: Version = ()


def needs_of(files: Mapping[str, str], cmake_args: Sequence[str]) -> dict[str, Need]:
    """By tool: CMake, Python, GCC, Clang, Apple Clang. What is not stated is an empty version."""
    text = _COMMENT.sub("", "\n".join(files.values()))

    def stated(pattern: str) -> list[Version]:
        return [version_of(number) for number in re.findall(pattern, text, re.IGNORECASE)]

    def lowest_value(variable: str) -> Version:
        # Python's minimum is set twice, and is the lower without tests.
        return min(stated(rf"set\s*\(\s*{variable}\s+{_NUMBER}"), default=())

    def is_on(option: str) -> bool:
        return (definition(option, cmake_args) or "").upper() in _TRUE

    cmake_least = max(stated(_CMAKE_MINIMUM), default=())
    needs = {
        "CMake": Need(cmake_least, max(stated(_CMAKE_ANNOUNCED), default=())),
        "Python": Need(lowest_value("LLVM_MINIMUM_PYTHON_VERSION")),
    }
    for name, stem in _COMPILERS.items():
        hard, soft = lowest_value(f"{stem}_MIN"), lowest_value(f"{stem}_SOFT_ERROR")
        if is_on("LLVM_FORCE_USE_OLD_TOOLCHAIN"):
            needs[name] = Need()
        elif is_on("LLVM_TEMPORARILY_ALLOW_OLD_TOOLCHAIN"):
            needs[name] = Need(hard, soft)
        else:
            needs[name] = Need(max(hard, soft))
    return needs


def definition(variable: str, cmake_args: Sequence[str]) -> str | None:
    """The value that CMake's arguments give a variable. The last one wins."""
    pattern = rf"(?:-D)?{re.escape(variable)}(?::\w+)?=(.*)"
    values = [found[1] for argument in cmake_args if (found := re.fullmatch(pattern, argument))]
    return values[-1] if values else None


def version_of(text: str) -> Version:
    """The first version in a text, without trailing zeros, so that 3.31 equals 3.31.0."""
    found = re.search(r"\d+(?:\.\d+)*", text)
    parts = [int(part) for part in found[0].split(".")] if found else []
    while len(parts) > 1 and parts[-1] == 0:
        parts.pop()
    return tuple(parts)


def written(version: Version) -> str:
    return ".".join(map(str, version if len(version) > 1 else (*version, 0)))
