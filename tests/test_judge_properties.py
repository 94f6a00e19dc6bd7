"""Seeded edits to real compiler output."""

import re
import sys

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kerneldrift.collector.readers.output import read_facts
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.judge.comparison import compare
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.result_checks import RESULTS
from kerneldrift.schema.results import Outcome, Output, Result
from kerneldrift.schema.store.queries import measurements, results, revisions

CELL = Cell("k", "amdgcn-amd-amdhsa:gfx906", "O2", "device", "ir", "digest")


@pytest.fixture(scope="module")
def outputs(sample):
    with sample.project() as project, project.database.reading() as session:
        found = []
        for name in ("20.1.8", "21.1.8"):
            pointers = measurements.current(
                session, revisions.find_revision(session, "releases", name)
            ).pointers
            cells = results.load_cells(session, pointers)
            found += [(cells[i], results.load_output(session, r)) for i, r in pointers.items()]
    return sorted(
        (pair for pair in found if pair[1].text("ir")),
        key=lambda pair: (pair[0], pair[1].text("ir")),
    )


def events(old, new, cell=CELL):
    before, after = (
        {cell: Result(Outcome.OK, read_facts(cell, Output({}, {"ir": ir.encode()})))}
        for ir in (old, new)
    )
    return compare(before, after, Policy())


def pick(data, items):
    return items[data.draw(st.integers(0, len(items) - 1))]


@given(st.data(), st.randoms(use_true_random=False))
def test_renumbering_and_reordering_make_no_event(outputs, data, random):
    cell, output = pick(data, outputs)
    shift = random.randrange(1, 900)
    ir = re.sub(
        r"(?<=[ {(][#!])\d+|(?<=^!)\d+",
        lambda m: str(int(m[0]) + shift),
        output.text("ir"),
        flags=re.M,
    )
    entities = re.findall(r"^define .*?^\}\n|^[^\n]+\n", ir, re.M | re.S)
    random.shuffle(entities)
    assert events(output.text("ir"), "".join(entities), cell) == []


@given(st.data())
def test_changing_one_attribute_makes_exactly_one_event(outputs, data):
    cell, output = pick(data, outputs)
    groups = set(re.findall(r"^define .* (#\d+)", output.text("ir"), re.M))
    group = re.search(
        rf"^attributes {pick(data, sorted(groups))} = \{{.*", output.text("ir"), re.M
    )[0]
    word = pick(
        data, re.findall(r' ("[^"]+"(?:="[^"]*")?|\w+(?:\([^)]*\))?)(?= )', group.partition("{")[2])
    )
    edits = ["", f' {word} "never-seen"="1"', *([f' {word[:-1]}9"'] if "=" in word else [])]
    edited = group.replace(f" {word} ", pick(data, edits) + " ")
    assume('"+ptx' not in word)  # Its one value is two facts: the processor and the PTX version.
    assert len(events(output.text("ir"), output.text("ir").replace(group, edited), cell)) == 1


@given(st.data())
def test_changing_one_convention_makes_exactly_one_event_beside_the_rules(outputs, data):
    cell, output = pick(
        data, [o for o in outputs if re.search(r"^define .*_kernel ", o[1].text("ir"), re.M)]
    )
    header = pick(data, re.findall(r"^define .*_kernel .*", output.text("ir"), re.M))
    edited = re.sub(r"\w+_kernel ", "coldcc ", header, count=1)
    found = events(output.text("ir"), output.text("ir").replace(header, edited), cell)
    (event,) = [event for event in found if not event.key.startswith("rule:")]
    assert (event.key, event.new, event.severity) == ("calling-convention", "coldcc", "abi")


@settings(max_examples=200)
@given(st.data(), st.randoms(use_true_random=False))
def test_damaged_output_never_crashes_the_reader_or_the_judge(outputs, data, random):
    cell, output = pick(data, outputs)

    def damaged(text):
        for _ in range(random.randrange(1, 30) if text else 0):
            at = random.randrange(len(text) + 1)
            junk = random.choice(
                ["", "", "\n", '"', "(", ")", "{", "}", "!", "#", "@", "\0", "²", ","]
            )
            text = text[:at] + junk + text[at + random.choice([0, 1, 7, 60]) :]
        return text

    emitted = [name for name in output.artifacts if name != RESULTS]  # That one is our own.
    broken = Output({}, {name: damaged(output.text(name)).encode() for name in emitted})
    old, new = ({cell: Result(Outcome.OK, read_facts(cell, side))} for side in (output, broken))
    assert all(event.summary and event.changes for event in compare(old, new, Policy()))


