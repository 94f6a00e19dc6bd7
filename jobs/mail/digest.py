"""Composes messages. Nothing here reads the database or the network."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import make_msgid, parseaddr

from jinja2 import Environment, PackageLoader, select_autoescape

from kerneldrift.jobs.config.alerts import AlertsSection, Subscription
from kerneldrift.jobs.mail.grouping import by_culprit
from kerneldrift.schema import links, wording
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.events import Severity
from kerneldrift.schema.history.news import News
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries.runs import Stall

MAX_EVENTS = 25
_MAX_SUBJECT_CHARACTERS = 140
_TAG = "[kerneldrift]"
_REPLY = "Re: "
# Any relay will carry seven bits. Raw headers stay as they are, since folding a long Message-ID
# makes encoded words of it, which RFC 2047 forbids there.
_POLICY = SMTP.clone(cte_type="7bit", refold_source="none")


def _one_line(value: object) -> object:
    """Commit text must not start a line of its own."""
    if type(value) is not str:
        return value
    return "".join(character if character.isprintable() else " " for character in value)


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=select_autoescape(),
    finalize=_one_line,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"wording": wording, "links": links, "short_name": short_name}
_TEMPLATES.filters["readable"] = readable


@dataclass(frozen=True)
class Composer:
    """`command` makes a command line from arguments. `repositories` is keyed by track."""

    alerts: AlertsSection
    command: Callable[..., str]
    repositories: Mapping[str, str | None]

    def digest(
        self, subscription: Subscription, news: Sequence[News], stalls: Sequence[Stall]
    ) -> list[tuple[EmailMessage, list[News]]]:
        """A night's messages, each with the news in it. `news` comes worst first.

        A message can be in only one thread. So there is one digest of what is new, and one reply
        to each earlier message that has a sequel.
        """
        by_parent: dict[str | None, list[News]] = defaultdict(list)
        for item in news:
            by_parent[item.threads.get(subscription.audience)].append(item)
        messages = []
        if (fresh := by_parent.get(None, [])) or stalls:
            message = self._message(subscription, _subject(fresh, stalls))
            messages.append((self._filled(message, fresh, stalls), fresh))
        for parent, sequels in by_parent.items():
            if parent:
                messages.append((self._reply(subscription, parent, sequels), sequels))
        return messages

    def test(self, subscription: Subscription) -> EmailMessage:
        message = self._message(subscription, f"{_TAG} test message")
        message.set_content("Kerneldrift can reach you. Digests will come from this address.\n")
        return message

    def _reply(self, subscription: Subscription, parent: str, news: Sequence[News]) -> EmailMessage:
        """Gmail threads a reply only if it keeps the subject."""
        subject = news[0].subjects.get(parent) or _subject(news, [])
        # A digest of release 0.1 is no reply, and yet may refer to others.
        ancestors = news[0].references.get(parent, []) if subject.startswith(_REPLY) else []
        message = self._message(subscription, _REPLY + subject.removeprefix(_REPLY))
        message.set_raw("In-Reply-To", parent)
        message.set_raw("References", "\n ".join([*ancestors, parent]))
        return self._filled(message, news, [])

    def _filled(
        self, message: EmailMessage, news: Sequence[News], stalls: Sequence[Stall]
    ) -> EmailMessage:
        groups = by_culprit(news, MAX_EVENTS)
        unseen = [group for group in groups if not group.shown]
        context = {
            "groups": [group for group in groups if group.shown],
            "unseen_groups": len(unseen),
            "unseen": sum((group.rest for group in unseen), Counter[Severity]()),
            "is_cut": any(group.rest for group in groups),
            "stalls": stalls,
            "site": self.alerts.dashboard_url,
            "command": self.command,
            "repositories": self.repositories,
        }
        text, html = (
            _TEMPLATES.get_template(f"digest.{e}").render(context) for e in ("txt", "html")
        )
        message.set_content(text)
        message.add_alternative(html, subtype="html")
        return message

    def _message(self, subscription: Subscription, subject: str) -> EmailMessage:
        message = EmailMessage(_POLICY)
        message["From"] = self.alerts.sender
        message["To"] = ", ".join(subscription.to)
        # "=?" would begin an encoded word, which can hold a line break.
        subject = str(_one_line(subject)).replace("=?", "= ?")
        # The policy's own folding can add or lose a space, and a reply's subject must match.
        message.set_raw("Subject", Header(subject, header_name="Subject").encode())
        message["Date"] = datetime.now(UTC)
        domain = parseaddr(self.alerts.sender)[1].partition("@")[2]
        message.set_raw("Message-ID", make_msgid(domain=domain))
        message["Auto-Submitted"] = "auto-generated"
        return message


def _subject(news: Sequence[News], stalls: Sequence[Stall]) -> str:
    others = len(news) + len(stalls) - 1
    more = f" (+{others} more)" if others else ""
    if not news:
        return f"{_TAG} {stalls[0].track} has not been measured for {stalls[0].nights} nights{more}"
    worst = news[0].recorded
    remarks = ["revert" if worst.reverts else "", "claims NFC" if worst.claims_nfc else ""]
    grade = ", ".join(filter(None, [worst.event.severity, *remarks]))
    summary = shorten(readable(worst.event.summary), _MAX_SUBJECT_CHARACTERS)
    return " ".join(f"{_TAG} {grade}: {_one_line(summary)}{more}".split())
