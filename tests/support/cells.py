"""Shorthand for configuring kernels, and for looking into what `facts --json` prints."""

import json

AMD, NVIDIA = "amdgcn-amd-amdhsa:gfx90a", "nvptx64-nvidia-cuda:sm_80"
# The quickest to compile for, since it has no back end.
PLAIN = {"targets": ["spir64"]}


def releases(*versions):
    return f"[tracks.r]\nreleases = {json.dumps(versions)}\n"


def entry(**keys):
    """A [[kernels]] called app, at O2 on the device unless the keys say otherwise."""
    keys = {"name": "app", "levels": ["O2"], "sides": ["device"]} | keys
    return "[[kernels]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())


def facts_of(cell, symbol):
    return {fact["key"]: fact["value"] for fact in cell["facts"] if fact["symbol"] == symbol}


def kernels_in(cell):
    marks = (fact for fact in cell["facts"] if fact["key"] == "entry-point")
    return [fact["symbol"] for fact in marks if fact["value"] == "true"]


def callees_of(cell, symbol):
    return [key.removeprefix("call:") for key in facts_of(cell, symbol) if key.startswith("call:")]


def cells_by_kernel(workspace, ref="r"):
    return {cell["kernel"]: cell for cell in workspace.json("facts", ref)["cells"]}


def outcomes(workspace, ref="r"):
    return {name: cell["outcome"] for name, cell in cells_by_kernel(workspace, ref).items()}
