"""One change of mangling, on real clang: from 18 it spells out template parameters."""

import cProfile
import random
import re
import subprocess
from functools import cache
from itertools import product

import pytest

from kerneldrift.collector.readers.ir_facts import read_ir
from kerneldrift.collector.readers.volatile import scrub
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.judge.comparison import compare
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.results import Outcome, Result
from tests.support.cells import AMD, NVIDIA, entry
from tests.support.machine import clang

CELL = Cell("k", AMD, "O0", "device", "hip", "digest")
OLD = "-fclang-abi-compat=17"
COMMON = """
template <bool B, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool B> using If = typename enable_if<B, int>::type;
template <class T> concept Small = sizeof(T) <= 4;
template <class T> concept Big = sizeof(T) > 4;
namespace Eigen { template <class T> struct Box { T v; }; struct Elem2 { int v; }; }
using namespace Eigen;
enum Colour : int {};
"""
TYPES = ["char", "short", "int", "unsigned", "long", "unsigned long", "float", "double", "int *"]
TYPES += ["Elem2", "Box<int>", "Box<Box<long>>", "Box<Elem2> *", "Colour"]


def kernel(parameters, instances, signature="(int *p)", name="k"):
    uses = "".join(f"(void *){name}<{arguments}>,\n" for arguments in instances)
    # The count of instances tells apart the tables of several templates.
    table = f"void *{name}_{len(uses)}[] = {{{uses}}};"
    return f"template {parameters} __global__ void {name}{signature} {{}}\n{table}\n"


def grid(*axes):
    return [", ".join(map(str, point)) for point in product(*axes)]


def overloaded(first, second, instances):
    return f"template {first} __global__ void k(int *p) {{}}\n" + kernel(second, instances)


SOURCES = {
    "two": kernel("<auto N>", [1, 2]),
    "auto": kernel("<auto N>", range(-20, 180)),
    "mixed values": kernel(
        "<auto N>", [f"({t}){n}" for t in [*TYPES[:6], "float", "Colour"] for n in range(25)]
    ),
    "typed": kernel("<class T, T N>", grid(TYPES[:6], range(30)), "(T *p, T *q)"),
    "grid": kernel("<auto A, auto B>", grid(range(15), range(15))),
    "flags": kernel("<auto... B>", grid(*[("true", "false")] * 7)),
    "type grid": kernel("<Small S, class A, class B>", grid(["int"], TYPES, TYPES), "(A *, B *)"),
    "same types": kernel(
        "<auto N, class A, class B, class C, class D>", grid([1], *[TYPES[9:]] * 4)
    ),
    "enable_if": kernel("<int A, int B, If<(A + B > -1 && A != 40)> = 0>", grid(*[range(14)] * 2)),
    "moved type": kernel(
        "<class T, If<(sizeof(Box<T>) > 0)> Z, int N>", grid(TYPES, [0], range(9)), "(Box<T> *p)"
    ),
    "enable_if overloads": overloaded(
        "<class T, int N, If<(sizeof(T) > 4)> = 0>",
        "<class T, int N, If<(sizeof(T) <= 4 && N != 77)> = 0>",
        grid(TYPES, range(9)),
    ),
    "concept overloads": overloaded(
        "<Big T, int A, int B>", "<Small T, int A, int B>", grid(TYPES, range(4), range(4))
    ),
    "requires": kernel("<class T, int N> requires (Small<T> || N > -3)", grid(TYPES, range(9))),
    "trailing": kernel("<int N>", range(50), "(int *p) requires (N < 1000 || N == 7)"),
    "several": "".join(kernel("<auto N>", range(30), name=name) for name in ("ka", "kb", "kab")),
    "long": kernel("<auto N>", range(50), name="k" * 300),
}
MISPAIRED = pytest.mark.xfail(
    strict=True, reason="Box<T> in a declaration is confused with an argument Box<...>"
)
CASES = [pytest.param(case, marks=[MISPAIRED] if case == "moved type" else []) for case in SOURCES]


@cache
def emitted(source, *flags):
    command = [clang(), "-x", "hip", "-", "--cuda-device-only", "--offload-arch=gfx90a", *flags]
    command += ["-nogpuinc", "-nogpulib", "-std=c++20", "-S", "-emit-llvm", "-O0", "-o", "-"]
    text = f"#define __global__ __attribute__((global))\n{COMMON}{source}"
    return scrub(subprocess.check_output(command, input=text, text=True))


