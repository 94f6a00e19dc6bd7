"""Real compilers that crash once, vary or are replaced: nobody innocent is blamed."""

import pytest

from tests.support.mail_server import body_of
from tests.support.repository import builds_in
from tests.support.workspace import PROBE_KERNEL, UNEXPLAINED
from tests.test_dashboard import site

pytestmark = pytest.mark.usefixtures("all_repeats")

# Shell for a wrapper. Each acts only on compiles of the probe.
ON_PROBE = 'case "$*" in *probe.c*) {};; esac'
ROOM_FOR_ONE = "[limits]\ntoolchain_cache_gb = 1e-9"


def with_wrapper(workspace, repository, shell, *sections, extra=""):
    """Every commit's clang runs `shell` first."""
    workspace.configure(repository.track(workspace, extra=extra), PROBE_KERNEL, *sections)
    script = workspace.write("first.sh", shell)
    build = (workspace.folder / "build.sh").read_text()
    workspace.write("build.sh", f'{build}sed -i \'1a . "{script}"\' "$2/bin/clang"\n')


def keys_and_culprits(workspace):
    return sorted((e["key"], e["culprit"] and e["after"]) for e in workspace.events())


@pytest.mark.parametrize("failure", ["kill -SEGV $$", "echo error: stray >&2; exit 1"])
def test_a_failure_that_never_comes_again_is_no_event(workspace, repository, smtp, failure):
    smtp.start()
    armed = workspace.folder / "armed"
    once = ON_PROBE.format(f'rm "{armed}" 2>/dev/null && {{ {failure}; }}')
    with_wrapper(workspace, repository, once, smtp.section())
    workspace.run("nightly")
    repository.quiet(2)
    armed.touch()
    assert workspace.json("nightly")["builds"] == {"main": 1} and not armed.exists()
    assert workspace.json("events")["events"] == [] and smtp.take() == []
    assert workspace.json("facts", "main")["cells"][0]["outcome"] == "ok"


def test_a_bad_hour_of_the_machine_is_not_blamed_on_the_commit_measured_then(workspace, repository):
    bad = workspace.folder / "bad"
    with_wrapper(workspace, repository, ON_PROBE.format(f'[ -e "{bad}" ] && kill -SEGV $$'))
    workspace.run("collect")
    repository.quiet(2)
    bad.touch()
    assert "wrong with this machine" in workspace.run("collect", status=3).err
    assert keys_and_culprits(workspace) == [("outcome", None)]
    bad.unlink()
    workspace.run("bisect")
    assert workspace.json("events")["events"] == []


@pytest.mark.both_databases
def test_a_cell_that_varies_is_reported_once_and_still_shows_real_changes(
    workspace, repository, smtp
):
    smtp.start()
    counter = workspace.folder / "count"
    flip = f'echo >>"{counter}"; [ $(($(wc -l <"{counter}") % 2)) = 0 ] && set -- "$@" -DQ1'
    with_wrapper(workspace, repository, ON_PROBE.format(flip), smtp.section())
    for _ in range(4):
        assert workspace.json("nightly")["builds"] == {"main": 1}
        repository.quiet(2)
    (mail,) = smtp.take()
    assert "nondeterministic" in mail["Subject"] and "blamed on no commit" in body_of(mail)
    culprit = repository.toggle("Q4")
    repository.commit()
    workspace.run("nightly")
    assert keys_and_culprits(workspace) == [("linkage", culprit), ("nondeterministic", None)]
    assert "noinline" not in body_of(*smtp.take())

    varying = workspace.events()[1]["id"]
    workspace.run("reproduce", varying, "--out", workspace.folder / "out")
    assert "noinline" in (workspace.folder / "out/changes.diff").read_text()
    explanation = workspace.json("explain", varying)
    assert explanation["stage"] is None and "disagrees with itself" in explanation["evidence"]
    with site(workspace) as client:
        assert "two runs of this one compiler" in client.get(f"/events/{varying}").text


def test_a_pull_request_is_not_failed_for_a_flip(workspace, repository):
    counter = workspace.folder / "count"
    flip = f'echo >>"{counter}"; [ $(($(wc -l <"{counter}") % 2)) = 0 ] && set -- "$@" -DQ1'
    with_wrapper(workspace, repository, ON_PROBE.format(flip))
    repository.git("checkout", "-q", "-b", "topic")
    repository.commit("[NFC] Tidy")
    (event,) = workspace.json("diff", "main@main", "main@topic")["events"]
    assert (event["key"], event["culprit"], event["claims_nfc"]) == (
        "nondeterministic",
        None,
        False,
    )


def test_a_confirmation_costs_no_build_even_with_room_for_one_toolchain(workspace, repository):
    repository.quiet(5)
    culprit = repository.toggle("Q1", files=repository.mention("noinline"))
    repository.quiet(5)
    workspace.configure(repository.track(workspace), PROBE_KERNEL, ROOM_FOR_ONE)
    assert builds_in(workspace.run("collect")) + builds_in(workspace.run("bisect")) == 4
    assert keys_and_culprits(workspace) == [("attribute:noinline", culprit)]


