"""Composes the reproducer's files."""

import posixpath
import shlex
from collections.abc import Iterator

from kerneldrift.schema.cells import Target
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.diffing import unified_diff
from kerneldrift.schema.judge.compile_time import COMPILE_TIME
from kerneldrift.schema.reproducer.checks import check_lines
from kerneldrift.schema.reproducer.evidence import Compilation, Evidence
from kerneldrift.schema.results import ASSEMBLY
from kerneldrift.schema.wording import cells_of, escape_markdown, move_of, origin_of

SCRIPT = "reproduce.sh"

_EXTENSIONS = {"ir": "ll", "assembly": "s", "ptxas": "ptxas.txt"}
_MAX_QUOTED_LINES = 60

_README = """\
# {summary}

| File | Holds |
| --- | --- |
| `src/` | The kernel and every header of its own |
| `{script}` | The exact commands |
| `old.*`, `new.*`, `changes.diff` | What each compiler wrote, less its version and path hashes |
| `old-behaviour.test` | A lit test that the old compiler passes and the new one fails |
| `report.md` | A draft bug report |

Compile with both compilers, and see what differs:

    ./{script} OLD_{program} NEW_{program}

Test any compiler for the old behaviour, with `lit` and `FileCheck`. This suits `git bisect run`:

    lit -v -Dcompiler=/path/to/{lower} old-behaviour.test

Add `-Dfilecheck=PROGRAM` if FileCheck has another name. The commands name any SDK by its folder on
the machine that compiled the kernel. On another machine, correct those paths.
"""

_README_OF_NONDETERMINISM = """\
# {summary}

`old.*` and `new.*` are what one compiler wrote in two runs on the source in `src/`, and
`changes.diff` is how they differ. `report.md` is a draft bug report.

This compiles twice, again and again, until the outputs differ:

    while ./{script} {program} {program}; do :; done

The commands name any SDK by its folder on the machine that compiled the kernel.
"""

_LIT_CONFIG = """\
import os
import shlex
import shutil

import lit.formats

config.name = "reproducer"
config.test_format = lit.formats.ShTest()
config.suffixes = [".test"]
for name, default in (("compiler", "{program}"), ("filecheck", "FileCheck")):
    program = lit_config.params.get(name, default)
    program = os.path.abspath(shutil.which(program) or program)
    config.substitutions.append(("%" + name, shlex.quote(program)))
    if name == "compiler":
        folder, own = os.path.split(program)
        opt = os.path.join(folder, own.replace("llc", "opt"))
        config.substitutions.append(("%opt", shlex.quote(opt)))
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


def compose(evidence: Evidence) -> dict[str, bytes]:
    """Contents by relative path."""
    *_, (program, *_) = evidence.new.output.commands.values()
    varies = evidence.recorded.is_nondeterminism
    readme = (_README_OF_NONDETERMINISM if varies else _README).format(
        summary=escape_markdown(readable(evidence.recorded.event.summary)),
        script=SCRIPT,
        program=program.upper(),
        lower=program,
    )
    texts = {
        "README.md": readme,
        SCRIPT: _script(evidence, program),
        "changes.diff": "".join(line for step in _EXTENSIONS for line in _diff(evidence, step)),
        "report.md": "".join(f"{line}\n" for line in _report(evidence)),
    }
    if not varies:  # No test tells a compiler from itself.
        texts["lit.cfg.py"] = _LIT_CONFIG.format(program=program)
        texts["old-behaviour.test"] = "".join(f"; {line}\n" for line in _lit_test(evidence))
    for name, side in (("old", evidence.old), ("new", evidence.new)):
        written = {f"{name}.{extension}": side.text(s) for s, extension in _EXTENSIONS.items()}
        written[f"{name}.stderr.txt"] = side.message and f"{side.message}\n"
        texts |= {path: text for path, text in written.items() if text}
    sources = {f"src/{path}": content for path, content in evidence.sources.files.items()}
    return sources | {path: text.encode() for path, text in texts.items()}


def _folder(evidence: Evidence) -> str:
    return posixpath.dirname(f"src/{evidence.sources.main}")


def _script(evidence: Evidence, program: str) -> str:
    commands = []
    for name, side in (("old", evidence.old), ("new", evidence.new)):
        for step, (own, *arguments) in side.output.commands.items():
            runner = f'"${name}"' if own == program else f'"$(opt_beside "${name}")"'
            command = _in_its_folder(evidence, step, f"{runner} {shlex.join(arguments)}")
            command += _disassembly(evidence, step)
            output = f' >"$out/{name}/output.{_EXTENSIONS[step]}"' if step in _EXTENSIONS else ""
            failed = f'echo {shlex.quote(f"{step} failed")} >>"$out/{name}/failures"'
            commands.append(f"{command}{output} ||\n    {failed}")
    return _SCRIPT.format(
        program=program.upper(), folder=shlex.quote(_folder(evidence)), commands="\n".join(commands)
    )


def _disassembly(evidence: Evidence, step: str) -> str:
    """What makes text of a step's output, where that is SPIR-V."""
    is_spirv = step == ASSEMBLY and Target.parse(evidence.change.cell.target).is_spirv
    return " | spirv-dis" if is_spirv else ""


