"""Filters, and the way from a mark or a row to the outputs behind it."""

import html
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.workspace import PROBE_KERNEL
from tests.test_dashboard import figures, site

GFX906 = "amdgcn-amd-amdhsa:gfx906"
PAIR = "a=releases@20&b=releases@21"
CELL = f"/cell?kernel=hip-saxpy&target={GFX906}&level=O2"


@pytest.fixture(scope="module")
def client(sample):
    with site(sample) as opened:
        yield opened


def links(page, start):
    found = map(html.unescape, re.findall(r'href="([^"#]+)', page.text.partition("<main")[2]))
    return [address for address in found if address.startswith(start)]


def query_of(address):
    return {name: values[0] for name, values in parse_qs(urlsplit(address).query).items()}


@pytest.mark.parametrize("path", ["/events?", f"/compare?{PAIR}&"])
@pytest.mark.parametrize(
    ("query", "admits"),
    [
        ("kernel=hip-*", lambda c: c["kernel"].startswith("hip-")),
        ("side=host", lambda c: c["side"] == "host"),
        ("level=o0&language=hip", lambda c: (c["level"], c["language"]) == ("O0", "hip")),
    ],
)
def test_an_event_passes_if_one_of_its_cells_passes_every_filter(client, path, query, admits):
    everything = client.get(f"/api/v1{path}").json["events"]
    expected = [event for event in everything if any(map(admits, event["changes"]))]
    assert 0 < len(expected) < len(everything)
    assert client.get(f"/api/v1{path}{query}").json["events"] == expected


@pytest.mark.parametrize(
    "path",
    [
        *("/?", "/events?", "/events/1?", "/tracks/releases?", "/facts?key=linkage&", "/cell?"),
        *(f"/compare?{PAIR}&", "/resources?", "/parity?", "/timings?", "/revisions/releases?"),
    ],
)
def test_what_is_unknown_is_named_on_every_page(client, path):
    for query, status in [("kernel=nonesuch", 404), ("side=nonesuch", 400), ("nonesuch=1", 400)]:
        for answer in client.get(path + query), client.get(f"/api/v1{path}{query}"):
            assert answer.status_code == status and "nonesuch" in answer.text


def test_a_page_names_the_filters_that_it_cannot_apply(client):
    assert "cannot apply the filter state" in client.get("/parity?state=bug&level=O2").text
    assert client.get("/api/v1/runs?kernel=hip-*").json["ignored_filters"] == ["kernel"]
    assert "cannot apply" not in client.get("/events?state=bug&level=O2").text


def test_a_cell_has_what_the_compiler_read_and_wrote(client, sample):
    found = client.get(f"/api/v1{CELL}&{PAIR}").json
    assert (found["a"]["revision"], found["b"]["revision"]) == ("20.1.8", "21.1.8")
    texts = found["b"]["texts"]
    assert "__global__" in texts["source"]["text"] and "-O2" in found["b"]["commands"]["ir"]
    assert "amdgpu_kernel" in texts["ir"]["text"] and "s_endpgm" in texts["assembly"]["text"]
    whole = client.get(texts["assembly"]["url"])
    assert (whole.mimetype, whole.text) == ("text/plain", texts["assembly"]["text"])
    assert {"symbol": "", "key": "code-object-version", "old": "5", "new": "6"} in found["facts"]
    slot = ("hip-saxpy", GFX906, "O2", "device")
    own = [
        event["id"]
        for event in sample.json("events")["events"]
        if slot in {(c["kernel"], c["target"], c["level"], c["side"]) for c in event["changes"]}
    ]
    assert [event["id"] for event in found["events"]] == own != []
    assert client.get(f"/api/v1{CELL}&b=releases@20").json["a"] is None


