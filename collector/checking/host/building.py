"""Compiles a launch into two shared libraries: one plain and watched, and one optimised."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kerneldrift.collector.checking.host import rewriting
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

# The rewriting reads this release's IR, and runtime.h has the numbers of its traps.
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
    -ffloat16-excess-precision=none -fbfloat16-excess-precision=none -Werror=return-type"""
_OFFLOADING = "-std=c++17 -fcuda-is-device -fdeclspec -fgnuc-version=4.2.1"
_LANGUAGES = {
    "opencl": "-x cl -finclude-default-header -fdeclare-opencl-builtins",
    "cuda": f"-x cuda {_OFFLOADING} -target-sdk-version=11.0",
    "hip": f"-x hip {_OFFLOADING} -fhip-new-launch-api",
}
_OPTIMISED = "-O2 -ffp-contract=fast -target-feature +fma"
_OPTIMISED += " -fsanitize=local-bounds -fsanitize-trap=local-bounds"


class Programs(NamedTuple):
    """`folder` holds PLAIN and TUNED. `is_inexact` says that a device may round differently."""

    folder: Path
    is_inexact: bool


@contextmanager
def built(request: Request, launch: Launch, cache: Path) -> Iterator[Programs]:
    try:
        prefix = install("clang-21", _VERSION, cache / "releases")
        linker = install("lld", _VERSION, cache / "releases") / "bin/ld.lld"
        with tempfile.TemporaryDirectory(prefix="kerneldrift-") as temporary:
            yield _build(request, launch, prefix, linker, Path(temporary))
    except OSError as error:
        raise JobError(f"cannot compile a kernel for the host: {error}") from error


def _build(request: Request, launch: Launch, prefix: Path, linker: Path, folder: Path) -> Programs:
    clang = [str(prefix / "bin/clang-21"), *_FOR_THE_HOST.split()]
    headers = ["-internal-isystem", str(prefix / "lib/clang/21/include")]
    ir = rewriting.launchable(_front_end([*clang, *headers], request, folder), launch)
    nudged = rewriting.with_nudges(ir, request.invocation.language)
    runtime = ["-emit-obj", "-O1", "-x", "c", str(_HERE / "runtime.h"), "-o", "runtime.o"]
    _require([*clang, *runtime], folder)
    # libgcc converts narrow floats and divides wide integers. The loader has libc and libm.
    libraries = ["runtime.o", str(prefix / "lib/libgcc_s.so.1"), "-rpath", str(prefix / "lib")]
    for name, text, flags in (
        (PLAIN, rewriting.watched(ir), "-O0"),
        (TUNED, nudged.replace("@llvm.fmuladd.", "@llvm.fma."), _OPTIMISED),
    ):
        (folder / "kernel.ll").write_text(text)
        _require([*clang, *flags.split(), "-emit-obj", "kernel.ll", "-o", "kernel.o"], folder)
        _require([str(linker), "-shared", "-Bsymbolic", "kernel.o", *libraries, "-o", name], folder)
    return Programs(folder, nudged != ir)


def _front_end(clang: list[str], request: Request, folder: Path) -> str:
    cell, sources = request.invocation, folder / "sources"
    for name, content in request.sources.files.items():
        (sources / name).parent.mkdir(parents=True, exist_ok=True)
        (sources / name).write_bytes(content)
    (folder / "first.h").write_text("\n".join(_first_lines(cell)))
    command = [*clang, *_FRONT_END.split(), *_LANGUAGES[cell.language].split()]
    command += ["-include", str(folder / "first.h"), "-idirafter", str(PRELUDE_SOURCES)]
    for flag, value in host_flags(cell.unit.flags):
        if flag not in ("-D", "-U"):
            command += filter(None, [flag, value])
    return _require([*command, cell.unit.name, "-o", "-"], sources / cell.unit.folder)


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
