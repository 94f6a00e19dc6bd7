"""No page reads as "all clear" for what was not compiled, compared or checked."""

import pytest

from tests.support.workspace import PROBE_KERNEL, Workspace
from tests.test_dashboard import site

SOURCE = """
#ifdef Q5
#error no
#endif
#ifdef Q1
__attribute__((noinline))
#endif
kernel void k(global int *p) { *p = 1; }
"""
KERNELS = "".join(
    f"""
[[kernels]]
name = "{name}"
source = "{name}.cl"
targets = ["amdgcn-amd-amdhsa:gfx906"]
levels = ["O2"]
parity_group = "k"
"""
    for name in ("one", "two")
)
FORTRAN_RULE = """
[[rules]]
name = "fortran"
language = "openmp-fortran"
key = "attribute:nounwind"
present = true
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Every cell fails at the last two revisions, and that has been triaged."""
    workspace = Workspace(tmp_path_factory.mktemp("failing"))
    for name in ("one", "two"):
        workspace.write(f"{name}.cl", SOURCE)
    track = workspace.installed(a="", same="-DUNUSED", b="-DQ1", c="-DQ5", d="-DQ5 -DUNUSED")
    workspace.configure(track, KERNELS, FORTRAN_RULE)
    workspace.run("collect")
    for event in workspace.events():
        workspace.run("triage", event["id"], "--state", "expected")
    with site(workspace) as opened:
        yield opened


def verdicts(client, ref):
    return {r["rule"]: r["verdict"] for r in client.get(f"/api/v1/parity?ref={ref}").json["rules"]}


def test_a_rule_holds_only_where_it_was_checked(client):
    assert set(verdicts(client, "local@d").values()) == {"not checked"}
    page = client.get("/parity").text
    assert ">holds<" not in page and "Not compared: no two kernels" in page
    working = verdicts(client, "local@a")
    assert (working["kernel-does-work"], working["fortran"]) == ("holds", "not checked")
    assert "0 disagreements, checked in 2 cells" in client.get("/parity?ref=local@a").text


def test_failing_cells_are_not_compared(client):
    for view in ("compare", "resources", "cell"):
        address = f"/{view}?a=local@c&b=local@d"
        page = client.get(address).text
        assert 'warning">0 of 2 cells compared, 2 not compared (2 failing)' in page
        assert "0 events" not in page and "identical" not in page
        assert client.get(f"/api/v1{address}").json["coverage"]["covered"] == 0
    page = client.get("/compare?a=local@a&b=local@same").text
    assert "0 events" in page and 'muted">2 of 2 cells compared.' in page


def test_each_page_of_a_track_says_that_its_newest_revision_fails(client):
    for path in ("/", "/events", "/tracks/local", "/facts?key=linkage", "/timings"):
        assert "0 of 2 cells compiled, 2 not compiled (2 failing)" in client.get(path).text
    assert "Nothing needs attention" not in client.get("/").text


def test_a_compile_error_leads_to_its_cell(client):
    assert "/cell?kernel=two&amp;target=" in client.get("/revisions/local@d").text
    page = client.get("/cell?kernel=two&a=local@b&b=local@d").text
    assert "error: no" in page and "not compared" in page and "not known" in page


@pytest.mark.parametrize(
    ("query", "changed"), [("", "attribute"), ("severity=abi", "hidden"), ("state=bug", "hidden")]
)
def test_only_what_was_compared_and_found_equal_is_unchanged(client, query, changed):
    (row,) = client.get(f"/api/v1/tracks/local?{query}").json["rows"]
    assert row["states"][:3] == ["not compared", "unchanged", changed]
    assert row["states"][-1] == "failing"


def test_the_overview_has_tracks_that_were_never_measured_or_have_left(workspace):
    track = workspace.installed(a="", b="-DUNUSED")
    workspace.configure(track, PROBE_KERNEL)
    workspace.run("collect")
    with site(workspace) as client:
        assert "Nothing needs attention" in client.get("/").text
        assert "Nothing needs attention" not in client.get("/?q=hidden").text
    workspace.configure('[tracks.gone]\nrepository = "no such folder"', PROBE_KERNEL)
    workspace.run("nightly", status=2)
    workspace.configure(workspace.config.read_text(), track.replace("local", "new"), builtin=True)
    with site(workspace) as client:
        tracks, page = client.get("/api/v1/overview").json["tracks"], client.get("/").text
    found = [(t["name"], t["configured"], bool(t["newest"]), t["stale"]) for t in tracks]
    assert found == [
        ("gone", True, False, True),
        ("new", True, False, False),
        ("local", False, True, False),
    ]
    assert "No revision of new has been measured" in page and "no such folder" in page
    assert "has left the configuration" in page and "Nothing needs attention" not in page
