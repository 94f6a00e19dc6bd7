"""Tells when a compiler has run away with the machine's memory.

The system would end it, or some other process, in a way that looks like a fault of the machine.
A limit on address space would not do, since a sanitized build reserves terabytes.
"""

import os
from pathlib import Path

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
MOST_BYTES = max(4 * 2**30, os.sysconf("SC_PHYS_PAGES") * _PAGE_BYTES // 2)


def takes_too_much_memory(pid: int) -> bool:
    return _resident_bytes(pid) > MOST_BYTES


def _resident_bytes(pid: int) -> int:
    """With its descendants', such as those of a driver or a wrapper."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # It has just ended.
        return 0
    return pages * _PAGE_BYTES + sum(_resident_bytes(int(child)) for child in children)
