"""What the dashboard is told by whoever starts it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kerneldrift.schema.cells import Side
from kerneldrift.schema.judge.policy import CellFilter, Policy
from kerneldrift.schema.store.database import Database


@dataclass(frozen=True)
class ConfiguredKernel:
    """A built-in kernel or one [[kernels]]. `language` and `targets` are empty unless written."""

    name: str
    language: str
    targets: tuple[str, ...]
    levels: tuple[str, ...]
    first_side: Side
    has_launch: bool
    has_many_files: bool = False


@dataclass(frozen=True)
class Settings:
    """`tracks` gives each configured track's repository, if it has one, in the user's order.

    With no `triage_token`, the site is read-only. `revisions` has the releases or installed
    compilers that each track lists, and `excluded` the cells that the matrix leaves out.
    """

    database: Database
    policy: Policy = field(default_factory=Policy)
    tracks: Mapping[str, str | None] = field(default_factory=dict)
    triage_token: str | None = field(default=None, repr=False)
    revisions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    kernels: tuple[ConfiguredKernel, ...] = ()
    excluded: tuple[CellFilter, ...] = ()
