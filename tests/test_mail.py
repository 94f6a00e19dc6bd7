"""Nights of a growing repository, heard through a real SMTP server."""

import smtplib
import socket
import ssl
from datetime import timedelta

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from sqlalchemy import update

from kerneldrift.jobs.mail import digest, posting
from kerneldrift.jobs.mail.server import greeting_name
from kerneldrift.schema.store import blobs
from kerneldrift.schema.store.tables import OutboxRow
from tests.support.mail_server import body_of
from tests.support.workspace import PROBE_KERNEL

PASSWORD = "s3cret-horse"


@pytest.mark.both_databases
def test_a_week_of_nights(workspace, repository, smtp):
    def night(status=0):
        ran = workspace.run("nightly", status=status)
        assert ran.out == "" and bool(ran.err) == bool(status)
        return smtp.take()

    smtp.start()
    workspace.configure(repository.track(workspace), PROBE_KERNEL, smtp.section())
    assert night() == [], "a baseline"
    repository.quiet(3)
    assert night() == [], "a quiet night"

    repository.commit()
    culprit = repository.toggle("Q1", subject="[clang] Tidy. NFC")
    repository.commit()
    (change,) = night()
    (event,) = workspace.events()
    assert change["Subject"] == f"[kerneldrift] attribute, claims NFC: {event['summary']}"
    for kind in ("plain", "html"):
        for part in (
            "attribute:noinline: absent → present",
            "probe spir64 O2",
            f"culprit {culprit[:10]} [clang] Tidy. NFC (Test author)",
            "claims no functional change",
            f"https://example.org/drift/events/{event['id']}",
            f"reproduce {event['id']} --out",
        ):
            assert part in body_of(change, kind)
    assert change.recipients == ["team@example.org"], "the author is not mailed"
    assert night() == [], "announced once"

    smtp.stop()
    repository.toggle("Q4")
    assert night(status=3) == []
    assert workspace.events()[0]["key"] == "linkage", "the results are kept"
    assert "Subject: [kerneldrift] abi" in workspace.run("mail", "preview").out
    smtp.start()
    smtp.defers = True
    assert night(status=3) == []
    smtp.defers = False
    (recovered,) = night()
    assert recovered["Message-ID"] == smtp.deferred[0]["Message-ID"]
    assert "abi" in recovered["Subject"]

    repository.toggle("Q1", subject='Revert "[clang] Tidy. NFC"')
    repository.toggle("Q3")
    unrelated, revert = night()
    assert unrelated["References"] is None and "gain hot" in unrelated["Subject"]
    assert revert["In-Reply-To"] == revert["References"] == change["Message-ID"]
    assert f"undoes #{event['id']}" in body_of(revert) and "claims no" not in body_of(revert)

    repository.toggle("Q1", subject="Reapply")
    (reapplied,) = night()
    assert reapplied["References"].split() == [change["Message-ID"], revert["Message-ID"]]
    assert reapplied["Subject"] == revert["Subject"] == f"Re: {change['Subject']}"


def test_a_culprit_found_later_follows_in_the_thread(workspace, repository, smtp):
    smtp.start()
    repository.quiet(4)
    culprit = repository.toggle("Q1", files=repository.mention("noinline"))
    repository.quiet(4)
    track = repository.track(workspace, extra="max_builds = 1")
    workspace.configure(track, PROBE_KERNEL, smtp.section(extra="mail_authors = true"))
    assert workspace.json("nightly")["builds"] == {"main": 2}
    (first,) = smtp.take()
    assert "(9 commits)" in body_of(first) and f"suspect {culprit[:10]}" in body_of(first)
    workspace.run("nightly")
    assert smtp.take() == [], "a narrower range is not news"
    workspace.run("nightly")
    follow_up, to_author = smtp.take()
    assert follow_up["In-Reply-To"] == first["Message-ID"] and "culprit found" in body_of(follow_up)
    assert follow_up["Subject"] == f"Re: {first['Subject']}"
    assert to_author["In-Reply-To"] is None, "the author never had the first"
    assert to_author.recipients == ["test@example.org"]


def test_mail_that_release_0_1_sent_is_answered_under_its_subject(workspace, smtp):
    smtp.start()
    workspace.configure(workspace.installed(a="", b="-DQ1"), PROBE_KERNEL, smtp.section())
    workspace.run("nightly")
    (first,) = smtp.take()
    stored = (
        b"Subject:\r\n [kerneldrift] abi: a =?utf-8?b?4oaS?= b\r\nReferences: <other@x>\r\n\r\n"
    )
    with workspace.project() as project, project.database.writing() as session:
        session.execute(update(OutboxRow).values(content_id=blobs.put(session, stored)))
    workspace.configure(workspace.installed(a=None, b=None, c=""), PROBE_KERNEL, smtp.section())
    workspace.run("nightly")
    (reply,) = smtp.take()
    assert reply["Subject"] == "Re: [kerneldrift] abi: a → b"
    assert reply["References"] == first["Message-ID"]


