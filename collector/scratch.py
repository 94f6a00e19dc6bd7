"""The temporary folder in which one cell's steps run, and what they have yielded."""

import posixpath
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from kerneldrift.collector.compilers.diagnostics import outcome_of
from kerneldrift.collector.compilers.late_arguments import LateArguments
from kerneldrift.collector.compilers.running import run_confirmed
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.process import Finished, Limits
from kerneldrift.collector.readers.volatile import scrub
from kerneldrift.schema.cells import Sources
from kerneldrift.schema.results import Outcome


class CellFailed(Exception):
    def __init__(self, outcome: Outcome, message: str, stderr: str = "") -> None:
        self.outcome, self.message, self.stderr = outcome, message, stderr


@dataclass
class Scratch:
    """`folder` is the main source's. `commands` holds those that a step chose as it ran.

    `seconds` is the processor time of the compiler's longest run on the main source. So it is the
    same whether IR and assembly take one run or two.

    Without `confirms`, a step may take a failure at its word.
    """

    root: Path
    folder: Path
    late: LateArguments
    confirms: bool
    commands: dict[str, list[str]] = field(default_factory=dict)
    artifacts: dict[str, bytes] = field(default_factory=dict)
    seconds: float = 0

    @property
    def toolchain(self) -> Toolchain:
        return self.late.toolchain

    @property
    def limits(self) -> Limits:
        return self.toolchain.limits

    def runnable(self, command: Sequence[str]) -> list[str]:
        return [self.toolchain.programs[command[0]], *self.late.settle(command[1:])]

    def require(self, step: str, command: Sequence[str], *, repeat_timeout: bool = False) -> str:
        """Returns what the command printed. A step called KIND:PATH runs beside that source."""
        source = step.partition(":")[2]
        folder = self.root / posixpath.dirname(source) if source else self.folder
        runnable = self.runnable(command)
        finished = run_confirmed(runnable, folder, self.limits, repeat_timeout=repeat_timeout)
        if (failure := self.failure(step, finished)).outcome != Outcome.OK:
            raise failure
        if not source:
            self.note_time(finished)
        return finished.stdout

    def failure(self, step: str, finished: Finished) -> CellFailed:
        outcome, message = outcome_of(finished, step, self.limits)
        return CellFailed(outcome, message.replace(str(self.root), "."), finished.stderr)

    def note_time(self, finished: Finished) -> None:
        self.seconds = max(self.seconds, round(finished.processor_seconds, 3))

    def keep(self, artifact: str, text: str) -> None:
        self.artifacts[artifact] = scrub(text.replace(str(self.root), ".")).encode()


@contextmanager
def laid_out(sources: Sources, late: LateArguments, *, confirms: bool = True) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="kerneldrift-") as temporary:
        root = Path(temporary)
        for folder in {posixpath.dirname(name) for name in sources.files}:
            (root / folder).mkdir(parents=True, exist_ok=True)
        written: dict[int, Path] = {}
        for name, content in sources.files.items():
            # One object under two names was one file, which matters to #pragma once.
            if len(content) > 1 and id(content) in written:
                (root / name).hardlink_to(written[id(content)])
            else:
                written[id(content)] = root / name
                (root / name).write_bytes(content)
        yield Scratch(root, (root / sources.main).parent, late, confirms)
