"""A disk that can fill: a small tmpfs, or where none can be mounted, a limit on files' sizes."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Disk:
    folder: Path
    is_mounted: bool

    @contextmanager
    def leaving(self, room):
        """Yields the limit on a file's size that has to stand in for it, if any."""
        if not self.is_mounted:
            yield room
            return
        ballast = self.folder / "ballast"
        with ballast.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.folder).free - room)
        try:
            yield None
        finally:
            ballast.unlink()


@contextmanager
def small_disk(folder):
    folder.mkdir(parents=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
    is_mounted = (
        bool(shutil.which("mount")) and not subprocess.run(mount, capture_output=True).returncode
    )
    try:
        yield Disk(folder, is_mounted)
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)
