"""Keeps an event's JSON within the size of one answer."""

from flask import url_for

from kerneldrift.dashboard.paging import MAX_BYTES
from kerneldrift.schema.documents import (
    Document,
    brief_event_document,
    change_document,
    event_document,
)
from kerneldrift.schema.events import RecordedEvent

# About what a change takes as JSON, beside its own text.
_CHANGE_BYTES = 200


def bounded_document(recorded: RecordedEvent) -> Document:
    """An event too large for one answer says where its other changes are."""
    size = 0
    for index, change in enumerate(recorded.event.changes):
        texts = (change.symbol, change.key, change.old, change.new, change.cell.kernel)
        size += _CHANGE_BYTES + sum(len(text or "") for text in texts)
        if size > MAX_BYTES:
            rest = recorded.id and url_for("event.api", event_id=recorded.id, offset=index)
            shown = [change_document(kept) for kept in recorded.event.changes[:index]]
            return brief_event_document(recorded) | {"changes": shown, "more_changes": rest or True}
    return event_document(recorded)
