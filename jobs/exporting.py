"""History for other tools: LNT's reports, and CSV."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from sqlalchemy.orm import Session

from kerneldrift.schema import documents
from kerneldrift.schema.documents import Document
from kerneldrift.schema.judge.fact_kinds import kind_of
from kerneldrift.schema.results import Outcome, Results, is_entry_point
from kerneldrift.schema.store.queries import events, measurements
from kerneldrift.schema.store.queries.results import load_results
from kerneldrift.schema.store.queries.timing_history import timings_of
from kerneldrift.schema.store.tables import RevisionRow

_FORMULA_STARTS = ("=", "+", "-", "@")
_CELL = ("kernel", "language", "target", "level", "side")
_COLUMNS = {
    "facts": ("track", "revision", *_CELL, "outcome", "symbol", "key", "value"),
    "events": (
        *("id", "track", "severity", "key", "old", "new", "summary", "before", "after", "exact"),
        *("claims_nfc", "subject", "author", "state", "note", "silenced", "reverts", "split_from"),
    ),
    "timings": (
        *("track", "revision", *_CELL, "device", "device_type", "driver", "binary", "status"),
        *("median_seconds", "low_seconds", "high_seconds", "samples"),
    ),
}
_LNT_PASS, _LNT_FAIL = 0, 1


def write_csv(session: Session, revisions: Sequence[RevisionRow], folder: Path) -> int:
    tables = {"facts": _facts, "events": _events, "timings": _timings}
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(_COLUMNS[name])
            for row in rows(session, revisions):
                writer.writerow(_as_text(row[column]) for column in _COLUMNS[name])
    return len(tables)


def write_lnt(session: Session, revisions: Sequence[RevisionRow], folder: Path) -> int:
    """One report for each revision that builds and has a place on its track."""
    placed = [revision for revision in revisions if revision.built and revision.position]
    for revision in placed:
        name = f"{quote(revision.track.name, safe='')}-{revision.position:09}.json"
        (folder / name).write_text(json.dumps(_lnt_report(session, revision)), "utf-8")
    return len(placed)


def _as_text(value: object) -> object:
    """A spreadsheet would run what starts like a formula, even after blanks."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def _results(session: Session, revision: RevisionRow) -> Results:
    return load_results(session, measurements.current(session, revision).pointers)


def _facts(session: Session, revisions: Iterable[RevisionRow]) -> Iterator[Document]:
    """A cell with no output still has a row, for its outcome."""
    for revision in revisions:
        place = {"track": revision.track.name, "revision": revision.name}
        for cell in documents.facts_document(_results(session, revision), None)["cells"]:
            for fact in cell["facts"] or [dict.fromkeys(("symbol", "key", "value"))]:
                yield place | cell | fact


def _events(session: Session, revisions: Iterable[RevisionRow]) -> Iterator[Document]:
    chosen = {revision.id for revision in revisions}
    rows = (r for r in session.scalars(events.listed()) if chosen & {r.step_id, r.after_id})
    for event in map(documents.brief_event_document, events.without_changes(rows)):
        # An empty field cannot tell an attribute with no value from one that is absent.
        values = {side: "(present)" for side in ("old", "new") if event[side] == ""}
        yield {"subject": None, "author": None} | (event["culprit"] or {}) | event | values


def _timings(session: Session, revisions: Iterable[RevisionRow]) -> Iterator[Document]:
    for revision in revisions:
        for timing in timings_of(session, revision.id):
            low, high = timing["interval_seconds"]
            samples = len(timing["samples_seconds"])
            yield timing | {"low_seconds": low, "high_seconds": high, "samples": samples}


def _lnt_report(session: Session, revision: RevisionRow) -> Document:
    """Uses only the metrics of LNT's own suite, nts, since a report with any other is refused."""
    measured = measurements.history(session, revision)[-1]
    when = f"{measured.measured_at:%Y-%m-%dT%H:%M:%S}"
    tests: list[Document] = []
    for cell, result in _results(session, revision).items():
        if result.outcome == Outcome.UNSUPPORTED:
            continue
        name = "/".join(cell.slot)
        tests.append(
            {"name": name, "compile_status": _LNT_FAIL if result.outcome.is_failure else _LNT_PASS}
        )
        for symbol, facts in result.facts.items():
            for key, value in facts.items() if is_entry_point(facts) else ():
                if kind_of(key).figure and value.isdecimal():
                    # LNT takes more of a score, and less of a size, for an improvement.
                    metric = "score" if kind_of(key).more_is_better else "code_size"
                    tests.append({"name": f"{name}/{symbol}/{key}", metric: int(value)})
    for timing in timings_of(session, revision.id):
        place = (timing[part] for part in ("kernel", "target", "level", "device", "device_type"))
        failed = {"execution_status": _LNT_FAIL}
        times = {"execution_time": timing["samples_seconds"]} if timing["correct"] else failed
        tests.append({"name": "/".join(place)} | times)
    order = revision.name if revision.track.kind == "releases" else str(revision.position)
    return {
        "format_version": "2",
        "machine": {"name": f"kerneldrift-{revision.track.name}"},
        "run": {
            "start_time": when,
            "end_time": when,
            "llvm_project_revision": order,
            "revision": revision.name,
            "compiler": measured.compiler,
        },
        "tests": tests,
    }
