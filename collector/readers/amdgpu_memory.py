"""What AMDGPU instructions say of memory: widths and address spaces, and scopes.

Ordering is mostly a matter of waits, which say nothing by themselves. What does show is the cache
control that a release or an acquire needs, and on gfx942 and from gfx12 the scope of an access.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from kerneldrift.schema.atomics import ASSEMBLY_ATOMICS, Atomic, atomic_facts

_ACCESS = re.compile(
    r"(global|flat|buffer|scratch|ds|s|s_buffer)_(load|store|read|write)(2|_2addr)?"
    r"(?:st64|_stride64)?(?:_d16(?:_hi)?)?"
    r"_(?:[biu](\d{1,3})|[su]?(byte|short|dword)(?:x(\d\d?))?)(?:_d16(?:_hi)?)?$"
)
_SPACES = {"ds": "shared", "s": "scalar", "s_buffer": "scalar"}
_BITS = {"byte": 8, "short": 16, "dword": 32}
# An instruction that writes scalar registers, and the address that it reads if it is a load.
_SCALAR = re.compile(
    r"(s_(?!cmp|bitcmp|setpc)\w+)\s+s\[?(\d{1,3})(?::(\d{1,3})\])?(?:,\s*s\[(\d{1,3}):)?"
)

_SYNCHRONISES = re.compile(
    r"(?:global|flat|buffer)_(?:atomic_|inv|wb|gl[01]_inv|(?:load|store)_.* (?:sc[01]|scope:))"
)
_SCOPED_ACCESS = re.compile(r"(?:global|flat|buffer)_(load|store)_")
_ATOMIC = re.compile(r"\w+_atomic_(?:pk_)?(?:[suf](?=m))?(cmpswap|swap|[a-z]+)")
_OPERATIONS = {"cmpswap": "cas", "swap": "exch"}
_FIXED_FENCES = {
    "buffer_gl0_inv": Atomic("fence", "workgroup", "acquire"),
    "buffer_gl1_inv": Atomic("fence", "agent", "acquire"),
    "buffer_wbinvl1": Atomic("fence", "agent", "acquire"),
    "buffer_wbinvl1_vol": Atomic("fence", "agent", "acquire"),
    "buffer_invl2": Atomic("fence", "system", "acquire"),
}
_FENCE_ORDERINGS = {
    "buffer_inv": "acquire",
    "buffer_wbl2": "release",
    "global_inv": "acquire",
    "global_wb": "release",
    "global_wbinv": "acq_rel",
}
# By the modifiers, in which a later entry overrides an earlier.
_SCOPES = {
    "sc0": "workgroup",
    "sc1": "agent",
    "sc0 sc1": "system",
    "SCOPE_SE": "shader-engine",
    "SCOPE_DEV": "agent",
    "SCOPE_SYS": "system",
}
_HAS_SCOPE_BITS = re.compile(r"gfx9(?:[45]\d|-4-generic)")
_HAS_SCOPE_OPERAND = re.compile(r"gfx1[2-9]")


def access_facts(
    mnemonics: Counter[str], instructions: Sequence[str], *, is_kernel: bool
) -> dict[str, str]:
    accesses: Counter[str] = Counter()
    of_arguments = Counter(_argument_loads(instructions) if is_kernel else ())
    for mnemonic, count in (mnemonics - of_arguments).items():
        if key := _access(mnemonic):
            accesses[key] += count
    return {key: str(count) for key, count in accesses.items()}


def scope_facts(instructions: Sequence[str], target: str) -> dict[str, str]:
    found = (_atomic(line, target) for line in filter(_SYNCHRONISES.match, instructions))
    return atomic_facts(ASSEMBLY_ATOMICS, filter(None, found))


@lru_cache(maxsize=4096)
def _access(mnemonic: str) -> str | None:
    if not (match := _ACCESS.match(mnemonic)):
        return None
    space, verb, is_pair, bits, unit, units = match.groups()
    width = int(bits or _BITS[unit] * int(units or 1)) * (2 if is_pair else 1)
    direction = "load" if verb in ("load", "read") else "store"
    return f"accesses:{_SPACES.get(space, space)}-{direction}:{width}"


def _argument_loads(instructions: Sequence[str]) -> Iterator[str]:
    """Those through a pointer that the kernel was launched with, rather than one that it made."""
    written: set[int] = set()
    for match in filter(None, map(_SCALAR.match, instructions)):
        mnemonic, first, last, address = match.groups()
        if address and mnemonic.startswith("s_load") and int(address) not in written:
            yield mnemonic
        written.update(range(int(first), int(last or first) + 1))


def _atomic(line: str, target: str) -> Atomic | None:
    mnemonic = line.split(maxsplit=1)[0]
    scope = next((scope for word, scope in reversed(_SCOPES.items()) if word in line), None)
    if mnemonic in _FENCE_ORDERINGS:
        # gfx90a writes back for the whole system, and has no modifier to say so.
        plain = "system" if mnemonic == "buffer_wbl2" else "compute-unit"
        return Atomic("fence", scope or plain, _FENCE_ORDERINGS[mnemonic])
    if access := _SCOPED_ACCESS.match(mnemonic):
        return Atomic(access[1], scope or "compute-unit")
    if not (match := _ATOMIC.match(mnemonic)):
        return _FIXED_FENCES.get(mnemonic)
    operation = _OPERATIONS.get(match[1], match[1])
    if _HAS_SCOPE_OPERAND.search(target):
        return Atomic(operation, scope or "compute-unit")
    if _HAS_SCOPE_BITS.search(target):  # On an atomic, sc0 only asks for the old value.
        return Atomic(operation, "system" if " sc1" in line else "agent")
    return None
