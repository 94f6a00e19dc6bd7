"""Keeps a revision's runtime libraries in the cache, so that a program can outlive its toolchain.

They are too large for the database, where each night would add tens of megabytes.
"""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from kerneldrift.collector.process import Limits
from kerneldrift.collector.programs.processes import Supervisor
from kerneldrift.schema.cells import digest_of_bytes

_DAYS_AFTER_LAST_USE = 14
_LOADED = re.compile(r"^\s*(\S+) => (/.*) \(0x", re.MULTILINE)
# Until LLVM 18, the offload runtime loads these by itself.
_PLUGINS = "libomptarget.rtl.*.so*"


def keep_libraries(
    products: Sequence[Path], folders: Sequence[Path], cache: Path, supervisor: Supervisor
) -> dict[str, str]:
    """Of the libraries in `folders` that the products load, the digests by name."""
    if not (folders and shutil.which("ldd")):
        return {}
    found = _loaded_by(products, folders, supervisor)
    if any(name.startswith("libomptarget") for name in found):
        plugins = [path for folder in folders for path in folder.glob(_PLUGINS) if path.exists()]
        found |= {path.name: path for path in plugins} | _loaded_by(plugins, folders, supervisor)
    (store := cache / "runtimes").mkdir(parents=True, exist_ok=True)
    digests = {name: _keep(found[name], store) for name in sorted(found)}
    _forget_unused(store)
    return digests


def has_libraries(libraries: Mapping[str, str], cache: Path) -> bool:
    return all((cache / "runtimes" / digest).exists() for digest in libraries.values())


def link_libraries(libraries: Mapping[str, str], cache: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    for name, digest in libraries.items():
        (folder / name).symlink_to(kept := cache / "runtimes" / digest)
        with suppress(OSError):
            os.utime(kept)


def search_path(folders: Sequence[Path]) -> dict[str, str]:
    """The setting with which the loader looks in them first."""
    places = [*map(str, folders), os.environ.get("LD_LIBRARY_PATH", "")]
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, places))} if folders else {}


def _loaded_by(
    files: Sequence[Path], folders: Sequence[Path], supervisor: Supervisor
) -> dict[str, Path]:
    if not files:
        return {}
    listed = supervisor.run(["ldd", *map(str, files)], folders[0], Limits(), search_path(folders))
    own = {folder.resolve() for folder in folders}
    loaded = {name: Path(path).resolve() for name, path in _LOADED.findall(listed.printed)}
    return {name: path for name, path in loaded.items() if path.parent in own}


def _keep(library: Path, store: Path) -> str:
    content = library.read_bytes()
    if (kept := store / digest_of_bytes(content)).exists():
        os.utime(kept)
    else:
        with tempfile.NamedTemporaryFile(dir=store, delete=False) as file:
            file.write(content)
        Path(file.name).chmod(0o755)
        Path(file.name).replace(kept)
    return kept.name


def _forget_unused(store: Path) -> None:
    oldest = time.time() - _DAYS_AFTER_LAST_USE * 86400
    for path in store.iterdir():
        with suppress(OSError):
            if path.stat().st_mtime < oldest:
                path.unlink()
