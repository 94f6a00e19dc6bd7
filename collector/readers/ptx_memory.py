"""What PTX instructions say of memory: widths and state spaces, scopes and orderings."""

import re
from collections import Counter
from functools import lru_cache

from kerneldrift.schema.atomics import ASSEMBLY_ATOMICS, Atomic, atomic_facts

ATOMIC_OPERATIONS = ("add", "inc", "dec", "min", "max", "and", "or", "xor", "cas", "exch")

_DIRECTIONS = {"ld": "load", "ldu": "load", "st": "store"}
_SPACES = ("global", "shared", "local", "const", "param")
_SCOPES = ("cta", "cluster", "gpu", "sys")
_ORDERINGS = ("relaxed", "acquire", "release", "acq_rel", "sc")
_PROXIES = ("alias", "async", "tensormap")
_MEMBAR_SCOPES = {"cta": "cta", "gl": "gpu", "sys": "sys"}
_TYPE = re.compile(r"\.[bsuf](\d{1,3})\b")
_VECTOR = re.compile(r"\.v(\d)\b")


def memory_facts(mnemonics: Counter[str]) -> dict[str, str]:
    accesses: Counter[str] = Counter()
    for mnemonic, count in mnemonics.items():
        if key := _access(mnemonic):
            accesses[key] += count
    atomics = atomic_facts(ASSEMBLY_ATOMICS, filter(None, map(_atomic, mnemonics)))
    return {key: str(count) for key, count in accesses.items()} | atomics


@lru_cache(maxsize=4096)
def _access(mnemonic: str) -> str | None:
    opcode, modifiers = _parts(mnemonic)
    space = _first(_SPACES, modifiers, "generic")
    if opcode not in _DIRECTIONS or space == "param" or not (match := _TYPE.search(mnemonic)):
        return None
    if opcode == "ldu" or "nc" in modifiers:
        space = "readonly"
    lanes = int(vector[1]) if (vector := _VECTOR.search(mnemonic)) else 1
    return f"accesses:{space}-{_DIRECTIONS[opcode]}:{lanes * int(match[1])}"


@lru_cache(maxsize=4096)
def _atomic(mnemonic: str) -> Atomic | None:
    """With the ISA's defaults filled in, so that to write one out is no change."""
    opcode, modifiers = _parts(mnemonic)
    scope = _first(_SCOPES, modifiers, "gpu")
    if opcode in ("atom", "red"):
        operation = _first(ATOMIC_OPERATIONS, modifiers, "other")
        return Atomic(operation, scope, _first(_ORDERINGS, modifiers, "relaxed"))
    if "proxy" in modifiers:  # It orders ways of reaching memory, and not threads.
        return Atomic("fence", "proxy", _first(_PROXIES, modifiers, ""))
    if opcode == "fence":
        return Atomic("fence", scope, _first(_ORDERINGS, modifiers, "acq_rel"))
    if opcode == "membar":
        return Atomic("fence", _MEMBAR_SCOPES[_first((*_MEMBAR_SCOPES,), modifiers, "gl")], "sc")
    if opcode in _DIRECTIONS and "volatile" in modifiers:
        return Atomic(_DIRECTIONS[opcode], "sys", "relaxed")
    if opcode in _DIRECTIONS and (ordering := _first(_ORDERINGS, modifiers, "")):
        return Atomic(_DIRECTIONS[opcode], scope, ordering)
    return None


def _parts(mnemonic: str) -> tuple[str, set[str]]:
    """The "cta" of `.shared::cta` is no scope."""
    opcode, *modifiers = mnemonic.split(".")
    return opcode, {modifier.partition("::")[0] for modifier in modifiers}


def _first(choices: tuple[str, ...], modifiers: set[str], default: str) -> str:
    return next((choice for choice in choices if choice in modifiers), default)
