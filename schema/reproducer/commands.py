"""A side's commands, as the script, the lit test and the report all need them."""

import posixpath
import shlex

from kerneldrift.schema.cells import Target
from kerneldrift.schema.reproducer.evidence import Compilation, Evidence
from kerneldrift.schema.results import ASSEMBLY

EXTENSIONS = {"ir": "ll", "assembly": "s", "ptxas": "ptxas.txt"}
"""Of the artifacts that a reproducer holds."""


def program_of(evidence: Evidence) -> str:
    """The compiler's name. A revision that lacks that compiler has no commands."""
    commands = [*evidence.old.output.commands.values(), *evidence.new.output.commands.values()]
    return commands[-1][0] if commands else "clang"


def folder_of(evidence: Evidence) -> str:
    return posixpath.dirname(f"src/{evidence.sources.main}")


def disassembly(evidence: Evidence, step: str) -> str:
    """What makes text of a step's output, where that is SPIR-V."""
    is_spirv = step == ASSEMBLY and Target.parse(evidence.change.cell.target).is_spirv
    return " | spirv-dis" if is_spirv else ""


def way_to(evidence: Evidence, step: str) -> str:
    """From the main source's folder to the one in which the step runs."""
    source = step.partition(":")[2] or evidence.sources.main
    return posixpath.relpath(*(posixpath.dirname(f"/{p}") for p in (source, evidence.sources.main)))


def in_its_folder(evidence: Evidence, step: str, command: str) -> str:
    way = way_to(evidence, step)
    return command if way == "." else f"(cd {shlex.quote(f'./{way}')} && {command})"


def commands_for(side: Compilation, step: str) -> dict[str, list[str]]:
    """The step's own, after those that prepare for it."""
    return {n: c for n, c in side.output.commands.items() if n == step or n not in EXTENSIONS}
