"""Compiles a launch into two shared libraries: one plain and watched, and one optimised."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kerneldrift.collector.checking.host.contracting import contracted
from kerneldrift.collector.checking.host.instrumenting import (
    watched,
    with_fills,
    with_nudges,
    with_other_nans,
)
from kerneldrift.collector.checking.host.launching import launchable
from kerneldrift.collector.checking.host.refusals import host_flags
from kerneldrift.collector.checking.launches import Launch, NotRun
from kerneldrift.collector.compilers.compiler import Invocation
from kerneldrift.collector.compilers.running import run_confirmed
from kerneldrift.collector.conda import install
from kerneldrift.collector.kernels.preludes import PRELUDE_SOURCES
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.process import Limits
from kerneldrift.schema.errors import JobError

PLAIN, TUNED = "plain.so", "tuned.so"

# This release's IR is rewritten as text, and runtime.h has the numbers of its traps.
_VERSION = "21.1.8"
_HERE = Path(__file__).parent
_LIMITS = Limits(seconds=30)
_FOR_THE_HOST = "-cc1 -triple x86_64-unknown-linux-gnu -mrelocation-model pic -pic-level 2"
_FOR_THE_HOST += " -target-feature +avx -target-feature +f16c"
_CHECKS = "signed-integer-overflow,shift-base,shift-exponent,float-cast-overflow,array-bounds"
_CHECKS += ",integer-divide-by-zero,alignment,bool,builtin,return,unreachable"
# -O1 makes it mark where variables begin. The fake address spaces show which are shared.
_FRONT_END = f"""-emit-llvm -O1 -disable-llvm-passes -ffake-address-space-map -ffp-contract=on
    -fsanitize={_CHECKS} -fsanitize-trap={_CHECKS} -Werror=unsequenced
    -Werror=return-type"""
_OFFLOADING = "-std=c++17 -fcuda-is-device -fdeclspec -fno-rtti -fgnuc-version=4.2.1"
_LANGUAGES = {
    "opencl": "-x cl -finclude-default-header -fdeclare-opencl-builtins",
    "cuda": f"-x cuda {_OFFLOADING} -target-sdk-version=11.0",
    "hip": f"-x hip {_OFFLOADING} -fhip-new-launch-api",
}
_OPTIMISER = "-O2 -fsanitize=local-bounds -fsanitize-trap=local-bounds -emit-llvm kernel.ll -o -"


class Programs(NamedTuple):
    """`folder` holds PLAIN and TUNED. `is_inexact` says that a device may round differently."""

    folder: Path
    is_inexact: bool


@contextmanager
def built(request: Request, launch: Launch, cache_folder: Path) -> Iterator[Programs]:
    try:
        prefix = install("clang-21", _VERSION, cache_folder / "releases")
        linker = install("lld", _VERSION, cache_folder / "releases") / "bin/ld.lld"
        with tempfile.TemporaryDirectory(prefix="kerneldrift-") as temporary:
            yield _build(request, launch, prefix, linker, Path(temporary))
    except OSError as error:
        raise JobError(f"cannot compile a kernel for the host: {error}") from error


def _build(request: Request, launch: Launch, prefix: Path, linker: Path, folder: Path) -> Programs:
    cell = request.invocation
    _write_sources(request, folder)

    def front_end(excess_precision: str) -> str:
        command = _front_end(prefix, cell, folder / "first.h", excess_precision)
        ir = _require(command, folder / "sources" / cell.unit.folder)
        return with_fills(launchable(ir, launch, cell.language))

    plain = front_end("none")
    # A device may work in float throughout an expression of narrow floats.
    loose = front_end("fast") if re.search(r"\b(half|bfloat)\b", plain) else plain
    nudged = with_nudges(loose, cell.language)
    (folder / "kernel.ll").write_text(nudged.replace("@llvm.fmuladd.", "@llvm.fma."))
    optimised = _require(_clang(prefix, _OPTIMISER), folder)
    (folder / "runtime.o").write_bytes(_runtime(prefix))
    # libgcc converts narrow floats and divides wide integers. The loader has libc and libm.
    libraries = ["runtime.o", str(prefix / "lib/libgcc_s.so.1"), "-rpath", str(prefix / "lib")]
    for name, ir, flags in (
        (PLAIN, watched(with_other_nans(plain)), "-O0"),
        (TUNED, contracted(optimised), "-O1 -disable-llvm-passes -target-feature +fma"),
    ):
        (folder / "kernel.ll").write_text(ir)
        _require([*_clang(prefix, flags), "-emit-obj", "kernel.ll", "-o", "kernel.o"], folder)
        _require([str(linker), "-shared", "-Bsymbolic", "kernel.o", *libraries, "-o", name], folder)
    return Programs(folder, nudged != loose)


def _clang(prefix: Path, flags: str) -> list[str]:
    return [str(prefix / "bin/clang-21"), *_FOR_THE_HOST.split(), *flags.split()]


@cache
def _runtime(prefix: Path) -> bytes:
    with tempfile.TemporaryDirectory(prefix="kerneldrift-") as folder:
        command = [*_clang(prefix, "-emit-obj -O1 -o runtime.o -x c"), str(_HERE / "runtime.h")]
        if (finished := run_confirmed(command, Path(folder), _LIMITS)).status:
            raise JobError(f"cannot compile for the host: {finished.stderr.strip()[-300:]}")
        return Path(folder, "runtime.o").read_bytes()


def _write_sources(request: Request, folder: Path) -> None:
    for name, content in request.sources.files.items():
        path = folder / "sources" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    (folder / "first.h").write_text("\n".join(_first_lines(request.invocation)))


def _front_end(prefix: Path, cell: Invocation, first: Path, excess_precision: str) -> list[str]:
    command = _clang(prefix, f"{_FRONT_END} {_LANGUAGES[cell.language]}")
    command += [f"-f{kind}-excess-precision={excess_precision}" for kind in ("float16", "bfloat16")]
    command += ["-internal-isystem", str(prefix / "lib/clang/21/include")]
    command += ["-include", str(first), "-idirafter", str(PRELUDE_SOURCES)]
    for flag, value in host_flags(cell.unit.flags):
        if flag not in ("-D", "-U"):
            command += filter(None, [flag, value])
    return [*command, cell.unit.name, "-o", "-"]


def _first_lines(cell: Invocation) -> Iterator[str]:
    """Our declarations, and only then the user's macros, which could clash with their names."""
    has_sdk = cell.language in cell.sdk_parts
    yield f"#define __KD_SDK {int(has_sdk)}"
    yield f"#define __KD_PRELUDE {int(has_sdk or bool(cell.prelude))}"
    yield (_HERE / "builtins.h").read_text()
    for flag, value in host_flags(cell.unit.flags):
        name, equals, meaning = value.partition("=")
        if flag == "-D":
            yield f"#define {name} {meaning if equals else 1}"
        elif flag == "-U":
            yield f"#undef {name}"


def _require(command: list[str], folder: Path) -> str:
    finished = run_confirmed(command, folder, _LIMITS)
    if finished.status == 0 and not finished.exceeded:
        return finished.stdout
    # A message with a slash may hold a temporary path.
    error = re.search(r"error: ([^/\n]+)$", finished.stderr, re.MULTILINE)
    raise NotRun("it does not compile there" + (f": {error[1][:100]}" if error else ""))
