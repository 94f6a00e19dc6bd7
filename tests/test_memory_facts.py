"""The scopes of atomics, the qualifiers of PTX parameters, and the widths of loads and stores."""

from pathlib import Path

import pytest

from tests.support.cells import AMD, NVIDIA, cells_by_kernel, entry, facts_of, releases
from tests.support.texts import PTX_HEADER, above_info, at, cell_for, events_between, grades, read

CASES = Path(__file__).with_name("cases")
SM_75 = "nvptx64-nvidia-cuda:sm_75"
GFX942, GFX1201 = "amdgcn-amd-amdhsa:gfx942", "amdgcn-amd-amdhsa:gfx1201"
ATOMIC = """
target triple = "{triple}"
define {convention} void @count(ptr addrspace(1) %p) {{
  %old = atomicrmw add ptr addrspace(1) %p, i32 1 {how}
  store i32 %old, ptr addrspace(1) %p
  ret void
}}
"""
COPY = """
typedef float wide __attribute__((ext_vector_type(4), aligned(ALIGNMENT)));
kernel void copy(global wide *to, global wide *from, int i) { to[i] = from[i] * 2; }
"""


def entry_of(body, parameters=""):
    return {"assembly": f"{PTX_HEADER}.visible .entry k({parameters})\n{{\n{body}\nret;\n}}\n"}


def ptx_facts(body, prefix):
    facts = read(cell_for(), **entry_of(body))["k"]
    return {key.removeprefix(prefix): v for key, v in facts.items() if key.startswith(prefix)}


def ptx_events(old, new):
    events = events_between(cell_for(), entry_of(old), entry_of(new))
    return [event for event in events if event.severity != "info"]


def test_an_atomic_that_widens_to_the_system_is_one_event_that_names_the_scope(workspace):
    found = workspace.json("diff", "22", "23", CASES / "atomic_scope.cu", *at(SM_75))
    (event,) = above_info(found)
    assert "scope gpu → sys" in event["summary"]


def test_a_loop_that_gives_way_to_one_atomic_has_lost_no_load(workspace):
    found = workspace.json("diff", "23", "22", CASES / "float_atomic.cu", *at(SM_75))
    (event,) = above_info(found)
    assert event["summary"].endswith(": scope sys → gpu")


def test_a_parameter_that_gains_a_state_space_is_abi(workspace):
    found = workspace.json("diff", "19", "20", CASES / "local_pointer.cl", *at(SM_75))
    (event,) = [e for e in above_info(found) if e["key"] == "argument-qualifiers"]
    assert event["severity"] == "abi"
    assert "none → .shared" in event["summary"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (".u64 p", ".b64 p", [("info", "code")]),
        (".u64 p", ".u64 .ptr .align 1 p", [("info", "argument-qualifiers"), ("info", "code")]),
        (
            ".u64 .ptr .global .align 16 p",
            ".u64 .ptr.shared.align 16 p",
            [("abi", "argument-qualifiers"), ("info", "code")],
        ),
    ],
)
def test_only_a_qualifier_that_binds_the_driver_is_abi(old, new, expected):
    sides = (entry_of("", f".param .u32 n, .param {parameter}") for parameter in (old, new))
    assert grades(events_between(cell_for(), *sides)) == expected


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("atom.global.add.u32 %r1, [%rd1], 1;", {"add": "gpu relaxed"}),
        ("atom.acq_rel.cta.shared.cas.b32 %r1, [%rd1], 1, 2;", {"cas": "cta acq_rel"}),
        ("atom.shared::cta.max.s32 %r1, [%rd1], 1;", {"max": "gpu relaxed"}),
        ("@!%p1 red.release.sys.global.add.noftz.f16 [%rd1], %h1;", {"add": "sys release"}),
        ("ld.acquire.cluster.u32 %r1, [%rd1];", {"load": "cluster acquire"}),
        ("st.volatile.global.u32 [%rd1], 1;", {"store": "sys relaxed"}),
        ("fence.sys;", {"fence": "sys acq_rel"}),
        ("membar.gl;", {"fence": "gpu sc"}),
        ("fence.proxy.async;", {"fence": "proxy async"}),
        ("ld.global.u32 %r1, [%rd1];", {}),
    ],
)
def test_ptx_atomics_are_read_with_the_defaults_of_the_isa(instruction, expected):
    assert ptx_facts(instruction, "assembly-atomics:") == expected


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("atom.add.u32 %r1, [%rd1], 1;", "atom.relaxed.gpu.add.u32 %r1, [%rd1], 1;", None),
        ("atom.add.u32 %r1, [%rd1], 1;", "red.add.u32 [%rd1], 1;" * 4, None),
        ("membar.sys;", "fence.sc.sys;", None),
        ("fence.sc.gpu;", "fence.acq_rel.gpu;", "ordering sc → acq_rel"),
        ("membar.cta;", "", "fence lost (cta sc)"),
        ("ld.acquire.gpu.u32 %r1, [%rd1];", "ld.u32 %r1, [%rd1];", "atomic load lost"),
    ],
)
def test_only_another_meaning_of_an_atomic_is_above_info(old, new, named):
    assert [named in event.summary for event in ptx_events(old, new)] == ([True] if named else [])


