"""A nightly says what it did and left undone, in its JSON and on its pages."""

import pytest

from kerneldrift.schema import journal
from kerneldrift.schema.journal import Journal, Undone
from tests.support.workspace import PROBE_KERNEL
from tests.test_dashboard import site
from tests.test_nightly import start, wait_for


def steps_of(night, kind):
    return [step for step in night["steps"] if step["kind"] == kind]


def undone_of(night):
    return {item["kind"]: item for item in night["undone"]}


@pytest.mark.both_databases
def test_a_night_lists_its_steps_and_what_max_builds_and_a_dead_server_left(
    workspace, repository, smtp
):
    repository.quiet(2)
    culprit = repository.toggle("Q1")
    tip = repository.quiet(2)[-1]
    track = repository.track(workspace, extra="max_builds = 2")
    workspace.configure(track, PROBE_KERNEL, smtp.section())

    first = workspace.json("nightly", status=3)
    assert first["outcome"] == "failed"
    assert [(s["revision"], s["new_commits"]) for s in steps_of(first, "fetch")] == [(tip, None)]
    assert [s["revision"] for s in steps_of(first, "build")] == [repository.root, tip]
    assert [s["outcomes"] for s in steps_of(first, "measure")] == [{"ok": 1}] * 2
    assert first["totals"]["build"]["count"] == first["builds"]["main"] == 2
    undone = undone_of(first)
    assert set(undone) == {"bisection", "culprit", "mail"}
    assert "max_builds = 2" in undone["bisection"]["reason"]
    assert undone["culprit"]["events"] == [event["id"] for event in workspace.events()]
    assert undone["mail"]["count"] == 1

    smtp.start()
    workspace.configure(repository.track(workspace), PROBE_KERNEL, smtp.section())
    repository.quiet(1)
    second = workspace.json("nightly")
    assert (second["outcome"], second["undone"]) == ("succeeded", [])
    assert steps_of(second, "fetch")[0]["new_commits"] == 1
    assert culprit in [step["revision"] for step in steps_of(second, "confirm")]
    sent = [(s["message_id"], s["subject"], s["accepted"]) for s in steps_of(second, "mail")]
    assert sent == [(m["Message-ID"], m["Subject"], 1) for m in smtp.take()]

    with site(workspace) as client:
        for night in (first, second):
            served = client.get(f"/api/v1/runs/{night['run']}").json
            assert all(served[key] == night[key] for key in ("outcome", "steps", "undone"))
        assert "1 event without a culprit" in client.get("/runs").text
        assert "accepted for 1 of 1 recipient" in client.get("/runs/2").text
        assert "left work undone" not in client.get("/").text


def test_a_tip_that_does_not_build_is_no_plain_success(workspace, repository):
    repository.quiet(1)
    tip = repository.set_broken(True)
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    night = workspace.json("nightly")
    assert night["outcome"] == "incomplete"
    assert undone_of(night)["tip"]["reason"].startswith(f"{tip[:10]} does not build, so measured")
    builds = steps_of(night, "build")
    assert {step["revision"] for step in builds if not step["succeeded"]} == {tip}
    assert any(step["control"] for step in builds)
    assert tip not in [step["revision"] for step in steps_of(night, "measure")]
    with site(workspace) as client:
        overview = client.get("/").text
    assert "the tip was not measured" in overview and "Nothing needs attention" not in overview


def test_a_killed_run_shows_the_step_that_it_was_in(workspace, repository):
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    workspace.write("build.sh", "#!/bin/sh\ntouch building; sleep 300")
    with start(workspace) as process:
        wait_for((workspace.folder / "building").exists)
        process.kill()
    with site(workspace) as client:
        run = client.get("/api/v1/runs/1").json
        assert "was killed" in client.get("/runs/1").text
    assert run["outcome"] == "unfinished"
    assert [(step["kind"], step["succeeded"]) for step in run["steps"]] == [
        ("fetch", True),
        ("build", None),
        ("measure", None),
    ]


def test_a_step_is_given_only_its_own_time(monkeypatch):
    monkeypatch.setattr(journal, "monotonic", iter([0, 1, 8, 10]).__next__)
    kept = Journal()
    with kept.step("measure"), kept.step("build"):
        pass
    assert [(step.kind, step.seconds) for step in kept.finished] == [("build", 7), ("measure", 3)]


def test_a_report_is_bounded_and_still_counts_everything():
    kept = Journal()
    for number in range(1000):
        with kept.step("build", revision=str(number)):
            pass
    kept.leave(*(Undone("culprit", "main", f"{n}\0\ud800", 1, (n,)) for n in range(100)))
    kept.leave(Undone("mail", None, "x" * 10_000))
    report = kept.document()
    assert report["totals"]["build"]["count"] == 1000
    assert [int(step["revision"]) for step in report["steps"]] == [*range(100), *range(900, 1000)]
    *culprits, mail = report["undone"]
    assert (len(culprits), sum(item["count"] for item in culprits)) == (21, 100)
    assert culprits[0]["reason"] == "0?" and len(mail["reason"]) <= 500
