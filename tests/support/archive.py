"""History's archive in dictionaries: one cell, whose one function has the attribute `a`."""

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.history.archive import Disagreement, Measured
from kerneldrift.schema.history.line import Node
from kerneldrift.schema.results import Outcome, Result, Verdict

CRASH = "crash"
_CELL_ID, _CELL = 1, Cell("k", "spir64", "O2", "device", "c", "digest")


class MemoryArchive:
    """Takes a value for each revision on the line, or a list for one whose runs disagree.

    A value stands for its own result and manifest.
    """

    def __init__(self, *values):
        self._nodes, self._values, self._inner = {}, {}, {}
        for at, value in enumerate(values, start=1):
            self._add(Node(at, 1, f"r{at}", at, f"r{at - 1}", previous_id=at - 1 or None), value)

    def add_inside(self, outer_id, **values):
        nodes = (Node(len(self._nodes) + 1, 1, name, None) for name in values)
        self._inner[outer_id] = [self._add(node, values[node.name]) for node in nodes]

    def line(self):
        return [node for node in self._nodes.values() if node.position]

    def _add(self, node, value):
        self._nodes[node.id] = node
        self._values[node.name] = value if isinstance(value, list) else [value]
        return node

    def node(self, node_id):
        return self._nodes[node_id]

    def inner_nodes(self, outer_id):
        return self._inner.get(outer_id, [])

    def measurements(self, node_id):
        name = self.node(node_id).name
        return [Measured(name, "", self._values[name][0])]

    def pointers(self, manifest_ids):
        return {_CELL_ID: manifest_ids[-1]}

    def cells(self, cell_ids):
        return dict.fromkeys(cell_ids, _CELL)

    def verdicts(self, pointers):
        outcomes = {i: "crash" if value == CRASH else "ok" for i, value in pointers.items()}
        return {i: Verdict(i, outcome, True, "", 0) for i, outcome in outcomes.items()}

    def results(self, pointers):
        def result(value):
            facts = {"f": {"kind": "function", "attribute:a": value}}
            return Result(Outcome.CRASH) if value == CRASH else Result(Outcome.OK, facts)

        return {_CELL: result(pointers[_CELL_ID])} if pointers else {}

    def with_several_results(self, cell_ids):
        return cell_ids

    def disagreements(self, build):
        first, *others = self._values[build]
        return [Disagreement(_CELL_ID, first, others)] if others else []

    def disagreements_to_report(self, step_id):
        return {}

    def trials(self, old, new):
        return []

    def distant_trials(self, node, old, new):
        return []
