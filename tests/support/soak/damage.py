"""Damages a file in a folder, as a power cut or a careless clean-up would."""

import re
from collections import defaultdict


def _garbled(content):
    """In its second quarter, so that its size and both its ends are as they were."""
    quarter = len(content) // 4
    return content[:quarter] + b"\xff" * quarter + content[2 * quarter :]


DAMAGES = {
    "deleted": None,
    "emptied": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "garbled": _garbled,
}


def damage(file, how):
    content, mode = file.read_bytes(), file.stat().st_mode
    file.unlink()  # git's packs are read-only.
    if change := DAMAGES[how]:
        file.write_bytes(change(content))
        file.chmod(mode)


def files_by_kind(folder):
    """Files whose paths differ only in hashes are of one kind. The newest of each comes first."""
    kinds = defaultdict(list)
    for file in folder.rglob("*"):
        if file.is_file() and "hooks" not in file.parts and file.suffix != ".lock":
            kinds[re.sub(r"[0-9a-f]{16,}|\d+", "*", str(file.relative_to(folder)))].append(file)
    return {
        kind: sorted(files, key=lambda file: -file.stat().st_mtime_ns)
        for kind, files in sorted(kinds.items())
    }


def damage_at_random(folder, generator):
    """Each kind is as likely, and new files more than old. Returns what was done, if anything."""
    # Drawn first, so that what the folder holds does not shift the later draws.
    kind, age, how = generator.random(), generator.random() ** 3, generator.choice(list(DAMAGES))
    if not (kinds := list(files_by_kind(folder).values())):
        return []
    files = kinds[int(kind * len(kinds))]
    file = files[int(age * len(files))]
    damage(file, how)
    return [f"{how} {file.relative_to(folder.parent)}"]
