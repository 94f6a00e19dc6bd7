"""The compilers, and which of them compiles a language."""

from collections.abc import Collection

from kerneldrift.collector.compilers.clang import Clang
from kerneldrift.collector.compilers.compiler import Compiler
from kerneldrift.collector.compilers.flags import LANGUAGES
from kerneldrift.collector.compilers.flang import Flang
from kerneldrift.collector.compilers.llc import Llc

_COMPILERS: dict[str, Compiler] = {"clang": Clang(), "flang": Flang(), "llc": Llc()}


def compiler_for(language: str, programs: Collection[str] = ()) -> Compiler:
    """The first that the toolchain has. Failing that, the last, which is the usual one."""
    names = LANGUAGES[language].get("compilers", ["clang"])
    return _COMPILERS[next((name for name in names if name in programs), names[-1])]
