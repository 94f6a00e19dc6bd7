"""Composes the reproducer's files."""

import shlex
from collections.abc import Iterator, Sequence

from kerneldrift.schema.cells import Target
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.diffing import unified_diff
from kerneldrift.schema.judge.fact_kinds import artifact_of
from kerneldrift.schema.ptxas_options import options_for
from kerneldrift.schema.reproducer import lit_tests
from kerneldrift.schema.reproducer.commands import (
    EXTENSIONS,
    disassembly,
    folder_of,
    in_its_folder,
    program_of,
)
from kerneldrift.schema.reproducer.evidence import Compilation, Evidence, IrCase
from kerneldrift.schema.reproducer.programs import program_folder
from kerneldrift.schema.reproducer.report import report
from kerneldrift.schema.results import ASSEMBLER, ASSEMBLY, PTXAS, STATUS_KEYS
from kerneldrift.schema.wording import escape_markdown

SCRIPT = "reproduce.sh"
SOURCE_TEST, IR_TEST = "old-behaviour.test", "from-ir.test"

_README = """\
# {summary}

| File | Holds |
| --- | --- |
| `src/` | The kernel and every header of its own |
| `{script}` | The exact commands |
| `old.*`, `new.*`, `changes.diff` | What each compiler wrote, less its version and path hashes |
| `old-behaviour.test` | A lit test for the old behaviour |
{ir_rows}| `report.md` | A draft bug report |

{remarks}

Compile with both compilers, and see what differs:

    ./{script} OLD_{program} NEW_{program}
{testing}"""
_TESTING = """
Test any compiler for the old behaviour, with `lit` and `FileCheck`. This suits `git bisect run`:

    lit -v -Dcompiler=/path/to/{lower} old-behaviour.test

Add `-Dfilecheck=PROGRAM` or `-Dptxas=PROGRAM` if those have other names.
"""
_IR_ROWS = """\
| `{file}` | The IR that {stage} is given, with the lines of a test for LLVM's own tree |
| `from-ir.test` | The same test, run through the compiler |
"""

_README_OF_NONDETERMINISM = """\
# {summary}

`old.*` and `new.*` are what one compiler wrote in two runs on the source in `src/`, and
`changes.diff` is how they differ. `report.md` is a draft bug report.

This compiles twice, again and again, until the outputs differ:

    while ./{script} {program} {program}; do :; done

The commands name any SDK by its folder on the machine that compiled the kernel.
"""

_SCRIPT = """\
#!/bin/sh
# Compiles the kernel with two compilers, and shows what differs. Exits 1 if anything does.
[ $# -eq 2 ] || {{ echo "usage: $0 OLD_{program} NEW_{program}" >&2; exit 2; }}
locate() {{
    found=$(command -v "$1") || {{ echo "$0: cannot find $1" >&2; exit 2; }}
    case $found in /*) echo "$found" ;; *) echo "$PWD/$found" ;; esac
}}
opt_beside() {{ echo "$(dirname "$1")/$(basename "$1" | sed s/llc/opt/)"; }}
old=$(locate "$1") && new=$(locate "$2") || exit 2
cd "$(dirname "$0")" && rm -rf rerun && mkdir -p rerun/old rerun/new && out=$PWD/rerun || exit 2
cd {folder} || exit 2
export CLANG_NO_DEFAULT_CONFIG=1

{commands}

cd "$out" && diff -ru old new
"""


