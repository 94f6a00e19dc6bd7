"""Translates a build's command, for nvcc, hipcc, clang or GCC, into a kernel's settings."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from os.path import basename, dirname, isdir, isfile, join, normpath
from pathlib import Path
from typing import Any, Literal, NamedTuple

from kerneldrift.collector.kernels.fortran_modules import FORTRAN
from kerneldrift.collector.kernels.languages import language_of
from kerneldrift.collector.kernels.sources import PATH_FLAGS, plainly_spelt
from kerneldrift.schema.errors import InputError

_TABLE: dict[str, Any] = tomllib.loads(
    files(__package__).joinpath("build_flags.toml").read_text("utf-8")
)
_NVCC = _TABLE["nvcc"]
_LAUNCHER, _SILENT = (re.compile(_TABLE[name]) for name in ("launchers", "silent"))
_PORTABLE, _FORTRAN, _DROPPED_FROM_CLANG = (
    re.compile("|".join(_TABLE[name])) for name in ("portable", "fortran", "dropped_from_clang")
)
_CLANG_DRIVER = re.compile(r"clang|hipcc|flang|icp?x|chipcc")
_PROCESSOR = re.compile(r"gfx[\w-]+(?::[\w-]+[+-])*|amdgcnspirv|(?:sm|compute|lto)_\d+[af]?")
_NAMES_PROCESSORS = re.compile(
    r"(--(offload-arch|cuda-gpu-arch|amdgpu-target)|-(arch|code|gencode|foffload.*|Xopenmp-target.*))=.*"
)
_OPENMP = r"-fopenmp(=.*)?|-[qf]i?openmp|-mp(=.*)?"
_NAMES_OFFLOADING = re.compile(rf"{_OPENMP}|--?(fopenmp-targets|offload|target)=.*")
_DEVICE_TRIPLE = re.compile(r"(amdgcn|amdgpu|nvptx|spir)[\w.-]*")
# nvcc splits a value at each comma that is not escaped or quoted.
_LIST_ITEM = re.compile(r'(?:\\,|"[^"]*"|[^,])+')
_BY_X = {"cu": "cuda", "cuda": "cuda", "hip": "hip", "cl": "opencl", "ir": "ir"}
_JOINED = (
    "-isystem",
    "-iquote",
    "-idirafter",
    "-MF",
    "-MT",
    "-D",
    "-U",
    "-I",
    "-J",
    "-L",
    "-l",
    "-x",
)

_Driver = Literal["nvcc", "clang", "other"]


class _Option(NamedTuple):
    name: str
    value: str | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"


@dataclass(frozen=True)
class Translated:
    """Paths in `flags` are absolute. An empty `language` is left to be told from the source."""

    is_for_device: bool
    has_openmp: bool
    language: str
    targets: tuple[str, ...]
    flags: tuple[str, ...]
    dropped: tuple[str, ...]


def translate(
    words: Sequence[str], source: Path, folder: str, sdk_parts: frozenset[str]
) -> Translated:
    """`folder` is where the command ran."""
    start = next((i for i, word in enumerate(words) if not _is_launcher(word)), None)
    if start is None:
        raise InputError("it names no compiler.")
    program = basename(words[start])
    # A driver's own call of its front end, which Bear may record as well.
    if "-cc1" in words or "-fc1" in words:
        return Translated(False, False, "", (), (), ())
    options = _options(plainly_spelt(words[start + 1 :]), _driver_of(program))
    shared = tuple(option for option in options if option.name not in ("-o", "-MF", "-MT"))
    return _translated(program, shared, source.suffix, folder, sdk_parts)


# Most of a build's commands differ only in their files.
@lru_cache(maxsize=256)
def _translated(
    program: str, options: tuple[_Option, ...], suffix: str, folder: str, sdk_parts: frozenset[str]
) -> Translated:
    driver, by_extension = _driver_of(program), language_of(Path(f"source{suffix}")) or ""
    targets = _targets(options)
    language = _language(program, options, by_extension)
    flags: list[str] = []
    dropped: list[str] = []
    for option in options:
        kept = _kept(option, driver, language or by_extension)
        if kept and option.name in PATH_FLAGS:
            kept = _located(option, folder, sdk_parts)
        if kept is None:
            dropped.append(
                str(option) if option.name not in _JOINED else f"{option.name} {option.value}"
            )
        else:
            flags += kept
    is_for_device = bool(language) or (bool(targets) and bool(by_extension))
    return Translated(
        is_for_device, _has_openmp(options), language, tuple(targets), tuple(flags), tuple(dropped)
    )


def _is_launcher(word: str) -> bool:
    return bool(_LAUNCHER.fullmatch(word) or _LAUNCHER.fullmatch(basename(word)))


@cache
def _driver_of(program: str) -> _Driver:
    return "nvcc" if "nvcc" in program else "clang" if _CLANG_DRIVER.search(program) else "other"


def _options(words: Iterable[str], driver: _Driver) -> Iterator[_Option]:
    """Pairs each option with its value. The names of files are left out."""
    takes_a_value = _options_with_values(driver)
    remaining = iter(words)
    for word in filter(lambda word: word.startswith("-"), remaining):
        name, equals, value = word.partition("=")
        if driver == "nvcc" and name.startswith("--"):
            name = _NVCC["short_names"].get(name, name[1:])
        if name in takes_a_value and name != "-Xopenmp-target":
            option = _Option(name, value if equals else next(remaining, ""))
        elif name == "-Xopenmp-target":  # It may name a triple first.
            option = _Option(name, next(remaining, ""))
        elif joined := next((start for start in _JOINED if word.startswith(start)), None):
            is_nvccs_own = driver == "nvcc" and word == "-lineinfo"
            option = _Option(word) if is_nvccs_own else _Option(joined, word.removeprefix(joined))
        else:
            option = _Option(name + equals + value)
        yield from _unpacked(option, remaining, driver)


@cache
def _options_with_values(driver: _Driver) -> frozenset[str]:
    return frozenset(_TABLE["take_a_value"] + (_NVCC["take_a_value"] if driver == "nvcc" else []))


def _unpacked(option: _Option, remaining: Iterator[str], driver: _Driver) -> Iterator[_Option]:
    """The options that one option carries."""
    name, value = option.name, option.value or ""
    if name == "-Xcompiler":
        yield from _options(re.split(r"[,\s]+", value.strip('"')), "other")
    elif name == "-Xarch_device":
        yield from _options([value], driver)
    elif name == "-Xclang" and value == "-include-pch":  # CMake's precompiled header.
        next(remaining, None)
        yield _Option(value, next(remaining, ""))
    elif driver == "nvcc" and name in (*PATH_FLAGS, "-D", "-U"):
        yield from (_Option(name, item.replace("\\,", ",")) for item in _LIST_ITEM.findall(value))
    else:
        yield option


def _kept(option: _Option, driver: _Driver, language: str) -> list[str] | None:
    """What clang is given for an option. None means that it is dropped, and worth mentioning."""
    text = str(option)
    if any(pattern.fullmatch(text) for pattern in (_SILENT, _NAMES_PROCESSORS, _NAMES_OFFLOADING)):
        return []
    if text.startswith(("-mcpu=", "-march=")) and _PROCESSOR.search(text):
        return []
    if driver == "nvcc" and text in _NVCC["equivalents"]:
        return list(_NVCC["equivalents"][text])
    if language == FORTRAN:
        is_kept = bool(_FORTRAN.fullmatch(text))
    elif driver == "clang":
        is_kept = not _DROPPED_FROM_CLANG.fullmatch(text)
    else:
        is_kept = bool(_PORTABLE.fullmatch(text))
    if not is_kept:
        return None
    if option.name in ("-D", "-U"):
        return [f"{option.name}{option.value}"]
    return [text] if option.value is None or option.name == "-std" else [option.name, option.value]


def _located(option: _Option, folder: str, sdk_parts: frozenset[str]) -> list[str] | None:
    """None for the folders of the build's own toolkit, which must not mix with the SDK's."""
    written = option.value or ""
    path = normpath(join(folder, written))
    if not (isdir(path) or isfile(path)) and option.name in ("-include", "-imacros"):
        return [option.name, written]
    is_cuda = any(isfile(join(f, "cuda_runtime_api.h")) for f in (path, dirname(path)))
    is_hip = isfile(join(path, "hip/hip_version.h"))
    is_system = path == "/usr/include"
    is_replaced = {"cuda": is_cuda and not is_system, "hip": is_hip, "headers": is_system}
    return None if any(is_replaced.get(part) for part in sdk_parts) else [option.name, path]


def targets_named(flags: Sequence[str]) -> list[str]:
    """By clang's options, such as --offload-arch."""
    return _targets(list(_options(flags, "clang")))


