"""Builds a checked-out revision into a toolchain folder."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from kerneldrift.collector.process import run_logged
from kerneldrift.collector.tracks.recipe import DEFAULTS, Recipe
from kerneldrift.collector.tracks.track import BuildFailed, Programs
from kerneldrift.schema.errors import InputError, JobError

_LOCK = "lock"
_ABANDONED_SECONDS = 30 * 86400
# A rough guess at the room that a first build takes, against its work tree.
_FIRST_BUILD_TO_SOURCE = 3
_LOG_TAIL_BYTES = 8000
_LOG_SEARCHED_BYTES = 2**20
_MACHINE_FAULT = re.compile("|".join(DEFAULTS["machine_faults"]))


@dataclass(frozen=True)
class BuildLimits:
    hours: float
    min_free_bytes: float


class BuildFolder:
    """The fixed folders in which one recipe is built, so that Ninja and ccache can reuse work."""

    def __init__(self, folder: Path, recipe: Recipe, limits: BuildLimits) -> None:
        self.folder = folder
        self.source = folder / "source"
        self._build = folder / "build"
        self._log = folder / "build.log"
        self._recipe = recipe
        self._limits = limits
        self.lock = FileLock(folder / _LOCK)

    def make_room(self) -> None:
        """Removes the trees of recipes that nobody builds any more, and checks what is free."""
        for log in self.folder.parent.glob(f"*/{self._log.name}"):
            if time.time() - log.stat().st_mtime > _ABANDONED_SECONDS and log != self._log:
                with suppress(Timeout), FileLock(log.parent / _LOCK).acquire(blocking=False):
                    for tree in (self.source, self._build):
                        shutil.rmtree(log.parent / tree.name, ignore_errors=True)
        self._require(self._limits.min_free_bytes)

    def _require(self, needed: float) -> None:
        if (free := shutil.disk_usage(self.folder).free) < needed:
            raise JobError(
                f"{self.folder} has {free / 2**30:.1f} GB free, and a build needs "
                f"{needed / 2**30:.1f}. Free some space, or lower limits.toolchain_cache_gb."
            )

    def build(self, commit: str, prefix: Path) -> None:
        if not self._recipe.command:
            size = sum(path.lstat().st_size for path in self.source.rglob("*"))
            self._require(size * (1 if self._build.exists() else _FIRST_BUILD_TO_SOURCE))
        self._log.write_bytes(b"")
        if self._recipe.command:
            values = {"{commit}": commit, "{source}": str(self.source), "{prefix}": str(prefix)}
            placeholder = re.compile("|".join(map(re.escape, values)))
            self._run([placeholder.sub(lambda m: values[m[0]], a) for a in self._recipe.command])
        else:
            self._build_with_one_clean_retry()
            self._copy_out(prefix)
        if not programs_in(prefix)["clang"].is_file():
            raise BuildFailed(f"{self._log_tail()}\nThe build succeeded but left no bin/clang.")

    def files_read(self) -> set[str]:
        """The source files that Ninja knows the last build to depend on."""
        if self._recipe.command:
            return set()
        targets = [*self._recipe.ninja_targets, "build.ninja"]
        found = set()
        for tool in (["deps"], ["inputs", *targets]):
            command = ["ninja", "-C", str(self._build), "-t", *tool]
            listing = subprocess.run(command, capture_output=True, check=False).stdout
            found |= {line.strip(b" '") for line in set(listing.splitlines())}
        paths = (Path(os.path.normpath(self._build / os.fsdecode(line))) for line in found)
        return {
            p.relative_to(self.source).as_posix() for p in paths if p.is_relative_to(self.source)
        }

    def _build_with_one_clean_retry(self) -> None:
        for tool in ("cmake", "ninja"):
            if not shutil.which(tool):
                raise JobError(f"{tool} is not on PATH. Install it, or give the track a 'command'.")
        if self._build.exists():
            try:
                self._configure_and_make()
                return
            except BuildFailed:
                shutil.rmtree(self._build)
                self._log.write_bytes(b"")
        self._configure_and_make()

    def _configure_and_make(self) -> None:
        # A cached option would hide a commit that changes its default.
        (self._build / "CMakeCache.txt").unlink(missing_ok=True)
        folders = ["-S", str(self.source / self._recipe.source_dir), "-B", str(self._build)]
        ccache = shutil.which("ccache")
        launchers = [f"-DCMAKE_{x}_COMPILER_LAUNCHER={ccache}" for x in ("C", "CXX") if ccache]
        arguments = self._recipe.configure_arguments(self.source)
        self._run(["cmake", "-G", "Ninja", *folders, *launchers, *arguments])
        self._run(["cmake", "--build", str(self._build), "--target", *self._recipe.ninja_targets])

    def _copy_out(self, prefix: Path) -> None:
        for path in (path for glob in DEFAULTS["kept"] for path in self._build.glob(glob)):
            copy = prefix / path.relative_to(self._build)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                shutil.copytree(
                    path, copy, symlinks=True, ignore=shutil.ignore_patterns("*-tblgen")
                )
            else:
                shutil.copy2(path, copy, follow_symlinks=False)
        # A link back into the build folder or work tree would change with the next build.
        for link in [path for path in prefix.rglob("*") if path.is_symlink()]:
            if (target := link.resolve()).is_relative_to(self.folder) and target.is_file():
                link.unlink()
                shutil.copy2(target, link)

    def _run(self, command: Sequence[str]) -> None:
        try:
            # A cluster's worker need not have the configuration's folder.
            folder = self._recipe.folder if self._recipe.folder.is_dir() else self.folder
            status = run_logged(command, folder, self._log, self._limits.hours * 3600)
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(
                f"build.command: cannot run {command[0]}: {error.strerror}. Correct the path, or "
                "make it executable."
            ) from error
        if status is None:
            raise JobError(f"the build passed limits.build_hours. Its log is {self._log}.")
        if status:
            fault = _MACHINE_FAULT.search(self._log_tail(_LOG_SEARCHED_BYTES))
            if fault or status in (-signal.SIGKILL, -signal.SIGTERM, 128 + signal.SIGKILL):
                reason = fault[0] if fault else "it was killed"
                raise JobError(f"this machine could not build: {reason}. The log is {self._log}.")
            raise BuildFailed(self._log_tail() or f"{command[0]} ended with status {status}.")

    def _log_tail(self, size: int = _LOG_TAIL_BYTES) -> str:
        with self._log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - size, 0))
            return log.read().decode(errors="replace").strip()


def programs_in(prefix: Path) -> Programs:
    flangs = [path for name in ("flang", "flang-new") if (path := prefix / "bin" / name).is_file()]
    return {"clang": prefix / "bin/clang"} | ({"flang": flangs[0]} if flangs else {})
