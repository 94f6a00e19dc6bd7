"""Commands that read leave history as it is, whatever configuration they are given."""

import pytest

from tests.support.workspace import PROBE_KERNEL


@pytest.mark.parametrize(
    ("compilers", "command"),
    [
        ("a", ["facts", "local@a"]),
        ("a", ["check", "local"]),
        ("ba", ["diff", "local@b", "local@a"]),
        ("c", ["parity", "local@c"]),
        ("cb", ["diff", "local@c", "local@b"]),
    ],
)
def test_another_list_of_compilers_retires_nothing(workspace, compilers, command):
    first = workspace.installed(a="", b="-DQ1"), PROBE_KERNEL
    workspace.compiler("c", "-DQ4")
    workspace.configure(*first)
    workspace.run("collect")
    before = workspace.json("events")
    workspace.configure(workspace.installed(**dict.fromkeys(compilers)), PROBE_KERNEL)
    workspace.run(*command)
    workspace.configure(*first)
    assert workspace.json("events") == before and len(before["events"]) == 1


def test_other_kernels_and_compilers_under_the_same_names_are_compiled_once_and_change_nothing(
    workspace,
):
    track = workspace.installed(a="", b="-DQ1")
    workspace.configure(track, PROBE_KERNEL)
    workspace.run("collect")
    before = workspace.json("events")
    workspace.compiler("other", "-DQ4")
    workspace.configure(track.replace("bin/b", "bin/other"), PROBE_KERNEL + 'flags = ["-DQ1"]')
    assert workspace.json("diff", "local@a", "local@b")["events"][0]["key"] == "linkage"
    compiled = workspace.compiles()
    assert workspace.run("diff", "local@a", "local@b").err == ""
    assert (workspace.json("events"), workspace.compiles()) == (before, compiled)


def test_an_unmeasured_ref_is_collected_and_narrows_its_event(workspace):
    workspace.configure(workspace.installed(a="", c="-DQ1"), PROBE_KERNEL)
    workspace.run("collect")
    workspace.configure(workspace.installed(a=None, b="-DQ1", c=None), PROBE_KERNEL)
    workspace.run("facts", "local@b")
    assert [(e["before"], e["after"]) for e in workspace.events()] == [("a", "b")]


def test_reading_after_a_force_push_leaves_it_to_the_next_collect(workspace, repository):
    repository.toggle("Q1")
    old_tip = repository.commit()
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    workspace.run("collect")
    before = workspace.json("events")
    repository.git("reset", "-q", "--hard", repository.root)
    new_tip = repository.toggle("Q1", "Q4")
    workspace.run("facts", "main@main")
    assert workspace.json("events") == before
    workspace.run("collect")
    fresh = [e for e in workspace.events() if not e["off_branch"]]
    assert [(e["key"], e["before"], e["after"]) for e in fresh] == [
        ("linkage", old_tip, new_tip),
        ("attribute:noinline", repository.root, new_tip),
    ]
