"""From [[kernels]] to the cells that they stand for."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from kerneldrift.collector.binaries.tools import ToolFinder
from kerneldrift.collector.kernels.built_in import builtin_kernels
from kerneldrift.collector.kernels.compile_commands import read_commands
from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.languages import with_languages
from kerneldrift.collector.kernels.listed import kernels_under, names_one_file
from kerneldrift.collector.kernels.sources import SourceReader
from kerneldrift.collector.matrix import Request, requests_for
from kerneldrift.collector.sdks.naming import sdk_named
from kerneldrift.jobs.config.sections import Config
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.wording import counted

_NOT_UTF8 = re.compile("[\ud800-\udfff]")
_OWN_KEYS = {"source", "compile_commands", "sdk", "launch"}


@dataclass(frozen=True)
class Program:
    """The files of one entry, which may use each other's modules and device code.

    `key` says where it was configured. Its owner is told the `notes` when it is first compiled.
    """

    kernels: Sequence[Kernel]
    key: str = ""
    notes: Sequence[str] = ()


def configured_programs(config: Config, folder: Path) -> list[Program]:
    builtin = builtin_kernels(config.matrix.extra_targets) if config.builtin_kernels else []
    programs = [Program([replace(k, runs_spirv=config.matrix.run_spirv)]) for k in builtin]
    find_sdk = cache(sdk_named)
    for index, section in enumerate(config.kernels):
        with _naming(key := f"kernels[{index}]"):
            if any(kernel.name == section.name for kernel in builtin):
                raise InputError(f"name: a built-in kernel is called '{section.name}'. Rename it.")
            source = section.compile_commands or section.source
            assert source
            entry = Kernel(
                source=source,
                base=folder,
                sdk=find_sdk(section.sdk, folder) if section.sdk else None,
                launch=section.launch.as_plain_data() if section.launch else None,
                **section.model_dump(exclude=_OWN_KEYS, exclude_none=True),
            )
            programs.append(program_of(entry, key, is_database=bool(section.compile_commands)))
    return programs


def program_of(entry: Kernel, key: str = "", *, is_database: bool) -> Program:
    """`entry.source` is a file, a folder, a glob, or else a compile_commands.json."""
    if not is_database and names_one_file(entry.source):
        if _NOT_UTF8.search(entry.source.name):
            raise InputError(f"{entry.source.name!a} is not a name in UTF-8. Rename the file.")
        return Program([entry], key)
    if entry.launch:
        raise InputError("launch: it times one file. Give that file a [[kernels]] of its own.")
    if not is_database:
        return _without_unusable(kernels_under(entry), key, [])
    commands, notes = read_commands(entry), []
    if commands.dropped:
        notes.append(f"{entry.name}: dropped these flags: {' '.join(commands.dropped)}")
    if commands.host_only:
        notes.append(f"{entry.name}: left out {counted(commands.host_only, 'file')} of host code")
    return _without_unusable(commands.kernels, key, notes)


def _without_unusable(kernels: Sequence[Kernel], key: str, notes: list[str]) -> Program:
    """One file's trouble must not stop the others."""
    usable = []
    for kernel in kernels:
        if problem := _problem_with(kernel.source):
            notes.append(f"left out {str(kernel.source)!a}: {problem}")
        else:
            usable.append(kernel)
    if not usable:
        raise InputError(notes[-1])
    return Program(usable, key, notes)


def _problem_with(source: Path) -> str | None:
    if _NOT_UTF8.search(str(source)):
        return "its name is not UTF-8"
    return None if source.is_file() and os.access(source, os.R_OK) else "it cannot be read"


def requests_of(
    programs: Sequence[Program], listed: Mapping[str, Collection[str]]
) -> list[Request]:
    """`listed` holds the headers that compilers have listed, by kernel."""
    reader, tools = SourceReader(listed), ToolFinder(cache_folder())
    requests: list[Request] = []
    for program in programs:
        with _naming(program.key):
            kernels = with_languages(program.kernels, reader)
            # Among several files, the compiler reports a bad one, and the rest go on.
            if len(kernels) == 1:
                _require_text(kernels[0], reader)
            requests += requests_for(kernels, reader, tools)
    return requests


def _require_text(kernel: Kernel, reader: SourceReader) -> None:
    snapshot = reader.snapshot(kernel)
    if not snapshot.files[snapshot.source].is_readable:
        raise InputError(
            f"{snapshot.source} is neither text nor bitcode. If it is UTF-16, save it as UTF-8."
        )


@contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}" if key else str(error)) from error
