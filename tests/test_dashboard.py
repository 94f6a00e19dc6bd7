import html
import io
import json
import re
import sqlite3
import zipfile
from contextlib import closing, contextmanager
from datetime import timedelta
from xml.etree import ElementTree

import pytest
from plotly.graph_objects import Figure

from kerneldrift.dashboard import paging
from kerneldrift.dashboard.views import overview
from kerneldrift.jobs.wsgi import app_for
from kerneldrift.schema import links
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.store.queries import timeline
from tests.support.workspace import PROBE_KERNEL

PAGES = [
    "/",
    "/events",
    "/events/1",
    "/tracks/releases",
    "/tracks/releases?language=opencl&target=nvptx64-nvidia-cuda",
    "/facts",
    "/facts?key=calling-convention",
    "/facts?key=resource:vgprs&kernel=saxpy",
    "/compare?a=releases@20&b=releases",
    "/compare?a=releases@20&b=releases&event=1",
    "/cell",
    "/cell?a=releases@20&language=hip",
    "/cell?kernel=hip-saxpy&target=amdgcn-amd-amdhsa:gfx906&level=O2&b=releases@20",
    "/cell?kernel=hip-saxpy&target=amdgcn-amd-amdhsa:gfx906&level=O2&a=releases@20&b=releases",
    "/events/1/commits",
    "/resources",
    "/resources?b=releases@20&sort=-registers",
    "/parity",
    "/timings",
    "/timings?a=releases@20&b=releases",
    "/revisions/releases@20.1.8",
    "/runs",
]


@contextmanager
def site(workspace):
    with workspace.project() as project:
        yield app_for(project).test_client()


@pytest.fixture(scope="module")
def client(sample):
    with site(sample) as opened:
        yield opened


def figures(page):
    return [json.loads(text) for text in re.findall(r'application/json">(.*?)</script>', page.text)]


@pytest.mark.parametrize("path", PAGES)
def test_each_page_has_valid_figures_its_data_and_links_under_the_prefix(client, path):
    page = client.get(path, base_url="http://localhost/drift")
    assert page.status_code == 200
    for figure in figures(page):
        assert Figure(figure["data"], figure["layout"]).data
    addresses = re.findall(r'(?:href|src|action)="([^"#]+)', page.text)
    assert all(address.startswith("/drift/") for address in addresses)
    (data,) = (html.unescape(address) for address in addresses if "/api/v1/" in address)
    assert client.get(data.removeprefix("/drift")).json


def test_the_api_pages_through_the_same_events_as_the_command(client, sample, monkeypatch):
    monkeypatch.setattr(paging, "MAX_BYTES", 20_000)
    found, address = [], "/api/v1/events?limit=7"
    while address:
        page = client.get(address).json
        found, address = found + page["events"], page["next"]
    assert found == sample.json("events")["events"]
    compared = client.get("/api/v1/compare?a=releases@20&b=releases@21&limit=2").json["events"]
    assert compared == sample.json("diff", "releases@20", "releases@21")["events"][: len(compared)]


@pytest.mark.parametrize(
    ("query", "holds"),
    [
        ("severity=ABI", lambda e: e["severity"] in ("broken", "abi")),
        ("language=hip", lambda e: any(c["language"] == "hip" for c in e["changes"])),
        ("target=spir64", lambda e: any(c["target"] == "spir64" for c in e["changes"])),
        ("target=nvptx64-nvidia-cuda", lambda e: any("nvptx" in c["target"] for c in e["changes"])),
        ("q=MISCOMPILE", lambda e: "Miscompile" in e["summary"]),
        ("q=%25", lambda e: "%" in e["summary"]),
        ("state=bug", lambda e: False),
    ],
)
def test_filters_live_in_the_address(client, query, holds):
    everything = client.get("/api/v1/events").json["events"]
    assert client.get(f"/api/v1/events?{query}").json["events"] == list(filter(holds, everything))


def test_fact_history_follows_a_value_in_each_lane(client):
    lanes = client.get("/api/v1/facts?key=code-object-version&language=hip").json["lanes"]
    values = [[(s["column"], s["values"][0]["value"]) for s in lane["stretches"]] for lane in lanes]
    assert values == [[(0, "5"), (1, "6")]]


