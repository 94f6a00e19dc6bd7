"""Checks what a nightly will need, and names a remedy for each lack."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from kerneldrift.collector.binaries.tools import ToolFinder
from kerneldrift.collector.devices.bundle import find_bench
from kerneldrift.jobs import build_tools, environment, environment_file, program_needs
from kerneldrift.jobs.config.tracks import cache_folder
from kerneldrift.jobs.crontab import differences, nightly_environment
from kerneldrift.jobs.mail.server import connected
from kerneldrift.jobs.mounts import network_kind
from kerneldrift.jobs.project import Project
from kerneldrift.schema.cells import Target
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.store.database import sqlite_file
from kerneldrift.schema.store.records import outbox
from kerneldrift.schema.wording import counted

# Less than a nightly allows, since someone is waiting.
_SECONDS_FOR_THE_MAIL_SERVER = 60


@dataclass(frozen=True)
class Check:
    """A "note" is a lack that only makes Kerneldrift slower or narrower."""

    level: Literal["ok", "note", "FAIL"]
    subject: str
    detail: str
    is_bad_input: bool = False


class _Optional(Exception):
    pass


def examine(project: Project) -> Iterator[Check]:
    """Checks under cron's environment where the variables are saved, and else under this one."""
    shell = dict(os.environ)
    is_saved = os.access(environment_file.path_beside(project.path), os.R_OK)
    with environment.replaced_by(nightly_environment(project.path) if is_saved else shell):
        yield from _examine(project, shell)


def _examine(project: Project, shell: Mapping[str, str]) -> Iterator[Check]:
    checks: dict[str, Callable[[], str]] = {
        "environment": lambda: _environment(project.path, shell),
        "configuration": lambda: _configuration(project),
        "database": lambda: _database(project),
        "disk": lambda: _disk(project),
        **{f"track {name}": partial(_track, project, name) for name in project.config.tracks},
        **build_tools.checks(project),
        **program_needs.checks(project),
        "ptxas": partial(_tool, "nvptx64-nvidia-cuda:sm_80"),
        "spirv-val": partial(_tool, "spirv64"),
        "devices": _devices,
        "cluster": lambda: (
            project.cluster.describe() if project.cluster else "none: work runs here"
        ),
        "mail": lambda: _mail(project),
    }
    for subject, check in checks.items():
        try:
            with project.naming_the_file():
                yield Check("ok", subject, check())
        except (_Optional, build_tools.Shortfall) as lack:
            yield Check("note", subject, str(lack))
        except (InputError, JobError, OSError) as fault:
            yield Check("FAIL", subject, str(fault), isinstance(fault, InputError))


def _configuration(project: Project) -> str:
    tracks, cells = len(project.track_names()), len(project.matrix)
    found = f"{project.path}: {counted(tracks, 'track')}, {counted(cells, 'cell')}"
    return "\n      ".join([found, *(note for p in project.programs for note in p.notes)])


def _environment(config: Path, shell: Mapping[str, str]) -> str:
    file, nightly = environment_file.path_beside(config), nightly_environment(config)
    names = ", ".join(differences(shell, nightly))
    remedy = "Run 'kerneldrift init --environment' to save this shell's."
    if not file.exists():
        if not names:
            return "this shell has nothing that cron lacks"
        raise _Optional(
            f"there is no {file}, so these checks use this shell's variables. Unless its crontab "
            f"line or unit sets them, the nightly lacks {names}. {remedy}"
        )
    has_secret = any("PASSWORD" in name for name in environment.saved(config))
    if file.stat().st_mode & (stat.S_IWOTH | (stat.S_IROTH if has_secret else 0)):
        raise JobError(f"{file} is open to other users. Run chmod 600 on it.")
    if names:
        raise _Optional(
            f"these checks use the nightly's variables, from {file}. It lacks this shell's "
            f"{names}. {remedy}"
        )
    return f"{file}, which these checks and the nightly use"


def _database(project: Project) -> str:
    file = sqlite_file(project.config.database, project.path.parent)
    if file and (kind := network_kind(file)):
        raise JobError(
            f"{file} is on a network file system ({kind}), where SQLite's WAL mode does not work "
            "and can lose data. Move it to a local disk and set 'database', or use PostgreSQL."
        )
    with project.database.writing() as session:
        waiting = len(outbox.pending(session))
    return f"{project.database.name}, {counted(waiting, 'message')} waiting"


def _disk(project: Project) -> str:
    folder = cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    free, limits = shutil.disk_usage(folder).free / 2**30, project.config.limits
    found = f"{free:.1f} GB free in {folder}"
    remedy = "Free some space, or set $KERNELDRIFT_CACHE to another folder."
    if free < limits.min_free_gb or not os.access(folder, os.W_OK):
        raise JobError(f"{found}, which is too little or not writable. {remedy}")
    if any(project.repositories.values()) and free < limits.toolchain_cache_gb:
        raise _Optional(f"{found}, less than limits.toolchain_cache_gb. {remedy}")
    return found


def _track(project: Project, name: str) -> str:
    return project.track(name).check(project.limits)


def _tool(target: str) -> str:
    if tool := ToolFinder(cache_folder()).for_target(Target.parse(target)):
        return tool.path
    raise _Optional("cannot be fetched from conda-forge, so its cells are not taken to a binary.")


def _devices() -> str:
    bench = find_bench(cache_folder())
    if not bench.devices:
        remedy = "Install the extra cuda, hip or opencl, or use 'kerneldrift bundle'."
        raise _Optional(f"no kernel will be timed ({'; '.join(bench.reasons)}). {remedy}")
    found = ", ".join(f"{device['name']} ({device['type']})" for device in bench.devices)
    return "\n      ".join([found, *bench.reasons])


def _mail(project: Project) -> str:
    alerts = project.config.alerts
    if not (alerts and alerts.subscriptions):
        raise _Optional("nobody will be mailed. Add [alerts] and [[alerts.subscriptions]].")
    with connected(alerts, _SECONDS_FOR_THE_MAIL_SERVER):
        return f"{alerts.smtp} answers. 'kerneldrift mail test' sends a message."
