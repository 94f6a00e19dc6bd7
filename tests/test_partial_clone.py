"""What a track asks of a remote, on real git with a real partial clone."""

import json
import shutil
import subprocess

import pytest

from kerneldrift.collector.tracks import packs
from kerneldrift.collector.tracks.clone import Clone
from kerneldrift.collector.tracks.track import RevisionGone
from kerneldrift.jobs.bisection.ranges import RangeReader
from kerneldrift.jobs.bisection.suspects import Clues
from kerneldrift.schema.errors import InputError, JobError
from tests.support.remote import Remote
from tests.support.soak.damage import damage
from tests.support.workspace import PROBE_KERNEL

CLUES = Clues(names=("needle",), words=(), folders=())


@pytest.fixture
def remote(workspace, repository):
    return Remote(workspace, repository)


@pytest.fixture
def traffic(tmp_path, monkeypatch):
    """Gives the git commands started since it was last called, and the objects that were sent."""
    trace = tmp_path / "trace"
    monkeypatch.setenv("GIT_TRACE2_EVENT", str(trace))

    def since_last():
        events = [json.loads(line) for line in trace.read_text().splitlines()]
        trace.write_text("")
        commands = [event["name"] for event in events if event["event"] == "cmd_name"]
        words = (word for e in events if e["event"] == "start" for word in e["argv"])
        headers = [word for word in words if word.startswith("--pack_header=")]
        return commands, sum(int(header.split(",")[1]) for header in headers)

    return since_last


def test_a_new_tip_named_by_its_hash_costs_only_its_own_objects(remote, repository, traffic):
    repository.quiet(5)
    remote.open().default_revisions()
    tip = repository.commit()
    traffic()
    assert remote.open().resolve(tip).position == 7
    commands, objects = traffic()
    assert objects == 5, "the commit and four trees"
    assert "maintenance" not in commands and "gc" not in commands


def test_looking_for_what_the_clone_lacks_starts_no_fetch(remote, repository, traffic):
    clone = remote.open().clone
    clone.fetch("main")
    tip, blob = repository.commit(), repository.git("rev-parse", "main:llvm/CMakeLists.txt")
    traffic()
    assert [clone.lookup(name) for name in (tip, f"{tip}~1", blob)] == [None] * 3
    assert clone.lacking([blob]) == {blob}
    assert "fetch" not in traffic()[0]


def test_a_misspelt_name_does_not_fetch_every_branch(remote, repository):
    repository.git("checkout", "-q", "-b", "side")
    side = repository.commit()
    track = remote.open()
    for name in ("mian", "1" * 40):
        with pytest.raises(InputError, match="has no revision"):
            track.resolve(name)
    assert track.clone.lookup(side) is None
    assert track.resolve(side[:10]).name == side

    repository.git("branch", "-m", "side/continued")
    later = repository.commit()
    assert track.resolve(later[:10]).name == later


def test_a_ranges_diffs_come_in_one_fetch(remote, repository, traffic):
    repository.quiet(4)
    repository.commit(files={'llvm/lib/a "quoted" näme.cpp': "needle\n"})
    repository.git("rm", "-q", "clang/CMakeLists.txt")
    tip = repository.commit()
    track = remote.open()
    track.default_revisions()
    for fetches in (1, 0):
        reader = RangeReader(track)
        traffic()
        found = reader.suspicions(reader.between(repository.root, tip), CLUES)
        assert [bool(suspicion.naming) for suspicion in found] == [False] * 4 + [True, False]
        assert traffic()[0].count("fetch") == fetches


def test_diffs_that_cannot_be_fetched_are_reported_and_tried_once(remote, repository, traffic):
    tip = [repository.commit(files={f"llvm/{n}.cpp": f"needle {n}\n"}) for n in range(3)][-1]
    track = remote.open()
    track.default_revisions()
    reader = RangeReader(track)
    traffic()
    with remote.unreachable():
        for _ in range(2):
            found = reader.suspicions(reader.between(repository.root, tip), CLUES)
            assert [suspicion.naming for suspicion in found] == [0] * 3
    assert traffic()[0].count("fetch") == 1
    assert "diffs could not be read" in remote.reported[-1]


def test_a_failed_fetch_of_contents_leaves_the_work_tree_alone(remote, repository, tmp_path):
    tip = repository.toggle("Q1")
    clone, tree = remote.open().clone, tmp_path / "tree"
    clone.fetch("main")
    clone.check_out(repository.root, tree)
    written = (tree / "llvm/CMakeLists.txt").stat().st_mtime_ns
    with remote.unreachable(), pytest.raises(JobError, match="git fetch failed"):
        clone.check_out(tip, tree)
    clone.check_out(tip, tree)
    assert "Q1" in (tree / "clang/lib/Basic/Options.def").read_text()
    assert (tree / "llvm/CMakeLists.txt").stat().st_mtime_ns == written


def test_a_branch_is_not_found_by_the_end_of_anothers_name(remote, repository):
    repository.git("branch", "users/x/topic")
    repository.git("tag", "v1")
    clone = remote.open().clone
    for name in ("topic", "x/topic", "users/x/topic", "refs/heads/main", "v1", "ma*", "HEAD"):
        assert clone.origin_has(name) == (clone.fetch(name) is not None), name
    assert not clone.origin_has("topic") and clone.origin_has("users/x/topic")


