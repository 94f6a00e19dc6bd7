"""SDKs that are already on the machine: its own headers, with a CUDA or ROCm."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.errors import InputError, JobError

_SYSTEM_HEADERS = ("/usr/include", "/usr/local/include")
# Where clang looks, in its order.
_CUDA_FOLDERS = ("/usr/local/cuda", "/usr/lib/cuda")
_ROCM_FOLDERS = ("/opt/rocm", "/usr/local", "/usr")
# Where AMD's releases and the distributions keep the device libraries, within a ROCm.
_BITCODE_FOLDERS = (
    *("amdgcn/bitcode", "lib*/amdgcn/bitcode", "lib*/*/amdgcn/bitcode"),
    *("lib*/llvm/lib/clang/*/lib/amdgcn/bitcode", "lib*/llvm/amdgcn/bitcode", "lib*/bitcode"),
)


@dataclass(frozen=True)
class MachineSdk:
    """Each of the three folders is empty where the SDK lacks that part."""

    name: str
    cuda: str
    rocm: str
    bitcode: str
    identity: str

    @property
    def parts(self) -> frozenset[str]:
        found = {
            "headers": "yes",
            "cuda": self.cuda,
            "hip": self.rocm,
            "rocm-libraries": self.bitcode,
        }
        return frozenset(part for part, folder in found.items() if folder)

    def locate(self, cache: Path) -> Places:
        # Hours may have passed in a build, or this may be a worker.
        if _stamp(self.cuda, self.rocm, self.bitcode) != self.identity:
            raise JobError(
                f"the files of the SDK '{self.name}' are not those that the run began with. Run "
                "again. On a cluster, give every machine the same ones, or use a fetched SDK."
            )
        version = self._hip_version()
        return Places(cuda=self.cuda, rocm=self.rocm, hip_version=version, bitcode=self.bitcode)

    def _hip_version(self) -> str:
        """From the headers, since the file in which clang looks is not always beside them."""
        header = Path(self.rocm, "include/hip/hip_version.h")
        text = header.read_text(errors="replace") if self.rocm and header.is_file() else ""
        return ".".join(re.findall(r"define HIP_VERSION_(?:MAJOR|MINOR|PATCH) +(\d+)", text))


def system_sdk() -> MachineSdk:
    ptxas = shutil.which("ptxas")
    beside_ptxas = [Path(ptxas).resolve().parent.parent] if ptxas else []
    return _found("system", [*beside_ptxas, *map(Path, _CUDA_FOLDERS)], map(Path, _ROCM_FOLDERS))


def sdk_in(folder: Path) -> MachineSdk:
    sdk = _found(str(folder), [folder], [folder])
    if sdk.parts == {"headers"}:
        raise InputError(
            f"sdk: {folder} holds neither a CUDA (include/cuda.h, bin/ptxas and nvvm/libdevice) "
            "nor a ROCm (include/hip or amdgcn/bitcode). Name the top folder of one."
        )
    return sdk


def _found(name: str, cuda_folders: Iterable[Path], rocm_folders: Iterable[Path]) -> MachineSdk:
    rocm_folders = list(rocm_folders)
    cuda = _first(filter(_is_cuda, cuda_folders))
    rocm = _first(f for f in rocm_folders if (f / "include/hip/hip_runtime.h").is_file())
    bitcode = _first(
        library.parent
        for folder in ([Path(rocm)] if rocm else rocm_folders)
        for glob in _BITCODE_FOLDERS
        for library in sorted(folder.glob(f"{glob}/ocml.bc"))
    )
    return MachineSdk(name, cuda, rocm, bitcode, _stamp(cuda, rocm, bitcode))


def _first(folders: Iterable[Path]) -> str:
    return str(next(iter(folders), ""))


def _is_cuda(folder: Path) -> bool:
    return all((folder / part).exists() for part in ("include", "bin/ptxas", "nvvm/libdevice"))


def _stamp(cuda: str, rocm: str, bitcode: str) -> str:
    """Sizes and times, since hashing the contents would add seconds to every command."""
    places = {*_SYSTEM_HEADERS, bitcode, rocm and f"{rocm}/include"}
    if cuda:
        places |= {f"{cuda}/{part}" for part in ("include", "nvvm/libdevice", "bin/ptxas")}
    seen: set[int] = set()
    return digest_of([list(_files_under(place, seen)) for place in sorted(places - {""})])


def _files_under(path: str, seen: set[int]) -> Iterator[tuple[str, int, int]]:
    """Follows links, as a compiler does. `seen` holds the folders' inodes, against loops."""
    try:
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            yield path, status.st_size, status.st_mtime_ns
        elif status.st_ino not in seen:
            seen.add(status.st_ino)
            for name in sorted(os.listdir(path)):
                yield from _files_under(f"{path}/{name}", seen)
    except OSError:  # No compiler can read it either.
        return
