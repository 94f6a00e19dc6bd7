"""A project for one command: compilers and files as the command line names them, and no history."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from kerneldrift.collector.kernels.built_in import builtin_kernels
from kerneldrift.collector.kernels.fortran_modules import FORTRAN
from kerneldrift.collector.kernels.kernel import Kernel
from kerneldrift.collector.kernels.languages import language_of
from kerneldrift.collector.sdks.naming import sdk_named
from kerneldrift.collector.sdks.sdk import Sdk
from kerneldrift.collector.tracks.releases import release_named
from kerneldrift.collector.tracks.track import Programs, Track
from kerneldrift.jobs.config.matrix import Program, program_of
from kerneldrift.jobs.config.sections import Config, InstalledSection, ReleaseSection, TrackSection
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.jobs.project import Project
from kerneldrift.schema.errors import InputError, suggest
from kerneldrift.schema.revisions import Revision

_RELEASE = re.compile(r"[1-9]\d{0,2}(\.\d{1,3}){0,2}")


@dataclass(frozen=True)
class Chosen:
    """The kernels and settings that a command line names. False if it names none."""

    files: Sequence[str] = ()
    targets: Sequence[str] = ()
    levels: Sequence[str] = ()
    flags: Sequence[str] = ()
    sdk: str | None = None
    language: str | None = None
    no_prelude: bool = False

    def __bool__(self) -> bool:
        return any(vars(self).values())


class OneOffProject(Project):
    """`refs` stand for the operands. `configured` is given only if one of them is its track."""

    keeps_history = False  # Nobody will read its events or charts.

    def __init__(
        self,
        operands: Sequence[str],
        chosen: Chosen,
        path: Path,
        configured: Config | None,
        report: Callable[[str], None],
    ) -> None:
        config = configured or Config()
        super().__init__(path, report, config)
        self._chosen, self._configured_tracks = chosen, set(config.tracks)
        tracks = dict(config.tracks)
        self.refs = []
        for operand in operands:
            if is_configured(operand, config):
                self.refs.append(operand)
            else:  # No configured name has a slash.
                tracks[name := f"operand/{len(self.refs)}"] = self._track_of(operand)
                self.refs.append(name)
        self._folder = tempfile.TemporaryDirectory(prefix="kerneldrift-")
        database = f"sqlite:///{self._folder.name}/kerneldrift.db"
        self.config = config.model_copy(
            update={"tracks": tracks, "database": database, "programs": []}
        )

    @cached_property
    def programs(self) -> list[Program]:
        chosen = self._chosen
        if chosen.files:
            found = [self._program_at(written) for written in dict.fromkeys(chosen.files)]
            kernels = {kernel.name: kernel for program in found for kernel in program.kernels}
            return [Program(list(kernels.values()), notes=[n for p in found for n in p.notes])]
        if chosen.language:
            raise InputError("--language applies to files. Name one.")
        if self._configured_tracks:
            programs = Project(self.path, config=self.config).programs
        else:
            programs = [Program([kernel]) for kernel in builtin_kernels(chosen.targets)]
        programs = [replace(p, kernels=list(self._narrowed(p.kernels))) for p in programs]
        if not any(program.kernels for program in programs):
            raise InputError(f"no kernel of the matrix is for {chosen.targets[0]}. Name a file.")
        return programs

    def label(self, track: Track, revision: Revision) -> str:
        is_own = track.name not in self._configured_tracks
        return revision.name if is_own else super().label(track, revision)

    @contextmanager
    def naming_the_file(self, key: str = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(re.sub(r"^(tracks\.operand/\S+|source): ", "", str(error))) from error

    def close(self) -> None:
        super().close()
        self._folder.cleanup()

    def _program_at(self, written: str) -> Program:
        chosen, name = self._chosen, os.path.normpath(written)
        entry = Kernel(name, Path(written).expanduser().absolute(), Path.cwd())
        entry = replace(
            self._with_settings(entry), targets=chosen.targets, language=chosen.language or ""
        )
        with self.naming_the_file():
            program = program_of(entry, is_database=entry.source.suffix.lower() == ".json")

        def shown(kernel: Kernel) -> str:
            """By its path, as the user would type it. A second build of it keeps its number."""
            if kernel.source == entry.source:
                return name
            path = (
                os.path.relpath(kernel.source)
                if not Path(written).is_absolute()
                else str(kernel.source)
            )
            return path + kernel.name.rpartition(kernel.source.name)[2]

        return replace(program, kernels=[replace(k, name=shown(k)) for k in program.kernels])

    def _narrowed(self, kernels: Sequence[Kernel]) -> Iterator[Kernel]:
        wanted = self._chosen.targets
        for kernel in map(self._with_settings, kernels):
            targets = [target for target in kernel.targets or wanted if target in wanted]
            if targets or not wanted:
                yield replace(kernel, targets=targets or kernel.targets)

    def _with_settings(self, kernel: Kernel) -> Kernel:
        chosen = self._chosen
        return replace(
            kernel,
            flags=[*kernel.flags, *chosen.flags],
            levels=chosen.levels or kernel.levels,
            sdk=self._sdk or kernel.sdk,
            prelude=kernel.prelude and not chosen.no_prelude,
        )

    @cached_property
    def _sdk(self) -> Sdk | None:
        return None if self._chosen.sdk is None else sdk_named(self._chosen.sdk, Path.cwd())

    def _track_of(self, operand: str) -> TrackSection:
        if _RELEASE.fullmatch(operand.strip()):
            kernels = (kernel for program in self.programs for kernel in program.kernels)
            has_fortran = bool(self._chosen.files) and any(
                (kernel.language or language_of(kernel.source)) == FORTRAN for kernel in kernels
            )
            release = release_named(operand.strip(), cache_folder(), with_flang=has_fortran)
            return TrackSection.model_construct(releases=[ReleaseSection(**vars(release))])
        if not (programs := programs_at(operand)):
            raise InputError(_why_no_compiler(operand, self.config))
        paths = {name: str(path) for name, path in programs.items()}
        compiler = InstalledSection.model_construct(None, name=operand, **paths)
        return TrackSection.model_construct(installed=[compiler])


def is_configured(operand: str, config: Config | None) -> bool:
    return config is not None and operand.partition("@")[0].strip() in config.tracks


def names_a_compiler(operand: str) -> bool:
    return bool(_RELEASE.fullmatch(operand.strip()) or programs_at(operand))


def programs_at(operand: str) -> Programs:
    """Of a compiler's path or name on PATH, or of a build or install folder. Empty if none."""
    path = Path(operand).expanduser().absolute()
    if path.is_dir():
        return _programs_in(path / "bin") or _programs_in(path)
    if not (found := shutil.which(path) or shutil.which(operand)):
        return {}
    name = Path(found).name
    kind = "flang" if "flang" in name else "llc" if re.search(r"\bllc\b", name) else "clang"
    return {kind: Path(found).absolute()}


def _programs_in(folder: Path) -> Programs:
    def find(*names: str) -> Path | None:
        paths = (p for name in names for p in (folder / name, *folder.glob(f"{name}-[0-9][0-9]")))
        return next((path for path in paths if shutil.which(path)), None)

    found = {"clang": find("clang"), "flang": find("flang", "flang-new")}
    if not found["clang"] and (llc := find("llc")):
        found |= {"llc": llc, "opt": find("opt")}
    return {name: path for name, path in found.items() if path}


def _why_no_compiler(operand: str, config: Config) -> str:
    if Path(operand).is_dir():
        return f"{operand} has no bin/clang or bin/llc. Name a build or install folder."
    if Path(operand).exists():
        return f"{operand} is not a program. Name two compilers, or else two outputs."
    track = operand.partition("@")[0]
    hint = suggest(track, config.tracks) if config.tracks else "'kerneldrift init' writes tracks."
    return f"'{operand}' is not a release, a compiler, a folder or a configured track. {hint}"
