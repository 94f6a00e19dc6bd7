"""Shrinks IR with llvm-reduce.

llvm-reduce wants a program that says whether a file is still of interest. Ours only passes the
question down a pipe, so that the judge need not start anew for each of thousands of files.
"""

import os
import select
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kerneldrift.collector.process import kill_group

_ASK = """\
#!/bin/sh
cp "$1" {folder}/candidate.ll && echo >{folder}/question && read answer <{folder}/answer
exit "${{answer:-1}}"
"""


class Reduced(NamedTuple):
    ir: bytes
    is_finished: bool


def reduce_ir(
    ir: bytes, is_of_interest: Callable[[bytes], bool], program: Path, seconds: float
) -> Reduced:
    """The smallest file of interest that was seen in that time."""
    deadline, smallest = time.monotonic() + seconds, ir
    with tempfile.TemporaryDirectory(prefix="kerneldrift-") as temporary:
        folder = Path(temporary)
        (folder / "input.ll").write_bytes(ir)
        (folder / "ask").write_text(_ASK.format(folder=shlex.quote(temporary)))
        (folder / "ask").chmod(0o700)
        for name in ("question", "answer"):
            os.mkfifo(folder / name)
        with (
            # Open at both ends, so that neither side ever waits for the other to open one.
            (folder / "question").open("r+b", buffering=0) as questions,
            (folder / "answer").open("r+b", buffering=0) as answers,
            _started(program, folder) as process,
        ):
            try:
                while process.poll() is None and time.monotonic() < deadline:
                    if select.select([questions], [], [], 0.1)[0] and questions.read(1):
                        candidate = (folder / "candidate.ll").read_bytes()
                        if (is_kept := is_of_interest(candidate)) and len(candidate) < len(
                            smallest
                        ):
                            smallest = candidate
                        answers.write(b"0\n" if is_kept else b"1\n")
                return Reduced(smallest, process.poll() == 0)
            finally:
                kill_group(process)


def _started(program: Path, folder: Path) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [program, f"--test={folder / 'ask'}", "input.ll"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
