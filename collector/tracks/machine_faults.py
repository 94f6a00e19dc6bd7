"""Recognises the failed builds that are certainly the machine's fault.

Any other failure is put down to the commit, subject to a control: `Track.still_builds`. Here are
only those that a control would miss, because they pass or because they depend on the commit.
"""

import re
import signal

from kerneldrift.collector.tracks.tool_versions import HOW_TO_GET

_STOPPING = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)
# A shell reports a signal as 128 more than its number.
_KILLED = {status for number in _STOPPING for status in (-number, 128 + number)}
# A compiler's error quotes the source, which may hold any of the words below.
_QUOTED_SOURCE = re.compile(r"^ *\d+ \| .*", re.MULTILINE)
# LLVM also says such things in warnings, and of packages that it can do without.
_FATAL = r"CMake Error at (?:(?!CMake ).){1,1000}?\(message\): "
_MORE_MEMORY = "If memory ran out, set $CMAKE_BUILD_PARALLEL_LEVEL to fewer jobs."

# The first group is the reason, and the value its remedy.
_FAULTS = {
    "(No space left on device|Disk quota exceeded)": "Free some space.",
    "(Killed signal terminated program|unable to execute command: Killed)": _MORE_MEMORY,
    "(terminated with signal 9|virtual memory exhausted|Cannot allocate memory)": _MORE_MEMORY,
    "(out of memory allocating|LLVM ERROR: out of memory)": _MORE_MEMORY,
    "(interrupted by user)": "Run it again.",
    r"(CMake [\d.]+ or higher is required)": HOW_TO_GET["cmake"],
    r"(Compatibility with CMake < [\d.]+ has been removed)": HOW_TO_GET["older cmake"],
    r"(Policy \w+ may not be set to OLD behavior)": HOW_TO_GET["older cmake"],
    r"(ninja version \S+ incompatible with build file)": HOW_TO_GET["ninja"],
    r"(No CMAKE_\w+_COMPILER could be found)": HOW_TO_GET["compiler"],
    _FATAL + r"((?:Host [\w ]+|libstdc\+\+) version \w+ be at least [\d.]*\d)": (
        HOW_TO_GET["compiler"]
    ),
    _FATAL + r"(Could NOT find Python\w*)": HOW_TO_GET["python"],
    _FATAL + r"(Could NOT find [\w-]+)": "Install it, or turn it off in build.cmake_args.",
}


def machine_fault(status: int, log: str) -> str | None:
    """The reason and its remedy, or None if the commit may be at fault."""
    # CMake wraps its messages.
    words = " ".join(_QUOTED_SOURCE.sub("", log).split())
    for pattern, remedy in _FAULTS.items():
        if found := re.search(pattern, words):
            return f"{found[1]}. {remedy}"
    return f"it was killed. {_MORE_MEMORY}" if status in _KILLED else None