@pytest.mark.parametrize("key", ["code-object-version", "argument:1"])
def test_a_change_in_a_lane_leads_to_the_events_that_hold_it(client, key):
    (figure,) = figures(client.get(f"/facts?key={key}"))
    addresses = [link for row in figure["data"][0]["customdata"] for link in row if link]
    assert addresses
    for link in addresses:
        found = client.get(f"/api/v1{link}").json
        events = found.get("events", [found])
        assert events and all(any(c["key"] == key for c in e["changes"]) for e in events)


@pytest.mark.parametrize(
    ("path", "status", "reason"),
    [
        ("/events?severity=abii", 400, "Did you mean 'abi'"),
        ("/events?offset=-1", 400, "whole number"),
        ("/events?limit=99999999999999999999", 400, "whole number"),
        ("/events?q=%00", 400, "no NUL"),
        ("/events?track=release", 404, "Did you mean 'releases'"),
        ("/events/99999999999999999999", 404, "no event"),
        ("/events/1/commits?view=ir", 400, "no parameter 'view'"),
        ("/events/1/commits?kernel=nonesuch", 404, "No measured kernel"),
        ("/parity?limit=many", 400, "whole number"),
        ("/tracks/nope", 404, "no track"),
        ("/facts?key=calling-conventoin", 404, "Did you mean 'calling-convention'"),
        ("/compare?a=releases", 400, "two revisions"),
        ("/compare?a=releases&b=releases@23.1.3", 404, "has not been measured"),
        ("/runs/99999999999999999999", 404, "no run"),
    ],
)
def test_bad_parameters_get_a_reason(client, path, status, reason):
    page, data = client.get(path), client.get(f"/api/v1{path}")
    assert (page.status_code, data.status_code) == (status, status)
    assert reason in html.unescape(page.text) and reason in data.json["error"]


def test_a_page_with_no_data_does_not_link_to_it(client):
    assert "/api/v1" not in client.get("/compare").text


def test_the_overview_misses_no_built_in_kernel_that_is_excluded(client):
    (track,) = client.get("/api/v1/overview").json["tracks"]
    assert track["unmeasured"] == {"revisions": [], "kernels": []}


def test_the_heat_map_explains_unchanged_tiles_and_missing_ones(client):
    page = client.get("/tracks/releases").text
    assert "no letter: unchanged" in page and "no tile at all, nothing was measured" in page


def test_a_flat_point_leads_to_no_event(workspace):
    """The line is of the larger kernel, and the event is about the smaller."""
    large = "".join(f"p[{n}] = p[{n + 64}] * p[{n + 99}];" for n in range(40))
    source = f"kernel void large(global float *p) {{ {large} }}\n"
    small = "".join(f"p[{n}] = p[{n + 64}] + 1;" for n in range(8))
    source += f"kernel void small(global float *p) {{ *p = 1;\n#ifdef Q1\n{small}\n#endif\n}}"
    workspace.write("k.cl", source)
    kernel = PROBE_KERNEL.replace("probe.c", "k.cl").replace("spir64", "amdgcn-amd-amdhsa:gfx906")
    workspace.configure(workspace.installed(a="", b="-DQ1", c="-DQ1 -O0"), kernel)
    workspace.run("collect")
    with site(workspace) as client:
        line, marks = figures(client.get("/facts?key=instructions:total"))[0]["data"]
    assert line["y"][0] == line["y"][1] != line["y"][2]
    assert list(map(bool, line["customdata"])) == [False, False, True]
    assert marks["x"] == [1, 2] and all(marks["customdata"])


def test_an_event_says_how_many_host_cells_it_has(client):
    event = client.get("/api/v1/events?side=host").json["events"][0]
    assert re.search(r"</a> in [^<]*\d host cell", client.get(f"/events/{event['id']}").text)


def test_every_event_has_a_page_and_names_are_demangled(client):
    pages = [client.get(f"/events/{e['id']}") for e in client.get("/api/v1/events").json["events"]]
    assert {page.status_code for page in pages} == {200}
    assert any("saxpy(float*" in page.text for page in pages)
    archive = zipfile.ZipFile(io.BytesIO(client.get("/events/1/reproducer.zip").data))
    assert archive.getinfo("event-1/reproduce.sh").external_attr >> 16 & 0o111


