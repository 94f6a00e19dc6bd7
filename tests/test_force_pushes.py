"""A search that a force push interrupts goes on among the new commits."""

import shutil

import pytest

from tests.support.mail_server import body_of
from tests.support.workspace import PROBE_KERNEL


@pytest.fixture
def night(workspace, repository, smtp):
    """Runs a nightly, and returns the text of its mail."""
    smtp.start()

    def run(max_builds=20):
        track = repository.track(workspace, extra=f"max_builds = {max_builds}")
        workspace.configure(track, PROBE_KERNEL, smtp.section())
        workspace.run("nightly")
        return "".join(map(body_of, smtp.take()))

    return run


def rewind(repository, commit):
    repository.git("reset", "-q", "--hard", commit)
    repository.commit("Rewritten")


def summary(workspace):
    return [(e["id"], e["after"], e["exact"], e["off_branch"]) for e in workspace.events()]


@pytest.mark.both_databases
@pytest.mark.parametrize("pushes", [1, 2])
def test_a_change_that_a_force_push_keeps_gets_its_new_commit(workspace, repository, night, pushes):
    repository.toggle("Q1")
    repository.commit()
    assert "#1: " in night(max_builds=1)
    for _ in range(pushes):
        rewind(repository, repository.root)
        culprit = repository.toggle("Q1")
        repository.commit()
        assert night(max_builds=1) == ""
    mail = night()
    assert f"culprit {culprit[:10]}" in mail and "#1, culprit found" in mail
    assert summary(workspace) == [(1, culprit, True, False)]

    override = '[[overrides]]\nkey = "attribute:cold"\nseverity = "info"\nreason = "Regrades all"\n'
    workspace.write(workspace.config.name, f"{workspace.config.read_text()}\n{override}")
    assert summary(workspace) == [(1, culprit, True, False)]


def test_a_culprit_from_before_the_rewritten_commits_is_found(workspace, repository, night):
    culprit = repository.toggle("Q1")
    fork, _ = repository.quiet(2)
    night(max_builds=1)
    rewind(repository, fork)
    assert f"culprit {culprit[:10]}" in night()
    assert summary(workspace) == [(1, culprit, True, False)]


def test_a_change_that_a_force_push_drops_stays_off_the_branch(workspace, repository, night):
    repository.toggle("Q1")
    old_tip = repository.commit()
    night(max_builds=1)
    rewind(repository, repository.root)
    assert "lose noinline" in night()
    assert (1, old_tip, False, True) in summary(workspace)


def test_a_fork_that_does_not_build_hides_no_later_culprit(workspace, repository, night):
    fork = repository.set_broken(True)
    repository.set_broken(False)
    night()
    rewind(repository, fork)
    repository.set_broken(False)
    culprit = repository.toggle("Q1")
    repository.commit()
    night()
    assert summary(workspace) == [(1, culprit, True, False)]


def test_a_search_inside_a_rewrite_survives_the_loss_of_the_old_tip(workspace, repository, night):
    fork = repository.quiet(3)[-1]
    repository.commit()
    night()
    rewind(repository, fork)
    culprit = repository.toggle("Q1")
    repository.quiet(2)
    night(max_builds=2)
    repository.git("reflog", "expire", "--expire=now", "--all")
    repository.git("gc", "-q", "--prune=now")
    shutil.rmtree(workspace.cache / "clones")
    night()
    assert summary(workspace) == [(1, culprit, True, False)]