@pytest.mark.parametrize("target", [GFX942, GFX1201])
def test_a_scope_that_changes_in_the_ir_takes_the_assemblys_with_it(workspace, target):
    hows = {"agent": 'syncscope("agent") monotonic', "system": "seq_cst"}
    kernels = []
    for name, how in hows.items():
        ir = ATOMIC.format(triple="amdgcn-amd-amdhsa", convention="amdgpu_kernel", how=how)
        workspace.write(f"{name}.ll", ir)
        kernels.append(entry(name=name, source=f"{name}.ll", targets=[target]))
    workspace.configure(releases("22.1.5"), *kernels)
    agent, system = (facts_of(cells_by_kernel(workspace)[name], "count") for name in hows)
    assert (agent["atomics:add"], agent["assembly-atomics:add"]) == ("agent monotonic", "agent")
    assert (system["atomics:add"], system["assembly-atomics:add"]) == ("system seq_cst", "system")
    assert "assembly-atomics:fence" not in agent
    assert system["assembly-atomics:fence"] == "system acquire, system release"


def test_spirv_atomics_and_barriers_are_read_through_their_constants(workspace):
    workspace.write(
        "k.cl",
        """kernel void k(global atomic_int *p) {
          atomic_fetch_add_explicit(p, 1, memory_order_acquire, memory_scope_device);
          atomic_fetch_or_explicit(p + 1, 1, memory_order_release, memory_scope_work_group);
          barrier(CLK_GLOBAL_MEM_FENCE);
        }""",
    )
    kernel = entry(source="k.cl", targets=["spirv64"], flags=["-cl-std=CL2.0"])
    workspace.configure(releases("22.1.5"), kernel)
    facts = facts_of(cells_by_kernel(workspace)["app"], "k")
    assert facts["assembly-atomics:add"] == "device acquire"
    assert facts["assembly-atomics:or"] == "workgroup release"
    assert facts["assembly-atomics:fence"] == "workgroup seq_cst"


def test_another_operation_in_the_ir_does_not_excuse_a_scope_in_the_assembly():
    def side(operation, scope):
        ir = ATOMIC.format(triple="nvptx64", convention="ptx_kernel", how="monotonic")
        ir = ir.replace("@count", "@k").replace("rmw add", f"rmw {operation}")
        return {"ir": ir} | entry_of(f"atom.{scope}.add.u32 %r1, [%rd1], 1;")

    events = events_between(cell_for(), side("sub", "sys"), side("add", "cta"))
    assert ("attribute", "assembly-atomics:add") in grades(events)


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("ld.global.v4.f32 {%f1, %f2, %f3, %f4}, [%rd1];", "global-load:128"),
        ("ld.global.f32.v2 {%f1, %f2}, [%rd1];", "global-load:64"),
        ("ld.global.nc.L2::128B.b16 %rs1, [%rd1];", "readonly-load:16"),
        ("st.shared::cta.b128 [%r1], %q1;", "shared-store:128"),
        ("st.u8 [%rd1], 0;", "generic-store:8"),
        ("ld.param.u64 %rd1, [k_param_0];", None),
        ("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%r2];", None),
    ],
)
def test_ptx_accesses_are_read_by_space_and_width(instruction, expected):
    assert ptx_facts(instruction, "accesses:") == ({expected: "1"} if expected else {})


def test_vectors_that_are_split_are_performance_and_their_return_is_info(workspace):
    compilers = workspace.installed(wide="-DALIGNMENT=16", narrow="-DALIGNMENT=4")
    workspace.configure(compilers, entry(source="k.cu", targets=[NVIDIA]))
    workspace.write("k.cu", COPY.replace("kernel", "__global__").replace("global wide", "wide"))
    (event,) = above_info(workspace.json("diff", "local@wide", "local@narrow"))
    assert event["severity"] == "performance"
    assert "loads of 128 → 32 bits" in event["summary"]
    assert above_info(workspace.json("diff", "local@narrow", "local@wide")) == []


def test_amdgpu_accesses_leave_out_the_loads_of_arguments(workspace):
    workspace.write("k.cl", COPY)
    kernel = entry(source="k.cl", targets=[AMD], flags=["-DALIGNMENT=16"])
    workspace.configure(releases("22.1.5"), kernel)
    facts = facts_of(cells_by_kernel(workspace)["app"], "copy")
    accesses = {key: value for key, value in facts.items() if key.startswith("accesses:")}
    assert accesses == {"accesses:scalar-load:128": "1", "accesses:global-store:128": "1"}


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("ld.global.nc.f32 %f1, [%rd1];", "ld.global.f32 %f1, [%rd1];", "non-coherent"),
        ("ld.shared.f32 %f1, [%r1];", "ld.f32 %f1, [%rd1];", "generic memory"),
        ("st.local.b32 [%rd1], %r1;", "st.local.b8 [%rd1], %r1;" * 4, "local stores of 32 → 8"),
        ("st.b32 [%rd1], %r1;", "st.local.b8 [%rd1], %r1;" * 4, "local stores of 32 → 8"),
        ("ld.global.v2.f32 {%f1, %f2}, [%rd1];" * 8, "ld.global.v2.f32 {%f1, %f2}, [%rd1];", None),
        ("ld.global.v2.f32 {%f1, %f2}, [%rd1];", "ld.global.b64 %rd2, [%rd1];", None),
        ("ld.global.b64 %rd2, [%rd1];", "ld.global.b32 %r1, [%rd1];", None),
    ],
)
def test_only_a_costlier_way_to_move_the_same_data_is_above_info(old, new, named):
    assert [named in event.summary for event in ptx_events(old, new)] == ([True] if named else [])


@pytest.mark.parametrize(("space", "severity"), [("local", "info"), ("global", "attribute")])
def test_volatile_may_be_dropped_only_from_a_threads_own_memory(space, severity):
    old, new = (entry_of(f"st.{how}.u32 [%rd1], %r1;") for how in ("volatile", space))
    assert (severity, "assembly-atomics:store") in grades(events_between(cell_for(), old, new))
