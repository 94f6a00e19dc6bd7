"""How many warps of a kernel its registers let an NVIDIA multiprocessor hold at once."""

from kerneldrift.schema.judge.knowledge import TABLES, matches

_QUARTERS = 4
_REGISTERS_OF_A_QUARTER = 16_384
_THREADS_OF_A_WARP = 32
_REGISTERS_AT_A_TIME = 8


def resident_warps(processor: str, registers: int) -> int | None:
    """None if the processor is not known. Shared memory or a block's size may allow fewer."""
    limits = (n for glob, n in TABLES["most_warps"].items() if matches(processor, [glob]))
    if not (most := next(limits, 0)):
        return None
    allotted = max(1, registers + -registers % _REGISTERS_AT_A_TIME)
    return min(most, _QUARTERS * (_REGISTERS_OF_A_QUARTER // (allotted * _THREADS_OF_A_WARP)))
