"""For each track, what needs attention and whether silence can be trusted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from flask import Blueprint, render_template

from kerneldrift.dashboard import marking
from kerneldrift.dashboard.charts.bars import event_bars
from kerneldrift.dashboard.request_state import event_filter, session, tracks
from kerneldrift.dashboard.views.facts import FEATURED
from kerneldrift.schema.documents import Document, brief_event_document, moment_document
from kerneldrift.schema.events import RecordedEvent, Severity, State
from kerneldrift.schema.store.queries import browsing, events, runs, timeline
from kerneldrift.schema.store.queries.browsing import Mark
from kerneldrift.schema.store.queries.timeline import Column
from kerneldrift.schema.store.tables import EventRow, TrackRow, now

blueprint = Blueprint("overview", __name__)

_SHOWN_EVENTS = 8
# A nightly may end some hours later one day than the last.
_STALE_AFTER = timedelta(hours=36)


@dataclass(frozen=True)
class Summary:
    track: TrackRow
    columns: list[Column]
    marks: list[list[Mark]]
    open_counts: Counter[str]
    silenced: int
    attention: list[RecordedEvent]
    succeeded_at: datetime | None
    is_stale: bool
    last_run: runs.Run | None
    undone: list[Document]

    @property
    def chart(self) -> str:
        def link(column: Column, marks: Sequence[Mark]) -> str:
            return marking.link_to(self.track.name, column, marks)

        return event_bars(self.columns, self.marks, link)


@blueprint.get("/")
def page() -> str:
    return render_template("overview.html", summaries=_summaries(), featured=FEATURED)


@blueprint.get("/api/v1/")
@blueprint.get("/api/v1/overview")
def api() -> Document:
    return {"tracks": [_document(summary) for summary in _summaries()]}


def _summaries() -> list[Summary]:
    only = event_filter().track
    return [_summary(track) for track in tracks() if only in (None, track.name)]


def _summary(track: TrackRow) -> Summary:
    chosen = event_filter(track.name)
    still_open = replace(chosen, states=chosen.states or (State.NEW, State.BUG))
    heard = still_open.query().where(EventRow.silenced.is_(None))
    serious = heard.where(EventRow.severity != Severity.INFO).limit(_SHOWN_EVENTS)
    rows = session().scalars(serious).all()
    columns = timeline.columns(session(), track.id, chosen.first, chosen.last)
    succeeded_at = runs.last_success(session(), track.name)
    has_nightly = any(track.name in run.troubles for run in runs.newest_first(session(), 30))
    last_run = runs.last_finished(session(), track.name)
    return Summary(
        track,
        columns,
        marking.by_column(columns, browsing.marks(session(), chosen)),
        browsing.count_by_severity(session(), heard),
        browsing.count(session(), chosen.query().where(EventRow.silenced.is_not(None))),
        events.without_changes(rows),
        succeeded_at,
        now() - succeeded_at > _STALE_AFTER if succeeded_at else has_nightly,
        last_run,
        last_run.undone_on(track.name) if last_run else [],
    )


def _document(summary: Summary) -> Document:
    return {
        "name": summary.track.name,
        "kind": summary.track.kind,
        "open": {severity.value: summary.open_counts[severity] for severity in Severity},
        "silenced": summary.silenced,
        "attention": [brief_event_document(recorded) for recorded in summary.attention],
        "nightly_succeeded_at": moment_document(summary.succeeded_at),
        "stale": summary.is_stale,
        "undone": summary.undone,
        "columns": [
            marking.column_document(column) | {"events": Counter(m.severity for m in marks)}
            for column, marks in zip(summary.columns, summary.marks, strict=True)
        ],
    }
