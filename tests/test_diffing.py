"""Diffs of outputs: for `patch`, and side by side."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerneldrift.dashboard.side_by_side import side_by_side
from kerneldrift.schema.diffing import matches, unified_diff
from tests.support.machine import tool

LINES = st.lists(st.sampled_from("aaabbcde") | st.integers(0, 99).map(str), max_size=30)
# Repeated, to go beyond the cost at which the search settles for less.
TEXTS = st.builds(lambda lines, times: lines * times, LINES, st.integers(1, 12))


def text_of(lines):
    return "".join(f"{line}\n" for line in lines)


def changed_in(line):
    return [part.text for part in line.parts if part.kind == "changed"]


@given(TEXTS, TEXTS)
def test_matches_are_equal_items_in_order(old, new):
    found = list(matches(old, new))
    assert all(old[i] == new[j] for i, j in found)
    for side in zip(*found, strict=True):
        assert list(side) == sorted(set(side))
    assert list(matches(old, old)) == [(n, n) for n in range(len(old))]


@given(TEXTS, TEXTS, st.booleans())
def test_git_applies_the_diff(tmp_path, old, new, is_unended):
    was, now = text_of(old), text_of(new) + "end" * is_unended
    (tmp_path / "f").write_text(was)
    if patch := "".join(unified_diff(was, now, "a/f", "b/f")):
        subprocess.run([tool("git"), "apply"], input=patch, text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "f").read_text() == now


def test_scattered_changes_in_repetitive_assembly_are_found_and_nothing_else():
    old = [f"v_add v{n % 7}, v{n % 5}" for n in range(50_000)]
    new = ["v_add v0, v0" if n % 1000 == 1 else line for n, line in enumerate(old)]
    changed = sum(was != now for was, now in zip(old, new, strict=True))
    assert len(list(matches(old, new))) == len(old) - changed


@given(TEXTS, TEXTS, st.none() | st.tuples(st.integers(0, 400), st.integers(0, 400)))
def test_a_window_shows_consecutive_lines_and_flags_those_that_differ(old, new, at):
    window = side_by_side(text_of(old), text_of(new), at=at)
    for side, lines in enumerate((old, new)):
        shown = [row[side] for row in window.rows if row[side]]
        first, end = (window.earlier or (0, 0))[side], (window.later or (len(old), len(new)))[side]
        assert [line.number - 1 for line in shown] == list(range(first, end))
        assert ["".join(part.text for part in line.parts) for line in shown] == lines[first:end]
    assert all(r.differs or old[r.old.number - 1] == new[r.new.number - 1] for r in window.rows)
    assert at or old == new or any(row.differs for row in window.rows)


@pytest.mark.parametrize("arguments", [15, 5000])
def test_the_last_argument_of_a_long_definition_is_marked(arguments):
    start = (
        "ptr addrspace(1) nocapture noundef readonly align 4 dereferenceable(16) %a, " * arguments
    )
    old, new = (f"define void @k({start}{last} %z) {{\n}}\n" for last in ("float", "half"))
    row = side_by_side(old, new, "k", "argument:15").rows[0]
    assert (changed_in(row.old), changed_in(row.new)) == (["float"], ["half"])


def test_a_long_output_opens_at_the_symbol_and_leads_to_the_next_difference():
    def output(mark):
        body = ["s_nop 0"] * 3000
        return text_of(x for name in "abc" for x in (f"{name}:", *body, f"s_mov {mark}", *body))

    window = side_by_side(output(1), "; new\n" + output(2), "b", "code")
    row = window.rows[window.focus]
    assert (row.old.number, row.new.number, changed_in(row.new)) == (9004, 9005, ["2"])
    assert window.next_difference == (15005, 15006)


def test_a_symbol_that_one_side_lacks_opens_where_it_would_stand():
    old = [f"line {n}" for n in range(2000)]
    new = ["; new"] * 300 + old[:1500] + ["added:", "ret"] + old[1500:]
    window = side_by_side(text_of(old), text_of(new), "added")
    assert [row.new.number for row in window.rows if row.differs] == [1801, 1802]
    assert window.rows[window.focus].new.number == 1801
