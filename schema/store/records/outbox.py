"""What is news, and the messages that wait for the mail server.

An event is stored as unconsidered, and stays so until the transaction that queues its digests.
Wherever a run is killed, the next therefore finds either the news or the message.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from email import policy
from email.parser import BytesHeaderParser

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.events import RecordedEvent, State
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.tables import EventRow, OutboxRow, RevisionRow, now


@dataclass(frozen=True)
class News:
    """A new event, or with `is_follow_up`, the culprit of one that was announced without it.

    `threads` holds, for each audience, the message that announced it or the event that it undoes.
    `subjects` and `references` hold those messages' headers, by Message-ID.
    """

    recorded: RecordedEvent
    is_follow_up: bool
    threads: Mapping[str, str]
    subjects: Mapping[str, str] = field(default_factory=dict)
    references: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Pending:
    message_id: str
    content: bytes
    recipients: list[str]
    queued_at: datetime


def news(session: Session) -> Iterator[News]:
    """Worst first. An event that only a new judgement or kernel has found is not news."""
    for row in session.scalars(events.listed(states=[State.NEW, State.BUG])).all():
        if row.silenced is not None:
            continue
        if row.mailed is None:
            if not (row.before.reported and row.after.reported and row.step.reported):
                undone = session.get_one(EventRow, row.reverts).mailed if row.reverts else None
                yield _as_news(session, row, False, (undone or {}).get("threads", {}))
        elif row.mailed["threads"] and _culprit(row) not in (None, row.mailed["culprit"]):
            yield _as_news(session, row, True, row.mailed["threads"])


def _as_news(
    session: Session, row: EventRow, is_follow_up: bool, threads: Mapping[str, str]
) -> News:
    subjects, references = {}, {}
    for message_id in threads.values():
        stored = select(OutboxRow.content_id).filter_by(message_id=message_id).limit(1)
        if content_id := session.scalar(stored):
            content = blobs.get(session, content_id)
            headers = BytesHeaderParser(policy=policy.default).parsebytes(content)
            subjects[message_id] = str(headers["Subject"]).strip()
            references[message_id] = str(headers.get("References", "")).split()
    return News(events.as_recorded(session, row), is_follow_up, threads, subjects, references)


def mark_considered(session: Session, threads: Mapping[int | None, Mapping[str, str]]) -> None:
    """`threads` holds, by event id, the messages that have just been queued for each audience."""
    for row in session.scalars(select(EventRow).filter_by(retired=False)):
        earlier = (row.mailed or {}).get("threads", {})
        row.mailed = {"culprit": _culprit(row), "threads": {**threads.get(row.id, {}), **earlier}}
    # One that has not been judged yet may still bring events.
    judged = update(RevisionRow).filter_by(reported=False).where(RevisionRow.judged_with != "")
    session.execute(judged.values(reported=True))


def queue(session: Session, message_id: str, content: bytes, recipients: Iterable[str]) -> None:
    content_id = blobs.put(session, content)
    for recipient in dict.fromkeys(recipients):
        session.add(OutboxRow(message_id=message_id, recipient=recipient, content_id=content_id))


def pending(session: Session) -> list[Pending]:
    """Oldest first, so that a reply follows what it answers."""
    found: dict[str, Pending] = {}
    for row in session.scalars(select(OutboxRow).filter_by(sent_at=None).order_by(OutboxRow.id)):
        if row.message_id not in found:
            content = blobs.get(session, row.content_id)
            found[row.message_id] = Pending(row.message_id, content, [], row.queued_at)
        found[row.message_id].recipients.append(row.recipient)
    return list(found.values())


def settle(
    session: Session, message_id: str, recipients: Sequence[str], refusal: str | None = None
) -> None:
    """The server has accepted the message for them or, with a `refusal`, never will."""
    rows = update(OutboxRow).filter_by(message_id=message_id)
    rows = rows.where(OutboxRow.recipient.in_(recipients))
    session.execute(rows.values(sent_at=now(), refusal=refusal))


def _culprit(row: EventRow) -> str | None:
    return row.after.name if row.exact else None
