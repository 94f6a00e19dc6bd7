"""A real Dask scheduler and worker processes on loopback, each with a cache of its own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest
from distributed import Client

from kerneldrift.jobs.cluster import client
from kerneldrift.schema.errors import JobError
from tests.support.cells import callees_of, cells_by_kernel, entry
from tests.support.mail_server import free_port
from tests.support.workspace import PROBE_KERNEL, Workspace
from tests.test_timing import KERNEL, SOURCE

pytestmark = pytest.mark.slow


class Farm:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.setting = f'scheduler = "{self.address}"'
        self._start("dask_scheduler", {}, "--port", str(port), "--dashboard-address", "127.0.0.1:0")

    def add_workers(self, *resources):
        for declared in resources:
            own = Workspace(self.folder / f"worker{len(self.processes)}")
            options = [self.address, "--no-nanny", "--nthreads", "1", "--resources", declared]
            self._start(
                "dask_worker", own.environment, *options, "--dashboard-address", "127.0.0.1:0"
            )
        with Client(self.address, timeout=60, set_as_default=False) as watcher:
            watcher.wait_for_workers(len(self.processes) - 1, timeout=60)

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def _start(self, module, environment, *options):
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.{module}",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        environment = os.environ | environment | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        self.processes.append(
            subprocess.Popen([*command, *options], env=environment, cwd=self.folder)
        )


@pytest.fixture
def farm(tmp_path):
    started = Farm(tmp_path)
    yield started
    started.stop()


def test_releases_compiled_and_timed_on_workers_equal_a_local_run(farm, sample, workspace):
    farm.add_workers("build=1", "device-cpu=1")
    workspace.write(workspace.config.name, f"{farm.setting}\n{sample.config.read_text()}")
    workspace.run("collect")
    assert workspace.json("events") == sample.json("events")
    assert workspace.json("facts", "releases") == sample.json("facts", "releases")

    workspace.write("work.cl", SOURCE)
    workspace.configure(farm.setting, '[tracks.r]\nreleases = ["21.1.8"]', KERNEL)
    assert [timing["correct"] for timing in workspace.json("time", "r")["timings"]] == [True]
    locks = [path.relative_to(farm.folder).parts[0] for path in farm.folder.glob("*/cache/locks")]
    assert locks == ["worker2"], "only the worker with the device timed anything"


def test_builders_share_a_bisection_and_one_that_dies_loses_nothing(farm, workspace, repository):
    farm.add_workers("build=1", "build=1", "build=1")
    repository.quiet(10)
    culprit = repository.toggle("Q1")
    repository.quiet(7)
    workspace.configure(farm.setting, repository.track(workspace), PROBE_KERNEL)
    script = (workspace.folder / "build.sh").read_text()
    death = f"[ -e died ] || {{ touch died; kill -{signal.SIGKILL:d} $PPID; sleep 30; }}\n"
    overlap = "echo start >>builds; sleep 1; echo end >>builds\n"
    workspace.write("build.sh", script.replace("\n", f"\n{death}{overlap}", 1))

    night = workspace.json("nightly")
    assert night["totals"]["build"]["count"] == night["builds"]["main"] > 2
    assert sum(process.poll() is not None for process in farm.processes) == 1
    assert [(e["after"], e["exact"]) for e in workspace.events()] == [(culprit, True)]
    assert "start\nstart" in (workspace.folder / "builds").read_text()
    assert not list(workspace.cache.glob("toolchains/*/bin")), "the coordinator built nothing"


def test_a_cluster_with_no_builder_is_a_fault_and_no_result(farm, workspace, repository):
    sections = repository.track(workspace), PROBE_KERNEL, "[limits]\nworker_wait_seconds = 1"
    farm.add_workers("other=1")
    workspace.configure(farm.setting, *sections)
    assert "no worker with --resources build=1" in workspace.run("collect", status=3).err
    workspace.configure(*sections)
    assert workspace.json("facts", "main")["built"]


def test_only_a_poll_that_times_out_is_repeated(farm, monkeypatch):
    def time_out():
        raise TimeoutError("the mirror is silent")

    def answer_slowly():
        class SlowToSend:
            def __reduce__(self):
                time.sleep(0.2)
                return str, ("answer",)

        time.sleep(0.2)
        return SlowToSend()

    def result_of(task):
        future, polls = cluster._submit(None, task), iter(range(300))

        def limited(seconds, result=future.result):
            assert next(polls, None) is not None, "it would go on for ever"
            return result(seconds)

        future.result = limited
        return cluster._result(future, None)

    farm.add_workers("other=1")
    monkeypatch.setattr(client, "_POLL_SECONDS", 0.05)
    with closing(client.Cluster(farm.address, 60)) as cluster:
        with pytest.raises(JobError, match=r"could not finish a task.*the mirror is silent"):
            result_of(time_out)
        assert result_of(answer_slowly) == "answer"


def test_workers_get_headers_an_sdk_and_the_files_to_link(farm, workspace, repository):
    farm.add_workers("build=1")
    workspace.write(
        "src/a.hip", '#define NAME "f.h"\n#include NAME\n__global__ void k(int *p) { *p = f(); }'
    )
    workspace.write("src/f.h", "#include <cstdint>\n__device__ std::int32_t f();")
    workspace.write("src/b.hip", "__device__ int f() { return 7; }")
    kernels = entry(source="src", sdk="host", flags=["-fgpu-rdc"])
    workspace.configure(farm.setting, repository.track(workspace), kernels)
    cell = cells_by_kernel(workspace, "main")["app/a.hip"]
    assert (cell["outcome"], cell["message"], callees_of(cell, "_Z1kPi")) == ("ok", "", [])
    assert not list(workspace.cache.glob("toolchains/*/bin")), "the coordinator built nothing"
