"""Finds the launches that check one compiled cell of a built-in kernel."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from kerneldrift.collector.checking.launches import Launch
from kerneldrift.collector.kernels.references import (
    arguments,
    arrays,
    atomics,
    bits,
    booleans,
    conversions,
    features,
    has_launches,
    instructions,
    loops,
    moves,
    native,
    openmp,
    tiles,
    vectors,
    written,
    written_arithmetic,
)
from kerneldrift.collector.kernels.references.inputs import THREADS
from kerneldrift.collector.kernels.references.memory import References
from kerneldrift.collector.kernels.references.tolerances import FLUSHING, IEEE, OPENCL, Rules
from kerneldrift.schema.results import Facts, is_entry_point

_saxpy, _clamp_ratio = written_arithmetic.saxpy, written_arithmetic.clamp_ratio

# By the names in builtin/index.toml. Those for HIP serve CUDA too, since the sources are the same.
_WRITTEN: dict[str, Callable[[], list[Launch]]] = {
    "opencl-saxpy": partial(_saxpy, OPENCL),
    "opencl-non-uniform": partial(_saxpy, OPENCL),
    "opencl-uniform": partial(_saxpy, OPENCL),
    "opencl-kernel-call": written.kernel_call,
    "opencl-aggregates": written.opencl_aggregates,
    "opencl-address-spaces": written.address_spaces,
    "opencl-work-group-size": written.work_group_size,
    "opencl-float-default": partial(_clamp_ratio, OPENCL),
    "opencl-ieee-off": partial(_clamp_ratio, OPENCL, nans=False),
    "opencl-flush-denormals": partial(_clamp_ratio, OPENCL),
    "opencl-fast-math": partial(_clamp_ratio, OPENCL, edges=False),
    "opencl-atomics": written.opencl_atomics,
    "opencl-reduce": written_arithmetic.block_sum,
    "opencl-wave64": written_arithmetic.block_sum,
    "opencl-helpers": written_arithmetic.helpers,
    "opencl-pressure": written_arithmetic.pressure,
    "opencl-half": written_arithmetic.blend_pairs,
    "hip-tiled": written_arithmetic.tiled,
    "hip-saxpy": partial(_saxpy, IEEE),
    "hip-template-shared": written.template_shared,
    "hip-aggregates": written.offload_aggregates,
    "hip-lambda": written.captures,
    "hip-debug-info": written.debug_info,
    "hip-globals": written.global_variables,
    "hip-launch-bounds": written.launch_bounds,
    "hip-atomics": written.offload_atomics,
    "hip-float-atomics": written.float_atomics,
    "hip-unsafe-atomics": written.float_atomics,
    "hip-helpers": written_arithmetic.helpers,
    "hip-float-default": partial(_clamp_ratio, IEEE),
    "hip-flush-denormals": partial(_clamp_ratio, FLUSHING),
    "c-amdgpu-kernel": written.kernel_attribute,
    "c-nvptx-kernel": written.kernel_attribute,
    "c-device-kernel": written.kernel_attribute,
}
_REGIONS = {
    "openmp-fill": cache(openmp.fill),
    "openmp-simd": cache(openmp.simd),
    "openmp-teams": cache(openmp.teams),
    "openmp-declare-target": cache(openmp.declare_target),
}


def launches_of(kernel_name: str, language: str, facts: Facts) -> list[Launch]:
    """At most one for each entry point of the cell. Their arrays are shared: do not change them."""
    if not has_launches(kernel_name):
        return []
    entries = [symbol for symbol, own in facts.items() if is_entry_point(own)]
    family = kernel_name.partition("-family-")[2]
    # Overflow and NaN are what the inputs are for.
    with np.errstate(all="ignore"):
        if family:
            rules = OPENCL if language == "opencl" else IEEE
            found = [_of_member(family, entry, rules) for entry in entries]
        elif kernel_name in _REGIONS:
            found = [openmp.launch_of(e, facts[e], _REGIONS[kernel_name]()) for e in entries]
        else:
            found = [_of_function(kernel_name, entry) for entry in entries]
    return [launch for launch in found if launch]


@cache
def _families(rules: Rules) -> Mapping[str, References]:
    return {
        "accesses": moves.REFERENCES,
        "arguments": arguments.REFERENCES,
        "arrays": arrays.REFERENCES,
        "atomics": atomics.REFERENCES,
        "bits": bits.REFERENCES,
        "booleans": booleans.REFERENCES,
        "conversions": conversions.references(rules),
        "features": features.REFERENCES,
        "instructions": instructions.REFERENCES,
        "loops": loops.REFERENCES,
        "native": native.REFERENCES,
        "signatures": moves.REFERENCES,
        "tiles": tiles.REFERENCES,
        "vectors": vectors.references(rules),
    }


@cache
def _of_member(family: str, name: str, rules: Rules) -> Launch | None:
    for pattern, reference in _families(rules)[family].items():
        # A name that starts with an underscore is the compiler's own twin of a kernel.
        if not name.startswith("_") and (match := re.fullmatch(pattern, name)):
            return Launch(name, (THREADS,), (THREADS,), reference(*match.groups()))
    return None


@cache
def _of_function(kernel_name: str, symbol: str) -> Launch | None:
    launches = _WRITTEN.get(kernel_name.replace("cuda-", "hip-"), list)()
    name = _unmangled(symbol)
    return next(
        (replace(launch, entry=symbol) for launch in launches if launch.entry == name), None
    )


def _unmangled(symbol: str) -> str:
    """The bare name of a function that is in no namespace."""
    mangled = re.fullmatch(r"_Z(\d+)(.*)", symbol)
    return mangled[2][: int(mangled[1])] if mangled else symbol
