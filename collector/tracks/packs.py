"""Looks after a clone's packs: checks that they are whole, and merges the small ones.

Each fetch adds a pack, and each pack slows git down. git's own remedies do not serve: `gc` rewrites
all of history, and `repack --geometric` fails in a partial clone on git 2.39.
"""

import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from kerneldrift.collector.tracks.git_command import run_git

MAX_PACKS = 50
_CHECKSUM_BYTES = 20
_BLOCK_BYTES = 2**20


def has_whole_packs(clone: Path) -> bool:
    """Whether each index still has its pack, to the last byte. It reads only their ends."""
    for index in clone.glob("objects/pack/pack-*.idx"):
        pack = index.with_suffix(".pack")
        # An index ends with its pack's checksum and then its own.
        expected = _last_bytes(index, 2 * _CHECKSUM_BYTES)[:_CHECKSUM_BYTES]
        if not (expected and pack.exists() and _last_bytes(pack, _CHECKSUM_BYTES) == expected):
            return False
    return True


def has_true_checksums(clone: Path) -> bool:
    """Whether each index and its pack end with the checksum of all that comes before."""
    indexes = clone.glob("objects/pack/pack-*.idx")
    files = (file for index in indexes for file in (index, index.with_suffix(".pack")))
    return all(_checksum(file) == _last_bytes(file, _CHECKSUM_BYTES) for file in files)


def merge_small_packs(clone: Path) -> None:
    """Drops no object, whether or not a ref reaches it. The caller holds the clone's lock."""
    folder = clone / "objects/pack"
    packs = sorted(folder.glob("pack-*.pack"), key=lambda pack: pack.stat().st_size)
    packs = [pack for pack in packs if pack.with_suffix(".idx").exists()]
    if len(packs) <= MAX_PACKS:
        return
    small = packs[: how_many_to_merge([pack.stat().st_size for pack in packs])]
    merged = _write_as_one(clone, small)
    for pack in small:
        if pack.stem not in merged:
            pack.with_suffix(".idx").unlink()  # git finds a pack by its index.
            for file in folder.glob(f"{pack.stem}.*"):
                file.unlink()
    run_git(clone, "pack-refs", "--all")


def how_many_to_merge(sizes: Sequence[int]) -> int:
    """Counts from the smallest. A large pack stays while it outweighs all the smaller together."""
    count = len(sizes)
    while count > len(sizes) // 2 and sizes[count - 1] > sum(sizes[: count - 1]):
        count -= 1
    return count


def _checksum(path: Path) -> bytes:
    digest, left = hashlib.sha1(usedforsecurity=False), path.stat().st_size - _CHECKSUM_BYTES
    with path.open("rb") as file:
        while left > 0 and (block := file.read(min(left, _BLOCK_BYTES))):
            digest.update(block)
            left -= len(block)
    return digest.digest()


def _last_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - count, 0))
        return file.read()


def _write_as_one(clone: Path, packs: Sequence[Path]) -> list[str]:
    """Returns the new pack's name, or several if the user's git limits their size."""
    names = []
    for pack in packs:
        listing = run_git(clone, "show-index", stdin=pack.with_suffix(".idx").read_bytes())
        names += [row.split()[1] for row in listing.splitlines()]
    drafts, folder = clone / "objects/merging", packs[0].parent
    shutil.rmtree(drafts, ignore_errors=True)
    drafts.mkdir()
    written = run_git(clone, "pack-objects", "-q", str(drafts / "pack"), stdin="\n".join(names))
    merged = [f"pack-{name}" for name in written.split()]
    is_partial = any(pack.with_suffix(".promisor").exists() for pack in packs)
    for name in merged:
        if is_partial:  # Without this mark, git takes the contents not yet fetched for damage.
            (folder / f"{name}.promisor").touch()
        for suffix in (".pack", ".idx"):
            (drafts / f"{name}{suffix}").replace(folder / f"{name}{suffix}")
    shutil.rmtree(drafts)
    return merged
