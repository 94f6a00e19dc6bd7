"""Names that move while nothing else does: a namespace's version, and the numbers of types."""

import pytest

from tests.support.cells import AMD
from tests.support.texts import above_info, at, cell_for, events_between, grades

LIBRARY = """
namespace lib { inline namespace VERSION {
template <class T> struct Span { T *first; int size; };
struct Error { virtual const char *what() const { return "error"; } };
template <class T> __global__ void scale(Span<T> s) { s.first[s.size] *= 2; }
template <class T> __global__ void shift(Span<T> s) { s.first[s.size] += 2; }
inline int &launches() { static int count; return count; }
} }
lib::Error *launch(lib::Span<int> a, lib::Span<float> b) {
  lib::scale<<<1, 1>>>(a); lib::scale<<<1, 1>>>(b); lib::shift<<<1, 1>>>(a);
  lib::launches()++;
  return new lib::Error;
}
"""


@pytest.mark.parametrize(("old", "new"), [("v1", "v2"), ("SM___ARCHITECTURE_LIST__", "SM_800")])
@pytest.mark.parametrize("level", ["O0", "O2"])
def test_a_renamed_namespace_is_one_event(workspace, old, new, level):
    source = workspace.write("k.hip", LIBRARY)
    compilers = (workspace.compiler(name, f"-DVERSION={name}") for name in (old, new))
    (event,) = above_info(workspace.json("diff", *compilers, source, *at(AMD, level)))
    assert (event["severity"], event["key"]) == ("abi", "symbol")
    moves = [(change["old"], change["new"]) for change in event["changes"]]
    assert sum("5scale" in str(was) and "5scale" in str(now) for was, now in moves) >= 2


def test_instances_of_one_template_that_give_way_to_anothers_are_no_renaming():
    def module(name):
        functions = (f"_Z3{name}I{code}Evv" for code in "ifdl")
        return "".join(f"define linkonce_odr void @{f}() {{\n  ret void\n}}\n" for f in functions)

    events = events_between(cell_for(), {"ir": module("foo")}, {"ir": module("bar")})
    assert grades(events) == [("info", "symbol")]


def with_types(argument, **types):
    definitions = "".join(f"%{name.replace('_', '.')} = type {t}\n" for name, t in types.items())
    return {
        "ir": f"{definitions}define ptx_kernel void @k(ptr byval({argument}) %a) {{ ret void }}"
    }


OLD = with_types("%Box.1", Box_1="{ %Tile.2 }", Tile_2="{ i32 }", Tile_3="{ i64 }")


def serious(new):
    return [e.key for e in events_between(cell_for(), OLD, new) if e.severity != "info"]


def test_types_that_only_get_other_numbers_have_not_changed():
    assert (
        serious(with_types("%Box.2", Box_2="{ %Tile.3 }", Tile_3="{ i32 }", Tile_4="{ i64 }")) == []
    )
    assert (
        serious(with_types("%Box.1", Box_1="{ %Tile.3 }", Tile_3="{ i32 }", Tile_2="{ i64 }")) == []
    )


@pytest.mark.parametrize(
    "new",
    [
        with_types("%Box.2", Box_2="{ %Tile.3 }", Tile_3="{ i16 }", Tile_4="{ i64 }"),
        with_types("%Box.1", Box_1="{ %Tile.3 }", Tile_2="{ i32 }", Tile_3="{ i64 }"),
        with_types("%Box.1", Box_1="{ %Tile.2 }", Tile_2="{ i64 }", Tile_3="{ i64 }"),
    ],
)
def test_another_layout_is_a_change_whatever_the_numbers(new):
    assert serious(new)