def test_old_history_is_never_mailed(workspace, smtp):
    smtp.start()
    track = workspace.installed(a="", b="-DQ1 -DNEW")
    hidden = "[[overrides]]\nreason = 'r'\nseverity = 'info'"
    workspace.configure(track, PROBE_KERNEL, smtp.section(), hidden)
    workspace.run("nightly")
    workspace.write(
        "other.c", "#ifdef NEW\n__attribute__((hot))\n#endif\nvoid f(int *p) { *p = 1; }"
    )
    workspace.configure(track, PROBE_KERNEL, PROBE_KERNEL.replace("probe", "other"), smtp.section())
    workspace.run("nightly")
    assert len(workspace.events()) == 2 and smtp.take() == []


def test_subscriptions_filter_and_one_refusal_blocks_nobody(workspace, smtp):
    smtp.start()
    smtp.refused = {"gone@example.org"}
    filters = {"abi": "min_severity = 'abi'", "key": "keys = ['attribute:h*']"}
    filters |= {"target": "targets = ['amdgcn*']", "track": "tracks = ['main']"}
    others = (
        f"[[alerts.subscriptions]]\nto = '{to}@example.org'\n{f}" for to, f in filters.items()
    )
    alerts = smtp.section('to = ["gone@example.org", "all@example.org"]')
    workspace.configure(
        workspace.installed(a="", b="-DQ3", c="-DQ3 -DQ4"), PROBE_KERNEL, alerts, *others
    )
    assert "refused gone@example.org (550" in workspace.run("nightly", status=3).err
    heard = {
        m.recipients[0][:3]: ("linkage" in body_of(m), "gain hot" in body_of(m))
        for m in smtp.take()
    }
    assert heard == {"all": (True, True), "abi": (True, False), "key": (False, True)}
    smtp.refused = set()
    workspace.run("nightly")
    assert [message.recipients for message in smtp.take()] == [["gone@example.org"]]


def test_a_recipient_who_is_still_refused_after_a_week_is_given_up(workspace, smtp, monkeypatch):
    smtp.start()
    smtp.refused = {"gone@example.org"}
    alerts = smtp.section('to = ["gone@example.org"]')
    workspace.configure(workspace.installed(a="", b="-DQ3"), PROBE_KERNEL, alerts)
    today = posting.now()
    for days, status in ((0, 3), (6, 3), (8, 3), (9, 0)):
        monkeypatch.setattr(posting, "now", lambda days=days: today + timedelta(days))
        workspace.run("nightly", status=status)


def test_a_large_night_says_what_it_leaves_out(workspace, smtp, monkeypatch):
    monkeypatch.setattr(digest, "MAX_EVENTS", 1)
    workspace.configure(workspace.installed(a="", b="-DQ1 -DQ2 -DQ3"), PROBE_KERNEL, smtp.section())
    workspace.run("collect")
    preview = workspace.run("mail", "preview").out
    assert "(+2 more)" in preview and "And 2 more events: 2 attribute." in preview
    assert workspace.run("mail", "preview").out == preview, "a preview uses nothing up"


def test_commit_and_compiler_text_adds_no_header_or_markup(workspace, repository, smtp):
    smtp.start()
    repository.toggle("Q5", subject="<script>x</script> \x1b[2J\rBcc: x@example.org \u2028é")
    workspace.configure(repository.track(workspace), PROBE_KERNEL, smtp.section())
    workspace.write(
        "probe.c", "#ifdef Q5\n#error =?utf-8?q?=0ABcc:_x@example.org?= <img>\n#endif\n"
    )
    workspace.run("nightly")
    (message,) = smtp.take()
    assert message["Bcc"] is None and "\n" not in message["Subject"]
    assert not any(tag in body_of(message, "html") for tag in ("<script", "<img"))
    assert "<script>x</script>" in body_of(message) and "\x1b" not in body_of(message)
    assert "\x1b" not in workspace.run("events").out


