"""A connection to the mail server."""

import os
import smtplib
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from kerneldrift.jobs.config.alerts import PASSWORD_VARIABLE, PORTS, AlertsSection
from kerneldrift.schema.errors import JobError

_TIMEOUT_SECONDS = 60
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Server:
    def __init__(self, client: smtplib.SMTP, sender: str) -> None:
        self._client = client
        self._sender = sender

    def send(self, content: bytes, recipients: Sequence[str]) -> dict[str, str]:
        """Returns the recipients that were refused, each with the server's reason."""
        try:
            refused = self._client.sendmail(self._sender, recipients, content)
        except smtplib.SMTPRecipientsRefused as error:
            # After a 421 it stops asking, and nobody has been sent anything.
            reason = next(iter(error.recipients.values()))
            refused = dict.fromkeys(recipients, reason) | error.recipients
        except smtplib.SMTPDataError as error:
            return dict.fromkeys(recipients, _without_password(str(error)))
        return {
            recipient: _without_password(f"{code} {text.decode(errors='replace')}")
            for recipient, (code, text) in refused.items()
        }


@contextmanager
def connected(alerts: AlertsSection) -> Iterator[Server]:
    """Any failure of the connection, then or later, becomes a JobError."""
    url, sender = urlsplit(alerts.smtp), parseaddr(alerts.sender)[1]
    host, port = url.hostname or "", url.port or PORTS[url.scheme]
    # smtplib's default context verifies nothing.
    context = ssl.create_default_context()
    # Its default name for this machine needs DNS, which may be what is down.
    name = socket.gethostname()
    try:
        if url.scheme == "smtps":
            client: smtplib.SMTP = smtplib.SMTP_SSL(
                host, port, name, timeout=_TIMEOUT_SECONDS, context=context
            )
        else:
            client = smtplib.SMTP(host, port, name, timeout=_TIMEOUT_SECONDS)
        with closing(client):
            if url.scheme == "smtp+starttls":
                client.starttls(context=context)
            client.ehlo_or_helo_if_needed()
            is_private = url.scheme != "smtp" or host in _LOOPBACK
            _log_in(client, unquote(url.username or ""), sender, is_private=is_private)
            yield Server(client, sender)
            with suppress(OSError):
                client.quit()
    except (OSError, UnicodeError) as error:
        raise JobError(f"mail server {host}:{port}: {_explain(error)}") from None


def _log_in(client: smtplib.SMTP, user: str, sender: str, *, is_private: bool) -> None:
    password = os.environ.get(PASSWORD_VARIABLE)
    if user and not password:
        raise JobError(f"alerts.smtp names a user, but ${PASSWORD_VARIABLE} is not set. Set it.")
    if password and (user or client.has_extn("auth")):
        if not is_private:
            raise JobError("a password is not sent unencrypted. Use smtp+starttls:// or smtps://.")
        client.login(user or sender, password)


def _explain(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPAuthenticationError):  # Its reply may quote what was sent.
        return f"login refused ({error.smtp_code}). Check the user and ${PASSWORD_VARIABLE}."
    if isinstance(error, UnicodeError):
        return "the host, user and password must be ASCII."
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message.rstrip('.')}. For a private authority, set $SSL_CERT_FILE."
    return f"{_without_password(str(error)).rstrip('.')}. Check alerts.smtp, and that it is up."


def _without_password(text: str) -> str:
    password = os.environ.get(PASSWORD_VARIABLE)
    return text.replace(password, "***") if password else text
