"""Gives the shell's commands and cron's nightly one environment."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from kerneldrift.jobs import environment_file
from kerneldrift.jobs.config.alerts import PASSWORD_VARIABLE

# What steers a nightly or a tool that it runs. Not all variables, since a shell also holds other
# programs' secrets, and things that end with the login, such as SSH_AUTH_SOCK.
_NEEDED = (
    *("PATH", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"),
    *("KERNELDRIFT_CACHE", PASSWORD_VARIABLE),
    # Compilers and linkers
    *("CC", "CXX", "FC", "ASM", "AR", "LD", "NM", "RANLIB", "COMPILER_PATH", "GCC_EXEC_PREFIX"),
    *("CFLAGS", "CXXFLAGS", "CPPFLAGS", "FFLAGS", "ASMFLAGS", "LDFLAGS", "MAKEFLAGS"),
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"),
    *("LIBRARY_PATH", "LD_LIBRARY_PATH", "LD_RUN_PATH"),
    # Build tools
    *("CMAKE_*", "NINJA_*", "PKG_CONFIG_*", "CCACHE_*", "SCCACHE_*", "DISTCC_*", "ICECC_*"),
    # Devices
    *("CUDA_*", "ROCM_*", "ROCR_*", "HIP_*", "HSA_*", "OCL_ICD_*", "POCL_*"),
    *("OMP_*", "KMP_*", "LIBOMPTARGET_*"),
    # The network
    *("*_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_*", "*_CA_BUNDLE"),
    *("GIT_SSL_*", "GIT_SSH*", "GIT_CONFIG_*", "GIT_EXEC_PATH", "GIT_PROXY_*"),
    # Dask and PostgreSQL
    *("DASK_*", "PGHOST*", "PGPORT", "PGDATABASE", "PGUSER", "PGPASS*", "PGSERVICE*", "PGSSL*"),
)
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")
_PLACES = (
    *("KERNELDRIFT_CACHE", "TMPDIR", "CCACHE_DIR", "SCCACHE_DIR", "CUDA_HOME", "ROCM_PATH"),
    *("SSL_CERT_FILE", "*_CA_BUNDLE", "GIT_SSL_CAINFO", "PGPASSFILE"),
)
_PROGRAMS = ("CC", "CXX", "FC")
# cron and systemd put these on PATH whatever the user wants.
_SYSTEM_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")


def needed(variables: Mapping[str, str]) -> dict[str, str]:
    """Those that a nightly can use, in a form that works from any folder."""
    return {
        name: anchored(name, value, Path.cwd())
        for name, value in variables.items()
        if _matches(name, _NEEDED) and name.isidentifier() and name.isascii()
    }


def save(config: Path) -> list[str]:
    """Writes this shell's variables beside the configuration, and returns their names."""
    one_line = {n: v for n, v in needed(os.environ).items() if not {"\n", "\r"} & set(v)}
    environment_file.update(environment_file.path_beside(config), one_line)
    return sorted(one_line)


def saved(config: Path) -> dict[str, str]:
    variables = environment_file.read(environment_file.path_beside(config))
    return {name: anchored(name, value, config.parent) for name, value in variables.items()}


def load(config: Path, *, may_be_private: bool = True) -> None:
    """Adds the saved variables to this process's.

    With `may_be_private`, a file that cannot be read is passed over: a public dashboard's user is
    not meant to have the nightly's password.
    """
    try:
        if config.is_file():
            os.environ.update(combined(saved(config), os.environ))
    except PermissionError:
        if not may_be_private:
            raise


def combined(from_file: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """What is given wins, except that a search path has the folders of both."""
    variables = {**from_file, **given}
    for name in _SEARCH_PATHS:
        if from_file.get(name) and given.get(name):
            variables[name] = _merged_path(from_file[name], given[name])
    return variables


def anchored(name: str, value: str, folder: Path) -> str:
    """The value, with the relative paths in it starting at `folder`."""
    if name in _SEARCH_PATHS:
        return os.pathsep.join(folders_in(value, folder))
    is_relative_program = name in _PROGRAMS and value.startswith(("./", "../"))
    is_relative_place = _matches(name, _PLACES) and value and not value.startswith("/")
    return str(folder / value) if is_relative_program or is_relative_place else value


def folders_in(search_path: str, start: Path) -> list[str]:
    """Each once, and spelt in one way."""
    return list(dict.fromkeys(str(start / e) for e in search_path.split(os.pathsep) if e))


@contextmanager
def replaced_by(variables: Mapping[str, str]) -> Iterator[None]:
    """For a while, this process and its children have these variables and no others."""
    original = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(original)


def _merged_path(from_file: str, given: str) -> str:
    """A folder that someone has added on purpose comes first, and the system's come last."""
    saved_folders, given_folders = (folders_in(path, Path()) for path in (from_file, given))
    added = [f for f in given_folders if f not in saved_folders and f not in _SYSTEM_FOLDERS]
    return os.pathsep.join(dict.fromkeys([*added, *saved_folders, *given_folders]))


def _matches(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
