"""What clang 11 to 23 are known to do, found with the built-in matrix."""

from fnmatch import fnmatchcase
from functools import cache

import pytest

from tests.support.machine import RELEASES, tool

pytestmark = pytest.mark.slow

CONVENTION, UNIFORM = "calling-convention", "attribute:uniform-work-group-size"
FLAT_SIZE = "attribute:amdgpu-flat-work-group-size"


@cache
def report(workspace, major):
    refs = (f"releases@{RELEASES[m]}" for m in (major - 1, major))
    return workspace.json("diff", *refs)["events"]


@cache
def cells(workspace, major):
    return workspace.json("facts", f"releases@{RELEASES[major]}")["cells"]


def facts(workspace, major, kernel, target, level="O0", side="device"):
    (cell,) = (
        c
        for c in cells(workspace, major)
        if (c["kernel"], c["level"], c["side"]) == (kernel, level, side) and target in c["target"]
    )
    return {(fact["symbol"], fact["key"]): fact["value"] for fact in cell["facts"]}


@pytest.mark.parametrize(
    ("major", "severity", "key", "where", "summary"),
    [
        (
            12,
            "abi",
            CONVENTION,
            "openmp-simd *gfx906",
            "OpenMP kernels on amdgcn now use amdgpu_kernel (was ccc)",
        ),
        (12, "attribute", FLAT_SIZE, "hip-saxpy *", "*1,256 (was 1,1024)"),
        (13, "attribute", FLAT_SIZE, "hip-saxpy *", "*1,1024 (was 1,256)"),
        (
            13,
            "abi",
            "symbol",
            "hip-template-shared *",
            "*host gain a variable named like the kernel",
        ),
        (15, "abi", "linkage", "openmp-fill *gfx906", "*weak_odr (was weak)"),
        (16, "abi", "visibility", "openmp-fill *gfx906", "*protected (was default)"),
        (16, "attribute", UNIFORM, "openmp-fill *gfx906", "OpenMP kernels on amdgcn gain *"),
        (
            17,
            "attribute",
            "attribute:amdgpu-ieee",
            "opencl-ieee-off *",
            "*gain amdgpu-ieee: false*",
        ),
        (18, "abi", "argument:*", "openmp-fill *", "*gain an argument: dyn_ptr, first"),
        (18, "abi", "code-object-version", "hip-saxpy *", "*5 (was 4)"),
        (20, "abi", CONVENTION, "cuda-saxpy *", "*ptx_kernel (was ccc)"),
        (20, "abi", CONVENTION, "opencl-saxpy nvptx*", "*ptx_kernel (was spir_kernel)"),
        (20, "abi", "argument-qualifiers", "opencl-address-spaces nvptx*", "*none → .shared*"),
        (20, "broken", "rule:call-convention", "opencl-kernel-call nvptx*", "*spir_kernel calls*"),
        (20, "broken", "rule:kernel-does-work", "opencl-kernel-call nvptx*", "*unreachable*"),
        (21, "broken", "rule:call-convention", "opencl-saxpy nvptx*", "*ccc calls to ptx_kernel*"),
        (
            21,
            "abi",
            "symbol",
            "opencl-kernel-call *gfx906",
            "*gain the function __clang_ocl_kern_imp_*",
        ),
        (21, "abi", "argument:*", "opencl-aggregates *gfx906", "*as byref (was direct)*"),
        (21, "abi", "code-object-version", "hip-saxpy *", "*6 (was 5)"),
        (21, "abi", CONVENTION, "c-amdgpu-kernel spir64", "*spir_kernel (was spir_func)"),
        (21, "abi", CONVENTION, "c-amdgpu-kernel nvptx*", "*ptx_kernel (was ccc)*"),
        (21, "abi", CONVENTION, "c-nvptx-kernel *gfx906", "*amdgpu_kernel (was ccc)*"),
        (23, "abi", "argument:*", "openmp-fill *gfx906", "*dyn_ptr moves from first to last"),
        (13, "info", "attribute:*", "opencl-saxpy *", '*"false" by default*'),
        (14, "info", "*-attribute:noundef", "opencl-saxpy *", "noundef *"),
        (15, "info", "pointers", "opencl-saxpy *gfx906", "*typed and opaque*"),
        (16, "info", "pointers", "opencl-saxpy spir64", "*typed and opaque*"),
        (19, "info", "flag:amd*_code_object_version", "hip-saxpy *", "*is spelt amdhsa_*"),
        (21, "info", "argument-attribute:*capture*", "hip-saxpy *", "nocapture is spelt*"),
        (21, "info", "attribute:nvvm.*", "cuda-launch-bounds *", "Launch bounds move*"),
        (23, "info", UNIFORM, "hip-saxpy *", "*spelt with or without*"),
        (23, "info", "attribute:denormal*", "opencl-flush-denormals *", "*denormal_fpenv*"),
        (23, "info", "attribute:target-features", "hip-saxpy *", "*that the processor implies*"),
    ],
)
def test_each_known_change_is_an_event_of_its_own(releases, major, severity, key, where, summary):
    (event,) = (
        e for e in report(releases, major) if fnmatchcase(e["summary"], summary) and e["key"] == key
    )
    assert event["severity"] == severity
    assert any(fnmatchcase(f"{c['kernel']} {c['target']}", where) for c in event["changes"])