def certified(authority_file):
    """A server's TLS context, from a private authority whose certificate goes to the file."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(authority_file)
    return context


@pytest.mark.parametrize("scheme", ["smtp", "smtp+starttls", "smtps"])
def test_each_reply_is_awaited_as_long_as_rfc_5321_asks(
    workspace, smtp, tmp_path, monkeypatch, scheme
):
    waits, getreply = [], smtplib.SMTP.getreply

    def watched(client):
        seconds, (code, text) = client.sock.gettimeout(), getreply(client)
        waits.append((code, seconds))
        return code, text

    option = "ssl_context" if scheme == "smtps" else "tls_context"
    smtp.start(**{option: certified(tmp_path / "ca.pem")})
    workspace.environment["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    workspace.configure(smtp.section(scheme=f"{scheme}://"))
    monkeypatch.setattr(smtplib.SMTP, "getreply", watched)
    workspace.run("mail", "test")
    *before_data, (go_ahead, _), (_, for_acceptance), (_, for_goodbye) = waits
    assert go_ahead == 354 and for_acceptance >= 600 and for_goodbye <= 60
    assert min(seconds for _, seconds in before_data) >= 300


@pytest.mark.parametrize(
    ("host_name", "address", "expected"),
    [
        ("node7.example.org", "192.0.2.1", "node7.example.org"),
        ("node7", "192.0.2.1", "[192.0.2.1]"),
        ("localhost.localdomain", "192.0.2.1", "[192.0.2.1]"),
        ("my_box.example.org", "192.0.2.1", "[192.0.2.1]"),
        ("büro.example.org", "192.0.2.1", "[192.0.2.1]"),
        ("192.0.2.1", "192.0.2.1", "[192.0.2.1]"),
        ("node7", "fe80::1%eth0", "[IPv6:fe80::1]"),
    ],
)
def test_a_greeting_is_a_qualified_name_or_an_address(host_name, address, expected):
    assert greeting_name(host_name, address) == expected


def test_a_bare_host_name_never_reaches_the_server(workspace, smtp, monkeypatch):
    greetings = []

    async def handle_MAIL(server, session, envelope, address, options):
        greetings.append(session.host_name)
        envelope.mail_from = address
        return "250 OK"

    smtp.handle_MAIL = handle_MAIL
    smtp.start()
    monkeypatch.setattr(socket, "gethostname", lambda: "node7")
    workspace.configure(smtp.section())
    workspace.run("mail", "test")
    assert greetings == ["[127.0.0.1]"]


@pytest.mark.filterwarnings("ignore:Requiring AUTH", "ignore:Session.login_data")
@pytest.mark.parametrize("scheme", ["smtp+starttls", "smtps"])
def test_tls_is_verified_and_the_password_stays_secret(workspace, smtp, tmp_path, scheme):
    context = certified(tmp_path / "ca.pem")

    def authenticator(server, session, envelope, mechanism, given):
        right = (given.login, given.password) == (b"me@example.org", PASSWORD.encode())
        return AuthResult(success=right, handled=False)

    tls = {"tls_context": context, "require_starttls": True}
    tls = {"ssl_context": context, "auth_require_tls": False} if scheme == "smtps" else tls
    smtp.start(authenticator=authenticator, auth_required=True, **tls)
    alerts = smtp.section(scheme=f"{scheme}://me%40example.org@")
    workspace.configure(workspace.installed(a="", b="-DQ1"), PROBE_KERNEL, alerts)

    workspace.environment["KERNELDRIFT_SMTP_PASSWORD"] = PASSWORD + "?"
    errors = workspace.run("nightly", status=3).err
    assert "SSL_CERT_FILE" in errors
    workspace.environment["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    errors += workspace.run("nightly", status=3).err
    assert "login refused" in errors and smtp.take() == []
    workspace.environment["KERNELDRIFT_SMTP_PASSWORD"] = PASSWORD
    workspace.run("nightly")
    workspace.run("mail", "test")
    assert ["test message" in message["Subject"] for message in smtp.take()] == [False, True]
    stored = b"".join(path.read_bytes() for path in workspace.folder.glob("kerneldrift.db*"))
    assert PASSWORD not in errors and PASSWORD.encode() not in stored


def test_starttls_never_falls_back_to_plain_text(workspace, smtp):
    smtp.start()
    workspace.configure(workspace.installed(a=""), smtp.section(scheme="smtp+starttls://"))
    assert "STARTTLS" in workspace.run("mail", "test", status=3).err
    assert smtp.take() == []


@pytest.mark.parametrize(
    ("subscription", "scheme", "expected"),
    [
        ('to = ["a@example.org"]', f"smtp://me:{PASSWORD}@", "take the password out"),
        ('to = ["a@example.org"]', "http://", "write smtp://"),
        ('to = ["a@example.org\\nBcc: b@example.org"]', "smtp://", "not one mail address"),
        ('to = ["a@example.org, b@example.org"]', "smtp://", "not one mail address"),
    ],
)
def test_bad_alerts_are_refused(workspace, smtp, subscription, scheme, expected):
    workspace.configure(smtp.section(subscription, scheme))
    errors = workspace.run("nightly", status=2).err
    assert expected in errors and PASSWORD not in errors
