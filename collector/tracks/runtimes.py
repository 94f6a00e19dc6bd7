"""Which runtimes a program's build command asks for, and where a toolchain keeps its own.

A runtime is "lld", "openmp" (libomp) or "offload" (libomptarget, with the tools that link for it).
"""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from kerneldrift.collector.compilers.running import run_probe
from kerneldrift.collector.process import Limits
from kerneldrift.collector.tracks.recipe import DEFAULTS

# A flag may stand inside a word, as in "CFLAGS=-O2 -fopenmp" or a shell's command line.
_FLAG_START = r"""(?:^|(?<=[\s"'=;(]))"""
_FLAG_END = r"""(?=$|[\s"';)&|])"""
_OPENMP = re.compile(rf"{_FLAG_START}(?:-fopenmp(?:=libomp|=libiomp5)?|-lomp){_FLAG_END}")
_OPENMP_TARGETS = re.compile(rf"{_FLAG_START}(?:-fopenmp-targets=|-lomptarget{_FLAG_END})")
_ANY_TARGETS = re.compile(rf"{_FLAG_START}--offload-(?:arch|targets)=")
_HIP = re.compile(rf"(?:{_FLAG_START}(?:-x\s*hip|--hip-link)|\.hip){_FLAG_END}")
_CUDA = re.compile(rf"(?:{_FLAG_START}-x\s*cuda|\.cu){_FLAG_END}")
_LLD = re.compile(rf"{_FLAG_START}(?:-fuse-ld=lld|--ld-path=\S*ld\.lld){_FLAG_END}")
_DEVICE_FLAG = r"-(?:m?arch|targets?)[= ]\S*\b"
_AMD_GPU = re.compile(rf"{_DEVICE_FLAG}(?:gfx\d|amdgcn|amdgpu)")
_NVIDIA_GPU = re.compile(rf"{_DEVICE_FLAG}(?:sm_\d|nvptx)")
_HOST_DEVICE = re.compile(r"-targets=\S*-linux")
_OWN_GPU = re.compile(r"--offload-arch=native")

# In a built toolchain whose runtimes failed: the end of the build's log.
FAILURE_LOG = "kerneldrift-runtimes.log"

_SYSTEM_PREFIXES = (Path("/"), Path("/usr"), Path("/usr/local"))
# The second is for a build with a folder for each target, as lib/x86_64-unknown-linux-gnu.
_LIBRARY_FOLDERS = ("lib", "lib/*-*-*", "lib64", "lib64/*-*-*")
_HEADER_FOLDERS = ("lib*/clang/*/include", "include")
_RUNTIME_LIBRARIES = ("libomp*.so*", "libomp*.dylib")
_PROBE_LIMITS = Limits(seconds=30)


def runtimes_asked_by(command: Sequence[str]) -> frozenset[str]:
    """What the flags in a build command need. Those in a Makefile are not seen."""
    text = " ".join(command)
    is_hip, is_cuda = _HIP.search(text), _CUDA.search(text)
    asked = set()
    if _OPENMP.search(text):
        asked.add("openmp")
        # In HIP and CUDA the architecture is for their own kernels, and OpenMP stays on the host.
        if _ANY_TARGETS.search(text) and not (is_hip or is_cuda):
            asked.add("offload")
    if _OPENMP_TARGETS.search(text):
        asked |= {"openmp", "offload"}
    # Only lld links code for an AMD GPU.
    if _LLD.search(text) or is_hip or _AMD_GPU.search(text):
        asked.add("lld")
    return frozenset(asked)


def back_ends_asked_by(command: Sequence[str], runtimes: Iterable[str]) -> frozenset[str]:
    """LLVM's GPU back ends that a build command needs. One that offloads to any GPU needs both."""
    text = " ".join(command)
    asked = set()
    if _AMD_GPU.search(text) or _HIP.search(text):
        asked.add("AMDGPU")
    if _NVIDIA_GPU.search(text) or _CUDA.search(text):
        asked.add("NVPTX")
    names_its_devices = (asked or _HOST_DEVICE.search(text)) and not _OWN_GPU.search(text)
    if "offload" in runtimes and not names_its_devices:
        asked |= set(DEFAULTS["device_triples"])
    return frozenset(asked)


def with_dependencies(runtimes: Iterable[str]) -> frozenset[str]:
    """The offload runtime is of no use without libomp."""
    asked = frozenset(runtimes)
    return asked | {"openmp"} if "offload" in asked else asked


