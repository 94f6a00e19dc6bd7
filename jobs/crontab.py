"""Command lines that work from any folder, and under cron's bare environment."""

import os
import shlex
import shutil
import sys
from pathlib import Path

_CRON_PATH = ("/usr/bin", "/bin")
_BUILD_TOOLS = ("git", "cmake", "ninja", "ccache", "c++", "ptxas")


def command_line(config: Path, *arguments: str) -> str:
    script = Path(sys.executable).with_name("kerneldrift")
    program = [str(script)] if script.exists() else [sys.executable, "-m", "kerneldrift.jobs.cli"]
    return shlex.join([*program, "--config", str(config), *arguments])


def crontab_line(config: Path) -> str:
    found = (str(Path(path).parent) for path in map(shutil.which, _BUILD_TOOLS) if path)
    wanted = {*found, *_CRON_PATH}
    # In today's order, so that the same tools win.
    folders = dict.fromkeys(f for f in [*os.get_exec_path(), *_CRON_PATH] if f in wanted)
    settings = {"PATH": os.pathsep.join(folders)}
    if cache := os.environ.get("KERNELDRIFT_CACHE"):
        settings["KERNELDRIFT_CACHE"] = str(Path(cache).absolute())
    assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in settings.items())
    # cron ends a command at a bare percent sign.
    return f"0 1 * * * {assignments} {command_line(config, 'nightly')}".replace("%", "\\%")