@pytest.mark.parametrize("scheme", ["file://", None])
def test_small_packs_are_merged_and_history_is_not_rewritten(
    remote, repository, tmp_path, monkeypatch, scheme
):
    monkeypatch.setattr(packs, "MAX_PACKS", 3)
    repository.commit(files={f"llvm/many/{n}/{n}": "" for n in range(400)})
    clone = Clone(f"{scheme}{repository.folder}" if scheme else repository.folder, tmp_path)
    clone.fetch("main")
    (history,) = tmp_path.glob("clones/*/objects/pack/*.pack")
    dropped = []
    for _ in range(6):
        dropped.append(repository.commit())
        clone.fetch("main")
        repository.git("reset", "-q", "--hard", "HEAD~1")
    assert history.exists() and len(list(history.parent.glob("*.pack"))) <= 3
    assert [clone.lookup(name) for name in dropped] == dropped
    subprocess.run(["git", "fsck", "--no-dangling"], cwd=history.parents[2], check=True)


def test_how_many_packs_are_merged():
    assert packs.how_many_to_merge([1, 1, 1, 1]) == 4
    assert packs.how_many_to_merge([1, 1, 1, 1, 100, 9000]) == 4
    assert packs.how_many_to_merge([1, 3, 9, 27, 81, 243]) == 3


@pytest.mark.parametrize("lost", ["HEAD", "config", "objects/pack/*.pack"])
@pytest.mark.parametrize("how", ["deleted", "emptied"])
def test_a_damaged_clone_is_made_again(remote, repository, workspace, lost, how):
    remote.open().default_revisions()
    damaged = list(workspace.cache.glob(f"clones/*.git/{lost}"))
    repository.commit()
    remote.open().default_revisions()  # The tip is now in a pack of its own.
    for path in damaged:
        path.unlink()
        if how == "emptied":
            path.touch()
    tip = repository.commit()
    assert [found.name for found in remote.open().default_revisions()] == [repository.root, tip]


def use_all_of(track, tip, tree):
    """Returns the positions of the start and the tip, and the count of commits between them."""
    start, found = track.default_revisions()
    assert found.name == tip
    for name in (tip, start.name):
        track.clone.check_out(name, tree)
    return start.position, found.position, len(track.clone.changes(start.name, tip))


@pytest.mark.parametrize(
    "file, how",
    [
        ("config", "garbled"),
        ("line-*", "garbled"),
        ("packed-refs", "zeroed"),
        ("refs/fetched/*", "zeroed"),
        ("objects/pack/*.idx", "deleted"),
        ("objects/pack/*.idx", "garbled"),
        ("objects/pack/*.pack", "garbled"),
        ("worktrees/*/commondir", "garbled"),
    ],
)
def test_damage_to_a_clone_costs_at_most_one_run(remote, repository, workspace, file, how):
    tree = workspace.cache / "tree"
    use_all_of(track := remote.open(), repository.commit(), tree)
    track.clone.git("pack-refs", "--all")
    oldest = list(workspace.cache.glob(f"clones/*.git/{file}"))
    use_all_of(remote.open(), repository.commit(), tree)
    for path in oldest or list(workspace.cache.glob(f"clones/*.git/{file}")):
        damage(path, how)
    tip = repository.commit()
    try:
        use_all_of(remote.open(), tip, tree)
    except JobError as error:
        assert "The cached clone was damaged" in str(error)
    assert use_all_of(remote.open(), tip, tree) == (1, 4, 3)


def test_a_failure_that_is_no_damage_deletes_nothing(remote, repository, workspace):
    dropped = repository.commit()
    use_all_of(remote.open(), dropped, workspace.cache / "tree")
    use_all_of(track := remote.open(), remote.force_push(repository.root), workspace.cache / "tree")
    with pytest.raises(JobError, match="no-such-command") as failure:
        track.clone.git("no-such-command")
    assert "damaged" not in str(failure.value)
    assert track.clone.lookup(dropped) == dropped


def test_a_commit_that_only_the_cache_has_lost_is_fetched_again(remote, repository, workspace):
    revision = remote.open().resolve(repository.commit())
    identity = remote.open().identify(revision)
    shutil.rmtree(workspace.cache / "clones")
    with remote.unreachable(), pytest.raises(JobError):
        remote.open().identify(revision)
    assert remote.open().identify(revision) == identity


def test_a_commit_lost_to_both_has_gone(remote, repository, workspace):
    dropped = remote.open().resolve(repository.commit())
    tip = remote.force_push(repository.root)
    shutil.rmtree(workspace.cache / "clones")
    track = remote.open()
    for ask in (track.identify, track.is_cached, lambda old: track.programs(old).__enter__()):
        with pytest.raises(RevisionGone):
            ask(dropped)
    assert track.positions([dropped.name, tip]) == {dropped.name: None, tip: 2}
    assert RangeReader(track).between(dropped.name, tip) is None
    assert RangeReader(track).between(repository.root, dropped.name) is None
    assert track.author_address(dropped.name) == ""
    assert track.author_address(tip) == "test@example.org"


def test_a_commit_whose_files_were_never_fetched_has_gone(remote, repository):
    dropped = remote.open().resolve(repository.toggle("Q1"))
    remote.force_push(repository.root)
    with pytest.raises(RevisionGone), remote.open().programs(dropped):
        pass


def test_a_start_that_a_force_push_drops_is_left_out(remote, repository, workspace):
    base, repository.root = repository.root, repository.commit()
    tip = remote.force_push(base)
    workspace.configure(remote.section(), PROBE_KERNEL)
    assert "start is not in the repository" in workspace.run("collect").err
    assert workspace.json("facts", f"main@{tip}")["built"]


def test_collecting_goes_on_after_a_force_push_and_a_deleted_cache(remote, repository, workspace):
    dropped = repository.commit()
    workspace.configure(remote.section(), PROBE_KERNEL)
    workspace.run("collect")
    remote.force_push(repository.root)
    tip = repository.toggle("Q1")
    for folder in ("clones", "builds", "toolchains"):
        shutil.rmtree(workspace.cache / folder)
    workspace.run("collect")
    assert [(event["before"], event["after"]) for event in workspace.events()] == [(dropped, tip)]
