"""The CUDA and HIP runners, through the vendors' real bindings, on a stand-in driver."""

import subprocess
from pathlib import Path

import pytest

from kerneldrift.collector.devices.standalone.devices import Identity, suits
from tests.support.machine import tool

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


@pytest.mark.slow
def test_each_device_runs_the_binary_that_suits_it(workspace, tmp_path):
    for name in ("libcuda.so.1", "libamdhip64.so"):
        source = Path(__file__).parent / "support/stand_in_driver.c"
        options = ["-shared", "-fPIC", "-Wl,-Bsymbolic", f"-Wl,-soname,{name}"]
        subprocess.run([tool("cc"), *options, source, "-o", tmp_path / name], check=True)
    workspace.environment["LD_LIBRARY_PATH"] = str(tmp_path)
    workspace.write("work.cu", SOURCE)
    nvidia = ["nvptx64-nvidia-cuda:sm_80", "nvptx64-nvidia-cuda:sm_100"]
    amd = ["amdgcn-amd-amdhsa:gfx90a", "amdgcn-amd-amdhsa:gfx1100"]
    workspace.configure(
        workspace.installed(a=""),
        KERNEL.format(language="cuda", targets=nvidia),
        KERNEL.format(language="hip", targets=amd),
    )
    found = workspace.json("time", "local")
    assert [
        (t["device"], t["device_type"], t["target"], t["message"]) for t in found["timings"]
    ] == [
        ("Stand-in NVIDIA", "gpu", nvidia[0], ""),
        ("Stand-in AMD", "gpu", amd[0], ""),
    ], found["skipped"]
    assert {sample for t in found["timings"] for sample in t["samples_seconds"]} == {0.0015}


@pytest.mark.parametrize(
    ("processor", "fits"),
    [("sm_75", True), ("sm_90a", True), ("sm_100", False), ("sm_100a", False), ("", True)],
)
def test_ptx_suits_its_own_and_later_processors(processor, fits):
    hopper = Identity("cuda", 0, "H100", "gpu", "", "sm_90")
    assert suits(hopper, f"nvptx64-nvidia-cuda:{processor}") == fits
