"""The configuration file: its sections and keys."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    model_validator,
)

from kerneldrift.jobs.config.alerts import AlertsSection
from kerneldrift.jobs.config.launch import LaunchSection, TimingSection
from kerneldrift.jobs.config.programs import ProgramSection
from kerneldrift.jobs.config.values import (
    Argument,
    Language,
    Level,
    Located,
    Name,
    Once,
    Section,
    SeverityName,
    SideName,
    TargetName,
    Text,
    Version,
    distinct,
    one_of,
)
from kerneldrift.schema.errors import InputError

MAX_FILE_BYTES = 4 * 2**20


class CellsSection(Section):
    kernel: Text = "*"
    language: Language = "*"
    target: Annotated[Text, AfterValidator(lambda glob: glob.lower())] = "*"
    level: Level = "*"
    side: Annotated[str, one_of(("device", "host"))] = "*"


class MatrixSection(Section):
    extra_targets: list[TargetName] = []
    exclude: list[CellsSection] = []
    run_spirv: bool = False


class ReleaseSection(Section):
    clang: Version
    flang: Version | None = None


class InstalledSection(Section):
    name: Name
    clang: Text | None = None
    flang: Text | None = None
    llc: Text | None = None
    opt: Text | None = None

    @model_validator(mode="after")
    def _has_a_compiler(self) -> Self:
        if self.opt and not self.llc:
            raise ValueError("'opt' runs only before 'llc'. Add 'llc'.")
        if not (self.clang or self.flang or self.llc):
            raise ValueError("give 'clang', 'flang' or 'llc'.")
        return self


class BuildSection(Section):
    source_dir: Argument = "llvm"
    cmake_args: list[Argument] = []
    ninja_targets: Annotated[list[Argument], Field(min_length=1)] = ["clang"]
    command: Annotated[list[Argument], Field(min_length=1)] | None = None
    unread_paths: list[Text] | None = None


def _as_release(value: object) -> object:
    return value if isinstance(value, dict) else {"clang": value}


class TrackSection(Section):
    releases: list[Annotated[ReleaseSection, BeforeValidator(_as_release)]] = []
    installed: list[InstalledSection] = []
    repository: Argument | None = None
    branch: Argument = "main"
    start: Argument | None = None
    max_builds: Annotated[int, Field(ge=0)] = 20
    build: BuildSection = BuildSection()

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.releases, self.installed, self.repository))) != 1:
            raise ValueError("give exactly one of 'releases', 'installed' and 'repository'.")
        misplaced = self.model_fields_set & {"branch", "start", "max_builds", "build"}
        if misplaced and not self.repository:
            raise ValueError(f"'{min(misplaced)}' applies only with 'repository'. Remove it.")
        distinct((release.clang for release in self.releases), "the release")
        distinct((compiler.name for compiler in self.installed), "the name")
        return self


class KernelSection(Section):
    name: Name
    source: Located | None = None
    compile_commands: Located | None = None
    language: Language | None = None
    targets: Annotated[list[TargetName], Field(min_length=1), Once] | None = None
    sdk: Argument | None = None
    flags: list[Argument] = []
    levels: Annotated[list[Level], Field(min_length=1), Once] = ["O0", "O2"]
    sides: Annotated[list[SideName], Field(min_length=1)] = ["device", "host"]
    headers: list[Located] = []
    device_libs: list[Located] = []
    prelude: bool = True
    parity_group: Text | None = None
    launch: LaunchSection | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.source is None) == (self.compile_commands is None):
            raise ValueError("give either 'source' or 'compile_commands'.")
        return self


class OverrideSection(CellsSection):
    key: Text = "*"
    severity: SeverityName | None = None
    silence: bool = False
    reason: Text
    until: date | None = None

    @model_validator(mode="after")
    def _one_effect(self) -> Self:
        if self.silence == (self.severity is not None):
            raise ValueError("give either 'severity' or 'silence = true'.")
        return self


class RuleSection(CellsSection):
    name: Text
    symbol: Text | None = None
    key: Text
    present: bool | None = None
    equals: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None

    @model_validator(mode="after")
    def _one_test(self) -> Self:
        if (self.present is None) == (self.equals is None):
            raise ValueError("give either 'present' or 'equals'.")
        return self


class LimitsSection(Section):
    compile_seconds: Annotated[float, Field(gt=0, le=86400)] = 60
    output_mb: Annotated[int, Field(gt=0)] = 32
    build_hours: Annotated[float, Field(gt=0, le=1000)] = 12
    toolchain_cache_gb: Annotated[float, Field(ge=0)] = 20
    min_free_gb: Annotated[float, Field(ge=0)] = 0.1
    explain_seconds: Annotated[float, Field(ge=0, le=86400)] = 600
    worker_wait_seconds: Annotated[float, Field(gt=0)] = 1800


class Config(Section):
    database: Text = "sqlite:///kerneldrift.db"
    builtin_kernels: bool = True
    matrix: MatrixSection = MatrixSection()
    tracks: dict[Name, TrackSection] = {}
    kernels: list[KernelSection] = []
    programs: list[ProgramSection] = []
    overrides: list[OverrideSection] = []
    rules: list[RuleSection] = []
    limits: LimitsSection = LimitsSection()
    timing: TimingSection = TimingSection()
    scheduler: str | None = None
    alerts: AlertsSection | None = None

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        distinct((kernel.name for kernel in self.kernels), "kernels: the name")
        names = [kernel.name for kernel in self.kernels] + [p.name for p in self.programs]
        distinct(names, "programs: the name")
        distinct((rule.name for rule in self.rules), "rules: the name")
        return self


def load_config(path: Path) -> Config:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text.encode()) > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB.")
        return Config.model_validate(tomllib.loads(text), context={"folder": path.parent})
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}. 'kerneldrift init' writes a configuration, "
            "and --config names another."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}. {_syntax_remedy(str(error), text)}") from error
    except ValidationError as error:
        raise InputError("\n".join(f"{path}: {line}" for line in _explain(error))) from error


def _syntax_remedy(problem: str, text: str) -> str:
    if re.search(r"Unescaped|hex value", problem):
        return "Write a path with / or in single quotes."
    if place := re.search(r"line (\d+), column (\d+)\)$", problem):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii():  # Pasted spaces and quotation marks look like plain ones.
            return f"Retype the {unicodedata.name(found, 'character').lower()} there."
    return "Correct the TOML there."


def _explain(error: ValidationError) -> Iterable[str]:
    for problem in error.errors()[:10]:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
        where = "".join(steps).removeprefix(".").removesuffix(".[key]")
        if problem["type"] == "value_error":
            message = str(problem["ctx"]["error"])
        elif problem["type"] == "missing":
            message = "this key is required. Add it."
        elif problem["type"] in ("model_type", "dict_type"):
            message = "this should be a table of keys."
        elif problem["type"] == "list_type":
            message = "this should be a list. Write [a, b] for values, and [[name]] for tables."
        else:
            message = f"{problem['msg']}."
        yield f"{where}: {message}" if where else message
