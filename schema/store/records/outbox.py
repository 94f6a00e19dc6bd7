"""What is news, and the messages that wait for the mail server.

An event is stored as unconsidered, and stays so until the transaction that queues its digests.
Wherever a run is killed, the next therefore finds either the news or the message.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from email import policy
from email.parser import BytesHeaderParser

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from kerneldrift.schema.history.news import News, after_digest, has_news, is_ready, news_of
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.queries import events
from kerneldrift.schema.store.records.events import announcement_document
from kerneldrift.schema.store.tables import EventRow, OutboxRow, RevisionRow, now


@dataclass(frozen=True)
class Pending:
    message_id: str
    content: bytes
    recipients: list[str]
    queued_at: datetime


def news(session: Session) -> Iterator[News]:
    """Worst first."""
    rows = session.scalars(events.not_wholly_told()).all()
    for row, brief in zip(rows, events.without_changes(rows), strict=True):
        if has_news(brief, told := events.announcement_of(row)):
            undone = session.get_one(EventRow, row.reverts) if row.reverts else None
            undone_told = events.announcement_of(undone) if undone else None
            yield _with_headers(
                session, news_of(events.as_recorded(session, row), told, undone_told)
            )


def _with_headers(session: Session, item: News) -> News:
    subjects, references = {}, {}
    for message_id in item.threads.values():
        stored = select(OutboxRow.content_id).filter_by(message_id=message_id).limit(1)
        if content_id := session.scalar(stored):
            content = blobs.get(session, content_id)
            headers = BytesHeaderParser(policy=policy.default).parsebytes(content)
            subjects[message_id] = str(headers["Subject"]).strip()
            references[message_id] = str(headers.get("References", "")).split()
    return replace(item, subjects=subjects, references=references)


def mark_considered(session: Session, threads: Mapping[int | None, Mapping[str, str]]) -> None:
    """`threads` holds, by event id, the messages that have just been queued for each audience."""
    rows = session.scalars(events.not_wholly_told()).all()
    for row, brief in zip(rows, events.without_changes(rows), strict=True):
        if is_ready(brief):
            told = after_digest(brief, events.announcement_of(row), threads.get(row.id, {}))
            row.mailed = announcement_document(told)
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
