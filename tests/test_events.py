"""Events along a track: policy, links between them, triage, and what must make none."""

import pytest

from kerneldrift.collector.readers import output
from kerneldrift.jobs import project
from kerneldrift.schema.revisions import claims_no_change
from tests.support.workspace import PROBE_KERNEL


def collect(workspace, *sections, **compilers):
    workspace.configure(workspace.installed(**compilers), PROBE_KERNEL, *sections)
    workspace.run("collect")


def test_an_event_has_the_documented_fields(workspace):
    collect(workspace, a="", b="-DQ4")
    event = workspace.events()[0]
    expected = {"severity": "abi", "key": "linkage", "old": "external", "new": "weak"}
    expected |= {"track": "local", "before": "a", "after": "b", "exact": False, "claims_nfc": False}
    expected |= {"state": "new", "split_from": None, "reverts": None}
    assert expected.items() <= event.items()
    assert event["summary"] == "C functions on spir64 now have linkage weak (was external)"
    cell = {"kernel": "probe", "target": "spir64", "level": "O2", "side": "device"}
    assert (cell | {"symbol": "probe", "new": "weak"}).items() <= event["changes"][0].items()


@pytest.mark.both_databases
def test_an_event_that_undoes_another_is_linked_to_it(workspace):
    collect(workspace, a="", b="-DQ1", c="-DQ1", d="")
    undoing, first = workspace.events()
    assert (undoing["reverts"], first["undone_by"]) == (first["id"], undoing["id"])
    assert (undoing["old"], undoing["new"], first["reverts"]) == ("", None, None)


@pytest.mark.both_databases
def test_one_event_undoes_a_change_that_spread_in_steps(workspace):
    other = PROBE_KERNEL.replace('"probe"', '"other"') + 'flags = ["-DOTHER"]'
    workspace.compiler("b", before='case "$*" in *OTHER*) set -- "$@" -DQ1;; esac')
    compilers = {"a": "", "b": None, "c": "-DQ1", "d": "", "e": "-DQ1", "f": ""}
    collect(workspace, other, **compilers)

    def links():
        found = workspace.events()
        names = {event["id"]: event["after"] for event in found}
        return {e["after"]: (names.get(e["reverts"]), names.get(e["undone_by"])) for e in found}

    spread = {"b": (None, "d"), "c": (None, "d")}
    assert links() == spread | {"d": ("c", "e"), "e": ("d", "f"), "f": ("e", None)}
    collect(workspace, other, a=None, b=None, c=None)
    assert [e["undone_by"] for e in workspace.events() if e["after"] in "bc"] == [None, None]


@pytest.mark.both_databases
def test_a_change_is_seen_across_a_revision_that_fails_to_compile(workspace):
    collect(workspace, a="", b="-DQ5", c="-DQ1")
    found = [(e["severity"], e["key"], e["before"], e["after"]) for e in workspace.events()]
    assert found == [("broken", "outcome", "a", "b"), ("attribute", "attribute:noinline", "a", "c")]


@pytest.mark.both_databases
def test_a_revision_that_arrives_late_narrows_the_event(workspace):
    collect(workspace, a="", c="-DQ1")
    (event,) = workspace.events()
    workspace.run("triage", event["id"], "--state", "expected", "--note", "Planned")
    collect(workspace, a=None, b="-DQ1", c=None)
    (narrowed,) = workspace.events()
    assert (narrowed["id"], narrowed["after"]) == (event["id"], "b")
    assert (narrowed["state"], narrowed["note"]) == ("expected", "Planned")


def test_editing_a_kernel_makes_no_event(workspace):
    collect(workspace, a="")
    workspace.write("probe.c", "__attribute__((weak)) void renamed(long n) {}")
    collect(workspace, a=None, b="")
    assert workspace.json("events") == {"events": []}


