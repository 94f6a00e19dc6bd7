"""Command lines that work from any folder, and the environment that cron gives the nightly."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from kerneldrift.jobs import environment

_CRON_DEFAULTS = {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
_FROM_THE_ACCOUNT = ("HOME", "LOGNAME")
_FOR_PYTHON = ("PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
_TOOLS = ("git", "cmake", "ninja", "ccache", "cc", "c++", "ptxas")
_LOADED_FILES = Path("/proc/self/maps")


def command_line(config: Path, *arguments: str) -> str:
    script = Path(sys.executable).with_name("kerneldrift")
    program = [str(script)] if script.exists() else [sys.executable, "-m", "kerneldrift.jobs.cli"]
    return shlex.join([*program, "--config", str(config), *arguments])


def crontab_line(config: Path) -> str:
    assignments = [f"{name}={shlex.quote(value)}" for name, value in _to_start_python().items()]
    command = " ".join([*assignments, command_line(config, "nightly")])
    # cron ends a command at a bare percent sign, and removes the backslash before one.
    return f"0 1 * * * {command}".replace("%", "\\%")


def nightly_environment(config: Path) -> dict[str, str]:
    """All that a nightly has when cron starts it by `crontab_line`."""
    account = {name: os.environ[name] for name in _FROM_THE_ACCOUNT if name in os.environ}
    given = _CRON_DEFAULTS | account | _to_start_python()
    return environment.combined(environment.saved(config), given)


def differences(shell: Mapping[str, str], nightly: Mapping[str, str]) -> list[str]:
    """Names the shell's variables that matter, and that the nightly lacks or has otherwise."""
    wanted = environment.needed(shell)
    names = {name for name, value in wanted.items() if nightly.get(name) != value} - {"PATH"}
    # Shells add to PATH all the time, so it counts only if it finds another tool.
    if _tools_on(wanted.get("PATH", "")) != _tools_on(nightly["PATH"]):
        names.add("PATH")
    return sorted(names)


def _tools_on(path: str) -> list[Path | None]:
    found = (shutil.which(tool, path=path) for tool in _TOOLS)
    return [Path(tool).resolve() if tool else None for tool in found]


def _to_start_python() -> dict[str, str]:
    """What must be on the line itself, since Python needs it before it can read any file."""
    paths = {name: _folders_in(name) for name in _FOR_PYTHON}
    # Not the whole path: on a cluster it can be longer than cron allows a line to be.
    loaded = os.fsdecode(_LOADED_FILES.read_bytes()) if _LOADED_FILES.exists() else ""
    libraries = _folders_in("LD_LIBRARY_PATH")
    paths["LD_LIBRARY_PATH"] = [f for f in libraries if f" {Path(f).resolve()}/" in loaded]
    return {name: os.pathsep.join(folders) for name, folders in paths.items() if folders}


def _folders_in(variable: str) -> list[str]:
    return environment.folders_in(os.environ.get(variable, ""), Path.cwd())
