"""A fault of the machine never becomes history, and the next night mends it."""

import shutil

import pytest

from tests.support.mail_server import body_of
from tests.support.workspace import PROBE_KERNEL


def with_fault(workspace, repository, *sections):
    """Returns a file. While it exists builds fail, and if it is empty, only one does."""
    workspace.configure(repository.track(workspace), PROBE_KERNEL, *sections)
    fault = workspace.folder / "fault"
    once = f'[ -s "{fault}" ] || rm "{fault}"'
    failing = f'[ -e "{fault}" ] && {{ {once}; echo "error: gremlins"; exit 1; }}'
    script = (workspace.folder / "build.sh").read_text()
    workspace.write("build.sh", script.replace("\n", f"\n{failing}\n", 1))
    return fault


def culprits(workspace):
    return [(event["after"], event["exact"]) for event in workspace.events()]


@pytest.mark.parametrize("lasting", ["", "all night"])
def test_failures_on_a_track_that_has_never_built_are_retried(workspace, repository, lasting):
    repository.quiet(2)
    culprit = repository.toggle("Q1")
    repository.quiet(2)
    fault = with_fault(workspace, repository)
    fault.write_text(lasting)
    workspace.run("nightly")
    fault.unlink(missing_ok=True)
    workspace.run("nightly")
    assert culprits(workspace) == [(culprit, True)]


@pytest.mark.both_databases
def test_a_night_on_which_nothing_builds_records_nothing(workspace, repository, smtp):
    smtp.start()
    fault = with_fault(workspace, repository, smtp.section())
    workspace.run("nightly")
    culprit = repository.toggle("Q1")
    repository.quiet(2)
    fault.write_text("all night")
    errors = workspace.run("nightly", status=3).err
    assert "this machine is at fault" in errors and "gremlins" in errors
    fault.unlink()
    workspace.run("nightly")
    assert f"culprit {culprit[:10]}" in body_of(*smtp.take())


def test_a_build_that_fails_once_is_not_recorded(workspace, repository):
    fault = with_fault(workspace, repository)
    workspace.run("collect")
    culprit = repository.toggle("Q1")
    fault.touch()
    workspace.run("collect")
    assert culprits(workspace) == [(culprit, True)]


def test_a_build_that_fails_on_both_sides_of_its_control_hides_no_culprit(workspace, repository):
    culprit = repository.toggle("Q1")
    repository.commit()
    workspace.configure(repository.track(workspace), PROBE_KERNEL)
    workspace.run("collect")
    sound = (workspace.folder / "build.sh").read_text()
    flaky = (
        f'\n[ "$(git -C "$1" rev-parse HEAD)" = {culprit} ] && echo "error: gremlins" && exit 1\n'
    )
    workspace.write("build.sh", sound.replace("\n", flaky, 1))
    workspace.run("nightly")
    assert "does not build" in workspace.events()[0]["obstacle"]
    workspace.write("build.sh", sound)
    workspace.run("nightly")
    assert culprits(workspace) == [(culprit, True)]


def test_a_broken_stretch_takes_one_control_and_is_never_built_again(workspace, repository):
    with_fault(workspace, repository)
    repository.set_broken(True)
    repository.quiet(4)
    ran = workspace.run("collect")
    assert ran.err.count("does not build") > 2 and ran.err.count("whether it still builds") == 1
    assert "build" not in workspace.run("collect", "main@main").err


def test_a_force_push_with_the_cache_deleted_is_mailed_and_the_track_goes_on(
    workspace, repository, smtp
):
    smtp.start()
    repository.toggle("Q1")
    repository.quiet(2)
    workspace.configure(
        repository.track(workspace, extra="max_builds = 1"), PROBE_KERNEL, smtp.section()
    )
    workspace.run("nightly")
    smtp.take()
    repository.git("reset", "-q", "--hard", repository.root)
    kept = repository.toggle("Q1")
    culprit = repository.toggle("Q4")
    repository.commit()
    repository.git("reflog", "expire", "--expire=now", "--all")
    repository.git("gc", "-q", "--prune=now")
    for name in ("clones", "builds", "toolchains"):
        shutil.rmtree(workspace.cache / name)
    workspace.configure(repository.track(workspace), PROBE_KERNEL, smtp.section())
    workspace.run("nightly")
    digest, reply = map(body_of, smtp.take())
    assert f"culprit {culprit[:10]}" in digest and f"culprit {kept[:10]}" in reply
    later = repository.toggle("Q3")
    workspace.run("nightly")
    assert f"culprit {later[:10]}" in body_of(*smtp.take())