@pytest.mark.parametrize("major", range(12, 24))
def test_reports_are_short_and_worst_first(releases, major):
    order = ["broken", "abi", "attribute", "performance", "info"]
    ranks = [order.index(event["severity"]) for event in report(releases, major)]
    assert ranks == sorted(ranks) and 0 < ranks.index(4) <= 25


def test_the_nvptx_miscompile_leads_its_report(releases):
    assert report(releases, 21)[0]["summary"].startswith(
        "Miscompile: OpenCL kernels on nvptx64 at O2 now compile to an unreachable body: "
    )


def test_respellings_and_refactorings_raise_no_alarm(releases):
    def above_info(major):
        return {event["key"] for event in report(releases, major) if event["severity"] != "info"}

    assert UNIFORM not in above_info(17)
    assert not [k for k in above_info(23) if k == UNIFORM or "denormal" in k or "features" in k]
    assert not [key for key in above_info(21) if "nvvm" in key or "maxntid" in key]


def test_the_return_to_the_old_work_group_size_is_a_revert(releases):
    by_release = {e["after"]: e for e in releases.events() if e["key"] == FLAT_SIZE}
    assert by_release["13.0.1"]["reverts"] == by_release["12.0.1"]["id"]


def test_a_struct_reaches_the_kernels_twin_in_two_vectors(releases):
    found = facts(releases, 21, "opencl-kernel-call", "gfx906")
    twins = {symbol for symbol, _ in found if symbol.startswith("__clang_ocl_kern_imp_")}
    assert {found[twin, CONVENTION] for twin in twins} == {"ccc"}
    passed = [v for (s, k), v in found.items() if s in twins and k.startswith("argument:")]
    assert sum(value.startswith("<2 x i32>") for value in passed) >= 2
    assert {key.removeprefix("call:") for _, key in found if key.startswith("call:")} == twins


@pytest.mark.parametrize("major", RELEASES)
def test_hip_stubs_and_shared_locals_keep_their_names(releases, major):
    host, device = (
        {symbol for symbol, _ in facts(releases, major, "hip-template-shared", "gfx906", side=side)}
        for side in ("host", "device")
    )
    assert any("__device_stub__" in symbol for symbol in host)
    assert any(symbol.startswith("_ZZ") for symbol in device)
    assert not any("__device_stub__" in symbol for symbol in device)


