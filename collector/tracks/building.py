"""Builds a checked-out revision into a toolchain folder."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from kerneldrift.collector.process import run_logged
from kerneldrift.collector.tracks import flang_modules, runtime_build
from kerneldrift.collector.tracks.built_programs import programs_in, why_unusable
from kerneldrift.collector.tracks.machine_faults import machine_fault
from kerneldrift.collector.tracks.recipe import DEFAULTS, Recipe
from kerneldrift.collector.tracks.runtimes import FAILURE_LOG
from kerneldrift.collector.tracks.tool_versions import HOW_TO_GET
from kerneldrift.collector.tracks.track import BuildFailed
from kerneldrift.schema.errors import InputError, JobError

_LOCK = "lock"
_ABANDONED_SECONDS = 30 * 86400
# A rough guess at the room that a first build takes, against its work tree.
_FIRST_BUILD_TO_SOURCE = 3
_LOG_TAIL_BYTES = 8000
_LOG_SEARCHED_BYTES = 2**20
_BUILD_LOG = "build.log"
# The caches still store what is compiled, so one that is broken fails a control too.
_NO_CACHE_HITS = {"CCACHE_RECACHE": "1", "SCCACHE_RECACHE": "1"}


@dataclass(frozen=True)
class BuildLimits:
    hours: float
    min_free_bytes: float


class BuildFolder:
    """The fixed folders in which one recipe is built, so that Ninja and ccache can reuse work.

    For a control, it takes nothing from ccache, and spares the log of the build that failed.
    """

    def __init__(
        self, folder: Path, recipe: Recipe, limits: BuildLimits, *, is_control: bool = False
    ) -> None:
        self.folder = folder
        self.source = folder / "source"
        self._build = folder / "build"
        self.log = folder / ("control.log" if is_control else _BUILD_LOG)
        self._settings = _NO_CACHE_HITS if is_control else {}
        self._recipe = recipe
        self._runtimes = runtime_build.RuntimeBuild(recipe, self.source, self._build)
        self._limits = limits
        self.lock = FileLock(folder / _LOCK)

    def make_room(self) -> None:
        """Removes the trees of recipes that nobody builds any more, and checks what is free."""
        for log in self.folder.parent.glob(f"*/{_BUILD_LOG}"):
            if time.time() - log.stat().st_mtime > _ABANDONED_SECONDS and log.parent != self.folder:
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
        """Leaves compilers that start in `prefix`. Raises BuildFailed, or JobError."""
        if self._recipe.command:
            self.log.write_bytes(b"")
            values = {"{commit}": commit, "{source}": str(self.source), "{prefix}": str(prefix)}
            placeholder = re.compile("|".join(map(re.escape, values)))
            self._run([placeholder.sub(lambda m: values[m[0]], a) for a in self._recipe.command])
            self._require_usable(prefix)
        else:
            size = sum(path.lstat().st_size for path in self.source.rglob("*"))
            self._require(size * (1 if self._build.exists() else _FIRST_BUILD_TO_SOURCE))
            self._build_with_one_clean_retry(prefix)

    def discard_trees(self) -> None:
        """Removes the work tree and what was built from it, so that nothing is reused."""
        for tree in (self.source, self._build):
            if tree.exists():
                shutil.rmtree(tree)

    def files_read(self) -> set[str]:
        """The source files that Ninja knows the last build to depend on."""
        if self._recipe.command:
            return set()
        targets = [*self._targets(), "build.ninja"]
        paths = _listed_by_ninja(self._build, "deps")
        paths |= _listed_by_ninja(self._build, "inputs", *targets)
        # Only what they compile: CMake enters the runtimes' docs and tests, to no effect.
        for folder in self._runtimes.sub_builds():
            paths |= _listed_by_ninja(folder, "deps")
        return {
            p.relative_to(self.source).as_posix() for p in paths if p.is_relative_to(self.source)
        }

    def _build_with_one_clean_retry(self, prefix: Path) -> None:
        for tool in ("cmake", "ninja"):
            if not shutil.which(tool):
                raise JobError(f"{tool} is not on PATH. {HOW_TO_GET[tool]}")
        if self._build.exists():
            try:
                self._build_with_cmake(prefix)
                return
            except BuildFailed:
                shutil.rmtree(self._build)
                shutil.rmtree(prefix)
                prefix.mkdir()
        self._build_with_cmake(prefix)

    def _build_with_cmake(self, prefix: Path) -> None:
        self.log.write_bytes(b"")
        self._configure_and_make()
        self._copy_out(prefix)
        self._require_usable(prefix)
        if self._recipe.builds_flang and (flang := programs_in(prefix).get("flang")):
            self._compile_modules(flang, prefix)
        if self._runtimes.libraries:
            self._add_runtimes(prefix)

    def _add_runtimes(self, prefix: Path) -> None:
        """If they fail, the toolchain keeps the log instead, so that kernels are still measured."""
        make = ["cmake", "--build", str(self._build), "--target", runtime_build.TARGET]
        try:
            # ccache may not tell one commit's clang from the next.
            self._run(make, settings=_NO_CACHE_HITS)
            for folder in self._runtimes.sub_builds():
                # With DESTDIR, even an absolute destination stays inside the toolchain.
                install = ["cmake", "--install", str(folder), "--prefix", "/"]
                self._run(install, settings={"DESTDIR": str(prefix)})
        except BuildFailed as failure:
            (prefix / FAILURE_LOG).write_text(str(failure), "utf-8")
        else:
            runtime_build.link_other_spellings(prefix)

    def _compile_modules(self, flang: Path, prefix: Path) -> None:
        if sources := flang_modules.runtime_sources(self.source):
            folder = flang_modules.prepare_for_modules(flang, prefix)
            for source in sources:
                # Flang would look for modules in the configuration's folder first.
                self._run(flang_modules.compile_command(flang, source, folder), folder)

    def _require_usable(self, prefix: Path) -> None:
        if reason := why_unusable(prefix):
            raise BuildFailed(f"{self._log_tail()}\nThe build succeeded but {reason}")

    def _targets(self) -> list[str]:
        modules = flang_modules.module_targets(self.source) if self._recipe.builds_flang else []
        return [*self._recipe.ninja_targets, *modules, *self._runtimes.tool_targets()]

    def _configure_and_make(self) -> None:
        # A cached option would hide a commit that changes its default.
        (self._build / "CMakeCache.txt").unlink(missing_ok=True)
        self._runtimes.remove_outputs()
        folders = ["-S", str(self.source / self._recipe.source_dir), "-B", str(self._build)]
        ccache = shutil.which("ccache")
        launchers = [f"-DCMAKE_{x}_COMPILER_LAUNCHER={ccache}" for x in ("C", "CXX") if ccache]
        arguments = self._runtimes.configure_arguments(
            self._recipe.configure_arguments(self.source)
        )
        self._run(["cmake", "-G", "Ninja", *folders, *launchers, *arguments])
        self._run(["cmake", "--build", str(self._build), "--target", *self._targets()])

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

    def _run(
        self,
        command: Sequence[str],
        folder: Path | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        # A cluster's worker need not have the configuration's folder.
        usual = self._recipe.folder if self._recipe.folder.is_dir() else self.folder
        seconds = self._limits.hours * 3600
        variables = {**self._settings, **(settings or {})}
        try:
            status = run_logged(command, folder or usual, self.log, seconds, variables)
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(
                f"build.command: cannot run {command[0]}: {error.strerror}. Correct the path, or "
                "make it executable."
            ) from error
        if status is None:
            raise JobError(f"the build passed limits.build_hours. Its log is {self.log}.")
        if status:
            if fault := machine_fault(status, self._log_tail(_LOG_SEARCHED_BYTES)):
                raise JobError(f"this machine could not build: {fault} The log is {self.log}.")
            raise BuildFailed(self._log_tail() or f"{command[0]} ended with status {status}.")

    def _log_tail(self, size: int = _LOG_TAIL_BYTES) -> str:
        with self.log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - size, 0))
            return log.read().decode(errors="replace").strip()


def _listed_by_ninja(build: Path, *tool: str) -> set[Path]:
    command = ["ninja", "-C", str(build), "-t", *tool]
    listing = subprocess.run(command, capture_output=True, check=False).stdout
    lines = {line.strip(b" '") for line in set(listing.splitlines())}
    return {Path(os.path.normpath(build / os.fsdecode(line))) for line in lines}
