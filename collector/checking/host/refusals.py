"""Turns down, before any compile, a launch for which the host could not speak."""

import math
import platform
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kerneldrift.collector.checking.launches import Launch, Local, NotRun
from kerneldrift.collector.compilers.flags import PRELUDE_FOLDER
from kerneldrift.collector.kernels.sources import PATH_FLAGS
from kerneldrift.collector.matrix import Request

LANGUAGES = ("opencl", "cuda", "hip")

_MAX_ITEMS = 2**20
_MAX_GROUP = 1024
_MAX_BYTES = 16 * 2**20
_WIDE_POINTERS = ("nvptx64", "amdgcn", "spir64", "spirv64", "x86_64")

_TAKE_A_VALUE = ("-D", "-U", "-mllvm", "-Xclang", *PATH_FLAGS)
_KEPT_FLAG = re.compile(rf"({'|'.join(['-D', '-U', *PATH_FLAGS])}|-std=|-cl-std=).*|-fwrapv")
# These leave the right answer as it is, or only allow what the variants try anyway.
_IDLE_FLAG = re.compile(
    r"-(W(?!p,)|g|R|O[0-3sz]|mllvm|pedantic|ffp-contract=|mcode-object-version=|m(no-)?wavefront).*"
    r"|-f(no-)?(unroll-loops|(slp-)?vectorize|inline.*|math-errno|exceptions|rtti|(gpu|cuda)-rdc)"
    r"|-w|-fno-strict-aliasing|-cl-(mad-enable|opt-disable|kernel-arg-info|uniform-work-group-size)"
)
_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')""", re.DOTALL
)
_OF_THE_TARGET = re.compile(
    r"\b(__(CUDA_ARCH|HIP_DEVICE|HIP_ARCH|NVPTX|PTX|AMD|SPIR|gfx|GFX|x86|clang|GNUC|OPTIMIZE)\w*"
    r"|__has_(builtin|include|feature|extension)|warpSize|(__)?asm(__)?|long\s+double"
    r"|__(shfl|ballot|syncwarp|activemask)\w*|\w*sub_group\w*|address_space"
    r"|__nvvm_(?!read_ptx_sreg_n?(tid|ctaid)_)\w+|__builtin_amdgcn_(?!work(item|group)_)\w+"
    r"|__builtin_(sin|cos)f?|float_control|clang\s+fp)\b"
)
_CONDITION = re.compile(r"^\s*#\s*(?:el)?if(?:n?def)?\b(.*)", re.MULTILINE)
# Names that a compiler or an SDK might define, and those of them that the host has alike.
_RESERVED = re.compile(r"\b(?:_|cl_|CL_|CUDA|HIP|FP_)\w+")
_ALIKE = {"__cplusplus", "__CUDA__", "__CUDACC__", "__HIP__", "__HIPCC__", "__OPENCL_C_VERSION__"}


def refuse_unsuitable(request: Request, launch: Launch) -> None:
    cell = request.invocation
    if cell.language not in LANGUAGES:
        raise NotRun("it is not OpenCL C, CUDA or HIP")
    if cell.target.architecture not in _WIDE_POINTERS:
        raise NotRun(f"{cell.target.architecture} may lay out data differently")
    if cell.device_libs:
        raise NotRun("it links a device library")
    if platform.machine() != "x86_64" or " fma " not in Path("/proc/cpuinfo").read_text():
        raise NotRun("that needs an x86-64 processor with FMA")
    _refuse_large(launch)
    _refuse_target_dependence(request)


def host_flags(flags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The user's flags that the host needs, each with its value. Refuses those it does not know."""
    remaining = iter(flags)
    for flag in remaining:
        value = next(remaining, "") if flag in _TAKE_A_VALUE else ""
        if flag.startswith(("-D", "-U")):
            yield flag[:2], flag[2:] + value
        elif _KEPT_FLAG.fullmatch(flag):
            yield flag, value
        elif not _IDLE_FLAG.fullmatch(flag):
            raise NotRun(f"{flag} may change its results")


def _refuse_large(launch: Launch) -> None:
    if math.prod(launch.global_size) > _MAX_ITEMS or math.prod(launch.local_size) > _MAX_GROUP:
        raise NotRun(f"it has more than {_MAX_ITEMS:,} work items, or {_MAX_GROUP:,} in a group")
    sizes = [a.size if isinstance(a, Local) else a.values.nbytes for a in launch.arguments]
    if sum(sizes) + launch.shared_bytes > _MAX_BYTES:
        raise NotRun(f"its arguments take more than {_MAX_BYTES >> 20} MB")
    if any(
        whole % part for whole, part in zip(launch.global_size, launch.local_size, strict=False)
    ):
        raise NotRun("its groups differ in size")


def _refuse_target_dependence(request: Request) -> None:
    flags = host_flags(request.invocation.unit.flags)
    texts = [f"#define {value}" for flag, value in flags if flag == "-D"]
    for path, content in sorted(request.sources.files.items()):
        if PRELUDE_FOLDER not in path.split("/"):
            joined = re.sub(r"\\\r?\n", "", content.decode(errors="replace"))
            texts.append(_COMMENT_OR_LITERAL.sub(lambda found: found[1] or " ", joined))
    code = "\n".join(texts)
    if found := _OF_THE_TARGET.search(code):
        raise NotRun(f"it uses {' '.join(found[0].split())}, which depends on the target")
    tested = set(_RESERVED.findall(" ".join(_CONDITION.findall(code))))
    if foreign := tested - _ALIKE - set(re.findall(r"#\s*define\s+(\w+)", code)):
        raise NotRun(f"it uses {min(foreign)}, which depends on the target")
