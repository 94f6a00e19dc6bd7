"""Makes a cell stand alone: its source preprocessed, and its SDK's device libraries beside it."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kerneldrift.collector.attempts import run_steps
from kerneldrift.collector.compilers.choice import compiler_for
from kerneldrift.collector.compilers.compiler import Unit
from kerneldrift.collector.compilers.flags import IR_LANGUAGES
from kerneldrift.collector.compilers.running import run_confirmed
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.scratch import Scratch
from kerneldrift.collector.stages import Stages
from kerneldrift.schema.cells import Sources
from kerneldrift.schema.results import IR, Outcome

_SOURCE, _LIBRARY = "preprocessed", "library:"
# They take no header from an SDK, and OpenCL's own would be read twice.
_LEFT_AS_THEY_ARE = ("opencl", *IR_LANGUAGES)
_WITH_A_PATH = ("-I", "-D", "-U", "-include", "-imacros", "-isystem", "-iquote", "-idirafter")
_FOLDER_IN_MARKER = re.compile(r'^(# \d+ ")/[^"\n]*/include/', re.MULTILINE)


def standing_alone(stages: Stages) -> Request | None:
    """None if the cell is not clang's, is linked from several files, or does not preprocess."""
    request, cell = stages.request, stages.request.invocation
    compiler = compiler_for(cell.language, stages.toolchain.programs)
    if compiler.program != "clang" or cell.relocatable:
        return None
    *preparing, emitting = compiler.steps(replace(cell, stops_at_ir=True), ())
    steps = [*preparing, _Preprocess(emitting.commands[IR])]
    made = run_steps(steps, request, stages.toolchain, stages.places)
    if made.outcome != Outcome.OK:
        return None
    sources, unit, prelude = request.sources, cell.unit, cell.prelude
    if cell.language not in _LEFT_AS_THEY_ARE:
        name = posixpath.basename(unit.path)
        sources = Sources({name: made.output.artifacts[_SOURCE]}, name)
        unit, prelude = Unit(name, tuple(_without_preprocessing(unit.flags))), None
        empty = (path for path, content in request.sources.files.items() if not content)
        sources.files.update((posixpath.basename(path), b"") for path in empty)
    libraries = {
        name.removeprefix(_LIBRARY): content
        for name, content in made.output.artifacts.items()
        if name.startswith(_LIBRARY)
    }
    beside = {posixpath.join(unit.folder, name): content for name, content in libraries.items()}
    alone = replace(
        cell, unit=unit, prelude=prelude, sdk_parts=frozenset(), device_libs=list(libraries)
    )
    tool = request.tool or stages.sdks_ptxas
    sources = Sources(sources.files | beside, sources.main)
    return replace(request, sources=sources, invocation=alone, sdk=None, tool=tool)


@dataclass(frozen=True)
class _Preprocess:
    """Also yields the bitcode that the driver would link in."""

    to_ir: list[str]

    @property
    def commands(self) -> dict[str, list[str]]:
        return {}

    def run(self, scratch: Scratch) -> None:
        start = [word for word in self.to_ir if word not in ("-S", "-emit-llvm")]
        source = scratch.require(_SOURCE, [*start, "-E"])
        scratch.keep(_SOURCE, _FOLDER_IN_MARKER.sub(r"\1include/", source))
        dry_run = scratch.runnable([*self.to_ir, "-###"])
        planned = run_confirmed(dry_run, scratch.folder, scratch.limits).stderr
        for path in re.findall(r'"-mlink-builtin-bitcode" ("(?:[^"\\]|\\.)*")', planned):
            library = Path(scratch.folder, *shlex.split(path))
            scratch.artifacts[_LIBRARY + library.name] = library.read_bytes()


def _without_preprocessing(flags: Sequence[str]) -> Iterator[str]:
    words = iter(flags)
    for word in words:
        if word in _WITH_A_PATH:
            next(words, None)
        elif word.startswith(("-X", "-mllvm")) and "=" not in word:
            yield from (word, next(words, ""))
        elif not word.startswith(_WITH_A_PATH):
            yield word
