"""The runners, through the vendors' real bindings: on stand-ins for a GPU's driver, and on PoCL."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from kerneldrift.collector.checking.launches import Buffer, ByValue, Fault, Launch, Local, NotRun
from kerneldrift.collector.devices import bundle
from kerneldrift.collector.devices.checking import run_on_device
from kerneldrift.collector.devices.standalone.child import Child
from kerneldrift.collector.devices.standalone.devices import Identity, suits
from tests.support.machine import SHARED_CACHE, clang, tool

NVIDIA, AMD = "nvptx64-nvidia-cuda:sm_80", "amdgcn-amd-amdhsa:gfx90a"
SOURCE = """
__global__ void work(float *out, const float *in, float step) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] + step;
}
"""
KERNEL = """
[[kernels]]
name = "{language}"
source = "work.cu"
language = "{language}"
targets = {targets}
levels = ["O2"]

[kernels.launch]
entry = "work"
global_size = [4096]
local_size = [256]
args = [
    {{ buffer = "float32", length = 4096, output = true }},
    {{ buffer = "float32", length = 4096 }},
    {{ scalar = "float32", value = 2 }},
]
"""
# The stand-in goes by their names.
NAMED_KERNELS = """
kernel void locals0(global uint *out) {}
kernel void locals1(global uint *out, local uint *a) {}
kernel void locals2(global uint *out, local uint *a, local uint *b) {}
kernel void table(global uint *out, constant uint *from) { *out = *from; }
kernel void stray(global uint *out) {}
kernel void upset(global uint *out) {}
"""
REAL_KERNELS = """
kernel void product(global uint *out, local volatile uint *a, local volatile uint *b, uint n) {
  a[1] = n, b[1] = 4;
  *out = a[1] * b[1];
}
kernel void stray(global uint *out) { out[1L << 60] = 1; }
"""
REPORT = Buffer(np.zeros(3, np.uint32))


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    source = Path(__file__).parent / "support/stand_in_driver.c"
    options = ["-O1", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
    subprocess.run([tool("cc"), *options, source, "-o", folder / "libcuda.so.1"], check=True)
    shutil.copy(folder / "libcuda.so.1", folder / "libamdhip64.so")
    return folder


@pytest.fixture
def with_gpus(workspace, drivers, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(drivers))
    workspace.write("work.cu", SOURCE)
    return workspace


def compiled(source, target):
    triple, _, processor = target.partition(":")
    options = {
        "nvptx64": ["-S", f"-march={processor}"],
        "amdgcn": ["-c", f"-mcpu={processor}", "-nogpulib"],
        "spirv64": ["-c", "-fintegrated-objemitter"],
    }[triple.partition("-")[0]]
    command = [clang(22), f"--target={triple}", *options, "-O2", "-x", "cl", "-", "-o", "-"]
    return subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout


def once(entry, *more, threads=1, shared_bytes=0):
    return Launch(entry, [threads], [threads], [REPORT, *more], shared_bytes)


def outcomes(binary, target, launches, cache):
    _, results = run_on_device(binary, target, launches, cache)
    return [
        (type(result), str(result)) if isinstance(result, Exception) else result[0].tolist()
        for result in results
    ]


@pytest.mark.slow
def test_each_device_runs_the_binary_that_suits_it(with_gpus):
    with_gpus.configure(
        with_gpus.installed(a=""),
        KERNEL.format(language="cuda", targets=[NVIDIA, "nvptx64-nvidia-cuda:sm_100"]),
        KERNEL.format(language="hip", targets=[AMD, "amdgcn-amd-amdhsa:gfx1100"]),
    )
    found = with_gpus.json("time", "local")
    assert [
        (t["device"], t["device_type"], t["target"], t["message"]) for t in found["timings"]
    ] == [
        ("Stand-in NVIDIA", "gpu", NVIDIA, ""),
        ("Stand-in AMD", "gpu", AMD, ""),
    ], found["skipped"]
    assert {sample for t in found["timings"] for sample in t["samples_seconds"]} == {0.0015}


@pytest.mark.slow
def test_a_built_in_kernel_grows_with_the_device(with_gpus):
    others = ["[!t]*", "timed-[!c]*", "timed-ca*", "timed-cuda-[!s]*", "*-struct"]
    excluded = ", ".join(f'{{ kernel = "{glob}" }}' for glob in others)
    with_gpus.configure(
        with_gpus.installed(a=""), f"[matrix]\nexclude = [{excluded}]", builtin=True
    )
    (timing,) = with_gpus.json("time", "local")["timings"]
    # The stand-in adds 1 ms for each 2**20 work items, of which a CPU gets 4.
    assert (timing["message"], set(timing["samples_seconds"])) == ("", {0.0095})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "value", "flags", "reason"),
    [
        ("VERSION", "13000", "--cuda-feature=+ptx91", "for CUDA 13.0, is too old for PTX 9.1"),
        ("LACKS", "cuEventElapsedTime", "", "not timed at local@a: "),
    ],
)
def test_an_old_driver_is_not_held_against_a_binary(
    with_gpus, monkeypatch, setting, value, flags, reason
):
    monkeypatch.setenv(f"STAND_IN_{setting}", value)
    find_bench = bundle.find_bench
    monkeypatch.setattr(bundle, "find_bench", lambda cache, *_: find_bench(cache, "cuda"))
    with_gpus.compiler("a", *flags.split(), major=23)
    with_gpus.configure(
        with_gpus.installed(a=None), KERNEL.format(language="cuda", targets=[NVIDIA])
    )
    found = with_gpus.json("time", "local")
    assert found["timings"] == [] and reason in found["skipped"][0]


@pytest.mark.slow
def test_an_old_driver_is_named_even_beside_a_usable_device(with_gpus, monkeypatch):
    monkeypatch.setenv("STAND_IN_VERSION", "11080")
    with_gpus.configure(with_gpus.installed(a=""), KERNEL.format(language="cuda", targets=[NVIDIA]))
    (reason,) = with_gpus.json("time", "local")["skipped"]
    assert reason.startswith("cuda: the driver, for CUDA 11.8, is too old for cuda-bindings")


@pytest.mark.slow
def test_launches_on_nvidia_get_shared_memory_and_only_a_kernel_faults(with_gpus):
    launches = [
        once("stray"),
        once("upset"),
        once("locals0", shared_bytes=100_000),
        once("locals2", Local(4), Local(8)),
        once("locals0", shared_bytes=300_000),
        once("locals0", threads=2048),
        once("table", REPORT),
    ]
    assert outcomes(compiled(NAMED_KERNELS, NVIDIA), NVIDIA, launches, with_gpus.cache) == [
        (Fault, "an illegal address (CUDA_ERROR_ILLEGAL_ADDRESS)"),
        (NotRun, "the driver's process died of SIGABRT"),
        [100_000, 0, 0],
        [1188, 1152, 1280],  # After 100 bytes of its own, and 1024 of the driver's.
        (NotRun, "it needs 300100 bytes of shared memory, and the device has 232448"),
        (NotRun, "CUDA_ERROR_INVALID_VALUE"),
        (NotRun, "CUDA cannot pass a pointer to constant memory. Make it 'global'."),
    ]
    with pytest.raises(NotRun, match="Stand-in NVIDIA is sm_90"):
        run_on_device(b"", "nvptx64-nvidia-cuda:sm_100", launches, with_gpus.cache)


@pytest.mark.slow
def test_launches_on_amd_get_shared_memory_and_only_a_kernel_faults(with_gpus):
    launches = [
        once("stray"),
        once("locals1", Local(64)),
        once("locals2", Local(4), Local(8)),
        once("locals0", threads=512),
    ]
    assert outcomes(compiled(NAMED_KERNELS, AMD), AMD, launches, with_gpus.cache) == [
        (Fault, "an illegal address (SIGABRT)"),
        [64, 100, 0],
        (NotRun, "HIP can pass one 'local' argument, and then no 'shared_bytes'"),
        (NotRun, "hipErrorLaunchFailure"),
    ]
    assert outcomes(b"no object", AMD, launches[:2], with_gpus.cache) == 2 * [
        (NotRun, "hipErrorInvalidImage")
    ]


@pytest.mark.slow
def test_launches_on_pocl_outlast_one_that_faults():
    product = once("product", Local(8), Local(8), ByValue(np.array([3], np.uint32)))
    launches = [once("stray"), once("absent"), product]
    assert outcomes(compiled(REAL_KERNELS, "spirv64"), "spirv64", launches, SHARED_CACHE) == [
        (Fault, "an illegal address (SIGSEGV)"),
        (NotRun, "clCreateKernel failed: INVALID_KERNEL_NAME"),
        [12, 0, 0],
    ]
    unresolved = compiled("uint f(void); kernel void k(global uint *p) { *p = f(); }", "spirv64")
    ((kind, reason),) = outcomes(unresolved, "spirv64", [once("k")], SHARED_CACHE)
    assert kind is NotRun and "Cannot find symbol f" in reason and "/" not in reason


@pytest.mark.parametrize(
    ("has_compiled", "then", "status", "message"),
    [
        (False, "kill -SEGV $$", "failed", "PoCL's own compiler died of SIGSEGV"),
        (True, "kill -SEGV $$", "fault", "an illegal address (SIGSEGV)"),
        (True, "kill -KILL $$", "failed", "the driver's process died of SIGKILL"),
        (True, "exec sleep 60", "hang", "no answer within 0.1 s"),
        (False, """sleep 0.3; echo '{"status": "answered"}'""", "answered", ""),
    ],
)
def test_what_happens_while_pocl_compiles_is_not_the_kernels(has_compiled, then, status, message):
    compile_it = 'mkdir "$POCL_CACHE_DIR/k"; touch "$POCL_CACHE_DIR/k/k.so";' * has_compiled
    announce = """echo '{"at": 0, "running": true, "compiled": 1}';"""
    child = Child(["sh", "-c", f"ulimit -c 0; {announce} {compile_it} {then}"], {})
    ending = child.ask({"device": {"type": "cpu"}}, hang_seconds=0.1)
    child.close()
    assert (ending.status, ending.message) == (status, message)


@pytest.mark.parametrize(
    ("processor", "fits"),
    [("sm_75", True), ("sm_90a", True), ("sm_100", False), ("sm_100a", False), ("", True)],
)
def test_ptx_suits_its_own_and_later_processors(processor, fits):
    hopper = Identity("cuda", 0, "H100", "gpu", "", "sm_90")
    assert suits(hopper, f"nvptx64-nvidia-cuda:{processor}") == fits
