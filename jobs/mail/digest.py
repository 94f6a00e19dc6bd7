"""Composes messages. Nothing here reads the database or the network."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import make_msgid, parseaddr

from jinja2 import Environment, PackageLoader, select_autoescape

from kerneldrift.jobs.config.alerts import AlertsSection, Subscription
from kerneldrift.schema import links, wording
from kerneldrift.schema.demangling import readable
from kerneldrift.schema.history.news import News
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries.runs import Stall

MAX_EVENTS = 25
_MAX_SUBJECT_CHARACTERS = 140
# Any relay will carry seven bits.
_POLICY = SMTP.clone(cte_type="7bit")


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
    ) -> EmailMessage:
        """`news` comes worst first."""
        message = self._message(subscription, _subject(news, stalls))
        audience = subscription.audience
        if earlier := list(
            dict.fromkeys(n.threads[audience] for n in news if audience in n.threads)
        ):
            message["In-Reply-To"] = earlier[0]
            message["References"] = " ".join(reversed(earlier[:MAX_EVENTS]))
        context = {
            "news": news[:MAX_EVENTS],
            "rest": Counter(item.recorded.event.severity for item in news[MAX_EVENTS:]),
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

    def test(self, subscription: Subscription) -> EmailMessage:
        message = self._message(subscription, "test message")
        message.set_content("Kerneldrift can reach you. Digests will come from this address.\n")
        return message

    def _message(self, subscription: Subscription, subject: str) -> EmailMessage:
        message = EmailMessage(_POLICY)
        message["From"] = self.alerts.sender
        message["To"] = ", ".join(subscription.to)
        # "=?" would begin an encoded word, which can hold a line break.
        message["Subject"] = f"[kerneldrift] {_one_line(subject)}".replace("=?", "= ?")
        message["Date"] = datetime.now(UTC)
        message["Message-ID"] = make_msgid(
            domain=parseaddr(self.alerts.sender)[1].partition("@")[2]
        )
        message["Auto-Submitted"] = "auto-generated"
        return message


def _subject(news: Sequence[News], stalls: Sequence[Stall]) -> str:
    others = len(news) + len(stalls) - 1
    more = f" (+{others} more)" if others else ""
    if not news:
        return f"{stalls[0].track} has not been measured for {stalls[0].nights} nights{more}"
    worst = news[0].recorded
    remarks = [
        "culprit found" if news[0].is_follow_up else "",
        "revert" if worst.reverts else "",
        "claims NFC" if worst.claims_nfc else "",
    ]
    grade = ", ".join(filter(None, [worst.event.severity, *remarks]))
    return f"{grade}: {shorten(readable(worst.event.summary), _MAX_SUBJECT_CHARACTERS)}{more}"