def compose(
    evidence: Evidence, remarks: Sequence[str], case: IrCase | None = None
) -> dict[str, bytes]:
    """Contents by relative path. `remarks` say what was checked, and what could not be made."""
    if evidence.change.cell.is_program:
        return program_folder(evidence)
    program, varies = program_of(evidence), evidence.recorded.is_nondeterminism
    readme = (_README_OF_NONDETERMINISM if varies else _README).format(
        summary=escape_markdown(readable(evidence.recorded.event.summary)),
        script=SCRIPT,
        program=program.upper(),
        testing="" if lit_tests.why_no_test(evidence) else _TESTING.format(lower=program),
        ir_rows=_IR_ROWS.format(file=case.file, stage=case.stage.noun) if case else "",
        remarks="\n".join(f"- {escape_markdown(remark)}" for remark in remarks),
    )
    texts = {
        "README.md": readme,
        SCRIPT: _script(evidence, program),
        "changes.diff": "".join(line for step in EXTENSIONS for line in _diff(evidence, step)),
        "report.md": "".join(f"{line}\n" for line in report(evidence, case)),
    }
    if not varies:  # No test tells a compiler from itself.
        texts["lit.cfg.py"] = lit_tests.CONFIG.format(program=program)
        texts[SOURCE_TEST] = lit_tests.source_test(evidence)
    for name, side in (("old", evidence.old), ("new", evidence.new)):
        written = {f"{name}.{extension}": side.text(s) for s, extension in EXTENSIONS.items()}
        written[f"{name}.stderr.txt"] = side.message and f"{side.message}\n"
        texts |= {path: text for path, text in written.items() if text}
    files = {f"src/{path}": content for path, content in evidence.sources.files.items()}
    if case:
        files |= {case.file: lit_tests.ir_for_llvm(case), IR_TEST: lit_tests.ir_test(case).encode()}
    return files | {path: text.encode() for path, text in texts.items()}


def remarks_on_stored(evidence: Evidence, why_not_run: str) -> list[str]:
    """For a reproducer that was made with no compiler at hand."""
    if evidence.change.cell.is_program:
        return ["There is no lit test, since the program is built by its own command."]
    if reason := lit_tests.why_no_test(evidence):
        return [f"There is no lit test. {reason}"]
    return [
        f"The lit test fits both stored outputs, but has not been run. {why_not_run}",
        "The commands name any SDK by its folder on the machine that compiled the kernel.",
    ]


def _script(evidence: Evidence, program: str) -> str:
    commands = []
    for name, side in (("old", evidence.old), ("new", evidence.new)):
        for step, (own, *arguments) in side.output.commands.items():
            runner = f'"${name}"' if own == program else f'"$(opt_beside "${name}")"'
            command = in_its_folder(evidence, step, f"{runner} {shlex.join(arguments)}")
            command += disassembly(evidence, step)
            output = f' >"$out/{name}/output.{EXTENSIONS[step]}"' if step in EXTENSIONS else ""
            failed = f'echo {shlex.quote(f"{step} failed")} >>"$out/{name}/failures"'
            commands.append(f"{command}{output} ||\n    {failed}")
        commands += _judging(evidence, name, side, program)
    folder = shlex.quote(folder_of(evidence))
    return _SCRIPT.format(program=program.upper(), folder=folder, commands="\n".join(commands))


def _judging(evidence: Evidence, name: str, side: Compilation, program: str) -> Iterator[str]:
    """Runs ptxas or the assembler on a side's assembly, if the change is in what that says."""
    artifact = STATUS_KEYS.get(evidence.change.key) or artifact_of(evidence.change)
    target = Target.parse(evidence.change.cell.target)
    start = f'(cd "$out/{name}" &&'
    if artifact == PTXAS and side.text(ASSEMBLY):
        options = shlex.join(options_for(side.text(ASSEMBLY)))
        ptxas = f'"${{PTXAS:-ptxas}}" -v {options} output.s -o /dev/null'
        yield f"{start} {ptxas} 2>&1 | grep -v 'Compile time' >output.ptxas.txt)"
    elif artifact == ASSEMBLER and program == "clang":
        options = shlex.join([f"--target={target.triple}", f"-mcpu={target.processor}"])
        yield f'{start} "${name}" -c -w {options} output.s -o /dev/null 2>output.assembler.txt)'


def _diff(evidence: Evidence, step: str) -> list[str]:
    old, new = evidence.old.text(step), evidence.new.text(step)
    return list(unified_diff(old, new, f"old.{EXTENSIONS[step]}", f"new.{EXTENSIONS[step]}"))
