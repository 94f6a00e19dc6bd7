"""How many warps of a kernel its registers let an NVIDIA multiprocessor hold at once."""

from kerneldrift.schema.judge.knowledge import for_processor

_QUARTERS = 4
_REGISTERS_OF_A_QUARTER = 16_384
_THREADS_OF_A_WARP = 32
_REGISTERS_AT_A_TIME = 8


def resident_warps(processor: str, registers: int) -> int | None:
    """None if the processor is not known. Shared memory or a block's size may allow fewer."""
    most: int | None = for_processor("most_warps", processor)
    if most is None:
        return None
    allotted = max(1, registers + -registers % _REGISTERS_AT_A_TIME)
    return min(most, _QUARTERS * (_REGISTERS_OF_A_QUARTER // (allotted * _THREADS_OF_A_WARP)))
