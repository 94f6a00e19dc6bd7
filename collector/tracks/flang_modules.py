"""Gives a built Flang its intrinsic modules, such as iso_fortran_env, which its target leaves out.

Older commits have a target for them. Newer ones make them in a second build, of the runtimes, for
each triple. There the few sources are compiled directly, with the Flang just built.
"""

import re
import shlex
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from kerneldrift.collector.tracks.track import BuildFailed

_TARGET = "module_files"
_TARGET_DEFINED_IN = "flang/tools/f18/CMakeLists.txt"
_RUNTIME_SOURCES = "flang-rt/lib/runtime"
_STANDARD = ("__fortran_*.f90", "iso_*.f90", "ieee_*.f90")
# Flang reads these without a USE statement, in this order.
_IMPLICIT = ("__fortran_builtins", "__fortran_type_info")
_USE = re.compile(r"^[ \t]*use\b[ \t]*(?:,[ \t]*\w+[ \t]*)?(?:::)?[ \t]*(\w+)", re.I | re.M)
_MODULES = "include/flang"
# Only a newer Flang's driver is sure to know where modules are, and cells run its front end.
_LAUNCHER = """\
#!/bin/sh
bin=$(dirname "$(readlink -f "$0")")
[ "$1" = -fc1 ] && set -- "$@" -fintrinsic-modules-path "$bin/../{modules}"
exec "$bin"/{program} "$@"
"""


def module_targets(source: Path) -> list[str]:
    """What Ninja must build for the modules, in a commit that has such a target."""
    listing = source / _TARGET_DEFINED_IN
    text = listing.read_text(errors="replace") if listing.is_file() else ""
    return [_TARGET] if re.search(rf"add_custom_target\s*\(\s*{_TARGET}\b", text) else []


def runtime_sources(source: Path) -> list[Path]:
    """The modules' sources in a commit without that target, each after those that it uses."""
    if module_targets(source):
        return []
    folder = source / _RUNTIME_SOURCES
    present = {path.stem: path for path in folder.glob("*.f90")}
    pending = sorted(path.stem for glob in _STANDARD for path in folder.glob(glob))
    uses: dict[str, list[str]] = {}
    while pending:
        name = pending.pop()
        implicit = _IMPLICIT[: _IMPLICIT.index(name)] if name in _IMPLICIT else _IMPLICIT
        stated = _USE.findall(present[name].read_text(errors="replace").lower())
        uses[name] = [used for used in (*implicit, *stated) if used in present]
        pending += [used for used in uses[name] if used not in uses]
    try:
        return [present[name] for name in TopologicalSorter(uses).static_order()]
    except CycleError as error:
        raise BuildFailed(f"Flang's intrinsic modules use each other: {error.args[1]}") from error


def prepare_for_modules(flang: Path, prefix: Path) -> Path:
    """Returns an empty folder for modules, in which `flang` from now on looks."""
    folder = prefix / _MODULES
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.glob("*.mod"):  # Left in the build folder by an older commit.
        stale.unlink()
    # Flang reads its mode from its name, and allows a version after it.
    program = flang.rename(flang.with_name(f"{flang.name}-0"))
    flang.write_text(_LAUNCHER.format(modules=_MODULES, program=shlex.quote(program.name)))
    flang.chmod(0o755)
    return folder


def compile_command(flang: Path, module_source: Path, folder: Path) -> list[str]:
    options = ["-fc1", "-cpp", "-fsyntax-only", "-module-dir", str(folder)]
    return [str(flang), *options, str(module_source)]
