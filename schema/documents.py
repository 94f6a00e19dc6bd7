"""The JSON documents that the command line and the API share. Their fields are public."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from kerneldrift.schema.cells import Cell
from kerneldrift.schema.coverage import Coverage
from kerneldrift.schema.demangling import demangled
from kerneldrift.schema.events import Change, RecordedEvent
from kerneldrift.schema.judge.parity import Difference
from kerneldrift.schema.judge.resources import Resources, Row
from kerneldrift.schema.judge.rules import Violation
from kerneldrift.schema.results import Results

Document = dict[str, Any]


def facts_document(results: Results, build_log: str | None) -> Document:
    cells = [
        cell_document(cell)
        | {
            "outcome": result.outcome.value,
            "message": result.message,
            "facts": [
                {"symbol": symbol, "key": key, "value": value}
                for symbol, facts in sorted(result.facts.items())
                for key, value in facts.items()
            ],
        }
        for cell, result in results.items()
    ]
    return {"built": build_log is None, "build_log": build_log, "cells": cells}


def events_document(events: Iterable[RecordedEvent]) -> Document:
    return {"events": [event_document(recorded) for recorded in events]}


def event_document(recorded: RecordedEvent) -> Document:
    changes = [change_document(change) for change in recorded.event.changes]
    return brief_event_document(recorded) | {"changes": changes}


def brief_event_document(recorded: RecordedEvent) -> Document:
    event, after = recorded.event, recorded.after
    culprit = {"commit": after.name, "subject": after.subject, "author": after.author}
    return {
        "id": recorded.id,
        "severity": event.severity.value,
        "key": event.key,
        "old": event.old,
        "new": event.new,
        "summary": event.summary,
        "track": recorded.track,
        "before": recorded.before.name,
        "after": after.name,
        "exact": recorded.exact,
        "claims_nfc": recorded.claims_nfc,
        "culprit": culprit if recorded.exact else None,
        "merge": recorded.merge,
        "off_branch": recorded.left_behind,
        "suspects": list(recorded.suspects),
        "obstacle": recorded.obstacle,
        "state": recorded.state and recorded.state.value,
        "note": recorded.note,
        "silenced": event.silenced,
        "split_from": recorded.split_from,
        "reverts": recorded.reverts,
        "undone_by": recorded.undone_by,
        "explanation": recorded.explanation and recorded.explanation.document(),
    }


def change_document(change: Change) -> Document:
    fact = {"symbol": change.symbol, "key": change.key, "old": change.old, "new": change.new}
    return cell_document(change.cell) | fact | {"silenced": change.silenced}


def moment_document(when: datetime | None) -> str | None:
    return f"{when:%Y-%m-%dT%H:%M:%SZ}" if when else None


def violations_document(violations: Iterable[Violation], silenced: Iterable[Violation]) -> Document:
    def listed(found: Iterable[Violation]) -> list[Document]:
        return [
            {"rule": v.rule, "summary": v.summary, "symbol": v.symbol} | cell_document(v.cell)
            for v in found
        ]

    return {"violations": listed(violations), "silenced": listed(silenced)}


def parity_document(differences: Iterable[Difference]) -> Document:
    return {"differences": [vars(difference) for difference in differences]}


def coverage_document(coverage: Coverage) -> Document:
    names = ("cells", "covered", "empty", "only_as_ir", "without_binary", "kernels_left_out")
    counts = [
        {"status": check.status.value, "place": check.place, "kernels": count}
        for check, count in sorted(coverage.verdicts.items())
    ]
    unchecked = [
        cell_document(cell)
        | {"symbol": kernel, "status": check.status.value, "reason": check.detail}
        for cell, kernel, check in sorted(coverage.unchecked)
    ]
    return {
        "coverage": {name: getattr(coverage, name) for name in names},
        "results": {"checked": counts, "not_checked": unchecked},
    }


def resources_document(resources: Resources) -> Document:
    totals = {
        target: {figure: vars(total) for figure, total in own.items()}
        for target, own in resources.totals.items()
    }
    return {"kernels": [resource_row_document(row) for row in resources.rows], "totals": totals}


def resource_row_document(row: Row) -> Document:
    figures = {figure: pair._asdict() for figure, pair in row.figures.items()}
    names = {"symbol": row.symbol, "name": demangled(row.symbol)}
    return cell_document(row.cell) | names | {"figures": figures}


def cell_document(cell: Cell) -> Document:
    return {
        "kernel": cell.kernel,
        "language": cell.language,
        "target": cell.target,
        "level": cell.level,
        "side": cell.side,
    }
