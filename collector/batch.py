"""Gets a revision's toolchain and compiles cells with it: the work that a machine is given."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from kerneldrift.collector.cell_cache import CellCache
from kerneldrift.collector.checking.cell_results import with_results
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.compiling import compile_cell
from kerneldrift.collector.header_listing import unseen_headers
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.process import Limits, stop_compilers
from kerneldrift.collector.programs.building import build_program
from kerneldrift.collector.programs.request import ProgramRequest
from kerneldrift.collector.sdks.sdk import Places, Sdk
from kerneldrift.collector.tracks.control import Control, controlled_programs
from kerneldrift.collector.tracks.track import Track
from kerneldrift.schema.results import Outcome, Output, Result
from kerneldrift.schema.revisions import Revision

AnyRequest = Request | ProgramRequest

_Answer = TypeVar("_Answer")


@dataclass
class Batch:
    """Keyed by cell id. `done` fills as it goes, and a `tick` may take from it.

    With `reuses_ptxas`, what ptxas says is kept in the cache for later revisions.
    """

    revision: Revision
    requests: Mapping[int, AnyRequest]
    limits: Limits
    control: Control | None = None
    reuses_ptxas: bool = False
    compiler: str = ""
    done: dict[int, tuple[Result, Output]] = field(default_factory=dict)

    def run(
        self, track: Track, cache: Path, jobs: int | None, tick: Callable[[], None] = lambda: None
    ) -> None:
        """Raises BuildFailed."""
        places = _locate_sdks(self.requests.values(), cache)
        with controlled_programs(track, self.revision, self.control) as programs:
            toolchain = Toolchain(programs, self.limits)
            self.compiler = toolchain.version

            def compile_one(request: AnyRequest) -> tuple[Result, Output]:
                if isinstance(request, ProgramRequest):
                    return build_program(request, programs, self.limits, cache)
                own_cache = CellCache(cache, request.cell) if self.reuses_ptxas else None
                result, output = compile_cell(request, toolchain, places[request.sdk], own_cache)
                return with_results(request, result, output, cache)

            late: dict[int, tuple[Result, Output]] = {}
            with _in_parallel(compile_one, self.requests, jobs) as answers:
                for cell_id, compiled in answers:
                    is_late = compiled[0].outcome == Outcome.TIMEOUT
                    (late if is_late else self.done)[cell_id] = compiled
                    tick()
            # A busy or suspended machine is no hang. Once one is confirmed, all are believed.
            for cell_id in sorted(late):
                late[cell_id] = compile_one(self.requests[cell_id])
                if late[cell_id][0].outcome == Outcome.TIMEOUT:
                    break
            self.done |= late
        _locate_sdks(self.requests.values(), cache)  # Refuses one that has changed meanwhile.

    def list_headers(
        self, track: Track, cache: Path, jobs: int | None, tick: Callable[[int], None]
    ) -> dict[str, set[str]]:
        """The headers that the requests lack, by kernel. Needs the user's files at hand."""
        places = _locate_sdks(self.requests.values(), cache)
        found: dict[str, set[str]] = {}
        with controlled_programs(track, self.revision, self.control) as programs:
            toolchain = Toolchain(programs, self.limits)

            def list_one(request: AnyRequest) -> set[str]:
                if isinstance(request, ProgramRequest):
                    return set()
                return unseen_headers(request, toolchain, places[request.sdk])

            with _in_parallel(list_one, self.requests, jobs) as answers:
                for count, (cell_id, headers) in enumerate(answers, start=1):
                    found.setdefault(self.requests[cell_id].cell.kernel, set()).update(headers)
                    tick(count)
        return found


def _locate_sdks(requests: Iterable[AnyRequest], cache: Path) -> dict[Sdk | None, Places]:
    sdks = dict.fromkeys(request.sdk for request in requests if isinstance(request, Request))
    return {sdk: sdk.locate(cache) if sdk else Places() for sdk in sdks}


@contextmanager
def _in_parallel(
    work: Callable[[AnyRequest], _Answer], requests: Mapping[int, AnyRequest], jobs: int | None
) -> Iterator[Iterator[tuple[int, _Answer]]]:
    """Gives answers as they come, and holds on to none."""
    executor = ThreadPoolExecutor(jobs or default_jobs(requests.values(), _usable_cores()))
    try:
        # The largest first, so that the last to finish keeps no core waiting long.
        by_size = sorted(requests, key=lambda cell_id: -_size_of(requests[cell_id]))
        tasks = {executor.submit(work, requests[cell_id]): cell_id for cell_id in by_size}
        yield ((tasks.pop(task), task.result()) for task in as_completed(tasks))
    except KeyboardInterrupt:
        executor.shutdown(wait=False, cancel_futures=True)
        stop_compilers()
        raise
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def default_jobs(requests: Iterable[AnyRequest], cores: int) -> int:
    """How many cells to compile at a time.

    Two spare jobs keep the cores busy while Python reads what short compiles wrote. Compiles with
    an SDK's headers are long, and take a tenth more processor time if they share a core.
    """
    uses_sdk = any(isinstance(request, Request) and request.sdk for request in requests)
    return cores if uses_sdk else cores + 2


def _size_of(request: AnyRequest) -> float:
    if isinstance(request, ProgramRequest):
        return math.inf
    return len(request.sources.files[request.sources.main])


def _usable_cores() -> int:
    # Under Slurm or taskset, the machine's other cores are not ours.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
