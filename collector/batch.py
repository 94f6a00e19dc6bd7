"""Gets a revision's toolchain and compiles cells with it: the work that a machine is given."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field

from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.compiling import compile_cell
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.process import Limits, stop_compilers
from kerneldrift.collector.tracks.track import Track
from kerneldrift.schema.results import Outcome, Output, Result
from kerneldrift.schema.revisions import Revision


@dataclass
class Batch:
    """Keyed by cell id. It fills as it goes, so that an interrupted run keeps its work."""

    revision: Revision
    requests: Mapping[int, Request]
    limits: Limits
    compiler: str = ""
    done: dict[int, tuple[Result, Output]] = field(default_factory=dict)

    def run(self, track: Track, jobs: int | None, tick: Callable[[], None] = lambda: None) -> None:
        """Raises BuildFailed."""
        with track.programs(self.revision) as programs:
            toolchain = Toolchain.probe(programs, self.limits)
            self.compiler = toolchain.version
            # One more than the cores, to fill the gaps between one compiler and the next.
            late = self._compile_all(toolchain, jobs or _usable_cores() + 1, tick)
            # A busy or suspended machine is no hang. Once one is confirmed, all are believed.
            for cell_id in sorted(late):
                late[cell_id] = compile_cell(self.requests[cell_id], toolchain, self.limits)
                if late[cell_id][0].outcome == Outcome.TIMEOUT:
                    break
            self.done |= late

    def _compile_all(
        self, toolchain: Toolchain, jobs: int, tick: Callable[[], None]
    ) -> dict[int, tuple[Result, Output]]:
        """Returns those that timed out."""
        executor, late = ThreadPoolExecutor(jobs), {}
        try:
            tasks = {
                executor.submit(compile_cell, request, toolchain, self.limits): cell_id
                for cell_id, request in self.requests.items()
            }
            for task in as_completed(tasks):
                compiled = task.result()
                if compiled[0].outcome == Outcome.TIMEOUT:
                    late[tasks[task]] = compiled
                else:
                    self.done[tasks[task]] = compiled
                tick()
        except KeyboardInterrupt:
            executor.shutdown(wait=False, cancel_futures=True)
            stop_compilers()
            raise
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
        return late


def _usable_cores() -> int:
    # Under Slurm or taskset, the machine's other cores are not ours.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
