"""Trouble that brings no event still shows: it was there from the start, or was never measured."""

import html
import re

import pytest

from kerneldrift.dashboard import rule_checks
from kerneldrift.schema import cells
from tests.support.repository import Repository
from tests.support.workspace import PROBE_KERNEL, Workspace
from tests.test_dashboard import site

GFX906 = "amdgcn-amd-amdhsa:gfx906"
# The IR comes out, and the compile that goes on to assembly crashes.
BACK_END_CRASH = 'case "$*" in *-emit-llvm*) ;; *gfx906*k.cl*) kill -SEGV $$;; esac'
STANDING_RULE = '[[rules]]\nname = "hot"\nkey = "attribute:hot"\nsymbol = "probe"\npresent = true\n'


def kernel(name, *targets, more=""):
    listed = f"targets = {list(targets)}\nlevels = ['O2']"
    return f"[[kernels]]\nname = '{name}'\nsource = 'k.cl'\n{listed}\n{more}\n"


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", page.text.replace("<br>", " "))).split())


@pytest.fixture(scope="module")
def crashing(tmp_path_factory):
    """One cell's back end crashes at both revisions, and clang 19 makes no SPIR-V."""
    workspace = Workspace(tmp_path_factory.mktemp("crashing"))
    workspace.write("k.cl", "kernel void k(global int *p) { *p = 1; }")
    workspace.compiler("a", major=19, before=BACK_END_CRASH)
    workspace.compiler("b", before=BACK_END_CRASH)
    workspace.configure(workspace.installed(a=None, b=None), kernel("k", GFX906, "spirv64"))
    workspace.run("collect")
    with site(workspace) as opened:
        yield opened


@pytest.mark.parametrize("path", ["/", "/resources", "/revisions/local@b", "/parity"])
def test_a_crash_in_the_back_end_is_named_and_linked(crashing, path):
    page = crashing.get(path)
    assert "but 1 only as far as IR, since the back end failed" in words(page)
    address = re.search(rf'href="([^"]+)">k {GFX906} O2</a>: crash in the back end', page.text)[1]
    assert ">crash<" in crashing.get(html.unescape(address)).text
    (failure,) = crashing.get("/api/v1/revisions/local@b").json["coverage"]["failures"]
    assert (failure["target"], failure["outcome"]) == (GFX906, "crash")


def test_a_rule_counts_the_cell_that_breaks_it_and_those_with_no_binary(crashing):
    said = "1 violation · checked in 1 cell, and not in 1 whose binary was not made"
    assert said in words(crashing.get("/parity?ref=local@a"))
    rules = crashing.get("/api/v1/parity?ref=local@a&target=spirv64").json["rules"]
    (rule,) = (rule for rule in rules if rule["rule"] == "makes-a-binary")
    assert (rule["verdict"], rule["unchecked"], rule["without_binary"]) == ("not checked", 1, 1)


def test_a_cell_with_no_launch_is_not_among_the_timings(crashing):
    pair = "/timings?a=local@a&b=local@b"
    assert crashing.get(f"/api/v1{pair}").json["verdicts"] == []
    assert "kerneldrift time" not in crashing.get(pair).text


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    """Two revisions that agree. Each test configures it anew, and measures nothing."""
    workspace = Workspace(tmp_path_factory.mktemp("quiet"))
    workspace.write("k.cl", "kernel void k(global int *p) { *p = 1; }")
    track = workspace.installed(a="", b="-DUNUSED")
    workspace.configure(track, PROBE_KERNEL, kernel("k", "spir64"))
    workspace.run("collect")
    return workspace, track


def test_the_overview_tells_of_a_rule_that_was_always_broken(quiet):
    workspace, track = quiet
    workspace.configure(track, PROBE_KERNEL, STANDING_RULE)
    with site(workspace) as client:
        page, (found,) = client.get("/"), client.get("/api/v1/overview").json["tracks"]
        address = re.search(r'href="([^"]+)">1 rule broken', page.text)[1]
        assert ">broken<" in client.get(html.unescape(address)).text
        assert "rule broken" not in client.get("/?kernel=k").text
    assert found["attention"] == [] and found["rules"] == {"violations": {"hot": 1}, "whole": True}
    assert "Nothing needs attention" not in page.text
    silence = '[[overrides]]\nkey = "rule:hot"\nsilence = true\nreason = "Known"'
    workspace.configure(track, PROBE_KERNEL, STANDING_RULE, silence)
    with site(workspace) as client:
        assert "Nothing needs attention" in client.get("/").text


