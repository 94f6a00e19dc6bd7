"""Builds spent by Kerneldrift and by `git bisect run`, on the same generated histories."""

import random
import shutil
from statistics import mean

from tests.support import unrolling
from tests.support.repository import OPTIONS, Repository, builds_in
from tests.support.workspace import KEY_OF, PROBE_KERNEL, UNEXPLAINED, Workspace

COMMITS = 150
SEEDS = range(5)
# Culprits, how many name their key, innocent commits that name one, and the share outside.
SCENARIOS = {
    "one culprit that alone names its key": (1, 1, 0, 0),
    "one culprit, no hints": (1, 0, 0, 0),
    "one culprit, five misleading hints": (1, 0, 5, 0),
    "three culprits, no hints": (3, 0, 0, 0),
    "three culprits, one names its key, 2 in 5 commits outside": (3, 1, 0, 0.4),
    "three culprits, five misleading hints": (3, 0, 5, 0),
}
# The culprit's file, and how many innocent commits touch the pass.
PASS_SCENARIOS = {
    "the culprit alone touches it": (unrolling.IN_THE_PASS, 0),
    "the culprit and three others touch it": (unrolling.IN_THE_PASS, 3),
    "only three innocent commits touch it": (unrolling.ELSEWHERE, 3),
}


def run(folder):
    yield "| History | Kerneldrift, mean | Most | git bisect run, mean | Ratio |"
    yield "| --- | --- | --- | --- | --- |"
    for name, scenario in SCENARIOS.items():
        ours, gits = zip(*(_race(folder, seed, *scenario) for seed in SEEDS), strict=True)
        yield f"| {name} | {mean(ours):.1f} | {max(ours)} | {mean(gits):.1f} | {sum(ours) / sum(gits):.2f} |"
    yield from (
        "",
        "| A pass is named | Explained, mean | Most | Not explained, mean | Most more |",
    )
    yield "| --- | --- | --- | --- | --- |"
    for name, scenario in PASS_SCENARIOS.items():
        hinted, plain = zip(*(_by_pass(folder, seed, *scenario) for seed in SEEDS), strict=True)
        more = max(a - b for a, b in zip(hinted, plain, strict=True))
        yield f"| {name} | {mean(hinted):.1f} | {max(hinted)} | {mean(plain):.1f} | {more} |"


def _by_pass(folder, seed, culprits_file, innocents):
    shutil.rmtree(folder, ignore_errors=True)
    repository = Repository(folder / "llvm")
    culprit = unrolling.grow(repository, COMMITS, seed, culprits_file, innocents)
    return [
        unrolling.builds_to_find(culprit, Workspace(folder / name), repository, limits)
        for name, limits in (("explained", ""), ("unexplained", UNEXPLAINED))
    ]


def _race(folder, seed, culprits, naming, misleading, outside):
    shutil.rmtree(folder, ignore_errors=True)
    generator, repository = random.Random(seed), Repository(folder / "llvm")
    macros = ["Q1", "Q2", "Q3"][:culprits]
    places = generator.sample(range(COMMITS), culprits + misleading)
    guilty = {}
    for place in range(COMMITS + 1):
        role = places.index(place) if place in places else None
        if role is None:
            repository.outside() if generator.random() < outside else repository.commit()
            continue
        macro = macros[role % culprits]
        hint = repository.mention(KEY_OF[macro].partition(":")[2])
        if role < culprits:
            guilty[macro] = repository.toggle(macro, files=hint if role < naming else None)
        else:
            repository.commit(files=hint | {f"llvm/lib/IR/F{place}.cpp": ""})

    workspace = Workspace(folder / "work")
    # Unexplained, since only the culprits touch the front end, and its name would be a hint.
    track = repository.track(workspace, extra="max_builds = 99")
    workspace.configure(track, PROBE_KERNEL, UNEXPLAINED)
    workspace.run("collect")
    ours = builds_in(workspace.run("bisect"))
    assert {e["after"] for e in workspace.events() if e["exact"]} == set(guilty.values())

    steps = folder / "steps"
    for macro, culprit in guilty.items():
        repository.git("bisect", "start", "main", repository.root)
        repository.git(
            "bisect", "run", "sh", "-c", f"echo >>'{steps}'; ! grep -q {macro} {OPTIONS}"
        )
        assert repository.git("rev-parse", "refs/bisect/bad") == culprit
        repository.git("bisect", "reset")
    return ours, steps.read_text().count("\n")