@pytest.mark.parametrize("major", RELEASES)
def test_check_finds_the_miscompiles_and_nothing_else(releases, major):
    known = {
        "entry-point-marked openmp amdgcn": {11},
        "no-kernel-calls opencl amdgcn": range(11, 21),
        "call-convention opencl nvptx64": {20, 21},
        "kernel-does-work opencl nvptx64": {20, 21},
        "right-results opencl nvptx64": {20, 21},
        # The calls to __opencl_atomic_* are ccc, and their declarations spir_func.
        "call-convention opencl spir64": range(12, 19),
        # ptxas refuses a call to an entry. Until 16, the back end also crashes at O0.
        "makes-a-binary opencl nvptx64": range(11, 22),
        # With -g, the name of __func__ has a dot, which PTX does not allow.
        "makes-a-binary cuda nvptx64": range(15, 20),
        # On gfx1100, the result of a v_mad_u64_u32 overlaps an operand.
        "makes-a-binary hip amdgcn": {15},
        # The assembler refuses the compiler's own v_writelane_b32 with both an SGPR and m0.
        "makes-a-binary opencl amdgcn": {17, 18},
    }
    expected = {fault for fault, majors in known.items() if major in majors}
    found = releases.json("check", f"releases@{RELEASES[major]}", status=int(bool(expected)))
    violations = found["violations"]
    assert {
        f"{v['rule']} {v['language']} {v['target'].split('-')[0]}" for v in violations
    } == expected


@pytest.mark.parametrize("major", RELEASES)
def test_outcomes_are_pinned(releases, major):
    """So that "unsupported" cannot hide a failure."""

    def expected(cell):
        kernel, target, level = cell["kernel"], cell["target"], cell["level"]
        arrives = {"gfx90a": 13, "spirv64": 14, "gfx1100": 15}
        # OpenMP's host side is told the triple, and not the processor.
        knows_processor = not (cell["language"] == "openmp" and cell["side"] == "host")
        on_amd = "amdgcn" in target and cell["side"] == "device"
        unsupported = [
            kernel == "fortran-fill" and major != 22,
            knows_processor and any(name in target and major < n for name, n in arrives.items()),
            kernel == "opencl-kernel-call" and on_amd and level == "O0" and major < 21,
            kernel == "sycl-entry" and major < 20,
            kernel.endswith(("ieee-off", "float-atomics", "hip-indirect-call")) and major < 13,
            kernel == "openmp-teams" and on_amd and major == 11,
            kernel in ("openmp-fill", "openmp-declare-target") and on_amd and major == 12,
        ]
        if any(unsupported):
            return "unsupported"
        crashes = kernel in ("opencl-address-spaces", "opencl-atomics") and major < 17
        return "crash" if crashes and "nvptx" in target and level == "O0" else "ok"

    assert [c | {"facts": []} for c in cells(releases, major) if c["outcome"] != expected(c)] == []


def test_flang_lacks_the_uniform_work_group_size(releases):
    differences = releases.json("parity", "releases@22.1.5")["differences"]
    found = [d["values"] for d in differences if d["key"] == UNIFORM and "gfx906" in d["target"]]
    assert {"fortran-fill": None, "openmp-fill": "true"} in found


def test_debians_19_is_no_different_from_conda_forges(releases):
    local = f'{{ name = "19", clang = "{tool("clang-19")}", flang = "{tool("flang-new-19")}" }}'
    configured = releases.config.read_text()
    releases.write(releases.config.name, f"{configured}\n[tracks.local]\ninstalled = [{local}]")
    compared = releases.json("diff", "releases@19.1.7", "local@19")
    assert compared["events"] == []
    assert compared["coverage"]["covered"] > 0.9 * compared["coverage"]["cells"]
    differences = releases.json("parity", "local@19")["differences"]
    assert any(
        d["key"] == UNIFORM and d["values"].get("fortran-fill", "") is None for d in differences
    )


@pytest.mark.slow
@pytest.mark.parametrize("processor", ["gfx950", "gfx1250"])
def test_a_new_processors_own_features_are_not_lost_when_they_go_unlisted(workspace, processor):
    source = workspace.write("k.cl", "kernel void k(global int *x) { *x = 1; }")
    target = f"amdgcn-amd-amdhsa:{processor}"
    events = workspace.json("diff", "22", "23", source, "--target", target, "--level", "O2")[
        "events"
    ]
    assert [e["severity"] for e in events if e["key"] == "attribute:target-features"] == ["info"]
