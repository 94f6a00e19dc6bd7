"""How a track's revisions are built, and which paths of its repository that leaves unread."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib.resources import files
from pathlib import Path
from typing import Any

from kerneldrift.schema.cells import digest_of

DEFAULTS: dict[str, Any] = tomllib.loads(
    files(__package__).joinpath("recipe.toml").read_text("utf-8")
)


@dataclass(frozen=True)
class Recipe:
    """A `command` replaces CMake, and runs in `folder`. It sees to any `runtimes` itself."""

    folder: Path
    source_dir: str = "llvm"
    cmake_args: Sequence[str] = ()
    ninja_targets: Sequence[str] = ("clang",)
    command: Sequence[str] | None = None
    unread_paths: Sequence[str] | None = None
    back_ends: Sequence[str] = ("X86",)
    runtimes: Sequence[str] = ()

    @property
    def configuration(self) -> str:
        """Recipes with the same one can share a build folder."""
        if self.command:
            return digest_of(self.command)[:16]
        options = [DEFAULTS["cmake_args"], self.source_dir, self.cmake_args]
        if self.runtimes:  # They bring headers such as omp.h, which a kernel too can see.
            options += [self.runtimes, self.for_runtimes("cmake_args")]
        return digest_of(options)[:16]

    @property
    def baseline(self) -> str:
        """Leaves out the back ends: a cell's own is always built, and no other affects it."""
        if self.builds_flang:  # Stored results may be those of a Flang that had no modules.
            return digest_of([self.configuration, "intrinsic modules"])[:16]
        return self.configuration

    @property
    def digest(self) -> str:
        built = [] if self.command else [self.ninja_targets, self.back_ends]
        return digest_of([self.baseline, built])

    @property
    def reads_source(self) -> bool:
        return not self.command or any("{source}" in argument for argument in self.command)

    def configure_arguments(self, source: Path) -> list[str]:
        projects = ["clang", *(["lld"] if "lld" in self.ninja_targets else [])]
        arguments = [*DEFAULTS["cmake_args"], *DEFAULTS["speed_args"]]
        if self.builds_flang:
            projects += ["mlir", "flang"]
            arguments += DEFAULTS["flang_args"]
        arguments.append(f"-DLLVM_ENABLE_PROJECTS={';'.join(projects)}")
        stable = [name for name in self.back_ends if name != "SPIRV"]
        arguments.append(f"-DLLVM_TARGETS_TO_BUILD={';'.join(stable)}")
        # This option takes SPIR-V both before and after it left the experimental back ends.
        if "SPIRV" in self.back_ends and (source / self.source_dir / "lib/Target/SPIRV").is_dir():
            arguments.append("-DLLVM_EXPERIMENTAL_TARGETS_TO_BUILD=SPIRV")
        return [*arguments, *self.cmake_args]

    def for_runtimes(self, kind: str) -> list[str]:
        """What the runtimes add of one kind: projects, runtimes, tools or cmake_args."""
        builds = DEFAULTS["runtime_builds"].items()
        return [x for name, build in builds if name in self.runtimes for x in build.get(kind, ())]

    def unread(self) -> list[str]:
        """Nothing is assumed of a team's own command."""
        if self.command:
            return list(self.unread_paths or ())
        globs = self._unread_by_default() if self.unread_paths is None else self.unread_paths
        read = self.for_runtimes("projects")
        if libraries := self.for_runtimes("runtimes"):
            read += [*libraries, "runtimes"]
        return [glob for glob in globs if glob not in read]

    def _unread_by_default(self) -> list[str]:
        spelt_out = " ".join([self.source_dir, *self.cmake_args, *self.ninja_targets]).lower()
        named = set(re.split(r"[\s;=/]", spelt_out))
        if "all" in named:
            return []
        if self.builds_flang or "flang" in named or re.search(r"cir\S*=(on|1|true)", spelt_out):
            named |= {"flang", "mlir"}
        if self.builds_flang:
            named.add("flang-rt")  # It holds the sources of the intrinsic modules.
        return [glob for glob in DEFAULTS["unread_paths"] if glob.rpartition("/")[2] not in named]

    @property
    def builds_flang(self) -> bool:
        return not self.command and any(target.startswith("flang") for target in self.ninja_targets)


def back_ends_for(targets: Iterable[str]) -> list[str]:
    """X86 is always among them, for the host side."""
    table = DEFAULTS["back_ends"].items()
    return sorted({"X86"} | {name for t in targets for start, name in table if t.startswith(start)})


def covers(glob: str, path: str) -> bool:
    """Whether the path, or a folder above it, matches the glob component by component."""
    return glob.count("/") <= path.count("/") and agrees(glob, path)


def agrees(glob: str, path: str) -> bool:
    """Whether they match as far as the shorter one goes."""
    return all(map(fnmatchcase, path.split("/"), glob.split("/")))