@pytest.mark.parametrize("fault", ["echo error: no licence >&2; exit 1", 'set -- "$@" -DQ1'])
def test_a_change_on_the_machine_is_not_blamed_on_a_commit_whose_parent_has_left_the_cache(
    workspace, repository, smtp, fault
):
    smtp.start()
    with_wrapper(workspace, repository, ":", smtp.section(), ROOM_FOR_ONE)
    workspace.run("nightly")
    workspace.write("first.sh", ON_PROBE.format(fault))
    for _ in range(2):
        repository.commit()
        workspace.run("nightly", status=None)
        assert not any(event["exact"] for event in workspace.events())
        workspace.write("first.sh", ":")
    assert not any("culprit" in body_of(mail) for mail in smtp.take())


def test_a_parent_that_has_left_the_cache_is_built_again_to_name_a_culprit(workspace, repository):
    workspace.configure(repository.track(workspace), PROBE_KERNEL, ROOM_FOR_ONE)
    workspace.run("nightly")
    culprit = repository.toggle("Q1")
    assert workspace.json("nightly")["builds"] == {"main": 2}
    assert keys_and_culprits(workspace) == [("attribute:noinline", culprit)]


def test_a_crash_on_two_compiles_in_three_is_nondeterminism(workspace, repository):
    counter = workspace.folder / "count"
    with_wrapper(workspace, repository, ":")
    repository.commit()
    workspace.run("nightly")
    crash = f'echo >>"{counter}"; [ $(($(wc -l <"{counter}") % 3)) = 2 ] || kill -SEGV $$'
    workspace.write("first.sh", ON_PROBE.format(f"{{ {crash}; }}"))
    repository.commit()
    workspace.run("nightly", status=None)
    assert keys_and_culprits(workspace) == [("nondeterministic", None)]


def test_a_search_steps_around_commits_whose_compilers_are_always_killed(workspace, repository):
    repository.quiet(2)
    repository.toggle("Q2")
    repository.quiet(2)
    repository.toggle("Q2")
    culprit = repository.toggle("Q1")
    repository.commit()
    kill = ON_PROBE.format('grep -q Q2 "$0" && kill -KILL $$')
    with_wrapper(workspace, repository, kill, UNEXPLAINED)
    workspace.run("collect")
    assert "was not measured" in workspace.run("bisect", status=3).err
    assert keys_and_culprits(workspace) == [("attribute:noinline", culprit)]
    workspace.run("bisect")


def test_a_compiler_replaced_while_it_is_measured_is_measured_again(workspace):
    second = workspace.compiler("second", "-DQ1")
    replace = ON_PROBE.format(f'mv "{second}" "{second.with_name("a")}"')
    workspace.compiler("a", before=replace)
    workspace.configure(workspace.installed(a=None), PROBE_KERNEL)
    workspace.run("collect")
    assert "attribute:noinline" in workspace.run("facts", "local@a").out
    assert workspace.json("events")["events"] == []


def test_compare_shows_no_recipe_as_drift(workspace, repository):
    tip, track = repository.commit(), repository.track(workspace)
    workspace.configure(track, PROBE_KERNEL)
    workspace.run("collect", f"main@{repository.root}")
    script = (workspace.folder / "build.sh").read_text()
    workspace.write("other.sh", script.replace('"$flags"', '"$flags -DQ1"'), executable=True)
    workspace.configure(track.replace("build.sh", "other.sh"), PROBE_KERNEL)
    repository.git("checkout", "-q", "-b", "topic")
    topic = repository.commit()
    for commit in (topic, tip):
        workspace.run("collect", f"main@{commit}")
        with site(workspace) as client:
            address = f"/compare?a=main@{repository.root}&b=main@{commit}"
            answer = client.get(f"/api/v1{address}").json
            assert ("different recipes" in client.get(address).text) == (commit == topic)
        # Measuring the tip has measured the root by the new recipe too.
        assert (answer["events"], answer["shared_cells"]) == ([], int(commit == tip))


def test_a_search_that_was_stopped_inside_a_revision_finds_the_culprit(workspace, repository):
    repository.quiet(2)
    culprit = repository.toggle("Q1")
    repository.quiet(2)
    armed = workspace.folder / "armed"
    stop = ON_PROBE.format(f'rm "{armed}" 2>/dev/null && sleep 1 && kill -KILL $$')
    other = PROBE_KERNEL.replace("probe", "other")
    workspace.write("other.c", "void other(int *p) { *p = 2; }")
    with_wrapper(workspace, repository, stop, other, UNEXPLAINED)
    workspace.run("collect")
    armed.touch()
    workspace.run("bisect", "--max-builds", "1", status=3)
    ran = workspace.run("bisect")
    assert ": 1 ok" in ran.err, "what had finished is not compiled again"
    assert keys_and_culprits(workspace) == [("attribute:noinline", culprit)]
