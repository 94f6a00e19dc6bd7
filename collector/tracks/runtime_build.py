"""Adds lld, libomp and the offload runtime to a commit's build, as that commit's files allow.

LLVM compiles its runtimes with the clang that it has just built, in builds of their own: one for
the host, and one for each GPU triple. Where those leave their files has changed often, so they are
installed, not copied.
"""

import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kerneldrift.collector.tracks.recipe import DEFAULTS, Recipe
from kerneldrift.collector.tracks.tool_versions import definition

TARGET = "runtimes"
_LAYOUT = DEFAULTS["runtime_layout"]
_PROJECTS = "LLVM_ENABLE_PROJECTS"
_RUNTIMES = "LLVM_ENABLE_RUNTIMES"
_BACK_ENDS = "LLVM_TARGETS_TO_BUILD"
_TRIPLES = "LLVM_RUNTIME_TARGETS"


@dataclass(frozen=True)
class RuntimeBuild:
    """For a recipe with no runtimes it adds nothing, and removes nothing."""

    recipe: Recipe
    source: Path
    build: Path

    @property
    def libraries(self) -> list[str]:
        """What LLVM_ENABLE_RUNTIMES gains."""
        return self._present(self.recipe.for_runtimes("runtimes"))

    def configure_arguments(self, given: Sequence[str]) -> list[str]:
        """`given`, with the runtimes added. Its own options win, and its own lists are extended."""
        if not self.recipe.runtimes:
            return list(given)
        switch = DEFAULTS["runtime_builds"]["offload"]["switch"]
        wants_offload = "offload" in self.recipe.runtimes
        options = [
            *self.recipe.for_runtimes("cmake_args"),
            f"-D{switch}={'ON' if wants_offload else 'OFF'}",
        ]

        # LLVM refuses to build something both as a project and as a runtime.
        projects = [name for name in _listed(_PROJECTS, given) if name not in self.libraries]
        lists = {
            _PROJECTS: [*projects, *self._present(self.recipe.for_runtimes("projects"))],
            _RUNTIMES: [*_listed(_RUNTIMES, given), *self.libraries],
            # Programs and runtimes run here, and this machine need not be an x86.
            _BACK_ENDS: [*_listed(_BACK_ENDS, given), "host"],
        }
        if wants_offload and (triples := self._device_triples(given)):
            lists[_TRIPLES] = ["default", *_listed(_TRIPLES, given), *triples]
            for triple in triples:
                variable = f"RUNTIMES_{triple}_{_RUNTIMES}"
                lists[variable] = [*_listed(variable, given), "openmp"]
        extended = [
            f"-D{variable}={';'.join(dict.fromkeys(names))}"
            for variable, names in lists.items()
            if "all" not in names  # It must stand alone.
        ]
        return [*options, *given, *extended]

    def tool_targets(self) -> list[str]:
        """The tools that the driver will start, among the targets of the configured build."""
        if not (wanted := self.recipe.for_runtimes("tools")):
            return []
        command = ["ninja", "-C", str(self.build), "-t", "targets", "all"]
        listing = subprocess.run(command, capture_output=True, errors="replace", check=False).stdout
        defined = {line.rpartition(":")[0] for line in listing.splitlines()}
        return [tool for tool in wanted if tool in defined]

    def remove_outputs(self) -> None:
        """Removes the last commit's runtimes, so that this commit's clang compiles them anew."""
        globs = _LAYOUT["outputs"] if self.recipe.runtimes else []
        for path in [path for glob in globs for path in self.build.glob(glob)]:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()

    def sub_builds(self) -> list[Path]:
        """The build folders of the host's runtimes and of each GPU's."""
        return sorted(self.build.glob("runtimes/runtimes*-bins")) if self.libraries else []

    def _device_triples(self, given: Sequence[str]) -> list[str]:
        if not (self.source / _LAYOUT["device_runtime"]).is_file():
            return []
        example = self.source / _LAYOUT["example_options"]
        example_text = example.read_text(errors="replace") if example.is_file() else ""
        back_ends, own_triples = _listed(_BACK_ENDS, given), _listed(_TRIPLES, given)
        triples = []
        for back_end, spellings in DEFAULTS["device_triples"].items():
            if back_end in back_ends or "all" in back_ends:
                own = [spelling for spelling in spellings if spelling in own_triples]
                preferred = [spelling for spelling in spellings if spelling in example_text]
                triples.append((own or preferred or spellings)[0])
        return triples

    def _present(self, folders: Iterable[str]) -> list[str]:
        return [name for name in folders if (self.source / name / "CMakeLists.txt").is_file()]


def link_other_spellings(prefix: Path) -> None:
    """While a triple is being renamed, the driver may look for the device runtime by either."""
    for spellings in DEFAULTS["device_triples"].values():
        folders = [prefix / "lib" / spelling for spelling in spellings]
        if installed := next(filter(Path.is_dir, folders), None):
            for absent in [folder for folder in folders if not folder.exists()]:
                absent.symlink_to(installed.name)


def _listed(variable: str, arguments: Sequence[str]) -> list[str]:
    return [name for name in (definition(variable, arguments) or "").split(";") if name]