def test_a_name_in_a_summary_is_demangled_and_stays_text(workspace):
    extra = "#ifdef Q1\ntemplate <class T> void extra(T) {}\ntemplate void extra(int);\n#endif\n"
    workspace.write("a.hip", f"#pragma clang force_cuda_host_device begin\n{extra}")
    kernel = "[[kernels]]\nname = 'a'\nsource = 'a.hip'\nsides = ['host']\nlevels = ['O2']"
    track = workspace.installed(a="", b="-DQ1")
    workspace.configure(track, kernel, "targets = ['amdgcn-amd-amdhsa:gfx90a']")
    workspace.run("collect")
    with site(workspace) as client:
        for path in ("/", "/events/1", "/compare?a=local@a&b=local@b", "/feed.atom"):
            assert "gain the function void extra&lt;int&gt;(int)" in client.get(path).text


@pytest.mark.parametrize("summary", ["lose _Z3fooii…", "gain _Z3foo_*", "rename _ZL1fv → _Z1fv"])
def test_a_name_that_demangling_would_falsify_is_kept(summary):
    assert readable(summary) == summary


@pytest.mark.both_databases
def test_an_empty_database_says_what_to_run(workspace):
    workspace.configure('[tracks.releases]\nreleases = ["21.1.8"]')
    with site(workspace) as client:
        for path in (
            "/",
            "/events",
            "/tracks/releases",
            "/facts?key=x",
            "/compare",
            "/cell",
            "/resources",
            "/parity",
            "/timings",
        ):
            assert "kerneldrift collect" in client.get(path).text


@pytest.mark.both_databases
def test_a_long_range_is_summarised_without_losing_a_change(workspace, monkeypatch):
    monkeypatch.setattr(timeline, "MAX_COLUMNS", 2)
    flags = dict.fromkeys("abcdef", "") | {"e": "-DQ1"}
    workspace.configure(workspace.installed(**flags), PROBE_KERNEL)
    workspace.run("collect")
    with site(workspace) as client:
        (row,) = client.get("/api/v1/tracks/local").json["rows"]
        assert row["states"] == ["unchanged", "attribute"] and len(row["events"][1]) == 2
        (figure,) = figures(client.get("/facts?key=noinline"))
        assert figure["data"][1]["text"] == ["◆"]
        (figure,) = figures(client.get(figure["layout"]["meta"][1]))
        assert "present" in figure["data"][1]["text"]


def test_a_spike_in_a_number_is_marked_even_when_its_column_hides_it(workspace, monkeypatch):
    monkeypatch.setattr(timeline, "MAX_COLUMNS", 2)
    flags = dict.fromkeys("abcdef", "") | {"e": "-O0"}
    kernel = PROBE_KERNEL.replace("spir64", "amdgcn-amd-amdhsa:gfx906")
    workspace.configure(workspace.installed(**flags), kernel)
    workspace.run("collect")
    with site(workspace) as client:
        (figure,) = figures(client.get("/facts?key=instructions:total"))
        line, marks = figure["data"]
        assert len(set(line["y"])) == 1 and marks["x"] == [1]
        monkeypatch.setattr(timeline, "MAX_COLUMNS", 3)
        (figure,) = figures(client.get(figure["layout"]["meta"][1]))
        before, spike, after = figure["data"][0]["y"]
        assert before == after < spike
        (lane,) = client.get("/api/v1/facts?key=instructions:total").json["lanes"]
        assert [stretch["changed"] for stretch in lane["stretches"]] == [False, True]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/tracks/releases?language=opencl&target=nvptx64-nvidia-cuda", "rows"),
        ("/facts?key=calling-convention", "lanes"),
    ],
)
def test_the_rows_of_charts_are_paged(client, path, name):
    whole = client.get(f"/api/v1{path}").json
    first = client.get(f"/api/v1{path}&limit=2").json
    assert first[name] + client.get(first["next"]).json[name] == whole[name][:4]
    assert first["total"] == len(whole[name]) >= 4