def test_work_grows_in_proportion_to_the_input():
    """Counts calls, since a clock would depend on the machine."""

    def calls(size):
        def module(word):
            return "".join(
                f"define {word} void @f{n}(i32 %a) #{n} !m !{n} {{\n"
                f" call void @f{(n + size) // 2}(i32 0)\n ret void\n}}\n"
                f'attributes #{n} = {{ "a"="{word}" }}\n!{n} = !{{!{n + 1}}}\n'
                f"@{word}{n} = global i32 {n}\n"
                # Other names for each size, so that neither profits from what the other cached.
                for n in range(size, 2 * size)
            )

        counted = []
        sys.setprofile(lambda *_: counted.append(None))
        try:
            events(module("weak"), module("internal"))
        finally:
            sys.setprofile(None)
        return len(counted)

    assert calls(400) < 5 * calls(100)


@pytest.mark.parametrize(
    "unit",
    ["(", '"', "!{", "define ", "call ", "@a = ", " ", "<{[", "a", "0", ".entry ", "- .a:", "%a "],
)
def test_megabytes_of_one_token_are_read(unit):
    """A quadratic pattern would take hours over these."""
    flood = unit * (2**19 // len(unit))
    ir = f"define void @f({flood}\n{flood}\n}}\n@g = {flood}\n"
    ir += f"!0 = {flood}\nattributes #0 = {flood}\n"
    artifacts = {"ir": ir.encode(), "assembly": flood.encode(), "ptxas": flood.encode()}
    for cell in (CELL, CELL._replace(target="nvptx64")):
        assert "" in read_facts(cell, Output({}, artifacts))


def define(arguments, attributes=""):
    body = "{\n call void @work()\n ret void\n}"
    return (
        f"define amdgpu_kernel void @k({arguments}) #0 {body}\nattributes #0 = {{ {attributes} }}\n"
    )


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (define("i32 %a, i64 %b"), define("ptr %p, i32 %a, i64 %b"), [("abi", 1)]),
        (define("float addrspace(1)* %p"), define("ptr addrspace(1) %p"), [("info", 1)]),
        (define("float addrspace(1)* %p"), define("ptr addrspace(3) %p"), [("abi", 1)]),
        (
            define("", '"uniform-work-group-size"="true"'),
            define("", '"uniform-work-group-size"'),
            [("info", 1)],
        ),
        (
            define("", '"uniform-work-group-size"="false"'),
            define("", '"uniform-work-group-size"'),
            [("attribute", 1)],
        ),
        (
            define("", '"uniform-work-group-size"="true"'),
            define("", '"uniform-work-group-size"="mostly"'),
            [("attribute", 1)],
        ),
        (
            define("", '"denormal-fp-math-f32"="ieee,ieee"'),
            define("", "denormal_fpenv(float: preservesign)"),
            [("attribute", 1), ("info", 2)],
        ),
        (
            define("", '"target-features"="+a,+b"'),
            define("", '"target-features"="+b,+a"'),
            [("info", 1)],
        ),
        *(
            (
                define("", f'"amdgpu-waves-per-eu"="2" "target-cpu"="{processor}"'),
                define("", f'"amdgpu-waves-per-eu"="{waves}" "target-cpu"="{processor}"'),
                expected,
            )
            for processor, waves, expected in [
                ("gfx906", "2,10", [("info", 1)]),
                ("gfx942", "2,8", [("info", 1)]),
                ("gfx1100", "2,16", [("info", 1)]),
                ("gfx906", "2,8", [("attribute", 1)]),
                ("gfx1010", "2,16", [("attribute", 1)]),
                ("gfx906", "4,10", [("attribute", 1), ("info", 1)]),
            ]
        ),
        (
            define("", "memory(readwrite, target_mem0: none, target_mem1: none)"),
            define("", "memory(readwrite, target_mem: none)"),
            [("info", 1)],
        ),
        (define(""), define("", '"amdgpu-no-a" "amdgpu-no-b"'), [("info", 2)]),
        (
            define("i32 %a", "cold"),
            define("i32 %a", "cold").replace("@k", "@renamed"),
            [("abi", 1)],
        ),
    ],
)
def test_one_cause_is_one_event_and_respellings_hide_nothing(old, new, expected):
    assert [(event.severity, len(event.changes)) for event in events(old, new)] == expected
