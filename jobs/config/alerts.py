"""The [alerts] section, and which news a subscription hears."""

import re
from collections.abc import Iterable
from email.utils import parseaddr
from fnmatch import fnmatchcase
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from kerneldrift.jobs.config.values import Section, SeverityName, Text
from kerneldrift.schema.events import Change, Severity
from kerneldrift.schema.history.news import News
from kerneldrift.schema.judge.policy import CellFilter

PASSWORD_VARIABLE = "KERNELDRIFT_SMTP_PASSWORD"
PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(\.[\w-]+)*", re.ASCII)


def bare_address(text: str) -> str | None:
    address = parseaddr(text)[1]
    is_single = text.isprintable() and text.count("@") == 1
    return address if is_single and _ADDRESS.fullmatch(address) else None


def _mailbox(text: str) -> str:
    if bare_address(text) is None:
        raise ValueError(f"{text!r} is not one mail address. Write name@example.org.")
    return text


def _server(url: str) -> str:
    parts = urlsplit(url)
    if parts.password is not None:
        raise ValueError(f"take the password out, and set ${PASSWORD_VARIABLE} instead.")
    if parts.scheme not in PORTS or not parts.hostname or parts.port == 0:
        raise ValueError("write smtp://HOST:PORT, smtp+starttls://USER@HOST or smtps://USER@HOST.")
    return url


def _site(url: str) -> str:
    if not re.fullmatch(r"https?://\S+", url, re.IGNORECASE):
        raise ValueError("write the whole address, starting with http:// or https://.")
    return url.rstrip("/")


Mailbox = Annotated[str, AfterValidator(_mailbox)]
_OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Globs = Annotated[list[Text], _OneOrMore, Field(min_length=1)]


class Subscription(Section):
    to: Annotated[list[Mailbox], _OneOrMore, Field(min_length=1)]
    min_severity: SeverityName = Severity.PERFORMANCE
    tracks: Globs = ["*"]
    targets: Globs = ["*"]
    keys: Globs = ["*"]

    @property
    def audience(self) -> str:
        """Threads outlive a change of filters."""
        return ",".join(sorted(self.recipients))

    @property
    def recipients(self) -> list[str]:
        return [parseaddr(mailbox)[1] for mailbox in self.to]

    def follows(self, track: str) -> bool:
        return any(fnmatchcase(track, glob) for glob in self.tracks)

    def hears(self, news: News) -> bool:
        """Whoever heard of an event also hears that it has been undone, however mild that is."""
        event = news.recorded.event
        if not self.follows(news.recorded.track or ""):
            return False
        fresh = [change for change in news.changes if change.silenced is None]
        is_serious = any(change.severity.rank <= self.min_severity.rank for change in fresh)
        if is_serious and self._concerns(event.key, fresh):
            return True
        is_answer = self.audience in news.threads and (news.is_follow_up or not news.has_spread)
        return is_answer and self._concerns(event.key, event.changes)

    def _concerns(self, event_key: str, changes: Iterable[Change]) -> bool:
        targets = [CellFilter(target=glob.lower()) for glob in self.targets]
        return any(
            any(fnmatchcase(key, glob) for key in (change.key, event_key) for glob in self.keys)
            and any(target.matches(change.cell) for target in targets)
            for change in changes
            if change.silenced is None
        )


class AlertsSection(Section):
    smtp: Annotated[str, AfterValidator(_server)] = "smtp://localhost:25"
    sender: Mailbox
    dashboard_url: Annotated[str, AfterValidator(_site)] | None = None
    mail_authors: bool = False
    subscriptions: list[Subscription] = []
