"""Each change is mailed once, and triage covers only what was triaged. On real clang and SMTP."""

import pytest

from tests.support.mail_server import body_of
from tests.support.repository import OPTIONS
from tests.support.workspace import PROBE_KERNEL
from tests.test_dashboard import site

CRASH = 'case "$*" in *probe.c*) kill -SEGV $$;; esac'
OTHER_KERNEL = PROBE_KERNEL.replace('name = "probe"', 'name = "other"') + 'flags = ["-DOTHER"]'


@pytest.fixture
def night(workspace, smtp):
    smtp.start()

    def run():
        workspace.run("nightly")
        return [body_of(message) for message in smtp.take()]

    return run


@pytest.mark.parametrize(
    ("names", "replaced"), [("a", "a"), ("ab", "b"), ("ab", "a"), ("abc", "b")], ids=str
)
def test_a_compiler_replaced_by_one_that_crashes_is_mailed_each_time(
    workspace, smtp, night, names, replaced
):
    workspace.configure(
        workspace.installed(**dict.fromkeys(names, "")), PROBE_KERNEL, smtp.section()
    )
    assert night() == []
    for _ in range(2):
        workspace.compiler(replaced, before=CRASH)
        (mail,) = night()
        assert mail.count("now crash the compiler") == 1
        assert night() == []
        workspace.compiler(replaced)
        assert not any("BROKEN" in mail for mail in night())


@pytest.mark.both_databases
def test_a_change_that_comes_with_the_mending_of_a_crash_is_mailed_once(workspace, smtp, night):
    workspace.configure(workspace.installed(trunk=""), PROBE_KERNEL, smtp.section())
    night()
    workspace.compiler("trunk", before=CRASH)
    night()
    workspace.compiler("trunk", "-DQ4")
    assert "linkage" in night()[0]
    (event,) = (event for event in workspace.events() if event["key"] == "linkage")
    workspace.compiler("trunk", "-DQ4", "-DQ1")
    assert "linkage" not in night()[0]
    assert [e["id"] for e in workspace.events() if e["key"] == "linkage"] == [event["id"]]


def test_a_compiler_replaced_while_a_kernel_is_edited_is_no_all_clear(workspace):
    workspace.configure(workspace.installed(trunk=""), PROBE_KERNEL, "[timing]\nnightly = false")
    workspace.run("nightly")
    workspace.write("probe.c", "void edited(void) {}")
    workspace.compiler("trunk", before=CRASH)
    (undone,) = workspace.json("nightly")["undone"]
    assert undone["kind"] == "comparison" and "in 1 cell" in undone["reason"]
    workspace.write("probe.c", "void edited_alone(void) {}")
    assert workspace.json("nightly")["undone"] == []


@pytest.mark.both_databases
def test_a_compiler_that_is_rebuilt_in_place_keeps_its_history(workspace, smtp, night):
    workspace.configure(workspace.installed(trunk=""), PROBE_KERNEL, smtp.section())
    night()
    workspace.compiler("trunk", "-DQ1")
    night()
    (first,) = workspace.events()
    workspace.run("triage", first["id"], "--state", "bug", "--note", "Filed")
    for flags in (["-DQ1"], ["-DQ1", "-DQ4"]):
        workspace.compiler("trunk", *flags)
        mails = night()
    assert "linkage" in mails[0] and "noinline" not in mails[0]
    second, kept = workspace.events()
    assert (kept["id"], kept["note"], kept["off_branch"]) == (first["id"], "Filed", False)
    assert (kept["before"], kept["after"]) == (first["before"], second["before"])
    with site(workspace) as client:
        assert "noinline" in client.get(f"/events/{kept['id']}").text
        assert "replaced" in client.get(f"/revisions/local@{kept['before']}").text
    assert len(workspace.json("diff", f"local@{kept['before']}", "local@trunk")["events"]) >= 2


def test_a_third_value_does_not_inherit_the_triage(workspace, smtp, night):
    track = workspace.installed(a="-fvisibility=default", b="-fvisibility=hidden")
    workspace.configure(track, PROBE_KERNEL, smtp.section())
    night()
    workspace.run("triage", workspace.events()[0]["id"], "--state", "expected", "--note", "Planned")
    workspace.compiler("b", "-fvisibility=protected")
    assert "protected" in night()[0]
    assert [(e["new"], e["state"], e["note"]) for e in workspace.events()] == [
        ("protected", "new", None)
    ]


