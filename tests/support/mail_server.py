"""A real SMTP server on loopback."""

import email
import email.policy
import socket

from aiosmtpd.controller import Controller


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class MailServer:
    """`messages` holds what it accepted, each with its `recipients`."""

    def __init__(self):
        self.port = free_port()
        self.messages = []
        self.refused = set()
        self.deferred = []
        self.defers = False
        self.on_accept = lambda: None
        self._controller = None

    def start(self, **options):
        self._controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="test", **options
        )
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    def take(self):
        taken, self.messages = self.messages, []
        return taken

    def section(self, subscription='to = ["team@example.org"]', scheme="smtp://", extra=""):
        return f"""
            [alerts]
            smtp = "{scheme}127.0.0.1:{self.port}"
            sender = "Kerneldrift <kerneldrift@example.org>"
            dashboard_url = "https://example.org/drift/"
            {extra}
            [[alerts.subscriptions]]
            {subscription}"""

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        if self.defers:
            self.deferred.append(message)
            return "451 Try later"
        self.messages.append(message)
        self.on_accept()
        return "250 OK"


def body_of(message, kind="plain"):
    return message.get_body((kind,)).get_content()
