"""Settles the arguments that depend on the toolchain or the machine: those that start with "?".

A cell's identity holds them unsettled, so that it is the same for every compiler and folder.
To change what one of them means, rename it: that starts the new baseline.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kerneldrift.collector.compilers.flags import TABLE
from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.sdks.sdk import Places
from kerneldrift.schema.cells import Target

# ocml and ockl are the functions. The others set what those read to clang's defaults.
_ROCM_LIBRARIES = (
    *("ocml", "ockl", "oclc_daz_opt_off", "oclc_unsafe_math_off", "oclc_finite_only_off"),
    *("oclc_correctly_rounded_sqrt_on", "oclc_isa_version_{isa}", "oclc_wavefrontsize64_{wide}"),
)


@dataclass
class LateArguments:
    """`linked` holds the bitcode of the other files that the cell's device code needs."""

    toolchain: Toolchain
    target: Target
    places: Places = field(default_factory=Places)
    linked: Sequence[str] = ()

    def settle(self, arguments: Iterable[str]) -> list[str]:
        settled = []
        for argument in arguments:
            settled += self._settle(argument[1:]) if argument.startswith("?") else [argument]
        return settled

    def _settle(self, name: str) -> list[str]:
        if name in TABLE["probes"]:
            return self.toolchain.spelling(name)
        if versions := re.fullmatch(r"ptx-(\d+)-to-(\d+)", name):
            return [f"+ptx{self.toolchain.newest_ptx(*map(int, versions.groups()))}"]
        match name:
            case "c_headers":
                return self._headers("c")
            case "cxx_headers":
                return self._headers("c++")
            case "openmp_wrappers":
                return _searching([f"{self.toolchain.resource_folder()}/include/openmp_wrappers"])
            case "toolkit":
                # CUDA 13 keeps Thrust and CUB apart, where only nvcc knows to look.
                cuda = self.places.cuda
                return [f"--cuda-path={cuda}", *_searching([f"{cuda}/include/cccl"])]
            case "hip":
                return self._hip()
            case "rocm_libraries":
                return [f"--rocm-device-lib-path={self.places.bitcode}"]
            case "libdevice":
                return linking_in([f"{self.places.cuda}/nvvm/libdevice/libdevice.10.bc"])
            case "ocml":
                return linking_in(self._rocm_libraries())
            case "linked":
                return linking_in(self.linked)
        return [f"?{name}"]  # A flag of the user's own.

    def _headers(self, language: str) -> list[str]:
        folders = self.places.headers.get(language) or self.toolchain.system_folders(language)
        own = self.toolchain.resource_folder()
        # An assert in a header would otherwise put these folders into the code.
        hidden = [f"{own}=clang", *(f"{root}=sdk" for root in self.places.fetched)]
        # For a bare nvptx64, the driver leaves out even clang's own.
        return [
            *_searching([f"{own}/include", *folders]),
            *(f"-ffile-prefix-map={h}" for h in hidden),
        ]

    def _hip(self) -> list[str]:
        rocm, version = self.places.rocm, self.places.hip_version
        # The driver would look there last, and so find any HIP in /usr/include first.
        headers = [] if rocm == "/usr" else _searching([f"{rocm}/include"])
        return [f"--rocm-path={rocm}", *([f"--hip-version={version}"] if version else []), *headers]

    def _rocm_libraries(self) -> list[str]:
        isa = self.target.processor.partition(":")[0].removeprefix("gfx")
        wide = "on" if len(isa) == 3 else "off"  # gfx10 and later have waves of 32.
        names = (name.format(isa=isa, wide=wide) for name in _ROCM_LIBRARIES)
        paths = (Path(self.places.bitcode, f"{name}.bc") for name in names)
        return [str(path) for path in paths if path.exists()]


def _searching(folders: Iterable[str]) -> list[str]:
    """They are searched after the user's folders, as the driver's own would be."""
    options = ("-Xclang", "-internal-isystem", "-Xclang")
    return [argument for folder in folders for argument in (*options, folder)]


def linking_in(libraries: Iterable[str]) -> list[str]:
    options = ("-Xclang", "-mlink-builtin-bitcode", "-Xclang")
    return [argument for library in libraries for argument in (*options, library)]
