import math
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerneldrift.jobs.bisection.choice import allowance_for, choose
from tests.support.repository import Repository, builds_in
from tests.support.workspace import KEY_OF, PROBE_KERNEL, Workspace


def collect(workspace, repository, extra=""):
    workspace.configure(repository.track(workspace, extra=extra), PROBE_KERNEL)
    workspace.run("collect")


def culprits(workspace):
    return sorted((e["key"], e["after"]) for e in workspace.events() if e["exact"])


def search(weights, culprit, broken=()):
    """Plays `choose` against a known history. Returns the last range and the builds."""
    low, high, futile, builds = 0, len(weights), set(), 0
    allowance = allowance_for(len(weights) - 1)
    while k := choose(weights[low:high], [f - low for f in futile if low < f < high], allowance):
        builds, allowance, k = builds + 1, allowance - 1, k + low
        if k in broken:
            assert k not in futile
            futile.add(k)
        else:
            low, high = (low, k) if culprit <= k else (k, high)
    return low, high, builds


@settings(max_examples=300)
@given(st.lists(st.sampled_from([1, 1, 3, 100, 10**4, 10**8]), min_size=2, max_size=300), st.data())
def test_no_hint_however_wrong_breaks_the_bound(weights, data):
    culprit = data.draw(st.integers(1, len(weights)))
    low, high, builds = search(weights, culprit)
    assert (low, high) == (culprit - 1, culprit)
    assert builds <= math.ceil(math.log2(len(weights) - 1)) + 3


@settings(max_examples=300)
@given(st.integers(2, 200), st.data())
def test_broken_commits_leave_the_smallest_range(size, data):
    culprit = data.draw(st.integers(1, size))
    starts = data.draw(st.lists(st.integers(max(culprit - 9, 1), culprit + 9), max_size=3))
    broken = {k for start in starts for k in range(start, start + 5) if k < size}
    building = [k for k in range(size + 1) if k not in broken]
    smallest = next((a, b) for a, b in pairwise(building) if a < culprit <= b)
    assert search([1] * size, culprit, broken)[:2] == smallest


def test_a_diff_that_names_the_key_is_shown_first_and_takes_two_builds(workspace, repository):
    repository.quiet(9)
    culprit = repository.toggle("Q2", files=repository.mention("NoBuiltins"))
    repository.quiet(30)
    collect(workspace, repository)
    suspect = workspace.events()[0]["suspects"][0]
    assert (suspect["commit"], suspect["reason"]) == (culprit, "its diff names no-builtins")
    ran = workspace.run("bisect")
    assert ran.err.index(f"suspect {culprit[:10]}") < ran.err.index(": building")
    assert builds_in(ran) == 2
    assert culprits(workspace) == [("attribute:no-builtins", culprit)]


def test_a_diagnostic_names_its_suspect(workspace, repository):
    repository.quiet(12)
    culprit = repository.toggle("Q5", files=repository.mention("frobnication"))
    repository.quiet(3)
    collect(workspace, repository)
    assert builds_in(workspace.run("bisect")) == 2
    assert culprits(workspace) == [("outcome", culprit)]


def test_misleading_hints_name_no_innocent_commit_across_nights(workspace, repository):
    for _ in range(5):
        repository.commit(
            "noinline", {"clang/lib/CodeGen/CG.cpp": ""} | repository.mention("noinline")
        )
        repository.commit(files={"clang/lib/CodeGen/CG.cpp": "x"})
    repository.quiet(20)
    culprit = repository.toggle("Q1")
    repository.quiet(2)
    collect(workspace, repository, "max_builds = 3")
    nights = []
    while not culprits(workspace):
        nights.append(builds_in(workspace.run("bisect")))
        assert 0 < nights[-1] <= 3
    assert culprits(workspace) == [("attribute:noinline", culprit)]
    assert sum(nights) <= math.log2(32) + 3


def test_the_worst_event_gets_the_builds_and_triaged_ones_get_none(workspace, repository):
    repository.toggle("Q1")
    repository.quiet(13)
    worst = repository.toggle("Q4")
    repository.commit()
    collect(workspace, repository, "max_builds = 4")
    workspace.run("bisect")
    assert culprits(workspace) == [("linkage", worst)]
    milder = workspace.events()[1]
    assert "builds allowed" in milder["obstacle"]
    workspace.run("triage", milder["id"], "--state", "expected")
    assert builds_in(workspace.run("bisect")) == 0


@pytest.mark.both_databases
def test_an_event_with_two_causes_splits_and_keeps_its_triage(workspace, repository):
    other = PROBE_KERNEL.replace("probe", "other")
    repository.commit()
    first = repository.toggle("Q1")
    repository.quiet(2)
    second = repository.toggle("Q3")
    workspace.configure(repository.track(workspace), PROBE_KERNEL, other)
    workspace.write(
        "probe.c", "#ifdef Q1\n__attribute__((hot))\n#endif\nvoid f(int *p) { *p = 1; }"
    )
    workspace.write("other.c", (workspace.folder / "probe.c").read_text().replace("Q1", "Q3"))
    workspace.run("collect")
    (whole,) = workspace.events()
    workspace.run("triage", whole["id"], "--state", "bug", "--note", "Filed")
    workspace.run("bisect")
    later, earlier = workspace.events()
    assert (earlier["id"], earlier["after"]) == (whole["id"], first)
    assert (later["split_from"], later["after"]) == (whole["id"], second)
    assert {(e["state"], e["note"]) for e in (earlier, later)} == {("bug", "Filed")}


