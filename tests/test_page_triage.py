"""Triage from several tabs, events without a culprit, and the feed."""

import html
import json
import re
from datetime import timedelta
from xml.etree import ElementTree

import pytest

from kerneldrift.schema.store.records import events as event_records
from kerneldrift.schema.store.tables import EventRow, now
from tests.support.workspace import PROBE_KERNEL
from tests.test_dashboard import site


def hidden_fields(page):
    found = re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', page.text)
    return {name: html.unescape(value) for name, value in found} | {"token": "t"}


def triage_of(workspace):
    return {event["id"]: (event["state"], event["note"]) for event in workspace.events()}


@pytest.mark.both_databases
def test_triage_changes_only_what_was_given_and_seen(workspace):
    workspace.configure(workspace.installed(a="", b="-DQ1 -DQ3"), PROBE_KERNEL)
    workspace.run("collect")
    workspace.run("triage", 1, "--state", "bug")
    workspace.environment["KERNELDRIFT_TRIAGE_TOKEN"] = "t"
    with site(workspace) as client:
        stale = hidden_fields(client.get("/events")) | {"id": ["1", "2"], "state": ""}
        assert client.post("/triage", data=stale | {"id": "1", "note": "First"}).status_code == 303
        assert "First" in client.get("/events").text and "First" in client.get("/").text
        refused = client.post("/triage", data=stale | {"note": "Second"})
        assert refused.status_code == 409 and "First" in refused.text
        assert triage_of(workspace) == {1: ("bug", "First"), 2: ("new", None)}

        again = stale | hidden_fields(refused) | {"id": ["1", "2"], "note": "Second"}
        assert client.post("/triage", data=again).status_code == 303
        assert triage_of(workspace) == {1: ("bug", "Second"), 2: ("new", "Second")}

        verdict = {"ids": [1], "state": "ignored", "seen": {1: {"state": "new", "note": "Second"}}}
        answer = client.post("/api/v1/triage", json=verdict, headers={"Authorization": "Bearer t"})
        assert answer.status_code == 409
        assert answer.json["conflicts"][0]["changes"] == ["its state went from new to bug"]


def test_a_refused_triage_keeps_the_note_and_says_why_in_plain_words(workspace):
    workspace.configure(workspace.installed(a="", b="-DQ1"), PROBE_KERNEL)
    workspace.run("collect")
    workspace.environment["KERNELDRIFT_TRIAGE_TOKEN"] = "t"
    with site(workspace) as client:
        form = hidden_fields(client.get("/events/1")) | {"state": "bug", "note": "<One>\r\nTwo"}
        refused = client.post("/triage", data=form | {"token": "wrong"})
        assert refused.status_code == 403 and "token is wrong" in refused.text
        assert "&lt;One&gt;\nTwo</textarea>" in refused.text.replace("\r", "")
        assert hidden_fields(refused).items() <= form.items() and "selected>bug" in refused.text
        assert "x" * 10_001 in client.post("/triage", data=form | {"note": "x" * 10_001}).text
        assert client.post("/triage", data=form).status_code == 303
        assert triage_of(workspace) == {1: ("bug", "<One>\nTwo")}

        for body, reason in [
            ({"ids": [1], "note": "\ud800"}, "surrogate"),
            (
                {"ids": [1], "note": "", "seen": {1: {"state": "new", "note": "\ud800"}}},
                "surrogate",
            ),
            ({"ids": [1], "seen": {"\ud800": {}}}, "seen."),
            ({"ids": [1], "seen": {1: "new"}}, "seen.1: Input should be an object."),
            ([], "The body: Input should be an object."),
        ]:
            headers = {"Authorization": "Bearer t", "Content-Type": "application/json"}
            answer = client.post("/api/v1/triage", data=json.dumps(body), headers=headers)
            assert answer.status_code == 400 and reason in answer.json["error"]


def test_an_undone_event_needs_no_attention_and_the_feed_says_so(workspace):
    workspace.configure(workspace.installed(a="", b="-DQ1 -DQ3", c="-DQ3"), PROBE_KERNEL)
    workspace.run("collect")
    events = workspace.events()
    with workspace.project() as project, project.database.writing() as session:
        (undoing,) = (event["id"] for event in events if event["reverts"])
        session.get(EventRow, undoing).found_at = tomorrow = now() + timedelta(days=1)
    with site(workspace) as client:
        entries = ElementTree.fromstring(client.get("/feed.atom").data).findall("{*}entry")
        (undone,) = (entry for entry in entries if ", undone]" in entry.findtext("{*}title"))
        assert f"undone by event #{undoing}" in undone.findtext("{*}summary")
        assert undone in entries[:2] and undone.findtext("{*}updated")[:10] == f"{tomorrow:%F}"
        (track,) = client.get("/api/v1/overview").json["tracks"]
        assert "1 since undone" in client.get("/").text
    assert [e["id"] for e in track["attention"]] == [e["id"] for e in events if not e["undone_by"]]
    assert len(track["attention"]) < len(events)


@pytest.mark.both_databases
def test_the_text_filter_finds_a_name_as_it_is_shown(workspace):
    workspace.write(
        "k.hip", "__global__ void k() {}\n#ifdef Q1\n__global__ void j(int *) {}\n#endif"
    )
    kernel = PROBE_KERNEL.replace("probe.c", "k.hip").replace("spir64", "amdgcn-amd-amdhsa:gfx906")
    workspace.configure(workspace.installed(a="", b="-DQ1"), kernel + 'sides = ["device"]')
    workspace.run("collect")
    with site(workspace) as client:
        for path in ("/api/v1/events?", "/api/v1/compare?a=local@a&b=local@b&"):
            totals = [
                client.get(f"{path}q={q}").json["total"] for q in ("J(int*)", "_Z1jPi", "j(f")
            ]
            assert totals == [1, 1, 0]


def test_a_range_is_listed_whole_and_its_feed_entry_moves_with_the_culprit(
    workspace, repository, monkeypatch
):
    commits = repository.quiet(3)
    culprit = repository.toggle("Q1", files=repository.mention("noinline"))
    commits += [culprit, repository.outside(), *repository.quiet(2)]
    workspace.configure(repository.track(workspace, extra="max_builds = 2"), PROBE_KERNEL)
    assert workspace.json("nightly")["outcome"] == "incomplete"
    (event,) = workspace.events()

    def entry(client, host):
        feed = ElementTree.fromstring(client.get("/feed.atom", base_url=f"http://{host}").data)
        return [feed.findtext(tag) for tag in ("{*}id", "{*}entry/{*}id", "{*}entry/{*}updated")]

    with site(workspace) as client:
        client.application.config["KERNELDRIFT"].tracks["main"] = "https://github.com/a/b"
        page = client.get(f"/events/{event['id']}").text
        linked = re.findall(r'github.com/a/b/commit/(\w+)"', page)
        assert "7 commits" in page and linked[0] == culprit and sorted(linked) == sorted(commits)
        listed = client.get(f"/api/v1/events/{event['id']}/commits").json["commits"]
        assert [commit["rank"] for commit in listed] == [1, 2, 3, 4, 5, 6, None]
        assert ">incomplete<" in client.get("/runs").text

        *ids, found_at = entry(client, "one")
        monkeypatch.setattr(event_records, "now", lambda: now() + timedelta(days=1))
        workspace.run("nightly")
        assert workspace.events()[0]["exact"]
        *later_ids, revised_at = entry(client, "other")
        assert later_ids == ids and revised_at[:10] > found_at[:10]
