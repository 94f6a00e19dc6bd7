"""Asks a compiler which of the user's files a source includes, in the user's own folders."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from os.path import dirname, isabs, isfile, join, normpath, realpath
from pathlib import Path

from kerneldrift.collector.compilers.choice import compiler_for
from kerneldrift.collector.compilers.late_arguments import LateArguments
from kerneldrift.collector.compilers.running import run_confirmed
from kerneldrift.collector.compilers.toolchain import Toolchain, search_list
from kerneldrift.collector.kernels.preludes import PRELUDE_SOURCES
from kerneldrift.collector.kernels.sources import Snapshot
from kerneldrift.collector.matrix import Request
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.schema.errors import JobError

_WORD_OF_RULE = re.compile(r"(?:\\[ #]|\S)+")


def may_hide_headers(request: Request) -> bool:
    """Whether a file that is missing from the request could go unnoticed, and not be an error.

    Asking costs a tenth of a compile, so it is spared where each #include spells out its file.
    """
    origin = request.origin
    # An SDK's own header may include one of the user's, in place of another of its own.
    can_shadow = bool(request.sdk and origin.folders)
    return can_shadow or any(file.computes_includes for file in origin.files.values())


def unseen_headers(request: Request, toolchain: Toolchain, places: Places) -> set[str]:
    """Those that the request lacks, as paths from its source's folder.

    A compiler that fails here lists nothing, and will say why when it compiles the cell.
    """
    origin, invocation = request.origin, request.invocation
    if invocation.prelude:  # Only its folder matters here, for the headers that it stands in for.
        invocation = replace(invocation, prelude=str(PRELUDE_SOURCES / "cuda_runtime.h"))
    command = compiler_for(request.cell.language).header_listing(invocation)
    if not command or command[0] not in toolchain.programs:
        return set()
    # From the root, the user's folders are relative paths and the compiler's own are absolute.
    arguments = [*command[1:], *origin.flags_from("/"), f".{origin.source}"]
    try:
        settled = LateArguments(toolchain, invocation.target, places).settle(arguments)
        runnable = [toolchain.programs[command[0]], *settled]
        # A source can hang the preprocessor, so a second timeout is left for the compile to report.
        finished = run_confirmed(runnable, Path("/"), toolchain.limits, repeat_timeout=True)
    except JobError as error:
        raise JobError(f"cannot list the headers of {request.cell}: {error}") from error
    own_folders = [folder for folder in search_list(finished.stderr) if isabs(folder)]
    paths = _users_files(prerequisites(finished.stdout), own_folders, origin)
    return {
        _from_source(path, origin)
        for path in paths
        if normpath(path) not in origin.files and path.isprintable()
    }


def prerequisites(rule: str) -> list[str]:
    """The files in a rule for make, as clang escapes them."""
    words = _WORD_OF_RULE.findall(rule.partition("rule:")[2].replace("\\\n", " "))
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _users_files(listed: list[str], own_folders: list[str], origin: Snapshot) -> Iterator[str]:
    own = tuple(f"{spelt(folder)}/" for folder in own_folders for spelt in (normpath, realpath))
    for name in listed:
        if isabs(name):
            if not normpath(name).startswith(own):
                yield name
        elif isfile(f"/{name}"):
            yield f"/{name}"
        else:  # It is missing, so watch each place where it could turn up.
            yield from (join(folder, name) for folder in (dirname(origin.source), *origin.folders))


def _from_source(path: str, origin: Snapshot) -> str:
    folder = f"{dirname(origin.source)}/"
    # Kept as the compiler spelt it where possible, since ".." may pass through a symlink.
    return path.removeprefix(folder) if path.startswith(folder) else os.path.relpath(path, folder)