def test_commits_that_do_not_build_leave_a_range_and_a_reason(workspace, repository):
    last_good = repository.quiet(5)[-1]
    broken = repository.set_broken(True)
    repository.toggle("Q1")
    mended = repository.set_broken(False)
    repository.quiet(5)
    collect(workspace, repository)
    workspace.run("bisect")
    (event,) = workspace.events()
    assert (event["before"], event["after"], event["exact"]) == (last_good, mended, False)
    assert "does not build" in event["obstacle"] and broken[:10] in event["obstacle"]
    later = [workspace.run("bisect") for _ in range(4)]
    assert list(map(builds_in, later)) == [1, 1, 1, 0], "both failed with one error"
    assert not any("whether it still builds" in ran.err for ran in later)


def test_a_kernel_edited_between_nights_keeps_its_event(workspace, repository):
    repository.quiet(3)
    culprit = repository.toggle("Q1")
    repository.quiet(3)
    collect(workspace, repository)
    (event,) = workspace.events()
    workspace.write("probe.c", (workspace.folder / "probe.c").read_text() + "\n")
    workspace.run("bisect")
    assert [(e["id"], e["after"]) for e in workspace.events()] == [(event["id"], culprit)]


@pytest.mark.both_databases
def test_goes_on_into_a_merge_of_upstream(workspace, repository):
    repository.git("checkout", "-q", "-b", "upstream")
    repository.quiet(3)
    culprit = repository.toggle("Q1", subject="NFC: upstream")
    repository.quiet(3)
    repository.git("checkout", "-q", "main")
    repository.quiet(2)
    repository.git("merge", "-q", "--no-ff", "-m", "Merge upstream", "upstream")
    merge = repository.git("rev-parse", "HEAD")
    repository.quiet(2)
    collect(workspace, repository)
    (wide,) = workspace.events()
    workspace.run("bisect")
    (event,) = workspace.events()
    assert (event["id"], event["after"], event["merge"]) == (wide["id"], culprit, merge)
    assert event["exact"] and event["claims_nfc"]


def test_a_change_made_in_the_merge_itself_stays_with_the_merge(workspace, repository):
    repository.git("checkout", "-q", "-b", "upstream")
    repository.quiet(3)
    repository.git("checkout", "-q", "main")
    repository.commit()
    repository.git("merge", "-q", "--no-ff", "--no-commit", "upstream")
    merge = repository.toggle("Q1", subject="Merge upstream")
    collect(workspace, repository)
    workspace.run("bisect")
    assert culprits(workspace) == [("attribute:noinline", merge)]
    assert builds_in(workspace.run("bisect")) == 0


@pytest.mark.both_databases
def test_a_force_push_reports_the_difference_and_proves_only_what_it_can(workspace, repository):
    base = repository.commit()
    repository.toggle("Q1")
    old_tip = repository.toggle("Q3")
    collect(workspace, repository)
    workspace.run("bisect")

    repository.git("reset", "-q", "--hard", base)
    repository.quiet(2)
    brought = repository.toggle("Q2")
    repository.toggle("Q3")
    new_tip = repository.commit()
    workspace.run("collect")
    fresh = [e for e in workspace.events() if not e["off_branch"]]
    assert {(e["key"], e["before"], e["after"], e["exact"]) for e in fresh} == {
        ("attribute:noinline", old_tip, new_tip, False),
        ("attribute:no-builtins", old_tip, new_tip, False),
    }
    workspace.run("bisect")
    by_key = {e["key"]: e for e in workspace.events() if not e["off_branch"]}
    assert by_key.keys() == {"attribute:noinline", "attribute:no-builtins"}
    assert (by_key["attribute:no-builtins"]["after"], by_key["attribute:no-builtins"]["exact"]) == (
        brought,
        True,
    )
    assert not by_key["attribute:noinline"]["exact"]
    assert "rewritten" in by_key["attribute:noinline"]["obstacle"]
    assert len([e for e in workspace.events() if e["off_branch"]]) == 2
    assert builds_in(workspace.run("facts", f"main@{old_tip}")) == 0


@pytest.mark.slow
@settings(max_examples=5)
@given(
    st.lists(
        st.sampled_from(["quiet", "quiet", "outside", "outside", "Q1", "Q1", "Q2", "Q4", "break"]),
        min_size=6,
        max_size=18,
    )
)
def test_random_histories_with_reverts_and_broken_stretches(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("history")
    workspace, repository = Workspace(folder / "work"), Repository(folder / "llvm")
    macros, broken, history = frozenset(), False, [(repository.root, frozenset(), False)]
    for step in [*steps, "end"]:
        if step in KEY_OF:
            macros, commit = macros ^ {step}, repository.toggle(step)
        elif step == "break" or (step == "end" and broken):
            broken = not broken
            commit = repository.set_broken(broken)
        else:
            commit = repository.outside() if step == "outside" else repository.commit()
        history.append((commit, macros, broken))
    collect(workspace, repository, "max_builds = 99")
    workspace.run("bisect")

    building = [(commit, found) for commit, found, is_broken in history if not is_broken]
    true_steps = {
        (KEY_OF[macro], before, after)
        for (before, old), (after, new) in pairwise(building)
        for macro in old ^ new
    }
    events = workspace.events()
    assert {(e["key"], e["before"], e["after"]) for e in events} <= true_steps
    for macro in ("Q1", "Q2", "Q4"):
        flips = sum(event["key"] == KEY_OF[macro] for event in events)
        assert flips % 2 == (macro in macros)
    assert all(event["exact"] or "does not build" in event["obstacle"] for event in events)
