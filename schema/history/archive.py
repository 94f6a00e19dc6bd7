"""What history may look up. It learns on the way which results matter, so it asks as it goes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.history.line import Node
from kerneldrift.schema.judge.trials import Trial
from kerneldrift.schema.results import Pointers, Result, Verdict


class Measured(NamedTuple):
    """One measurement of a revision. With no manifest, it does not build."""

    build: str
    baseline: str
    manifest_id: int | None


class Disagreement(NamedTuple):
    """One build gave a cell several results. Its measurements point at `result_id`."""

    cell_id: int
    result_id: int
    other_ids: Sequence[int]


class TimingEvent(NamedTuple):
    """A recorded event about the speed or the results of some cells."""

    step_id: int
    position: int
    cells: frozenset[Cell]


class Archive(Protocol):
    """Nothing here writes. The database is one archive, and dictionaries will do for a test."""

    def node(self, node_id: int) -> Node: ...

    def inner_nodes(self, outer_id: int) -> Sequence[Node]:
        """The commits that build, of those measured inside a merge or a force push, in order."""

    def measurements(self, node_id: int) -> Sequence[Measured]:
        """Oldest first."""

    def pointers(self, manifest_ids: Sequence[int]) -> Pointers:
        """The manifests laid over one another. The cells of the last come last."""

    def cells(self, cell_ids: Iterable[int]) -> Mapping[int, Cell]: ...

    def verdicts(self, pointers: Pointers) -> Mapping[int, Verdict]:
        """By cell id."""

    def results(self, pointers: Pointers) -> Mapping[Cell, Result]: ...

    def with_several_results(self, cell_ids: set[int]) -> set[int]:
        """The cells for which compilers have not always given the same."""

    def disagreements(self, build: str) -> Sequence[Disagreement]: ...

    def disagreements_to_report(self, step_id: int) -> Mapping[int, Sequence[Disagreement]]:
        """By the id of the revision that showed them."""

    def trials(self, old: Pointers, new: Pointers) -> Iterable[Trial]:
        """The runs in which the two sides' binaries met on a device."""

    def distant_trials(
        self, node: Node, old: Pointers, new: Pointers
    ) -> Iterable[tuple[Node, Trial]]:
        """The runs in which a binary that is new here met one from before the previous revision."""

    def timing_events(self, track_id: int) -> Sequence[TimingEvent]: ...