@pytest.mark.both_databases
def test_a_new_reader_reads_stored_output_again_and_makes_no_event(workspace, monkeypatch):
    collect(workspace, a="")
    compiled, read = workspace.compiles(), output.read_facts

    def read_more(cell, stored):
        return {name: facts | {"novel": "1"} for name, facts in read(cell, stored).items()}

    for module in ("collector.readers.output", "collector.compiling"):
        monkeypatch.setattr(f"kerneldrift.{module}.read_facts", read_more)
    for module in ("jobs.project", "jobs.measure.stored_results"):
        monkeypatch.setattr(f"kerneldrift.{module}.READER_VERSION", project.READER_VERSION + 1)
    collect(workspace, a=None, b="")
    assert workspace.compiles() == compiled + 1
    assert workspace.json("events") == {"events": []}
    assert "novel" in workspace.run("facts", "local@a").out


@pytest.mark.parametrize(
    ("override", "severity", "silenced"),
    [
        ("key = 'attribute:no*'\nseverity = 'abi'", "abi", None),
        ("kernel = 'pro*'\nsilence = true", "attribute", "Why"),
        ("target = 'spir64'\nsilence = true\nuntil = 2999-01-01", "attribute", "Why"),
        ("silence = true\nuntil = 2020-01-01", "attribute", None),
        ("target = 'amdgcn*'\nsilence = true", "attribute", None),
    ],
)
def test_overrides_regrade_stored_history(workspace, override, severity, silenced):
    collect(workspace, first="", a="", b="-DQ1", c="-DQ1")
    (before,) = workspace.events()
    unchanged = dict.fromkeys(("first", "a", "b", "c"))
    collect(workspace, f"[[overrides]]\nreason = 'Why'\n{override}", **unchanged)
    (event,) = workspace.events()
    assert (event["id"], event["severity"], event["silenced"]) == (before["id"], severity, silenced)
    ran = workspace.run(
        "diff", "local@a", "local@b", "--fail-on", "attribute", status=int(not silenced)
    )
    assert ("1 silenced" in ran.out) == bool(silenced)


def test_a_users_rule_is_checked_broken_and_mended(workspace):
    rule = "[[rules]]\nname = 'Strong'\nsymbol = 'probe'\nkey = 'linkage'\nequals = 'external'"
    collect(workspace, rule, a="", b="-DQ4", c="")
    assert workspace.json("check", "local@a")["violations"] == []
    (violation,) = workspace.json("check", "local@b", status=1)["violations"]
    assert (violation["rule"], violation["symbol"]) == ("Strong", "probe")
    broken, mended = [e for e in workspace.json("events")["events"] if e["key"] == "rule:Strong"]
    assert (broken["severity"], broken["after"], mended["after"]) == ("broken", "b", "c")
    assert mended["summary"].startswith("Mended") and mended["reverts"] == broken["id"]


def test_a_kernel_that_the_host_registers_must_exist_on_the_device(workspace):
    source = """
        #ifdef __HIP_DEVICE_COMPILE__
        typedef int Count;
        #else
        typedef long Count;
        #endif
        __global__ void fill(Count *p) { *p = 1; }"""
    workspace.write("k.hip", source)
    kernel = '[[kernels]]\nname = "k"\nsource = "k.hip"\ntargets = ["amdgcn-amd-amdhsa:gfx90a"]'
    workspace.configure(workspace.installed(a=""), kernel)
    violations = workspace.json("check", "local", status=1)["violations"]
    assert {(v["rule"], v["symbol"]) for v in violations} == {
        ("registered-kernel-exists", "_Z4fillPl")
    }


@pytest.mark.parametrize(
    "subject",
    [
        "[NFC] x",
        "x (NFC)",
        "x. NFCI.",
        "[clang][nfc] x",
        "NFC: x",
        "x, NFCi",
        "x (NFC-ish)",
        "[NFC/AMDGPU] x",
        "No functional change intended",
    ],
)
def test_claims_of_no_change(subject):
    assert claims_no_change(subject)


@pytest.mark.parametrize(
    "subject", ["Fix NFCore", "Add nfcheck", "x (not NFC)", 'Revert "[NFC] x"']
)
def test_not_claims_of_no_change(subject):
    assert not claims_no_change(subject)
