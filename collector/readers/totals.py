"""Adds to each entry point's facts those of the functions that it reaches.

Otherwise a kernel that only calls its twin would seem to have lost all its work.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from kerneldrift.collector.readers.call_graph import CallGraph
from kerneldrift.collector.readers.ptxas import read_ptxas
from kerneldrift.schema.atomics import ASSEMBLY_ATOMICS, IR_ATOMICS, merge_atomics
from kerneldrift.schema.results import ASSEMBLY, IR, UNKNOWN, Facts, is_entry_point

# By the start of their keys. AMDGPU's back end includes callees in registers, scratch and shared
# memory. Where ptxas includes one in a kernel's stack and code, it gives it none of its own.
_SUMMED_EVERYWHERE = ("instructions:", "accesses:", "resource:code-size")
_SUMMED = {
    "nvptx": (*_SUMMED_EVERYWHERE, "resource:shared-memory", "ptxas:code-size", "ptxas:spill-")
}
_STACKED = {"nvptx": ("resource:scratch", "ptxas:stack")}
_NEXT_KERNEL = "Compiling entry function '"


def add_totals(facts: Facts, family: str, ptxas_report: str) -> None:
    kernels = [name for name, found in facts.items() if is_entry_point(found)]
    if not kernels:
        return
    in_ir, in_assembly = CallGraph(facts, IR), CallGraph(facts, ASSEMBLY)
    copies = _copies_by_kernel(ptxas_report)
    # Kept apart until all are known, since one kernel may call another.
    totals = {}
    for kernel in kernels:
        own_copies = copies.get(kernel, {})
        reached = {
            name: facts[name] | own_copies[name] if name in own_copies else facts[name]
            for name in in_assembly.reached_from(kernel)
        }
        totals[kernel] = _atomics((facts[name] for name in in_ir.reached_from(kernel)), IR_ATOMICS)
        if len(reached) > 1:
            totals[kernel] |= _atomics(reached.values(), ASSEMBLY_ATOMICS)
            totals[kernel] |= _sums(reached.values(), _SUMMED.get(family, _SUMMED_EVERYWHERE))
            for key in facts[kernel].keys() & _STACKED.get(family, ()):
                frames = {name: int(found.get(key, 0)) for name, found in reached.items()}
                totals[kernel][key] = str(in_assembly.deepest_stack(frames))
            if _awaits_linking(reached.values()):
                totals[kernel] |= _linked_shared_memory(facts[kernel] | totals[kernel])
    for kernel, total in totals.items():
        facts[kernel] |= total


def _copies_by_kernel(report: str) -> dict[str, Facts]:
    """ptxas compiles a function anew for each kernel that calls it, and it may spill in one."""
    return {
        section.partition("'")[0]: {
            name: {key: value for key, value in found.items() if key != "ptxas:code-size"}
            for name, found in read_ptxas(section).items()
        }
        for section in report.split(_NEXT_KERNEL)[1:]
    }


def _sums(reached: Iterable[Mapping[str, str]], keys: tuple[str, ...]) -> dict[str, str]:
    return {
        key: UNKNOWN if UNKNOWN in values else str(sum(map(int, values)))
        for key, values in _values_by_key(reached, keys).items()
    }


def _atomics(reached: Iterable[Mapping[str, str]], prefix: str) -> dict[str, str]:
    return {key: merge_atomics(values) for key, values in _values_by_key(reached, prefix).items()}


def _values_by_key(
    reached: Iterable[Mapping[str, str]], prefixes: str | tuple[str, ...]
) -> dict[str, list[str]]:
    values = defaultdict(list)
    for found in reached:
        for key, value in found.items():
            if key.startswith(prefixes):
                values[key].append(value)
    return values


def _awaits_linking(reached: Iterable[Mapping[str, str]]) -> bool:
    """Only in relocatable code does ptxas keep a callee apart from its kernel."""
    return sum("ptxas:code-size" in found for found in reached) > 1


def _linked_shared_memory(kernel: Mapping[str, str]) -> dict[str, str]:
    """ptxas leaves it to the linker to place shared arrays, so the PTX's own total stands in."""
    declared = kernel.get("resource:shared-memory", "0")
    return {"ptxas:shared-memory": declared} if declared != "0" else {}
