"""For each track, what needs attention and whether silence can be trusted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from flask import Blueprint, render_template

from kerneldrift.dashboard import marking, parameters
from kerneldrift.dashboard.charts.bars import event_bars
from kerneldrift.dashboard.filters import event_filter
from kerneldrift.dashboard.newest_revision import Newest, newest_document, newest_of
from kerneldrift.dashboard.request_state import session, settings, track_named, track_names
from kerneldrift.dashboard.rule_checks import Standing, standing_violations
from kerneldrift.dashboard.unmeasured import Unmeasured, unmeasured_on
from kerneldrift.dashboard.views.facts import FEATURED
from kerneldrift.schema.documents import Document, brief_event_document, moment_document
from kerneldrift.schema.events import RecordedEvent, Severity, State
from kerneldrift.schema.store.queries import events, runs, timeline
from kerneldrift.schema.store.queries.event_filter import Mark, count, count_by_severity, marks
from kerneldrift.schema.store.queries.timeline import Column, Point
from kerneldrift.schema.store.tables import EventRow, TrackRow, now

blueprint = Blueprint("overview", __name__)
parameters.declare(blueprint, parameters.FILTERS)

_SHOWN_EVENTS = 8
# A nightly may end some hours later one day than the last.
_STALE_AFTER = timedelta(hours=36)


@dataclass(frozen=True)
class Summary:
    """`pressing` counts the events that need attention, and `reverted` those that no longer do.

    `standing` is of `checked`, the newest revision that builds. No event tells of a rule that
    has been broken all along.
    """

    track: TrackRow
    is_configured: bool
    columns: list[Column]
    newest: Newest | None
    marks: list[list[Mark]]
    open_counts: Counter[str]
    silenced: int
    attention: list[RecordedEvent]
    pressing: int
    reverted: Counter[str]
    succeeded_at: datetime | None
    is_stale: bool
    last_run: runs.Run | None
    undone: list[Document]
    checked: Point | None
    standing: Standing | None
    unmeasured: Unmeasured

    @property
    def built(self) -> int:
        return sum(bool(point.manifest_id) for column in self.columns for point in column)

    @property
    def is_all_clear(self) -> bool:
        """Whether the lack of events can be taken at its word."""
        is_covered = self.newest is not None and not self.newest.is_alarming
        is_followed = self.is_configured and not (self.is_stale or self.undone)
        is_sound = self.standing is not None and self.standing.is_clear
        is_whole = self.unmeasured.is_empty and not parameters.given_filters()
        return is_covered and is_followed and is_sound and is_whole

    @property
    def chart(self) -> str:
        links = marking.MarkLinks(self.track.name)

        def link(column: Column, found: Sequence[Mark]) -> str:
            mildest = {"severity": found[0].severity} if len(found) > 1 else {}
            return links.to(column, found, **mildest)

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
    return [_summary(track_named(name)) for name in track_names() if only in (None, name)]


def _summary(track: TrackRow) -> Summary:
    chosen = event_filter(track.name)
    still_open = replace(chosen, states=chosen.states or (State.NEW, State.BUG))
    heard = still_open.query(session()).where(EventRow.silenced.is_(None))
    pressing = heard.where(EventRow.severity != Severity.INFO, EventRow.undone_by.is_(None))
    columns = timeline.columns(session(), track.id, chosen.first, chosen.last)
    is_configured = track.name in settings().tracks
    succeeded_at = runs.last_success(session(), track.name)
    has_nightly = any(track.name in run.troubles for run in runs.newest_first(session(), 30))
    is_late = now() - succeeded_at > _STALE_AFTER if succeeded_at else has_nightly
    last_run = runs.last_finished(session(), track.name)
    end = columns[-1][-1].position + 1 if columns else 0
    checked = timeline.built_before(session(), track.id, end)
    manifest_id = checked.manifest_id if checked else None
    return Summary(
        track=track,
        is_configured=is_configured,
        columns=columns,
        newest=newest_of(track.name, columns),
        marks=marking.by_column(columns, marks(session(), chosen)),
        open_counts=count_by_severity(session(), heard),
        silenced=count(session(), chosen.query(session()).where(EventRow.silenced.is_not(None))),
        attention=events.without_changes(session().scalars(pressing.limit(_SHOWN_EVENTS))),
        pressing=count(session(), pressing),
        reverted=count_by_severity(session(), heard.where(EventRow.undone_by.is_not(None))),
        succeeded_at=succeeded_at,
        is_stale=is_late,
        last_run=last_run,
        undone=last_run.undone_on(track.name) if last_run else [],
        checked=checked,
        standing=standing_violations(manifest_id) if manifest_id else None,
        unmeasured=unmeasured_on(track),
    )


def _document(summary: Summary) -> Document:
    return {
        "name": summary.track.name,
        "kind": summary.track.kind or None,
        "configured": summary.is_configured,
        "newest": newest_document(summary.newest),
        "open": {severity.value: summary.open_counts[severity] for severity in Severity},
        "silenced": summary.silenced,
        "attention": [brief_event_document(recorded) for recorded in summary.attention],
        "nightly_succeeded_at": moment_document(summary.succeeded_at),
        "stale": summary.is_stale,
        "undone": summary.undone,
        "rules": summary.standing.document() if summary.standing else None,
        "unmeasured": summary.unmeasured.document(),
        "columns": [
            marking.column_document(column) | {"events": Counter(m.severity for m in found)}
            for column, found in zip(summary.columns, summary.marks, strict=True)
        ],
    }