def test_a_triaged_fault_that_spreads_is_news_in_the_new_cells(workspace, smtp, night):
    workspace.compiler("b", before='case "$*" in *OTHER*) kill -SEGV $$;; esac')
    track = workspace.installed(a="", b=None)
    workspace.configure(track, PROBE_KERNEL, OTHER_KERNEL, smtp.section())
    night()
    (event,) = workspace.events()
    workspace.run("triage", event["id"], "--state", "expected")
    workspace.compiler("b", before=CRASH)
    (mail,) = night()
    assert "has spread" in mail and "new in probe spir64 O2\n" in mail.replace("\r", "")
    assert [(e["id"], e["state"]) for e in workspace.events()] == [(event["id"], "new")]


def test_a_breakage_inside_a_range_that_gave_only_info_is_mailed(
    workspace, repository, smtp, night
):
    def set_flags(*flags):
        return repository.commit(files={OPTIONS: "".join(f'"{flag}",\n' for flag in flags)})

    repository.root = set_flags("-DQ5")
    breaking = set_flags("-DCRASH")
    set_flags()
    workspace.configure(repository.track(workspace), PROBE_KERNEL, smtp.section())
    source = (workspace.folder / "probe.c").read_text()
    workspace.write("probe.c", f"#ifdef CRASH\n#pragma clang __debug crash\n#endif\n{source}")
    assert night() == []
    (mild,) = workspace.json("events")["events"]
    workspace.run("triage", mild["id"], "--state", "bug")
    workspace.run("bisect", "--min-severity", "info")
    (mail,) = night()
    assert "BROKEN" in mail and f"culprit {breaking[:10]}" in mail
    assert [event["state"] for event in workspace.events()] == ["new"]


@pytest.mark.parametrize("state", ["expected", "bug"])
def test_a_new_kernel_does_not_mail_an_old_change_again(workspace, repository, smtp, night, state):
    repository.quiet(3)
    culprit = repository.toggle("Q1")
    repository.quiet(3)
    workspace.configure(repository.track(workspace), PROBE_KERNEL, smtp.section())
    assert len(night()) == 1
    (event,) = workspace.events()
    workspace.run("triage", event["id"], "--state", state)
    workspace.configure(repository.track(workspace), PROBE_KERNEL, OTHER_KERNEL, smtp.section())
    repository.commit()
    assert workspace.json("nightly")["builds"] == {"main": 1}
    assert smtp.take() == [] and night() == []
    (joined,) = workspace.events()
    assert (joined["id"], joined["state"], joined["after"]) == (event["id"], state, culprit)
    assert {change["kernel"] for change in joined["changes"]} == {"probe", "other"}


def test_a_pull_request_that_was_measured_before_it_landed_is_news(
    workspace, repository, smtp, night
):
    workspace.configure(repository.track(workspace), PROBE_KERNEL, smtp.section())
    repository.git("checkout", "-q", "-b", "topic")
    culprit = repository.toggle("Q1")
    workspace.run("diff", "main@main", "main@topic")
    assert night() == []
    repository.git("branch", "-f", "main", "topic")
    assert f"culprit {culprit[:10]}" in night()[0]


@pytest.mark.both_databases
def test_a_renamed_track_keeps_its_events_and_a_removed_one_can_return(workspace, smtp, night):
    track = workspace.installed(a="", b="-DQ1 -DQ4")
    workspace.configure(track, PROBE_KERNEL, smtp.section())
    night()
    workspace.run("triage", workspace.events()[0]["id"], "--state", "expected", "--note", "Planned")
    renamed = [event | {"track": "mine"} for event in workspace.events()]
    assert (
        "Rename it there first" in workspace.run("track", "rename", "local", "mine", status=2).err
    )
    workspace.configure(track.replace("local", "mine"), PROBE_KERNEL, smtp.section())
    assert (
        "track remove mine && kerneldrift track rename local mine" in workspace.run("collect").err
    )
    assert "track remove mine" in workspace.run("track", "rename", "local", "mine", status=2).err
    workspace.run("track", "remove", "mine")
    workspace.run("track", "rename", "local", "mine")
    assert night() == [] and workspace.events() == renamed

    hidden = workspace.run("track", "remove", "mine").out.split("track rename ")[1].split()[0]
    assert workspace.json("events")["events"] == []
    with site(workspace) as client:
        (configured,) = client.get("/api/v1/overview").json["tracks"]
        assert (configured["name"], configured["columns"]) == ("mine", [])
    workspace.run("track", "rename", hidden, "mine")
    assert night() == [] and workspace.events() == renamed
    assert "Did you mean 'mine'" in workspace.run("track", "remove", "mien", status=2).err
