"""A history in which one commit makes the optimiser unroll a loop, and so use more registers."""

import random

from tests.support.cells import AMD, entry
from tests.support.repository import builds_in

KERNEL = """
kernel void sum(global float4 *out, global const float4 *in) {
  int t = get_global_id(0);
  float4 total = 0;
  for (int k = 0; k < 16; k++) total += in[k * 256 + t] * in[k * 256 + t + 64];
  out[t] = total;
}
"""
SWITCH = "-mllvm=-unroll-count=1"
IN_THE_PASS = "llvm/lib/Transforms/Scalar/LoopUnrollPass.cpp"
ELSEWHERE = "llvm/lib/Support/Defaults.cpp"


def grow(repository, commits, seed, culprits_file, innocents_in_the_pass=0):
    """Returns the culprit."""
    repository.root = repository.toggle(SWITCH)
    guilty, *innocent = random.Random(seed).sample(range(commits), 1 + innocents_in_the_pass)
    folders = ("Transforms/Scalar", "Target/AMDGPU", "CodeGen", "Analysis", "IR")
    for place in range(commits):
        if place == guilty:
            culprit = repository.toggle(SWITCH, files={culprits_file: f"// {place}\n"})
        else:
            other = f"llvm/lib/{folders[place % len(folders)]}/F{place}.cpp"
            repository.commit(files={IN_THE_PASS if place in innocent else other: f"// {place}\n"})
    return culprit


def builds_to_find(culprit, workspace, repository, *sections):
    workspace.write("sum.cl", KERNEL)
    track = repository.track(workspace, extra="max_builds = 99")
    workspace.configure(track, entry(source="sum.cl", targets=[AMD]), *sections)
    workspace.run("collect")
    builds = builds_in(workspace.run("bisect"))
    assert {event["culprit"]["commit"] for event in workspace.events()} == {culprit}
    return builds