def test_the_overview_says_so_when_it_has_no_time_to_check_every_cell(quiet, monkeypatch):
    workspace, track = quiet
    workspace.configure(track, PROBE_KERNEL)
    monkeypatch.setattr(cells, "_CELLS_AT_A_TIME", 1)
    monkeypatch.setattr(rule_checks, "_PATIENCE_SECONDS", -1)
    with site(workspace) as client:
        page = client.get("/").text
    assert "Not every cell has been checked" in page and "Nothing needs attention" not in page


def test_the_overview_lists_what_is_configured_and_not_measured(quiet):
    workspace, _ = quiet
    workspace.configure(
        "[matrix]\nexclude = [{ kernel = 'off' }, { language = 'opencl', target = 'spirv64' }]",
        workspace.installed(a=None, b=None, c=None),
        PROBE_KERNEL.replace('["O2"]', '["O2", "O3"]'),
        *(kernel("k", "spir64", "spirv64", GFX906), kernel("new", GFX906), kernel("off", GFX906)),
    )
    with site(workspace) as client:
        page, (found,) = words(client.get("/")), client.get("/api/v1/overview").json["tracks"]
    lacking = ["probe at O3", f"k on {GFX906}", "new"]
    assert found["unmeasured"] == {"revisions": ["c"], "kernels": lacking}
    assert f"1 compiler: c. Kernels: {', '.join(lacking)}." in page
    assert "Nothing needs attention" not in page


def test_every_page_of_a_track_says_that_it_has_left_the_configuration(quiet):
    workspace, track = quiet
    workspace.configure(track.replace("local", "other"), PROBE_KERNEL)
    pages = ["/", "/events", "/tracks/local", "/facts?key=linkage", "/cell", "/resources"]
    pages += ["/parity", "/timings", "/revisions/local@a", "/compare?a=local@a&b=local@b"]
    with site(workspace) as client:
        for path in pages:
            assert client.get(path).text.count("local has left the configuration") == 1, path
            assert client.get(f"/api/v1{path}").status_code == 200
        assert client.get("/api/v1/parity").json["unconfigured_tracks"] == ["local"]


@pytest.fixture(scope="module")
def broken_tip(tmp_path_factory):
    """The tip and its parent do not build, and were measured before the last that does."""
    workspace = Workspace(tmp_path_factory.mktemp("tip"))
    repository = Repository(workspace.folder / "llvm")
    commits = [repository.root, *repository.quiet(2), repository.set_broken(True)]
    commits.append(repository.commit())
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    for numbers in ([0, 4], [2, 3]):
        workspace.run("collect", *(f"main@{commits[n]}" for n in numbers))
    with site(workspace) as opened:
        yield opened, [commit[:10] for commit in commits]


def test_pages_that_show_an_older_revision_say_that_the_tip_does_not_build(broken_tip):
    client, commits = broken_tip
    compared = f"/compare?a=main@{commits[0]}&b=main"
    for path in ("/parity", "/resources", "/compare", compared, "/cell", "/revisions/main"):
        assert f"of main, {commits[4]}, does not build" in words(client.get(path)), path
    assert client.get("/api/v1/parity").json["unbuilt_tips"]["main"].startswith(commits[4])


def test_a_revision_follows_its_parent_whatever_it_is_compared_with(broken_tip):
    client, commits = broken_tip
    tip, built = (words(client.get(f"/revisions/main@{commits[n]}")) for n in (4, 2))
    assert f"Follows {commits[3]}, which does not build Last that builds{commits[2]}" in tip
    assert f"Follows {commits[1]}, which has not been measured Compared with{commits[0]}" in built


@pytest.mark.parametrize(
    ("ref", "reason"),
    [
        ("main@main~3", "not understood"),
        ("main@abcdef0", "not been measured"),
        ("mian@a", "'main'"),
    ],
)
def test_a_name_that_pages_cannot_resolve_is_not_called_unmeasured(broken_tip, ref, reason):
    answer = broken_tip[0].get(f"/api/v1/revisions/{ref}")
    assert answer.status_code == 404 and reason in answer.json["error"]