@pytest.mark.parametrize("path", [f"/compare?{PAIR}", "/parity", "/resources", f"/cell?{PAIR}"])
def test_rows_lead_to_single_cells(client, path):
    addresses = [a for a in links(client.get(path), "/cell?") if "kernel" in query_of(a)]
    assert len(addresses) > 5
    for address in addresses[:: len(addresses) // 5]:
        found, asked = client.get(f"/api/v1{address}").json, query_of(address)
        assert all(found[name] == asked[name] for name in ("kernel", "target", "level", "side"))
        assert client.get(address).status_code == 200


def test_a_tile_leads_to_all_its_events_and_no_others(client):
    rows = client.get("/api/v1/tracks/releases?kernel=opencl-saxpy").json["rows"]
    (figure,) = figures(client.get("/tracks/releases?kernel=opencl-saxpy"))
    assert max(len(row["events"][1]) for row in rows) >= 3
    for row, (_, address) in zip(rows, figure["data"][0]["customdata"], strict=True):
        found = client.get(f"/api/v1{address}").json if address else {"events": []}
        assert [event["id"] for event in found.get("events", [found])] == row["events"][1]


def test_resources_are_those_of_the_command_and_can_be_sorted(client, sample):
    for query, refs in (PAIR, ["releases@20", "releases@21"]), ("b=releases@20", ["releases@20"]):
        page, command = (
            client.get(f"/api/v1/resources?{query}").json,
            sample.json("resources", *refs),
        )
        assert (page["kernels"], page["totals"]) == (command["kernels"], command["totals"])
        shared = ("cells", "covered", "empty", "only_as_ir")
        assert all(page["coverage"][name] == command["coverage"][name] for name in shared)

    def moves(order):
        rows = client.get(f"/api/v1/resources?sort={order}").json["kernels"]
        pairs = [row["figures"][order.lstrip("-")] for row in rows]
        known = [p["new"] - p["old"] for p in pairs if None not in p.values()]
        assert all(None in p.values() for p in pairs[len(known) :]) and len(set(known)) > 1
        return known

    assert moves("registers") == sorted(moves("-registers"), reverse=True)
    assert moves("occupancy") == sorted(moves("-occupancy")), "less of it hurts"


def test_the_chart_of_resources_counts_the_helped_and_the_hurt(client):
    totals = client.get(f"/api/v1/resources?target={GFX906}").json["totals"]
    (figure,) = figures(client.get(f"/resources?target={GFX906}"))
    assert list(totals) == [GFX906]
    for bars in figure["data"]:
        counts = [totals[GFX906][name][bars["name"]] for name in figure["headings"]]
        assert list(map(abs, bars["x"])) == counts and any(counts)


def test_a_triple_that_is_itself_a_target_names_one_cell(workspace):
    kernel = PROBE_KERNEL.replace('"spir64"', '"nvptx64-nvidia-cuda", "nvptx64-nvidia-cuda:sm_80"')
    workspace.configure(workspace.installed(a=""), kernel)
    workspace.run("collect")
    with site(workspace) as client:
        addresses = links(client.get("/cell"), "/cell?kernel")
        assert len({client.get(f"/api/v1{address}").json["target"] for address in addresses}) == 2


def test_sources_names_and_messages_stay_text(workspace):
    markup = "</script><img src=x>"
    source = f'kernel void k(global int *p) __asm__("{markup}");\n'
    source += f"kernel void k(global int *p) {{ *p = 1; }}\n#ifdef Q5\n#error {markup}\n#endif\n"
    workspace.write("k.cl", source)
    kernel = PROBE_KERNEL.replace("probe.c", "k.cl").replace("spir64", GFX906)
    workspace.configure(workspace.installed(a="", b="-DQ5"), kernel)
    workspace.run("collect")
    with site(workspace) as client:
        for path in (
            *("/cell", "/cell?b=local@a", "/cell?a=local@a&view=source", "/resources"),
            *("/cell?b=local@a&view=assembly", f"/events?q={markup}", f"/cell?kernel={markup}"),
        ):
            page = client.get(path).text
            assert "<img src=x" not in page and "&lt;img src=x" in page, path
