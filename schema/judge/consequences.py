"""Files a change that merely follows from another under the other's cause."""

from collections.abc import Sequence
from functools import lru_cache

from kerneldrift.schema.judge.findings import Finding
from kerneldrift.schema.judge.knowledge import TABLES, Entry, matches


def attach_consequences(findings_of_one_cell: Sequence[Finding]) -> list[Finding]:
    findings = sorted(findings_of_one_cell, key=lambda finding: finding.change.severity.rank)
    keys = {finding.change.key for finding in findings}
    led, followed = (
        {number for key in keys for number in _entries(column, key)}
        for column in ("follow", "keys")
    )
    for number in sorted(led & followed):
        entry = TABLES["consequences"][number]
        leaders: dict[str, Finding] = {}
        for finding in findings:
            if _has_role(finding, number, "follow"):
                leaders.setdefault(_scope(finding, entry), finding)
        for index, finding in enumerate(findings if leaders else ()):
            change, leader = finding.change, leaders.get(_scope(finding, entry))
            stays = entry.get("only_presence") and None not in (change.old, change.new)
            if leader and not finding.follows and not stays and _has_role(finding, number, "keys"):
                milder = max(change.severity, leader.change.severity, key=lambda s: s.rank)
                findings[index] = Finding(
                    change._replace(severity=milder), leader.cause, follows=True
                )
    return findings


def _scope(finding: Finding, entry: Entry) -> str:
    return "" if entry.get("anywhere") else finding.change.symbol


def _has_role(finding: Finding, number: int, column: str) -> bool:
    # A respelling neither explains a real change nor is explained by one.
    return number in _entries(column, finding.change.key) and not finding.cause.is_respelling


@lru_cache(maxsize=2**16)
def _entries(column: str, key: str) -> list[int]:
    return [n for n, entry in enumerate(TABLES["consequences"]) if matches(key, entry[column])]