def names_in(ir):
    """In order of definition, which mangling leaves alone."""
    return re.findall(r"^define [^@]*@(\w+)", ir, re.MULTILINE)


def events_between(old_ir, new_ir):
    old, new = ({CELL: Result(Outcome.OK, read_ir(ir, "device"))} for ir in (old_ir, new_ir))
    return compare(old, new, Policy())


def renames_in(events):
    changes = (change for event in events for change in event.changes if change.key == "symbol")
    return {change.old: change.new for change in changes if change.old and change.new}


def without(ir, names):
    definition = re.compile(r"^define [^@]*@(\w+).*?^}", re.MULTILINE | re.DOTALL)
    return definition.sub(lambda match: "" if match[1] in names else match[0], ir)


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_each_instance_is_paired_with_its_own_new_name(case, backwards):
    old, new = emitted(SOURCES[case], OLD), emitted(SOURCES[case])
    old, new = (new, old) if backwards else (old, new)
    (event,) = events_between(old, new)
    assert renames_in([event]) == dict(zip(names_in(old), names_in(new), strict=True))


@pytest.mark.parametrize("case", ["auto", "grid", "enable_if", "typed", "concept overloads"])
def test_instances_that_come_and_go_meanwhile_are_not_paired(case):
    old, new = emitted(SOURCES[case], OLD), emitted(SOURCES[case])
    pairs = list(zip(names_in(old), names_in(new), strict=True))
    random.Random(1).shuffle(pairs)
    lost, kept = pairs[:20], pairs[20:]
    events = events_between(old, without(new, {name for _, name in lost}))
    assert renames_in(events) == dict(kept)
    assert len(events) == 1 + len(lost)


def test_the_work_for_2000_instances_grows_in_step_with_them():
    def calls(rows):
        source = kernel("<auto A, auto B>", grid(range(rows), range(50)))
        old, new = emitted(source, OLD), emitted(source)
        with cProfile.Profile() as profile:
            (event,) = events_between(old, new)
        assert renames_in([event]) == dict(zip(names_in(old), names_in(new), strict=True))
        return sum(function.callcount for function in profile.getstats())

    assert calls(40) < 20 * calls(4)


@pytest.mark.parametrize(
    ("gone", "came"),
    [
        (kernel("<int N>", range(200)), kernel("<int N>", range(200, 400))),
        (kernel("<int N>", [1]), kernel("<int N>", [2])),
        (kernel("<int N>", range(200), name="scan"), kernel("<auto N>", range(200), name="fill")),
        (kernel("<int N>", range(3), name="scan"), kernel("<auto N>", range(3), name="fill")),
        ("__global__ void gone(int *p) {}", "__global__ void fresh(int *p) {}"),
    ],
    ids=["other instances", "another instance", "another template", "a small one", "plain"],
)
def test_unrelated_symbols_beside_a_change_of_mangling_are_not_renames(gone, came):
    shared = kernel("<auto N>", range(30), name="shared")
    events = events_between(emitted(shared + gone, OLD), emitted(shared + came))
    renames = renames_in(events)
    assert len(renames) == 30 and all("shared" in name for name in renames)


@pytest.mark.parametrize("count", [2, 200])
def test_another_kind_of_renaming_is_an_event_of_its_own(count):
    source = kernel("<auto N>", range(count), name="shared")
    source += kernel("<class T, int N> TAG", grid(TYPES[:2], range(count)), name="tagged")
    old, new = emitted(source, OLD, "-DTAG="), emitted(source, '-DTAG=[[gnu::abi_tag("v2")]]')
    events = events_between(old, new)
    assert sorted(len(event.changes) for event in events) == [count, 2 * count]
    assert renames_in(events) == dict(zip(names_in(old), names_in(new), strict=True))


def test_a_real_change_to_one_remangled_instance_still_shows():
    source = kernel("<auto N> __attribute__((amdgpu_flat_work_group_size(1, SIZE)))", range(50))
    old, new = emitted(source, OLD, "-DSIZE=64"), emitted(source, "-DSIZE=(N==7?128:64)")
    renaming, other = events_between(old, new)
    assert len(renaming.changes) == 50
    assert {change.symbol for change in other.changes} == {"_Z1kITnDaLi7EEvPi"}