def _way_to(evidence: Evidence, step: str) -> str:
    """From the main source's folder to the one in which the step runs."""
    source = step.partition(":")[2] or evidence.sources.main
    return posixpath.relpath(*(posixpath.dirname(f"/{p}") for p in (source, evidence.sources.main)))


def _in_its_folder(evidence: Evidence, step: str, command: str) -> str:
    way = _way_to(evidence, step)
    return command if way == "." else f"(cd {shlex.quote(f'./{way}')} && {command})"


def _commands_for(side: Compilation, step: str) -> dict[str, list[str]]:
    """The step's own, after those that prepare for it."""
    return {n: c for n, c in side.output.commands.items() if n == step or n not in _EXTENSIONS}


def _lit_test(evidence: Evidence) -> Iterator[str]:
    def for_lit(*arguments: str) -> str:
        return shlex.join(arguments).replace("%", "%%").replace("\n", " ")

    old, step = evidence.old, evidence.step
    commands = _commands_for(old, step)
    runs = {
        name: f"{'%opt' if program == 'opt' else '%compiler'} {for_lit(*arguments)}"
        for name, (program, *arguments) in commands.items()
    }
    if evidence.change.key == COMPILE_TIME:
        yield from (f"Only the time differs. Time the commands in {SCRIPT}.", "UNSUPPORTED: true")
        return
    if (last := runs.pop(step, None)) is None:
        yield from ("The old compiler has no such output to check.", "UNSUPPORTED: true")
        return
    yield "RUN: rm -rf %t && mkdir -p %t && cp -R '%S/src' %t/src"
    yield f"RUN: cd %t && cd {for_lit(_folder(evidence))}"
    for name, run in runs.items():
        if (way := _way_to(evidence, name)) == ".":
            yield f"RUN: {run}"
        else:  # lit's own shell has no parentheses.
            yield from (f"RUN: cd {for_lit(f'./{way}')}", f"RUN: {run}")
            yield f"RUN: cd %t && cd {for_lit(_folder(evidence))}"
    if evidence.change.key == "outcome":
        # A shell's "!" takes a crash for a failure, as lit's "not" does not.
        negation = "" if old.outcome.compiled else "sh -c '! \"$@\"' - "
        yield f"RUN: {negation}{last}"
    elif (evidence.change.key, evidence.change.old) == ("spirv-val:status", "ok"):
        yield f"RUN: {last} | spirv-val"
    elif lines := check_lines(evidence.change, old.text(step), evidence.new.text(step)):
        yield from (f"RUN: {last}{_disassembly(evidence, step)} | %filecheck '%s'", *lines)
    else:
        yield "No line of this output tells the compilers apart. See changes.diff."
        yield "UNSUPPORTED: true"


def _diff(evidence: Evidence, step: str) -> list[str]:
    old, new = evidence.old.text(step), evidence.new.text(step)
    return list(unified_diff(old, new, f"old.{_EXTENSIONS[step]}", f"new.{_EXTENSIONS[step]}"))


def _report(evidence: Evidence) -> Iterator[str]:
    recorded, change, step = evidence.recorded, evidence.change, evidence.step
    event = recorded.event
    yield from (f"# {escape_markdown(readable(event.summary))}", "")
    facts = [
        f"Change: {move_of(event)}",
        f"Seen in: {cells_of(event)}",
        f"Origin: {origin_of(recorded)}",
        *(["The commit claims no functional change."] if recorded.claims_nfc else []),
        f"Old: {recorded.before.name} ({evidence.old.compiler})",
        f"New: {recorded.after.name} ({evidence.new.compiler})",
    ]
    yield from (f"- {escape_markdown(fact)}" for fact in facts)
    yield from ("", f"## Source of {escape_markdown(str(change.cell))}")
    source = evidence.sources.files[evidence.sources.main]
    yield from _quoted("(bitcode, in src/)" if b"\0" in source else source.decode(errors="replace"))
    yield from ("", "## Commands", "", "The attached folder has the headers that they name.")
    commands = _commands_for(evidence.new, step).items()
    yield from _quoted("\n".join(_in_its_folder(evidence, n, shlex.join(c)) for n, c in commands))
    if change.key == "outcome":
        for title, side in (("Before", evidence.old), ("After", evidence.new)):
            yield from ("", f"## {title}", *_quoted(side.message or "It compiles."))
    else:
        lines = [line for line in _diff(evidence, step)[2:] if line.startswith(("-", "+"))]
        words = [word for word in (change.symbol, change.key.rpartition(":")[2]) if len(word) > 2]
        telling = {line for word in words for line in lines if word in line}
        yield from ("", "## What differs", "", "The whole diff is in changes.diff.")
        yield from _quoted("".join(line for line in lines if line in telling or not telling))


def _quoted(text: str) -> Iterator[str]:
    """Indented, since no content can end that kind of block."""
    lines = text.splitlines()
    yield from ("", *(f"    {line}" for line in lines[:_MAX_QUOTED_LINES]))
    if len(lines) > _MAX_QUOTED_LINES:
        yield f"    ... and {len(lines) - _MAX_QUOTED_LINES} more lines"
