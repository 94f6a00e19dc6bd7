"""Collecting from git, with real CMake, Ninja and ccache."""

import os
import subprocess
import time

import pytest

from kerneldrift.collector.tracks import first_parents
from kerneldrift.collector.tracks.clone import Clone
from tests.support.repository import BROKEN, builds_in
from tests.support.workspace import PROBE_KERNEL


def test_builds_start_and_tip_and_names_the_culprit(workspace, repository):
    repository.quiet(2)
    culprit = repository.toggle("Q1", subject="[clang] Move some code. NFCI (#12)")
    tip = repository.commit()
    (repository.folder / "untracked").write_text("mine")
    before = repository.git("status", "--porcelain"), repository.git("for-each-ref")
    workspace.configure(repository.track(workspace, cmake=True), PROBE_KERNEL)

    assert builds_in(workspace.run("collect")) == 2
    (event,) = workspace.events()
    assert (event["before"], event["after"]) == (repository.root, tip)
    assert (event["exact"], event["claims_nfc"]) == (False, False)

    assert "claims no functional change" in workspace.run("bisect").out
    (narrowed,) = workspace.events()
    assert (narrowed["id"], narrowed["after"]) == (event["id"], culprit)
    assert narrowed["exact"] and narrowed["claims_nfc"]
    assert builds_in(workspace.run("collect")) == 0
    assert before == (repository.git("status", "--porcelain"), repository.git("for-each-ref"))
    assert any((workspace.cache / "ccache").rglob("*R")), "ccache stored no result"


def test_a_commit_outside_the_compiler_shares_its_parents_build(workspace, repository):
    commits = [repository.outside() for _ in range(3)]
    workspace.configure(repository.track(workspace, cmake=True), PROBE_KERNEL)
    assert builds_in(workspace.run("collect", *(f"main@{commit}" for commit in commits))) == 1


def test_a_folder_that_the_build_turns_out_to_read_is_built(workspace, repository):
    header = "clang/test/Inputs/flags.h"
    driver = repository.folder / "clang/tools/driver/driver.c"
    source = driver.read_text().replace("  0};", '#include "../../test/Inputs/flags.h"\n  0};')
    repository.root = repository.commit(files={header: "", "clang/tools/driver/driver.c": source})
    culprit = repository.commit(files={header: '"-DQ1",\n'})
    workspace.configure(repository.track(workspace, cmake=True), PROBE_KERNEL)
    workspace.run("collect")
    assert [event["after"] for event in workspace.events()] == [culprit]


def test_a_commit_that_does_not_build_is_a_result(workspace, repository):
    good = repository.toggle("Q1")
    repository.set_broken(True)
    workspace.configure(repository.track(workspace, cmake=True), PROBE_KERNEL)
    assert "the tip does not build" in workspace.run("collect").err
    facts = workspace.json("facts", "main@main")
    assert (facts["built"], facts["cells"]) == (False, [])
    assert "this commit is broken" in facts["build_log"]
    assert [event["after"] for event in workspace.events()] == [good]
    assert workspace.json("facts", "main")["built"]
    assert "does not build" in workspace.run("diff", "main", "main@main", status=3).err


def test_a_stale_build_folder_gets_a_clean_retry(workspace, repository):
    workspace.configure(repository.track(workspace, cmake=True), PROBE_KERNEL)
    workspace.run("collect")
    (program,) = workspace.cache.glob("builds/*/build/bin/clang")
    program.unlink()
    (program / "in the way").mkdir(parents=True)
    repository.toggle("Q1")
    workspace.run("collect")
    assert [event["key"] for event in workspace.events()] == ["attribute:noinline"]


def test_the_newest_commit_that_builds_is_found_within_the_bound(workspace, repository):
    newest = repository.quiet(6)[-1]
    repository.set_broken(True)
    repository.quiet(9)
    workspace.configure(repository.track(workspace, extra="max_builds = 4"), PROBE_KERNEL)
    assert builds_in(workspace.run("collect")) == 4
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    assert f"measured {newest[:10]} instead" in workspace.run("collect").err


@pytest.mark.parametrize(
    "fault",
    [
        "No space left on device",
        "Compatibility with CMake < 3.5 has been removed",
        "Killed signal terminated program",
    ],
)
def test_a_fault_of_the_machine_is_not_held_against_the_commit(workspace, repository, fault):
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    script = (workspace.folder / "build.sh").read_text()
    workspace.write("build.sh", f"#!/bin/sh\necho 'error: {fault}'; exit 1")
    assert fault in workspace.run("collect", status=3).err
    workspace.write("build.sh", script)
    assert workspace.json("facts", "main")["built"]