PROGRAM = """
template <auto N> __device__ __attribute__((noinline)) int callee(int x) { return x * N + 1; }
template <auto N> __global__ __launch_bounds__(N + 1) void scale(int *p) {
  static __shared__ int tile[N + 2];
  tile[p[1]] = p[2];
  __syncthreads();
  *p = callee<N>(tile[p[3]]);
}
template <class T, T N> __global__ void fill(T *p) { *p = N; }
template <class T, If<(sizeof(T) > 1)> = 0> __global__ void wide(T *p) { *p = 1; }
template <Small T> __global__ void small(T *p) { *p = 1; }
template <auto N> static __global__ void hidden(int *p) { *p = N; }
template <auto N, class F> __global__ void apply(F f, int *p) { *p = f(N); }
template <auto N> void launch(int *p) {
  hidden<N><<<1, 1>>>(p);
  apply<N><<<1, 1>>>([] __device__(int x) { return x + 1; }, p);
}
void all(int *p, long *q) {
  launch<1>(p), launch<12>(p);
  fill<int, 1><<<1, 1>>>(p), fill<long, -2><<<1, 1>>>(q);
  wide<<<1, 1>>>(p), wide<<<1, 1>>>(q), small<<<1, 1>>>(p);
}
"""


@pytest.mark.parametrize("count", [2, pytest.param(200, marks=pytest.mark.slow)])
def test_one_change_of_mangling_is_one_event_on_both_sides_of_hip_and_cuda(workspace, count):
    table = ", ".join(f"(void *)scale<{n}>" for n in range(count))
    kernels = []
    for extension, target in (("hip", AMD), ("cu", NVIDIA)):
        workspace.write(f"k.{extension}", f"{COMMON}{PROGRAM}void *table[] = {{{table}}};")
        keys = {"sides": ["device", "host"], "levels": ["O0", "O2"], "flags": ["-std=c++20"]}
        kernels.append(entry(name=extension, source=f"k.{extension}", targets=[target], **keys))
    workspace.configure(workspace.installed(a=OLD, b=""), *kernels)
    event, *minor = workspace.json("diff", "local@a", "local@b")["events"]
    assert (event["severity"], event["key"]) == ("abi", "symbol")
    assert [e["summary"] for e in minor if not e["summary"].startswith("Internal symbols")] == []
    assert len({(c["kernel"], c["side"], c["level"]) for c in event["changes"]}) == 8
    registrations = [c for c in event["changes"] if c["key"].startswith("registration:")]
    assert len(registrations) == 2 * 4 * (count + 9)


def test_a_table_whose_entries_change_places_is_not_explained_by_their_renaming():
    def with_table(order, *flags):
        source = "template <auto N> __attribute__((device)) void f() {}\n"
        entries = ", ".join(f"f<{n}>" for n in order)
        return emitted(
            f"{source}__attribute__((device)) void (*table[])() = {{{entries}}};", *flags
        )

    def keys(new_order):
        events = events_between(with_table(range(200), OLD), with_table(new_order))
        return sorted(event.key for event in events)

    assert keys(range(200)) == ["symbol"]
    assert keys([1, 0, *range(2, 200)]) == ["initializer", "symbol"]


def summaries_of(old, new):
    return [event.summary for event in events_between(old, new)]


def calling(name):
    return f"""declare float @{name}(float)
    define float @f(float %x) {{
      %y = call float @{name}(float %x)
      ret float %y
    }}"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("__ocml_sin_f32", "__ocml_cos_f32"),
        ("__nv_sinf", "__nv_fast_sinf"),
        ("_Z3sinf", "_Z4sinhf"),
    ],
)
def test_another_library_function_is_no_renaming(old, new):
    (summary,) = summaries_of(calling(old), calling(new))
    assert "use other external functions: " in summary


def test_a_declaration_is_renamed_if_a_definition_is_renamed_alike():
    old, new = (
        f"{calling(f'{prefix}scale')}\ndefine void @{prefix}shift() {{\nret void\n}}"
        for prefix in ("lib_", "lib_v_")
    )
    (summary,) = summaries_of(old, new)
    assert "rename symbols: " in summary


def test_another_function_of_a_runtime_is_no_renaming():
    old, new = "__kmpc_for_static_fini", "__kmpc_distribute_static_fini"
    (summary,) = summaries_of(calling(old), calling(new))
    assert "OpenMP device runtime" in summary and summary.endswith(f": {new} in place of {old}")
