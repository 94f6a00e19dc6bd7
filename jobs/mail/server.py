"""A connection to the mail server."""

import os
import re
import smtplib
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from kerneldrift.jobs.config.alerts import PASSWORD_VARIABLE, PORTS, AlertsSection
from kerneldrift.schema.errors import JobError

# RFC 5321, 4.5.3.2. A server that is slow to answer the data has the message already, so giving
# up then delivers it twice.
_REPLY_SECONDS = 5 * 60
_MESSAGE_SECONDS = 10 * 60
# Nothing depends on the answer.
_QUIT_SECONDS = 10
_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_QUALIFIED_NAME = re.compile(rf"({_LABEL}\.)+(?=[a-z]){_LABEL}", re.ASCII | re.IGNORECASE)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Server:
    def __init__(self, client: smtplib.SMTP, sender: str) -> None:
        self._client = client
        self._sender = sender

    def send(self, content: bytes, recipients: Sequence[str]) -> dict[str, str]:
        """Returns the recipients that were refused, each with the server's reason."""
        _wait_up_to(self._client, _MESSAGE_SECONDS)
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
def connected(alerts: AlertsSection, reply_seconds: float = _REPLY_SECONDS) -> Iterator[Server]:
    """A server that is ready for messages. Any failure, then or later, becomes a JobError."""
    url, sender = urlsplit(alerts.smtp), parseaddr(alerts.sender)[1]
    host, port = url.hostname or "", url.port or PORTS[url.scheme]
    # smtplib's default context verifies nothing.
    context = ssl.create_default_context()
    # Its default name for this machine needs DNS, which may be what is down.
    name = socket.gethostname()
    try:
        if url.scheme == "smtps":
            client: smtplib.SMTP = smtplib.SMTP_SSL(
                host, port, name, timeout=reply_seconds, context=context
            )
        else:
            client = smtplib.SMTP(host, port, name, timeout=reply_seconds)
        with closing(client):
            assert client.sock
            client.local_hostname = greeting_name(name, client.sock.getsockname()[0])
            if url.scheme == "smtp+starttls":
                client.starttls(context=context)
            client.ehlo_or_helo_if_needed()
            is_private = url.scheme != "smtp" or host in _LOOPBACK
            _log_in(client, unquote(url.username or ""), sender, is_private=is_private)
            yield Server(client, sender)
            with suppress(OSError):
                _wait_up_to(client, _QUIT_SECONDS)
                client.quit()
    except (OSError, UnicodeError) as error:
        raise JobError(f"mail server {host}:{port}: {_explain(error)}") from None


def greeting_name(host_name: str, address: str) -> str:
    """What EHLO calls this machine: a qualified name, or else its address (RFC 5321, 4.1.4)."""
    is_placeholder = host_name.lower().endswith((".localdomain", ".localhost", ".local"))
    if _QUALIFIED_NAME.fullmatch(host_name) and not is_placeholder:
        return host_name
    without_zone = address.partition("%")[0]
    return f"[IPv6:{without_zone}]" if ":" in address else f"[{address}]"


def _wait_up_to(client: smtplib.SMTP, seconds: float) -> None:
    if client.sock:  # A server's 421 closes it.
        client.sock.settimeout(seconds)


def _log_in(client: smtplib.SMTP, user: str, sender: str, *, is_private: bool) -> None:
    password = os.environ.get(PASSWORD_VARIABLE)
    if user and not password:
        raise JobError(
            f"alerts.smtp names a user, but ${PASSWORD_VARIABLE} is not set. Set it, and save it "
            "for cron with 'kerneldrift init --environment'."
        )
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
