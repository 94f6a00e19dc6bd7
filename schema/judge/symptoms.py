"""Recognises one change again, in the results of compiles that differ from a cell's own."""

from collections.abc import Iterator
from dataclasses import dataclass

from kerneldrift.schema.events import Change
from kerneldrift.schema.judge.comparison import find_changes
from kerneldrift.schema.judge.compile_time import COMPILE_TIME
from kerneldrift.schema.judge.fact_kinds import artifact_of, kind_of
from kerneldrift.schema.judge.figures import number_in
from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.result_checks import RESULTS, RESULTS_RULE_KEY, Status, check_of
from kerneldrift.schema.results import BINARY, IR, MODULE, PTXAS, STATUS_KEYS, Result

_LEAST_SHARE = 0.15
_LIMITS_ON_OCCUPANCY = ("resource:shared-memory", "resource:vgprs", "resource:sgprs")


@dataclass(frozen=True)
class Symptom:
    """`distance` is how far a figure moved, with its sign. It is None for any other fact."""

    finding: Finding
    distance: float | None
    policy: Policy

    @classmethod
    def of(cls, change: Change, old: Result, new: Result, policy: Policy) -> "Symptom | None":
        """None if these two results do not have the change."""
        alike = [f for f in _findings(change, old, new, policy) if f.change.key == change.key]
        # A packed file names the kernel that fails. Alone, the kernel fails as a module.
        for symbol in (change.symbol, MODULE):
            for finding in (f for f in alike if f.change.symbol == symbol):
                return cls(finding, _distance(finding.change, old, new), policy)
        return None

    @property
    def change(self) -> Change:
        return self.finding.change

    @property
    def shows_in_ir(self) -> bool:
        """As opposed to a change that needs the back end to be run."""
        return artifact_of(self.change) == IR and self.change.key not in ("outcome", COMPILE_TIME)

    @property
    def needs_binary(self) -> bool:
        is_run = self.change.key in (RESULTS, RESULTS_RULE_KEY)
        is_checked = self.change.key in STATUS_KEYS
        return is_run or is_checked or artifact_of(self.change) in (BINARY, PTXAS)

    def shows(self, old: Result, new: Result) -> bool:
        """A figure must move the same way, and more than half as far."""
        if self.distance is not None:
            distance = _distance(self.change, old, new)
            return distance is not None and distance / self.distance > 0.5
        return any(self._is_like(found) for found in self._of_same_fact(old, new))

    def has_begun(self, old: Result, new: Result) -> bool:
        """Looser, for unfinished code: a later pass may only magnify a figure that has doubled."""
        was, now = figure_in(old, self.change), figure_in(new, self.change)
        if self.distance is None or was is None or now is None:
            return self.shows(old, new)
        has_doubled = max(was, now) >= 2 * min(was, now)
        return (now - was) / self.distance > (_LEAST_SHARE if has_doubled else 0.5)

    def of_its_cause(self, old: Result, new: Result) -> "Symptom":
        """Occupancy moves in coarse steps, so the figure that lowered it is the one to follow."""
        for key in _LIMITS_ON_OCCUPANCY if self.change.key == "resource:occupancy" else ():
            other = Symptom.of(self.change._replace(key=key), old, new, self.policy)
            if other and (other.distance or 0) * (self.distance or 0) < 0:
                return other
        return self

    def makes_the_event(self, old: Result, new: Result) -> bool:
        """Stricter: the judge too would report it, and grade it as before."""
        graded = (found.change.severity for found in self._of_same_fact(old, new))
        return self.shows(old, new) and self.change.severity in graded

    def can_be_seen_in(self, result: Result) -> bool:
        """False for a compile that went wrong in some other way, and so shows nothing."""
        if self.change.key == "outcome":
            return result.outcome.compiled or result.outcome in (self.change.old, self.change.new)
        if self.change.key in (RESULTS, RESULTS_RULE_KEY):
            return check_of(result.facts, self.change.symbol).status != Status.NOT_CHECKED
        return result.outcome.compiled and (
            self.distance is None or figure_in(result, self.change) is not None
        )

    def _of_same_fact(self, old: Result, new: Result) -> Iterator[Finding]:
        findings = _findings(self.change, old, new, self.policy)
        return (found for found in findings if found.change.fact == self.change.fact)

    def _is_like(self, found: Finding) -> bool:
        if found.cause == self.finding.cause:
            return True
        # Another change may have drawn it into its own event.
        is_same_move = (found.change.old, found.change.new) == (self.change.old, self.change.new)
        return is_same_move and found.follows and self.change.key != "outcome"


def figure_in(result: Result, change: Change) -> float | None:
    if change.key == COMPILE_TIME:
        return result.seconds
    facts, figure = result.facts.get(change.symbol, {}), kind_of(change.key).figure
    if figure == "count" and "instructions:total" in facts:
        return number_in(facts.get(change.key, "0"))
    return number_in(facts.get(change.key)) if figure else None


def _distance(change: Change, old: Result, new: Result) -> float | None:
    was, now = figure_in(old, change), figure_in(new, change)
    return None if was is None or now is None or was == now else now - was


def _findings(change: Change, old: Result, new: Result, policy: Policy) -> Iterator[Finding]:
    return find_changes({change.cell: old}, {change.cell: new}, policy)
