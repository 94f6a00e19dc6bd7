"""Files a change that merely follows from another under the other's cause."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.knowledge import TABLES, matches


def attach_consequences(findings_of_one_cell: Sequence[Finding]) -> list[Finding]:
    findings = list(findings_of_one_cell)
    # A respelling neither explains a real change nor is explained by one.
    real = [index for index, finding in enumerate(findings) if not finding.cause.is_respelling]
    for number, entry in enumerate(TABLES["consequences"]):
        anywhere = entry.get("anywhere", False)
        leaders: dict[str, Finding] = {}
        for finding in sorted(
            (findings[index] for index in real if _listed(number, "follow", findings[index].change.key)),
            key=lambda finding: finding.change.severity.rank,
        ):
            leaders.setdefault("" if anywhere else finding.change.symbol, finding)
        for index in real if leaders else ():
            change = findings[index].change
            leader = leaders.get("" if anywhere else change.symbol)
            if leader and not findings[index].follows and _listed(number, "keys", change.key):
                milder = max(change.severity, leader.change.severity, key=lambda s: s.rank)
                findings[index] = Finding(replace(change, severity=milder), leader.cause, follows=True)
    return findings


@lru_cache(maxsize=2**16)
def _listed(number: int, column: str, key: str) -> bool:
    return matches(key, TABLES["consequences"][number][column])
