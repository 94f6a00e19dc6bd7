"""Reads kernels from a compile_commands.json, as CMake and Bear write it."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kerneldrift.collector.kernels.build_flags import Translated, translate
from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.languages import OFFLOAD_DIRECTIVE, language_of
from kerneldrift.collector.kernels.listed import MAX_FILES
from kerneldrift.collector.kernels.response_files import expanded, split_command, text_of
from kerneldrift.schema.errors import InputError

MAX_FILE_BYTES = 128 * 2**20


@dataclass
class Commands:
    """`host_only` counts the files that were left out, since they are built for no device."""

    kernels: list[Kernel] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    host_only: int = 0


@dataclass(frozen=True)
class _Command:
    source: Path
    translated: Translated

    @property
    def is_for_device(self) -> bool:
        """GCC offloads OpenMP's target regions without being asked."""
        if self.translated.is_for_device or not self.translated.has_openmp:
            return self.translated.is_for_device
        is_at_hand = language_of(self.source) and self.source.is_file()
        return bool(is_at_hand and OFFLOAD_DIRECTIVE.search(self.source.read_bytes()))


def read_commands(entry: Kernel) -> Commands:
    """`entry.source` is the database, or the folder that has it. The entry's own settings win."""
    path = entry.source / "compile_commands.json" if entry.source.is_dir() else entry.source
    try:
        return _read(path, entry)
    except InputError as error:
        raise InputError(f"compile_commands: {path}: {error}") from error


def _read(path: Path, entry: Kernel) -> Commands:
    commands = [_command(item, number, path, entry) for number, item in enumerate(_load(path), 1)]
    on_device = [command for command in commands if command.is_for_device]
    if not on_device and (entry.targets or entry.language):
        on_device = [c for c in commands if entry.language or language_of(c.source)]
    if not on_device:
        raise InputError("no command compiles for a GPU. Set 'targets' to watch its files anyway.")
    if len(on_device) > MAX_FILES:
        raise InputError(f"it has over {MAX_FILES:,} GPU sources. Use a part of it.")
    for command in on_device:
        if not command.source.is_file():
            raise InputError(
                f"it names {command.source}, which does not exist. Generate the file, or write "
                "the database again."
            )
    dropped = {flag for command in on_device for flag in command.translated.dropped}
    left_out = {c.source for c in commands} - {c.source for c in on_device}
    return Commands(list(_kernels(on_device, entry)), sorted(dropped), len(left_out))


def _kernels(commands: Sequence[_Command], entry: Kernel) -> Iterator[Kernel]:
    """A file that is built several times is one kernel for each set of flags."""
    top = Path(os.path.commonpath({command.source.parent for command in commands}))
    alike: dict[tuple[Path, str, tuple[str, ...]], list[str]] = {}
    for command in commands:
        found = command.translated
        alike.setdefault((command.source, found.language, found.flags), []).extend(found.targets)
    builds: Counter[Path] = Counter()
    for (source, language, flags), targets in alike.items():
        builds[source] += 1
        suffix = f"#{builds[source]}" if builds[source] > 1 else ""
        yield replace(
            entry,
            name=f"{entry.name}/{source.relative_to(top).as_posix()}{suffix}",
            source=source,
            language=entry.language or language,
            targets=entry.targets or list(dict.fromkeys(targets)),
            flags=[*flags, *entry.flags],
        )


def _load(path: Path) -> list[object]:
    remedy = "CMake writes one with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON."
    try:
        document = json.loads(text_of(path, MAX_FILE_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"it is not JSON: {error}. {remedy}") from error
    if not (isinstance(document, list) and document):
        raise InputError(
            f"it is {'empty' if document == [] else 'not a list of commands'}. {remedy}"
        )
    return document


def _command(item: object, number: int, path: Path, entry: Kernel) -> _Command:
    try:
        if not isinstance(item, dict):
            raise InputError("it is not an object with 'directory', 'file' and 'command'.")
        folder = path.parent / _text_in(item, "directory")
        source = Path(os.path.normpath(folder / _text_in(item, "file")))
        words = list(expanded(_words_in(item), folder))
        parts = entry.sdk.parts if entry.sdk else frozenset()
        return _Command(source, translate(words, source, str(folder), parts))
    except InputError as error:
        raise InputError(f"entry {number}: {error}") from error


def _text_in(item: dict[str, object], key: str) -> str:
    if not isinstance(value := item.get(key), str) or not value or "\0" in value:
        raise InputError(f"'{key}' is missing, or is not text.")
    return value


def _words_in(item: dict[str, object]) -> list[str]:
    if "arguments" not in item and "command" not in item:
        raise InputError("it has neither 'command' nor 'arguments'.")
    words = item["arguments"] if "arguments" in item else split_command(_text_in(item, "command"))
    if not (isinstance(words, list) and words and all(isinstance(word, str) for word in words)):
        raise InputError("'arguments' is not a list of words.")
    if "\0" in "".join(words):
        raise InputError("an argument holds a NUL.")
    return words
