"""Chooses the measurements by which two revisions are compared: those made by one recipe."""

from collections.abc import Sequence
from typing import NamedTuple

from kerneldrift.schema.history.archive import Measured


class Basis(NamedTuple):
    """One build's manifests, one for each version of the matrix, oldest first."""

    build: str = ""
    manifest_ids: tuple[int, ...] = ()


def comparable(
    earlier: Sequence[Measured], later: Sequence[Measured]
) -> tuple[Basis, Basis] | None:
    """Under the newest baseline in which both revisions build, if there is one."""
    for baseline in dict.fromkeys(measured.baseline for measured in reversed(later)):
        old, new = _under(baseline, earlier), _under(baseline, later)
        if old.manifest_ids and new.manifest_ids:
            return old, new
    return None


def newest(measurements: Sequence[Measured]) -> Basis:
    return _under(measurements[-1].baseline, measurements)


def _under(baseline: str, measurements: Sequence[Measured]) -> Basis:
    own = [measured for measured in measurements if measured.baseline == baseline]
    if not own:
        return Basis()
    build = own[-1].build
    return Basis(build, tuple(m.manifest_id for m in own if m.build == build and m.manifest_id))
