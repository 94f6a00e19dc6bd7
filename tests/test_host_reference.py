"""The reference from the host: its values, and each reason for which it gives none."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from kerneldrift.collector.binaries.tools import ToolFinder
from kerneldrift.collector.checking.host.reference import host_outputs
from kerneldrift.collector.checking.launches import Buffer, ByValue, Launch, Local, NotRun
from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.sources import SourceReader
from kerneldrift.collector.matrix import requests_for
from tests.support.machine import SHARED_CACHE


def request_for(source, language="opencl", flags=(), target="amdgcn-amd-amdhsa:gfx90a"):
    path = Path("/kernels/k.txt")
    kernel = Kernel("k", path, path.parent, language, [target], flags, content=source.encode())
    return next(requests_for([kernel], SourceReader(), ToolFinder(SHARED_CACHE)))


def run(request, *arguments, entry="k", sizes=([1], [1]), shared_bytes=0):
    return host_outputs(request, Launch(entry, *sizes, arguments, shared_bytes), SHARED_CACHE)


def buffer(kind, values):
    return Buffer(np.array(values, kind))


def reason_for(body, *, items=1, group=1, flags=()):
    source = f"""kernel void k(global int *n, global float *x) {{
        int i = get_global_id(0);
        {body}
    }}"""
    arguments = buffer("int32", [0, 1, 2**31 - 1, 3]), buffer("float32", [0, 0.1, 6, 3])
    with pytest.raises(NotRun) as refusal:
        run(request_for(source, flags=flags), *arguments, sizes=([items], [group]))
    return str(refusal.value)


def test_a_rotation_wraps_its_amount():
    source = """kernel void k(global ulong *out, global const ulong *word, global const uint *by) {
        out[0] = __builtin_rotateleft64(word[0], by[0]);  // No asm, whatever __NVPTX__ does.
    }"""
    arguments = buffer("uint64", [0]), buffer("uint64", [3]), buffer("uint32", [65])
    outputs = run(request_for(source), *arguments)
    assert {n: found.tolist() for n, found in outputs.items()} == {0: [6], 1: [3], 2: [65]}
    assert outputs[0].dtype == np.uint64


def test_opencl_has_local_memory_atomics_math_and_arguments_by_value():
    source = """typedef struct { char tag; double scale; } Settings;
    kernel void k(global float2 *out, global int *total, local int *pad, Settings s, float2 v) {
        local int first;
        int at = get_local_id(0), i = get_global_id(1) * get_global_size(0) + get_global_id(0);
        pad[at] = i;
        if (at == 0) first = i;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = exp(v) / 2 * (float)(pad[1 - at] * s.scale);
        atomic_add(total, first * s.tag * STEP);
    }"""
    settings = np.array([(-3, 0.5)], np.dtype([("tag", "i1"), ("scale", "f8")], align=True))
    arguments = buffer("float32", [0] * 16), buffer("int32", [0]), Local(8), ByValue(settings)
    request = request_for(source, flags=["-DSTEP=10", "-Wall"])
    outputs = run(request, *arguments, ByValue(np.float32([0, 1])), sizes=([4, 2], [2, 1]))
    neighbours = np.arange(8) ^ 1
    assert outputs[0] == pytest.approx(np.outer(neighbours / 4, [1, np.e]).ravel(), rel=1e-6)
    assert outputs[1].tolist() == [-720]


@pytest.mark.parametrize("language", ["cuda", "hip"])
def test_cuda_and_hip_have_shared_memory_templates_and_structs(language):
    source = """struct Line { long slope, offset; };
    __constant__ int table[2] = {100, 200};
    template <class V> __global__ void k(V *out, Line line, short more) {
        extern __shared__ V mirrored[];
        __shared__ V base;
        mirrored[blockDim.x - 1 - threadIdx.x] = threadIdx.x * line.slope + line.offset;
        line.offset = 0;
        if (threadIdx.x == 0) atomicExch(&base, table[blockIdx.x] * gridDim.x);
        __syncthreads();
        out[blockIdx.x * blockDim.x + threadIdx.x] = mirrored[threadIdx.x] + base + more;
    }
    void start(T *out) { k<<<2, 3, 12>>>(out, Line{2, 1}, -1); }"""
    arguments = buffer("int32", [0] * 6), ByValue(np.int64([2, 1])), ByValue(np.int16([-1]))
    request = request_for(source, language, ["-D", "T=int"])
    entry = "_Z1kIiEvPT_4Lines"
    outputs = run(request, *arguments, entry=entry, sizes=([6], [3]), shared_bytes=12)
    assert outputs[0].tolist() == [204, 202, 200, 404, 402, 400]


def test_the_cuda_sdk_has_vectors_and_math():
    source = """extern "C" __global__ void k(float4 *p, _Float16 *h) {
        *p = make_float4(sqrtf(p->x), max(p->y, 5.0f), erff(0 * p->z), floor(p->w));
        h[0] = h[0] * h[1] + h[1];
    }"""
    request = request_for(source, "cuda")
    request = replace(request, invocation=replace(request.invocation, sdk_parts={"cuda"}))
    outputs = run(request, buffer("float32", [9, 2, 1, -1.5]), buffer("float16", [3, 0.5]))
    assert (outputs[0].tolist(), outputs[1].tolist()) == ([3, 5, 0, -2], [2, 0.5])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("\n#ifdef __NVPTX__\n#endif", "it uses __NVPTX__, which depends on the target"),
        ("\n#if cl_khr_fp16\n#endif", "it uses cl_khr_fp16, which depends on the target"),
        ('__asm__("");', "it uses __asm__, which depends on the target"),
        ("long  double d;", "it uses long double, which depends on the target"),
        ("n[0] = missing;", "it does not compile there: use of undeclared identifier 'missing'"),
        ("x[0] = native_sin(x[1]);", "it calls native_sin, which the host lacks"),
        (
            "*n = __builtin_convertvector(*(global float4 *)x, int4).x;",
            "it shifts or converts vectors, which no sanitizer checks",
        ),
        ("n[0] = n[2] + n[1];", "it has undefined behaviour: signed overflow"),
        (
            "n[0] = x[2] * 1e9f;",
            "it has undefined behaviour: a float that does not fit its integer",
        ),
        ("n[0] = n[4];", "it accesses memory out of bounds"),
        ("int a[3] = {0}, *p = a; n[0] = p[n[3]];", "it accesses memory out of bounds"),
        (
            "n[0] = as_int(x[0] / x[0]);",
            "argument 0 depends on fma contraction, aliasing, an address or the bits of a NaN",
        ),
        ("*(global float3 *)x = x[1];", "argument 1 depends on"),
        ("x[0] = x[2] * x[1]; n[0] = x[0] - 0.6f < 0;", "argument 0 depends on fma contraction"),
        ("int a[2]; a[0] = 1; n[0] = a[n[1]];", "it reads uninitialised memory"),
        ("local int a[2]; n[0] = a[1] > 5;", "it reads uninitialised memory"),
        ("int v; if (n[0]) v = 7; n[0] = v == 7;", "it reads uninitialised memory"),
        ("struct { int a, b; } s, t; s.a = 1; t = s; n[0] = t.b == 7;", "it reads uninitialised"),
        ("struct S { char a; int b; } s; s.a = s.b = 1; *(global struct S *)n = s;", "argument 0"),
        ("__builtin_memcpy(n + 1, n, 4 * n[3]);", "it has undefined behaviour: a memcpy whose"),
        ("x[0] = floor(x[2] / x[3]);", "argument 1 depends on the last bits of inexact math"),
    ],
)
def test_a_kernel_without_one_right_answer_has_no_reference(body, reason):
    assert reason_for(body).startswith(reason)


@pytest.mark.parametrize(
    ("body", "group", "reason"),
    [
        # Every order of whole work items gives the same sum, but a device loses updates.
        ("n[0] += 1;", 1, "it has a data race"),
        ("local int a[2]; a[i] = 1; n[i] = a[1 - i];", 2, "it has a data race"),
        ("x[i] = atomic_inc(n);", 2, "argument 1 depends on the order of work items"),
        ("if (i) barrier(1); else barrier(2);", 2, "its work items miss each other's barriers"),
    ],
)
def test_work_items_that_interfere_have_no_reference(body, group, reason):
    assert reason_for(body, items=2, group=group) == reason


def test_what_is_set_in_parts_or_moved_is_not_taken_for_unset():
    source = """struct Bits { unsigned low : 4, high : 4; };
    struct Wide { long a[5]; };
    __device__ void leave_unset() { volatile int unused[64]; }
    __device__ long last(Wide wide) { return wide.a[4]; }
    __device__ long pass(long n) { Wide wide; wide.a[4] = n; return last(wide); }
    extern "C" __global__ void k(int *n) {
        Bits bits;
        bits.low = n[0], bits.high = n[1];
        __builtin_memmove(n + 1, n, 8);
        leave_unset();
        n[0] = pass(bits.low + bits.high);
    }"""
    assert run(request_for(source, "cuda"), buffer("int32", [3, 4, 5]))[0].tolist() == [7, 3, 4]


def test_a_shift_past_the_width_is_undefined_in_cuda():
    request = request_for('extern "C" __global__ void k(unsigned *n) { *n >>= *n; }', "cuda")
    with pytest.raises(NotRun, match="undefined behaviour: a shift out of range"):
        run(request, buffer("uint32", [32]))


def test_a_launch_that_does_not_fit_its_kernel_has_no_reference():
    request = request_for("kernel void k(int n) {}")
    with pytest.raises(NotRun, match="argument 0 does not fit its parameter"):
        run(request, buffer("int32", [0]))
    with pytest.raises(NotRun, match="the kernel has another symbol there"):
        run(request, entry="other")


def test_what_is_unsuitable_is_refused_before_any_compile():
    assert reason_for("", flags=["-ffast-math"]) == "-ffast-math may change its results"
    assert reason_for("", items=2**21).startswith("it has more than 1,048,576 work items")
    assert reason_for("", items=3, group=2) == "its groups differ in size"
    with pytest.raises(NotRun, match="its arguments take more than 16 MB"):
        run(request_for(""), Local(2**25))
    with pytest.raises(NotRun, match="spirv32 may lay out data differently"):
        run(request_for("", target="spirv32"))
    with pytest.raises(NotRun, match="it is not OpenCL C, CUDA or HIP"):
        run(request_for("", "c"))
