"""The interpreter on what real releases of clang emit, whole or damaged."""

import subprocess
from random import Random

import numpy as np
import pytest

from kerneldrift.collector.checking.launches import Buffer, ByValue, Launch
from kerneldrift.collector.devices.ptx import bounds
from tests.support.machine import clang
from tests.support.ptx_kernels import T, run
from tests.support.ptx_mutants import mutants, verdict

pytestmark = pytest.mark.filterwarnings("error")


def compiled(major, source, *flags):
    command = [clang(major), "-S", "-o", "-", *flags, "-"]
    return subprocess.run(command, input=source, text=True, capture_output=True, check=True).stdout


OPENCL = ("-x", "cl", "--target=nvptx64-nvidia-cuda", "-march=sm_75")
CUDA = ("-x", "cuda", "--cuda-device-only", "--cuda-gpu-arch=sm_75", "-nogpuinc", "-nogpulib")
ROTATE = """kernel void k(global ulong *out, ulong word) {
  out[get_global_id(0)] = __builtin_rotateleft64(word, 3 * get_global_id(0));
}"""
CALLS = """
#define DEVICE __attribute__((device, noinline))
struct Pair { char small; long large; };
DEVICE int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
DEVICE int negated(int n) { return -n; }
DEVICE Pair grown(Pair pair, int by) { pair.large += by; return pair; }
__attribute__((device)) int (*table[])(int) = {fibonacci, negated};
extern "C" __attribute__((global)) void k(int *out) {
  int t = __nvvm_read_ptx_sreg_tid_x();
  Pair pair = grown({3, 100}, table[t % 2](t % 9));
  out[t] = pair.small * pair.large;
}"""


@pytest.mark.parametrize(("major", "expected"), [(18, "wrong"), (19, "right")])
def test_a_real_miscompile_of_a_rotate_past_the_width(major, expected):
    word = 0x0123456789ABCDEF
    rotated = [(word << n | word >> 64 - n) % 2**64 for n in (3 * t % 64 for t in range(64))]
    out = Buffer(np.zeros(64, np.uint64), np.array(rotated, np.uint64))
    launch = Launch("k", (64,), (32,), [out, ByValue(np.array([word], np.uint64))])
    assert verdict(compiled(major, ROTATE, *OPENCL, "-O2"), launch) == expected


@pytest.mark.parametrize(("major", "level"), [(19, "-O2"), (23, "-O0")])
def test_real_recursive_and_indirect_calls(major, level):
    text = compiled(major, CALLS, *CUDA, "-Xclang", "-target-feature", "-Xclang", "+ptx70", level)
    fibonacci = [0, 1, 1, 2, 3, 5, 8, 13, 21]
    assert run(text) == [3 * (100 + (-(t % 9) if t % 2 else fibonacci[t % 9])) for t in range(64)]


def test_damaged_text_ends_in_a_verdict_and_mutants_are_caught(monkeypatch):
    monkeypatch.setattr(bounds, "MAX_STEPS", 20_000)
    source = "kernel void k(global int *out) { int t = get_local_id(0); out[t] = (t - 9) / 4; }"
    text, random = compiled(23, source, *OPENCL, "-O2"), Random(0)
    out = Buffer(np.zeros(64, np.int32), np.trunc((T - 9) / 4).astype(np.int32))
    launch = Launch("k", (64,), (64,), [out])
    assert verdict(text, launch) == "right"
    found = [verdict(mutant.text, launch) for mutant in mutants(text, "k", random, each=4)]
    assert found.count("wrong") + found.count("fault") > 0.7 * len(found) > 0
    for _ in range(300):
        at = random.randrange(len(text))
        damage = random.choice(["", *"{}[](),;.%-+|!@:<0x ", "[]", "{}"])
        verdict(text[:at] + damage + text[at + random.randrange(4) :], launch)
