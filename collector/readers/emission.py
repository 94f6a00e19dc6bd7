"""Finds the kernels that are sound in the IR, and that the back end has lost or spoilt."""

import re
from collections.abc import Mapping
from functools import cache

from kerneldrift.collector.readers.call_graph import CallGraph
from kerneldrift.collector.readers.ir_bodies import surely_stores
from kerneldrift.collector.readers.ir_module import parse_module
from kerneldrift.schema.code import CODE, parse_code
from kerneldrift.schema.emission import (
    AS_A_FUNCTION,
    EMITTED,
    NOT_AT_ALL,
    WITHOUT_A_CALLEE,
    WITHOUT_METADATA,
    WITHOUT_WORK,
)
from kerneldrift.schema.results import ASSEMBLY, IR, MODULE, Facts

_KERNEL_CONVENTIONS = {"amdgcn": "amdgpu_kernel", "nvptx": "ptx_kernel", "spir": "spir_kernel"}
# A back end may spell any other name in a way of its own.
_PLAIN_NAME = re.compile(r"[\w$]+", re.ASCII)
_NEED_NOT_BE_EMITTED = ("internal", "private", "available_externally")
# A trap and the end. SPIR-V has no trap, and its stores are not counted apart.
_MOST_IDLE_INSTRUCTIONS = {"amdgcn": 2, "nvptx": 2, "spir": 1}
_TOTAL = "instructions:total"


def mark_spoilt_kernels(facts: Facts, family: str, ir: str) -> None:
    """`facts` are those of the IR and of its assembly."""
    module, calls = cache(lambda: parse_module(ir)), cache(lambda: CallGraph(facts, IR))

    def stores(kernel: str) -> bool:
        reached = filter(None, map(module().functions.get, calls().reached_from(kernel)))
        return surely_stores([line for function in reached for line in function.body or ()])

    dropped = {name for name, found in facts.items() if _is_dropped(name, found)}
    emitted_calls = cache(lambda: CallGraph(facts, ASSEMBLY))

    for name, found in facts.items():
        if not (_must_be_emitted(found, family) and _PLAIN_NAME.fullmatch(name)):
            continue
        if name in dropped:
            found[EMITTED] = NOT_AT_ALL
        elif not is_launchable(found) and _marks_kernels(facts, family):
            found[EMITTED] = AS_A_FUNCTION
        elif _lacks_metadata(found):
            found[EMITTED] = WITHOUT_METADATA
        elif dropped and dropped.intersection(emitted_calls().reached_from(name)):
            found[EMITTED] = WITHOUT_A_CALLEE
        elif _is_idle(found, family) and stores(name):
            found[EMITTED] = WITHOUT_WORK


def is_launchable(facts: Mapping[str, str]) -> bool:
    """By what the assembly says of a function."""
    is_entry = "entry" in (facts.get("ptx-kind"), facts.get("spirv-kind"))
    return is_entry or any(key.startswith("descriptor:") for key in facts)


def _must_be_emitted(facts: Mapping[str, str], family: str) -> bool:
    is_annotated = family == "nvptx" and facts.get("annotation:kernel") == "1"
    is_kernel = is_annotated or facts.get("calling-convention") == _KERNEL_CONVENTIONS[family]
    return is_kernel and "body" in facts and facts["linkage"] not in _NEED_NOT_BE_EMITTED


def _is_dropped(name: str, facts: Mapping[str, str]) -> bool:
    """Whether the IR defines a function, and the assembly does not."""
    is_defined = "body" in facts and facts["linkage"] != "available_externally"
    is_emitted = is_defined and ASSEMBLY in parse_code(facts.get(CODE))
    return is_defined and not is_emitted and bool(_PLAIN_NAME.fullmatch(name))


def _lacks_metadata(facts: Mapping[str, str]) -> bool:
    """AMD's runtime finds a kernel by its entry in the metadata, which names its descriptor."""
    if not any(key.startswith("descriptor:") for key in facts):
        return False
    has_entry = any(key.startswith("kernel-metadata:") for key in facts)
    return not has_entry or "kernel-metadata:symbol" in facts


def _marks_kernels(facts: Facts, family: str) -> bool:
    """AMDGPU has descriptors only for HSA."""
    return family != "amdgcn" or "amdhsa" in facts[MODULE].get("assembly-target", "")


def _is_idle(facts: Mapping[str, str], family: str) -> bool:
    if int(facts[_TOTAL]) > _MOST_IDLE_INSTRUCTIONS[family]:
        return False
    return not any(key.startswith("instructions:") and key != _TOTAL for key in facts)