def _targets(options: Sequence[_Option]) -> list[str]:
    processors, triples = [], []
    for text in map(str, options):
        if _NAMES_PROCESSORS.fullmatch(text) or text.startswith(("-mcpu=", "-march=")):
            found = _PROCESSOR.findall(text)
            # A virtual architecture counts only where it is all that the option names.
            processors += [name for name in found if not name.startswith("compute")] or found
        elif text.startswith(("-fopenmp-targets=", "--offload=", "--target=", "-target=")):
            named = text.partition("=")[2].split(",")
            is_offload = "offload" in text or "openmp" in text
            triples += [name for name in named if is_offload or _DEVICE_TRIPLE.fullmatch(name)]
    targets = [_target_of(processor, triples) for processor in processors]
    unused = [triple for triple in triples if not any(t.startswith(triple) for t in targets)]
    return list(dict.fromkeys(targets + unused))


def _target_of(processor: str, triples: Sequence[str]) -> str:
    if processor == "amdgcnspirv":
        return "spirv64-amd-amdhsa"
    is_amd = processor.startswith("gfx")
    usual = "amdgcn-amd-amdhsa" if is_amd else "nvptx64-nvidia-cuda"
    triple = next((triple for triple in triples if triple.startswith(usual[:3])), usual)
    return f"{triple}:{processor if is_amd else 'sm_' + processor.partition('_')[2]}"


def _has_openmp(options: Sequence[_Option]) -> bool:
    return any(re.fullmatch(_OPENMP, str(option)) for option in options)


def _language(program: str, options: Sequence[_Option], by_extension: str) -> str:
    """Empty for host code, and for plain C or C++ that is compiled for a device directly."""
    texts = [str(option) for option in options]
    named = next((o.value for o in reversed(options) if o.name == "-x"), None)
    if named in _BY_X:
        return _BY_X[named]
    offloads = any(text.startswith(("-fopenmp-targets=", "-foffload", "-mp=gpu")) for text in texts)
    names_processor = any(text.startswith("--offload-arch") for text in texts)
    offloads = offloads or (_has_openmp(options) and names_processor)
    if "hipcc" in program and not named and by_extension in ("cuda", "openmp", "hip"):
        return "hip"
    if by_extension in ("cuda", "hip", "opencl"):
        return by_extension
    if offloads and "-foffload=disable" not in texts:
        return "openmp-c" if by_extension == "c" and named != "c++" else by_extension
    return ""
