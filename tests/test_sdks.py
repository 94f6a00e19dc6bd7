"""Headers and device libraries: fetched, the machine's own, and missing."""

import hashlib
import io
import json
import os
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from kerneldrift.collector import conda
from kerneldrift.collector.sdks.fetched import PACKAGES, FetchedSdk
from tests.support.cells import AMD, NVIDIA, callees_of, entry, facts_of, kernels_in, releases
from tests.support.machine import SHARED_CACHE, installed_file

ORDINARY_MATH = """
#include <cassert>
__global__ void k(float4 *p) {
  assert(p);
  p->x = sqrtf(p->y) + expf(p->z) + __shfl_down_sync(~0u, p->w, 1);
}
"""
OFFLOAD_WITH_MATH = """
#include <math.h>
#include <omp.h>
#include <stdio.h>
void fill(double *restrict v) {
#pragma omp target teams distribute parallel for map(from : v[0 : 64])
  for (int i = 0; i < 64; i++) v[i] = exp(i + omp_get_team_num());
  printf("%f\\n", v[1]);
}
"""


def cells(workspace, ref="r"):
    return workspace.json("facts", ref)["cells"]


def test_without_an_sdk_the_error_says_to_set_one(workspace):
    workspace.write("k.cu", ORDINARY_MATH.replace("#include <cassert>", ""))
    workspace.write("k.c", OFFLOAD_WITH_MATH)
    workspace.configure(releases("22.1.5"), entry(source="k.*", targets=[NVIDIA]))
    said = workspace.run("collect").err
    assert "'math.h' file not found" in said and 'set sdk (or --sdk) to "cuda-12.9"' in said
    assert [(c["outcome"], "set sdk" in c["message"]) for c in cells(workspace)] == [
        ("error", True)
    ] * 2


def test_a_fetched_cuda_brings_headers_libdevice_and_ptxas(workspace, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", "/nowhere")
    monkeypatch.setattr("kerneldrift.jobs.config.matrix.ToolFinder.for_target", lambda *_: None)
    workspace.write("k.cu", ORDINARY_MATH)
    kernel = entry(source="k.cu", sdk="CUDA-12.9 ", sides=["device", "host"])
    workspace.configure(releases("22.1.5"), kernel)
    device, host = cells(workspace)
    found = facts_of(device, "_Z1kP6float4")
    assert callees_of(device, "_Z1kP6float4") == ["__assertfail"]
    assert int(found["ptxas:registers"]) > 0
    assert facts_of(host, "")["registration:_Z1kP6float4"] == "kernel"
    assert str(SHARED_CACHE) not in json.dumps([device, host])


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PACKAGES if name.startswith("cuda")])
def test_every_listed_cuda_compiles(workspace, name):
    headers = ("cublas_v2.h", "cuda_fp16.h", "cub/version.cuh")
    workspace.write("k.cu", "".join(f"#include <{h}>\n" for h in headers) + ORDINARY_MATH)
    workspace.configure(releases("22.1.5"), entry(source="k.cu", sdk=name))
    (cell,) = cells(workspace)
    assert (cell["outcome"], cell["message"]) == ("ok", "")
    assert facts_of(cell, "")["ptxas:status"] == "ok"


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("k.cl", "kernel void k(global float *x) { x[get_global_id(0)] = exp(*x); }"),
        ("k.hip", 'extern "C" __global__ void k(float *x) { x[threadIdx.x] = expf(*x); }'),
    ],
)
def test_rocms_libraries_make_the_figures_known(workspace, name, source):
    workspace.write(name, source)
    workspace.configure(releases("17.0.6", "22.1.5"), entry(source=name, sdk="rocm-6.4"))
    (cell,) = cells(workspace, "r@22")
    assert (cell["target"], facts_of(cell, "k")["resource:occupancy"]) == (AMD, "8")
    assert callees_of(cell, "k") == []
    assert [cell["outcome"] for cell in cells(workspace, "r@17")] == ["unsupported"]


@pytest.mark.parametrize(
    ("sdk", "target", "math"),
    [("host", AMD, "__ocml_exp_f64"), ("host", NVIDIA, "__nv_exp"), ("rocm-6.4", AMD, None)],
)
def test_openmp_gets_the_devices_own_math(workspace, sdk, target, math):
    workspace.write("k.c", OFFLOAD_WITH_MATH)
    workspace.configure(releases("22.1.5"), entry(source="k.c", sdk=sdk, targets=[target]))
    (cell,) = cells(workspace)
    declared = {f["symbol"] for f in cell["facts"] if f["value"] == "declaration"}
    assert len(kernels_in(cell)) == 1
    assert {name for name in declared if "exp" in name} == ({math} if math else set())