def test_a_new_kernel_needs_no_rebuild_until_the_toolchain_is_evicted(workspace, repository):
    repository.toggle("Q1")
    track = repository.track(workspace)
    workspace.configure(track, PROBE_KERNEL)
    workspace.run("collect")
    workspace.configure(track, PROBE_KERNEL, PROBE_KERNEL.replace('"probe"', '"second"'))
    assert builds_in(workspace.run("collect")) == 0
    repository.commit()
    workspace.configure(track, PROBE_KERNEL, "[limits]\ntoolchain_cache_gb = 0")
    workspace.run("collect")
    assert len(list(workspace.cache.glob("toolchains/*/bin"))) == 1


def test_an_edit_to_a_kernel_or_recipe_hides_no_drift_and_makes_none(workspace, repository):
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    workspace.run("collect")
    second = repository.commit()
    workspace.run("collect")
    repository.toggle("Q2")
    source = (workspace.folder / "probe.c").read_text()
    workspace.write("probe.c", source.replace("void probe", "__attribute__((cold)) void probe"))
    track = repository.track(workspace).replace('"{prefix}"]', '"{prefix}", "new"]')
    workspace.configure(track, PROBE_KERNEL)
    workspace.run("collect")
    (event,) = workspace.events()
    assert (event["key"], event["before"]) == ("attribute:no-builtins", second)


def test_a_pull_request_is_fetched_from_a_remote_and_checked(workspace, repository):
    repository.git("config", "uploadpack.allowFilter", "true")
    repository.git("checkout", "-q", "--detach")
    head = repository.toggle("Q4", subject="[NFC] Rename | <b>things</b> @team")
    repository.git("update-ref", "refs/pull/7/head", head)
    repository.git("checkout", "-q", "main")
    track = repository.track(workspace).replace('repository = "', 'repository = "file://')
    workspace.configure(track, PROBE_KERNEL)
    refs = "main@main", "main@refs/pull/7/head"

    report = workspace.run("diff", *refs, "--fail-on", "info", "--format", "markdown", status=1).out
    assert "| abi |" in report and "claims no functional change" in report
    assert r"\| \<b\>things\</b\> @&#8203;team" in report
    workspace.run("diff", *refs, "--fail-on", "broken")
    assert workspace.json("diff", "main@main", "main@refs/pull/7/head~1")["events"] == []
    assert workspace.events() == [], "a pull request is not on the track"
    (clone,) = workspace.cache.glob("clones/*.git")
    settings = subprocess.check_output(["git", "-C", clone, "config", "-l"], text=True)
    assert "partialclonefilter=blob:none" in settings


def test_unknown_revisions_and_branches_are_bad_input(workspace, repository):
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    for name in ("nowhere", "deadbeef", "--upload-pack=x", "", f"main:{BROKEN}"):
        assert "has no revision" in workspace.run("facts", f"main@{name}", status=2).err
    workspace.configure(repository.track(workspace, extra='branch = "trunk"'), PROBE_KERNEL)
    assert "tracks.main.branch" in workspace.run("collect", status=2).err


def test_the_tree_of_a_recipe_that_is_unused_for_a_month_is_removed(workspace, repository):
    def collect_with(argument):
        track = repository.track(workspace).replace('"{prefix}"', f'"{{prefix}}", "{argument}"')
        workspace.configure(track, PROBE_KERNEL)
        before = set(workspace.cache.glob("builds/*"))
        workspace.run("collect")
        return (set(workspace.cache.glob("builds/*")) - before).pop()

    folders = {days: collect_with(days) for days in (29, 31)}
    for days, folder in folders.items():
        for path in folder.iterdir():
            os.utime(path, (time.time() - days * 86400,) * 2)
    collect_with("today")
    kept = {days: any(folder.glob("*/llvm")) for days, folder in folders.items()}
    assert kept == {29: True, 31: False}


def test_the_stored_line_follows_growth_rewinds_and_swapped_parents(
    tmp_path, repository, monkeypatch
):
    monkeypatch.setattr(first_parents, "_ROWS_AT_A_TIME", 2)
    clone, seen = Clone(repository.folder, tmp_path), set()

    def check():
        line = first_parents.FirstParentLine(clone, "main", clone.fetch("main"))
        expected = repository.git("rev-list", "--first-parent", "--reverse", "main").split()
        seen.update(expected)
        places = {name: place for place, name in enumerate(expected, start=1)}
        assert line.positions(seen) == dict.fromkeys(seen) | places
        assert [line.at(place) for place in places.values()] == expected

    check()
    repository.quiet(4)
    check()
    repository.git("reset", "-q", "--hard", "HEAD~1")
    check()
    old_tip = repository.git("rev-parse", "HEAD")
    repository.git("reset", "-q", "--hard", "HEAD~2")
    repository.commit()
    repository.git("merge", "-q", "--no-ff", "-m", "The old tip becomes a second parent", old_tip)
    check()
