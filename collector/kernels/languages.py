"""Tells a source's language and targets, where its owner has not named them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from kerneldrift.collector.compilers.flags import IR_LANGUAGES, LANGUAGES
from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.sources import SourceFile, SourceReader
from kerneldrift.schema.cells import Target
from kerneldrift.schema.errors import InputError

_BY_EXTENSION = {ext: name for name, entry in LANGUAGES.items() for ext in entry["extensions"]}
_C_PLUS_PLUS = LANGUAGES["openmp"]["extensions"]
# The extensions that a language takes from others, when it is asked for by name.
_BORROWED = {
    "hip": [".cu", *_C_PLUS_PLUS],
    "cuda": _C_PLUS_PLUS,
    "sycl": _C_PLUS_PLUS,
    "openmp-c": [".c"],
}
OFFLOAD_DIRECTIVE = re.compile(
    rb"(?:omp|OMP)[ \t\\\n]+(?i:(?:(?:begin[ \t]+)?declare[ \t]+)?target\b)"
)
_KERNEL_SYNTAX = re.compile(rb"__global__|__device__")
_IR_TRIPLE = re.compile(rb'^target triple = "([\w.-]+)"', re.MULTILINE)
# Bitcode has it in plain bytes only in its table of strings.
_BITCODE_TRIPLE = re.compile(
    rb"(amdgcn-amd-(?:amdhsa|amdpal|mesa3d)|nvptx(?:64)?-nvidia-(?:cuda|nvcl)"
    rb"|spirv?(?:32|64)-(?:amd-amdhsa|unknown-unknown))"
)
_IR_PROCESSOR = re.compile(rb'"target-cpu"="(\w+)"')


def language_of(path: Path) -> str | None:
    """By the extension alone."""
    return _BY_EXTENSION.get(path.suffix.lower())


def may_be_in(language: str, path: Path) -> bool:
    return language_of(path) == language or path.suffix.lower() in _BORROWED.get(language, ())


def with_languages(program: Sequence[Kernel], reader: SourceReader) -> list[Kernel]:
    """Fills in the language and targets of the files of one program."""
    told = [kernel.language or _told_language(kernel, reader) for kernel in program]
    in_program, completed = set(told), []
    for kernel, language in zip(program, told, strict=True):
        language = language or _language_of_plain_file(kernel, in_program)
        kernel = replace(kernel, language=language)
        completed.append(
            replace(kernel, targets=kernel.targets or _default_targets(kernel, reader))
        )
    return completed


def _told_language(kernel: Kernel, reader: SourceReader) -> str:
    """Empty for C or C++ with no sign of device code."""
    by_extension = language_of(kernel.source)
    if by_extension is None:
        raise InputError(
            f"{kernel.source.name} does not tell its language. Set 'language': "
            f"{', '.join(LANGUAGES)}."
        )
    if by_extension not in ("c", "openmp", "cuda"):
        return by_extension
    signs = set[str]().union(*map(_signs_in, reader.snapshot(kernel).files.values()))
    families = {Target.parse(target).family for target in kernel.targets}
    if by_extension == "c":
        return "openmp-c" if "openmp" in signs or "-fopenmp" in kernel.flags else ""
    if by_extension == "cuda":
        is_for_hip = families == {"amdgcn"} or (not families and "cuda" not in signs)
        return "hip" if "hip" in signs and is_for_hip else "cuda"
    if "openmp" in signs:
        return "openmp"
    if len(vendors := signs & {"hip", "cuda"}) == 1:
        return vendors.pop()
    if signs:  # It is written for both, so the rest of its settings decide.
        has_cuda = kernel.sdk is not None and kernel.sdk.parts == {"headers", "cuda"}
        return "cuda" if families == {"nvptx"} or (has_cuda and not families) else "hip"
    return ""


def _language_of_plain_file(kernel: Kernel, others: set[str]) -> str:
    """Host code in an offloading program is compiled like the rest, and turns out empty."""
    if language_of(kernel.source) == "c":
        offloads = kernel.sdk and others & {"openmp", "openmp-c", "hip", "cuda"}
        return "openmp-c" if offloads else "c"
    vendors = others & {"hip", "cuda"}
    return vendors.pop() if len(vendors) == 1 else "openmp"


@lru_cache(maxsize=2**12)
def _signs_in(file: SourceFile) -> frozenset[str]:
    names = file.includes
    signs = {
        "hip": any(name.startswith("hip/") for name in names),
        "cuda": any(name in ("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h") for name in names),
        "openmp": OFFLOAD_DIRECTIVE.search(file.content),
        "kernels": _KERNEL_SYNTAX.search(file.content),
    }
    return frozenset(sign for sign, found in signs.items() if found)


def _default_targets(kernel: Kernel, reader: SourceReader) -> list[str]:
    targets: list[str] = LANGUAGES[kernel.language]["targets"]
    if kernel.language in IR_LANGUAGES:
        snapshot = reader.snapshot(kernel)
        if own := target_of_ir(snapshot.files[snapshot.source].content):
            return [own]
        raise InputError(f"{kernel.source.name} names no triple. Set 'targets' (or --target).")
    # With one vendor's SDK, the other's target is unlikely to be meant.
    parts = kernel.sdk.parts if kernel.sdk else frozenset()
    vendors = {"nvptx": "cuda" in parts, "amdgcn": bool(parts & {"hip", "rocm-libraries"})}
    return [target for target in targets if vendors.get(Target.parse(target).family)] or targets


def target_of_ir(text: bytes) -> str | None:
    """The module's triple and processor. One that names no processor gets the usual one."""
    if not (triple := (_BITCODE_TRIPLE if b"\0" in text else _IR_TRIPLE).search(text)):
        return None
    target = triple[1].decode()
    if processor := _IR_PROCESSOR.search(text):
        return f"{target}:{processor[1].decode()}"
    family = Target.parse(target).family
    usual = (t for t in map(Target.parse, LANGUAGES["ir"]["targets"]) if t.family == family)
    return next((f"{target}:{found.processor}" for found in usual), target)
