"""Says which cells each rule was checked on, since no violation means little without them."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.coverage import has_binary
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.judge.policy import UserRule
from kerneldrift.schema.judge.rules import BINARY_RULE, RULES, applies_to
from kerneldrift.schema.result_checks import RESULTS_RULE, checks_in
from kerneldrift.schema.results import MODULE, Outcome, Result, Results, is_entry_point

_OF_KERNELS = ("kernel-does-work", "entry-point-marked")


class Reach(NamedTuple):
    """A cell that compiled, and has nothing that the rule is about, is in no list.

    Those `without_binary` compiled, but nothing made or checked the binary that the rule is about.
    Those `not_run` have a launch whose results got no verdict.
    """

    checked: list[Cell]
    without_output: list[Cell]
    without_binary: list[Cell]
    not_run: list[Cell]

    def with_checked(self, cells: Collection[Cell]) -> "Reach":
        """A cell that breaks a rule was checked, even if a crash is all that it gave."""
        checked, *others = ([cell for cell in own if cell not in cells] for own in self)
        return Reach([*checked, *cells], *others)


def rule_coverage(results: Results, user_rules: Sequence[UserRule]) -> dict[str, Reach]:
    results = {cell: result for cell, result in results.items() if not cell.is_program}
    device = {cell: result for cell, result in results.items() if cell.side == "device"}
    found = {name: _reach(results, lambda result: bool(result.facts)) for name in RULES}
    found |= dict.fromkeys(_OF_KERNELS, _reach(device, _has_kernels))
    found[BINARY_RULE] = _binary_reach(device)
    found[RESULTS_RULE] = _results_reach(device)
    found["registered-kernel-exists"] = _registration_reach(results, device)
    for rule in user_rules:
        found[rule.name] = _user_reach(rule, results)
    return found


def parity_coverage(results: Results) -> Reach:
    """A cell is checked if another of its group, target and level has an entry point too."""
    grouped = {c: result for c, result in results.items() if c.parity_group and c.side == "device"}
    reach = _reach(grouped, _has_kernels)
    sizes = Counter((c.parity_group, c.target, c.level) for c in reach.checked)
    paired = [c for c in reach.checked if sizes[c.parity_group, c.target, c.level] > 1]
    return reach._replace(checked=paired)


def _reach(results: Results, has_subject: Callable[[Result], bool]) -> Reach:
    reach = Reach([], [], [], [])
    for cell, result in results.items():
        if has_subject(result):
            reach.checked.append(cell)
        elif result.outcome != Outcome.OK:
            reach.without_output.append(cell)
    return reach


def _binary_reach(device: Results) -> Reach:
    reach = Reach([], [], [], [])
    for cell, result in device.items():
        if result.statuses:
            reach.checked.append(cell)
        elif not result.facts or result.outcome == Outcome.EMPTY:
            reach.without_output.append(cell)
        elif has_binary(cell):
            reach.without_binary.append(cell)
    return reach


def _results_reach(device: Results) -> Reach:
    reach = Reach([], [], [], [])
    for cell, result in device.items():
        if checks := checks_in(result.facts).values():
            is_whole = all(check.status.is_verdict for check in checks)
            (reach.checked if is_whole else reach.not_run).append(cell)
        elif not result.facts:
            reach.without_output.append(cell)
    return reach


def _has_kernels(result: Result) -> bool:
    return any(map(is_entry_point, result.facts.values()))


def _registration_reach(results: Results, device: Results) -> Reach:
    hosts = {cell.slot[:3]: result for cell, result in results.items() if cell.side == "host"}
    reach = Reach([], [], [], [])
    for cell, result in device.items():
        if (host := hosts.get(cell.slot[:3])) is None:
            continue
        if not (host.facts and result.facts):
            reach.without_output.append(cell)
        elif any(key.startswith("registration:") for key in host.facts.get(MODULE, {})):
            reach.checked.append(cell)
    return reach


def _user_reach(rule: UserRule, results: Results) -> Reach:
    def has_subject(result: Result) -> bool:
        if kind_of(rule.key).is_back_end and not result.outcome.compiled:
            return False
        return any(applies_to(rule, name, symbol) for name, symbol in result.facts.items())

    return _reach({c: r for c, r in results.items() if rule.cells.matches(c)}, has_subject)
