"""Hands work to a Dask scheduler, and waits for it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kerneldrift.collector.batch import Batch
from kerneldrift.collector.devices.bundle import Job, TimeLimits
from kerneldrift.collector.programs.timing import ProgramJob
from kerneldrift.collector.tracks.track import BuildFailed, Track
from kerneldrift.jobs.cluster import tasks
from kerneldrift.jobs.config.tracks import TrackSpec
from kerneldrift.schema.bundle_results import TimingRun
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.revisions import Revision

# Workers declare these with --resources.
BUILD = "build"
DEVICE_PREFIX = "device"

_CELLS_IN_A_TASK = 25
_POLL_SECONDS = 1


class Cluster:
    """Dask gives a dead worker's task to another. Nothing about a worker is ever a result."""

    def __init__(self, address: str, wait_seconds: float) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError(
                "scheduler: Dask is not installed. Add the extra 'cluster'."
            ) from error
        try:
            self._client = Client(address, timeout=min(wait_seconds, 30), set_as_default=False)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"scheduler: {error}. Correct the address, or Dask's TLS settings."
            ) from error
        except (OSError, RuntimeError) as error:
            raise JobError(f"cannot reach the scheduler at {address}: {error}") from error
        self._wait_seconds = wait_seconds

    def close(self) -> None:
        self._client.close()

    def builders(self) -> int:
        return sum(BUILD in resources for resources in self._workers())

    def device_kinds(self) -> list[str]:
        names = {name for resources in self._workers() for name in resources}
        return sorted(name for name in names if name.startswith(DEVICE_PREFIX))

    def describe(self) -> str:
        kinds = ", ".join(self.device_kinds()) or "none"
        return f"workers: {len(self._workers())}; builders: {self.builders()}; devices: {kinds}"

    def builder_with(self, spec: TrackSpec, revision: Revision) -> str | None:
        """The address of a builder that has the revision's toolchain, if any has."""
        for address, worker in self._client.scheduler_info(n_workers=-1)["workers"].items():
            if BUILD in worker["resources"]:
                asked = self._submit(None, tasks.has_toolchain, spec, revision, worker=address)
                if self._result(asked, BUILD):
                    return str(address)
        return None

    def run(
        self,
        spec: TrackSpec,
        track: Track,
        batch: Batch,
        tick: Callable[[], None],
        worker: str = "",
    ) -> None:
        """Like Batch.run. A built toolchain stays on its builder, so its cells all go there."""
        builds = track.placement == "builder"
        cells = list(batch.requests.items())
        size = len(cells) if builds else _CELLS_IN_A_TASK
        parts = (dict(cells[start : start + size]) for start in range(0, len(cells), size))
        resource = BUILD if builds else None
        futures = [
            self._submit(
                resource,
                tasks.compile_batch,
                spec,
                replace(batch, requests=part, done={}),
                tasks.edition(),
                worker=worker,
            )
            for part in parts
        ]
        while futures:  # Each is dropped once it is read, since it holds its whole answer.
            compiled: tasks.Compiled = self._result(futures.pop(0), resource)
            track.learn(compiled.notes)
            if compiled.fault:
                raise compiled.fault
            if compiled.build_log is not None:
                raise BuildFailed(compiled.build_log)
            batch.compiler = compiled.batch.compiler
            batch.done |= compiled.batch.done
            tick()

    def time(
        self, jobs: Sequence[Job], time_limits: TimeLimits
    ) -> list[tuple[bytes | None, list[str]]]:
        """Once on each kind of device."""
        futures = {
            k: self._submit(k, tasks.time_jobs, jobs, time_limits) for k in self.device_kinds()
        }
        return [self._result(future, kind) for kind, future in futures.items()]

    def time_program(self, job: ProgramJob) -> list[TimingRun]:
        """Once on each kind of device."""
        futures = {k: self._submit(k, tasks.time_whole_program, job) for k in self.device_kinds()}
        return [self._result(future, kind) for kind, future in futures.items()]

    def _submit(
        self, resource: str | None, task: Callable[..., Any], *arguments: Any, worker: str = ""
    ) -> Any:
        """It goes to another than `worker` only if that one has left."""
        needs = {resource: 1} if resource else None
        place = {"workers": [worker], "allow_other_workers": True} if worker else {}
        return self._client.submit(task, *arguments, resources=needs, pure=False, **place)

    def _result(self, future: Any, resource: str | None) -> Any:
        last_seen = time.monotonic()
        while True:
            was_done = future.done()
            try:
                # The limit also covers fetching the answer, which may take longer than a poll.
                return future.result(self._wait_seconds if was_done else _POLL_SECONDS)
            except TimeoutError as error:
                if was_done and future.done():  # The task's own error, and not the end of a poll.
                    raise JobError(f"the cluster could not finish a task: {error!r}") from error
                if future.done():
                    continue
            except (InputError, JobError):
                raise
            except Exception as error:  # Lost workers, a lost scheduler, or a worker's own fault.
                raise JobError(f"the cluster could not finish a task: {error!r}") from error
            if any(resource in (None, *resources) for resources in self._workers()):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > self._wait_seconds:
                wanted = f" with --resources {resource}=1" if resource else ""
                raise JobError(f"the cluster has no worker{wanted}. Start one.")

    def _workers(self) -> list[dict[str, float]]:
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        return [worker["resources"] for worker in workers]