@pytest.mark.both_databases
def test_the_heat_map_tells_unbuildable_failing_and_unchanged_apart(workspace, repository):
    commits = [repository.root, repository.set_broken(True), repository.set_broken(False)]
    commits += [repository.toggle("Q5"), repository.commit()]
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    workspace.run("collect", *(f"main@{commit}" for commit in commits))
    with site(workspace) as client:
        (row,) = client.get("/api/v1/tracks/main").json["rows"]
        assert row["states"] == ["not compared", "does not build", "unchanged", "broken", "failing"]
        assert "this commit is broken" in client.get(f"/revisions/main@{commits[1][:7]}").text
        assert "frobnication" in client.get("/revisions/main").text


def test_runs_are_shown_and_a_stale_track_warns(workspace, monkeypatch):
    workspace.configure(workspace.installed(a=""), PROBE_KERNEL)
    workspace.run("nightly")
    with (
        site(workspace) as client,
        closing(sqlite3.connect(workspace.folder / "kerneldrift.db")) as writer,
    ):
        writer.execute("BEGIN IMMEDIATE")
        assert "local@a: 1 ok" in client.get("/runs/1").text
        assert "stale" not in client.get("/").text
        monkeypatch.setattr(overview, "_STALE_AFTER", timedelta(0))
        assert "stale" in client.get("/").text


@pytest.mark.both_databases
def test_triage_needs_the_token_and_this_site(workspace):
    workspace.configure(workspace.installed(a="", b="-DQ1 -DQ3"), PROBE_KERNEL)
    workspace.run("collect")
    form = {"id": ["1", "2"], "state": "bug", "token": ""}
    with site(workspace) as client:
        assert client.post("/triage", data=form).status_code == 403
        assert "Save triage" not in client.get("/events/1").text
    workspace.environment["KERNELDRIFT_TRIAGE_TOKEN"] = "töken"
    with site(workspace) as client:
        assert client.post("/triage", data=form).status_code == 403
        form["token"] = "töken"
        assert (
            client.post("/triage", data=form, headers={"Sec-Fetch-Site": "cross-site"}).status_code
            == 403
        )
        assert client.post("/triage", data=form | {"id": ["1", "9"]}).status_code == 404
        assert client.post("/triage", data=form | {"state": "x"}).status_code == 400
        assert workspace.events("--state", "bug") == []
        assert client.post("/triage", data=form).status_code == 303
        assert len(workspace.events("--state", "bug")) == 2
    workspace.environment["KERNELDRIFT_TRIAGE_TOKEN"] = "token"
    with site(workspace) as client:
        verdict = {"ids": [1], "state": "ignored"}
        assert client.post("/api/v1/triage", json=verdict).status_code == 403
        client.post("/api/v1/triage", json=verdict, headers={"Authorization": "Bearer token"})
        assert len(workspace.events("--state", "ignored")) == 1


@pytest.mark.both_databases
def test_text_from_commits_and_compilers_stays_text(workspace, repository):
    markup = "</script><img src=x>"
    repository.toggle("Q5", subject=f"{markup} \x01")
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    workspace.write("probe.c", f"#ifdef Q5\n#error {markup}\n#endif\n")
    workspace.run("collect")
    workspace.run("triage", 1, "--state", "bug", "--note", markup)
    with site(workspace) as client:
        for path in ("/", "/events", "/events/1", "/tracks/main", "/revisions/main"):
            page = client.get(path)
            assert "<img src=x" not in page.text + json.dumps(figures(page))
            assert "&lt;img src=x" in page.text
        feed = ElementTree.fromstring(client.get("/feed.atom").data)
        assert markup in feed.findtext("{*}entry/{*}title") and markup in feed.findtext(
            "{*}entry/{*}summary"
        )


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/llvm/llvm-project.git",
        "git@github.com:llvm/llvm-project",
        "https://me:pw@github.com/llvm/llvm-project/",
    ],
)
def test_links_to_the_commit_and_pull_request(remote):
    home = "https://github.com/llvm/llvm-project"
    assert links.commit_url(remote, "abc") == f"{home}/commit/abc"
    assert links.pull_request_url(remote, 'Revert "x (#1)" (#115821)') == f"{home}/pull/115821"
    assert links.commit_url("/home/github/llvm", "abc") is None
