"""Turns a night's news into queued digests, and delivers the queue."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from email import policy
from email.message import EmailMessage
from email.parser import BytesHeaderParser, BytesParser
from functools import partial

from sqlalchemy.orm import Session

from kerneldrift.jobs.config.alerts import AlertsSection, Subscription, bare_address
from kerneldrift.jobs.crontab import command_line
from kerneldrift.jobs.mail.digest import Composer
from kerneldrift.jobs.mail.server import connected
from kerneldrift.jobs.project import Project
from kerneldrift.schema.documents import Document
from kerneldrift.schema.errors import InputError, JobError
from kerneldrift.schema.events import Severity
from kerneldrift.schema.history.news import News
from kerneldrift.schema.store.queries import runs
from kerneldrift.schema.store.records import outbox
from kerneldrift.schema.store.records.runs import note_alerted
from kerneldrift.schema.store.tables import now
from kerneldrift.schema.wording import counted

# Even a permanent refusal is often a relay's setting that someone is about to correct.
_KEEP_TRYING_FOR = timedelta(days=7)


def preview(project: Project) -> list[EmailMessage]:
    _alerts(project)
    with project.judged_database().reading() as session:
        parser = BytesParser(EmailMessage, policy=policy.default)
        queued = [parser.parsebytes(waiting.content) for waiting in outbox.pending(session)]
        return queued + [message for _, _, message in _digests(project, session)]


def queue_digests(project: Project) -> None:
    """Without [alerts] the news is still used up, so that adding them later sends no backlog."""
    with project.judged_database().writing() as session:
        threads: dict[int | None, dict[str, str]] = defaultdict(dict)
        for subscription, news, message in _digests(project, session):
            message_id = str(message["Message-ID"])
            outbox.queue(session, message_id, message.as_bytes(), subscription.recipients)
            for item in news:
                threads[item.recorded.id][subscription.audience] = message_id
        outbox.mark_considered(session, threads)
        note_alerted(session, runs.stalled_tracks(session))


def deliver(project: Project) -> int:
    """Returns the number of messages sent. Raises JobError if any is left."""
    with project.database.reading() as session:
        waiting = outbox.pending(session)
    if not (waiting and project.config.alerts):
        return 0
    sent = 0
    refusals: dict[str, str] = {}
    try:
        with connected(project.config.alerts) as server:
            for message in waiting:
                with project.journal.step("mail", **_described(message)) as step:
                    refused = server.send(message.content, message.recipients)
                    accepted = [r for r in message.recipients if r not in refused]
                    step.details["accepted"], step.succeeded = len(accepted), not refused
                    with project.database.writing() as session:
                        outbox.settle(session, message.message_id, accepted)
                        if now() - message.queued_at > _KEEP_TRYING_FOR:
                            for recipient, reason in refused.items():
                                outbox.settle(session, message.message_id, [recipient], reason)
                sent, refusals = sent + bool(accepted), refusals | refused
                project.report(
                    f"mailed {message.message_id} to {counted(len(accepted), 'recipient')}"
                )
    except JobError as error:
        raise JobError(f"{error} The next nightly sends what is left.") from None
    if refusals:
        raise JobError(
            f"{_listed(refusals)} Each nightly tries again, for {_KEEP_TRYING_FOR.days} days."
        )
    return sent


def send_test(project: Project) -> list[str]:
    """Returns the recipients."""
    alerts = _alerts(project)
    refused: dict[str, str] = {}
    with connected(alerts) as server:
        for subscription in alerts.subscriptions:
            message = _composer(project, alerts).test(subscription)
            refused |= server.send(message.as_bytes(), subscription.recipients)
    if refused:
        raise JobError(_listed(refused))
    return [recipient for s in alerts.subscriptions for recipient in s.recipients]


def _described(message: outbox.Pending) -> Document:
    """For the journal. It counts the recipients, since anyone may read the dashboard."""
    headers = BytesHeaderParser(policy=policy.default).parsebytes(message.content)
    return {
        "message_id": message.message_id,
        "subject": str(headers["Subject"]).strip(),
        "recipients": len(message.recipients),
        "accepted": 0,
    }


def _listed(refusals: dict[str, str]) -> str:
    named = "; ".join(f"{recipient} ({reason})" for recipient, reason in refusals.items())
    return f"the mail server refused {named}."


def _alerts(project: Project) -> AlertsSection:
    if not (project.config.alerts and project.config.alerts.subscriptions):
        raise InputError(f"{project.path} has no [[alerts.subscriptions]]. Add one.")
    return project.config.alerts


def _composer(project: Project, alerts: AlertsSection) -> Composer:
    return Composer(alerts, partial(command_line, project.path), project.repositories)


def _digests(
    project: Project, session: Session
) -> Iterator[tuple[Subscription, list[News], EmailMessage]]:
    if (alerts := project.config.alerts) is None:
        return
    news, stalls = list(outbox.news(session)), runs.stalled_tracks(session)
    audiences = [
        (s, [n for n in news if s.hears(n)], [stall for stall in stalls if s.follows(stall.track)])
        for s in alerts.subscriptions
    ]
    if alerts.mail_authors:
        audiences += [
            (Subscription(to=[to]), own, []) for to, own in _by_author(project, news).items()
        ]
    for subscription, heard, stalled in audiences:
        for message, told in _composer(project, alerts).digest(subscription, heard, stalled):
            yield subscription, told, message


def _by_author(project: Project, news: Sequence[News]) -> dict[str, list[News]]:
    found = defaultdict(list)
    for item in news:
        recorded = item.recorded
        serious = recorded.exact and recorded.event.severity != Severity.INFO
        if serious and project.repositories.get(recorded.track or ""):
            track = project.track(recorded.track or "")
            if address := bare_address(track.author_address(recorded.after.name)):
                found[address].append(item)
    return found