def prefix_of(programs: Mapping[str, Path]) -> Path:
    """The folder that holds the toolchain's bin and lib, behind any link or wrapper."""
    return _prefixes(programs)[0]


def cxx_driver(programs: Mapping[str, Path]) -> list[str]:
    """The command that compiles and links C++ with the toolchain's clang."""
    clang = programs["clang"]
    sibling = clang.with_name(clang.name.replace("clang", "clang++", 1))
    # One that leads to another folder is another toolchain's.
    is_own = sibling != clang and sibling.resolve().parent == clang.resolve().parent
    return [str(sibling)] if is_own and sibling.is_file() else [str(clang), "--driver-mode=g++"]


def library_folders(programs: Mapping[str, Path]) -> list[Path]:
    """Where the toolchain's OpenMP libraries are, for LD_LIBRARY_PATH.

    The system's own are left out: the loader finds them anyway, and they would displace others.
    """
    prefixes = [prefix for prefix in _prefixes(programs) if prefix not in _SYSTEM_PREFIXES]
    return [f for f in _folders(prefixes, _LIBRARY_FOLDERS) if _holds(f, _RUNTIME_LIBRARIES)]


def missing_runtimes(programs: Mapping[str, Path], wanted: Iterable[str]) -> list[str]:
    """The names of the files that the toolchain lacks, such as ld.lld, libomp and omp.h."""
    if not (runtimes := with_dependencies(wanted)):
        return []
    prefixes = _prefixes(programs)
    # What a failed build has left of them is not to be trusted.
    failed = runtimes - {"lld"} if runtime_build_failure(programs) else frozenset()
    return parts_missing_from(prefixes, runtimes - failed) + parts_missing_from([], failed)


def runtime_build_failure(programs: Mapping[str, Path]) -> str | None:
    """The end of the log, for a commit whose compiler was built and whose runtimes were not."""
    log = _compiler_of(programs).parent.parent / FAILURE_LOG
    return log.read_text("utf-8") if log.is_file() else None


def parts_missing_from(prefixes: Sequence[Path], runtimes: Iterable[str]) -> list[str]:
    """As `missing_runtimes`, for the toolchain in `prefixes`."""
    places = {
        "tools": _folders(prefixes, ["bin"]),
        "libraries": _folders(prefixes, _LIBRARY_FOLDERS),
        "headers": _folders(prefixes, _HEADER_FOLDERS),
    }
    wanted = set(runtimes)
    missing = [
        name
        for runtime, kinds in DEFAULTS["runtime_parts"].items()
        if runtime in wanted
        for kind, parts in kinds.items()
        for name, globs in parts.items()
        if not any(_holds(folder, globs) for folder in places[kind])
    ]
    # The driver goes on to PATH for a linker.
    return [name for name in missing if not (name == "ld.lld" and shutil.which(name))]


def _compiler_of(programs: Mapping[str, Path]) -> Path:
    return programs.get("clang") or next(iter(programs.values()))


def _prefixes(programs: Mapping[str, Path]) -> list[Path]:
    """The toolchain's own first. A wrapper that brings libraries of its own has two."""
    compiler = _compiler_of(programs)
    own = compiler.resolve().parent.parent
    is_private = own not in _SYSTEM_PREFIXES
    if is_private and _holds(own, ["lib*/clang/*/include/stddef.h"]):
        return [own]
    behind = _prefix_told_by(compiler) if "clang" in programs else None
    if behind is None or behind == own:
        return [own]
    has_libraries = any(_holds(f, _RUNTIME_LIBRARIES) for f in _folders([own], _LIBRARY_FOLDERS))
    return [own, behind] if is_private and has_libraries else [behind]


def _prefix_told_by(clang: Path) -> Path | None:
    """The resource folder is PREFIX/lib/clang/VERSION, however the driver was reached."""
    answer = run_probe([str(clang), "-print-resource-dir"], _PROBE_LIMITS).stdout.strip()
    resources = Path(os.path.normpath(answer))
    is_usual = resources.is_absolute() and resources.match("lib*/clang/*")
    return resources.parents[2].resolve() if is_usual else None


def _folders(prefixes: Sequence[Path], globs: Sequence[str]) -> list[Path]:
    found = (path for prefix in prefixes for glob in globs for path in sorted(prefix.glob(glob)))
    return [path for path in found if path.is_dir()]


def _holds(folder: Path, globs: Iterable[str]) -> bool:
    """A dangling link, as conda-forge's omp.h is, does not count."""
    return any(path.exists() for glob in globs for path in folder.glob(glob))