@pytest.mark.parametrize("sdk", ["system", "/usr"])
def test_the_machines_own_hip_compiles_a_program_that_calls_the_runtime(workspace, sdk):
    installed_file("/usr/include/hip/hip_runtime.h")
    workspace.write(
        "main.cpp",
        """#include <hip/hip_runtime.h>
        #include <vector>
        __global__ void k(float4 *x) { x[hipThreadIdx_x].x = __shfl(sinf(x->y), 1); }
        void run(std::vector<float4> &v) {
          float4 *x;
          if (hipMalloc(&x, v.size()) == hipSuccess) hipLaunchKernelGGL(k, 1, 64, 0, 0, x);
        }""",
    )
    workspace.configure(releases("19.1.7"), entry(source="main.cpp", sdk=sdk))
    (cell,) = cells(workspace)
    assert (cell["language"], cell["outcome"], cell["message"]) == ("hip", "ok", "")
    assert facts_of(cell, kernels_in(cell)[0])["resource:occupancy"] == "8"


def test_another_sdk_or_an_edit_to_one_is_never_drift(workspace):
    bitcode = Path(FetchedSdk("rocm-6.4.3").locate(SHARED_CACHE).bitcode)
    header = workspace.write("rocm/include/hip/hip_runtime.h", "#define KIND noinline")
    (workspace.folder / "rocm/amdgcn").mkdir()
    (workspace.folder / "rocm/amdgcn/bitcode").symlink_to(bitcode)
    workspace.write(
        "k.hip",
        """#include <hip/hip_runtime.h>
        #ifndef KIND
        #define KIND weak
        #endif
        extern "C" __attribute__((global, KIND)) void k(int *x) { *x = 1; }""",
    )

    def collect(sdk, **compilers):
        workspace.configure(workspace.installed(**compilers), entry(source="k.hip", sdk=sdk))
        workspace.run("collect")
        return facts_of(cells(workspace, "local")[0], "k")

    assert collect("host", a="")["linkage"] == "weak"
    assert collect("rocm", a=None, b="")["linkage"] == "external"
    header.write_text("#define KIND hot")
    assert "attribute:hot" in collect("rocm", a=None, b=None, c="")
    assert workspace.json("events")["events"] == []


def test_an_sdk_that_changes_during_a_run_records_nothing(workspace):
    header = workspace.write("rocm/include/hip/hip_runtime.h", "")
    workspace.compiler("a", before=f'echo >>"{header}"')
    workspace.configure(workspace.installed(a=None), entry(source="probe.c", sdk="rocm"))
    assert "not those that the run began with" in workspace.run("collect", status=3).err


class CutShort(BaseHTTPRequestHandler):
    """A channel with one package, of which it sends half while `server.cuts`."""

    def do_HEAD(self):
        self._answer()

    def do_GET(self):
        body = self._answer()
        cut = self.server.cuts and self.path.endswith(".tar.bz2")
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def _answer(self):
        body = self.server.files.get(self.path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        return body or b""

    def log_message(self, *_):
        pass


def channel_files():
    index = {"name": "libstdcxx-devel_linux-64", "version": "1", "build": "0", "build_number": 0}
    index |= {"depends": [], "subdir": "noarch"}
    contents = {"include/answer.h": b"#define ANSWER 42\n", "lib/noise": os.urandom(200_000)}
    contents |= {"info/files": "\n".join(contents).encode()}
    contents |= {"info/index.json": json.dumps(index).encode()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    package, name = packed.getvalue(), f"{index['name']}-1-0.tar.bz2"
    record = index | {"size": len(package), "sha256": hashlib.sha256(package).hexdigest()}
    listing = json.dumps({"packages": {name: record}}).encode()
    return {"/noarch/repodata.json": listing, f"/noarch/{name}": package}


@pytest.mark.slow
def test_a_download_cut_short_records_nothing_and_is_made_again(workspace, monkeypatch):
    workspace.write("probe.c", "#include <answer.h>\nint probe(void) { return ANSWER; }")
    kernel = entry(source="probe.c", sdk="host", targets=["spir64"])
    workspace.configure(workspace.installed(a=""), kernel)
    (workspace.cache / "releases").unlink()
    server = HTTPServer(("127.0.0.1", 0), CutShort)
    server.files, server.cuts = channel_files(), True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setattr(conda, "_CHANNEL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setitem(PACKAGES, "host", {"libstdcxx-devel_linux-64": "1"})
    try:
        assert "cannot fetch the SDK host" in workspace.run("collect", status=3).err
        assert (
            "nothing to export" in workspace.run("export", "--format=csv", "--out=x", status=2).err
        )
        server.cuts = False
        said = workspace.run("collect").err
    finally:
        server.shutdown()
        server.server_close()
    assert "fetching the SDK host" in said and "local@a: 1 ok" in said


def test_plain_c_on_a_gpu_sees_the_hosts_types(workspace):
    workspace.write(
        "k.c", "#include <math.h>\n#include <stdint.h>\nintptr_t f(double x) { return sqrt(x); }"
    )
    workspace.configure(releases("22.1.5"), entry(source="k.c", sdk="host"))
    assert [facts_of(cell, "f")["return"].split()[-1] for cell in cells(workspace)] == ["i64"] * 2
