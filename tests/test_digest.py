"""How messages are grouped and threaded, read back from the bytes that would be sent."""

import email
import email.policy
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kerneldrift.jobs.config.alerts import AlertsSection, Subscription
from kerneldrift.jobs.mail.digest import MAX_EVENTS, Composer
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.events import Change, Event, RecordedEvent, Severity
from kerneldrift.schema.history.news import News
from kerneldrift.schema.revisions import Revision
from kerneldrift.schema.store.queries.runs import Stall
from tests.support.mail_server import body_of

TEAM = Subscription(to=["team@example.org"])
CELL = Cell(kernel="probe", language="c", target="spir64", level="O2", side="device", digest="")


def news(number, commit, *, summary="It moved", answers=None, length=1, **details):
    """Event `number`, in the `length` commits up to `commit`. `answers` is a message."""
    change = Change(CELL, "probe", "linkage", "a", "b", Severity.ABI)
    event = Event(Severity.ABI, "linkage", "a", "b", summary, (change,))
    before = Revision(f"c{commit - length}", commit - length)
    after = Revision(f"c{commit}", commit, f"c{commit - 1}", f"Subject of {commit}.", "Ann")
    recorded = RecordedEvent(event, before, after, number, "main", **details)
    if answers is None:
        return News(recorded, False, {})
    parent = str(answers["Message-ID"])
    subjects, references = {parent: answers["Subject"]}, answers.get("References", "").split()
    return News(recorded, True, {TEAM.audience: parent}, (), subjects, {parent: references})


def sent(*items, stalls=(), sender="drift@example.org"):
    composer = Composer(AlertsSection(sender=sender), lambda *words: " ".join(words), {})
    return [
        email.message_from_bytes(message.as_bytes(), policy=email.policy.default)
        for message, _ in composer.digest(TEAM, items, stalls)
    ]


def numbers_in(message, kind="plain"):
    return [int(number) for number in re.findall(r"ABI #(\d+)", body_of(message, kind))]


@pytest.mark.parametrize("kind", ["plain", "html"])
def test_one_commit_is_named_once_and_crowds_out_no_other(kind):
    flood = [news(number, 10) for number in range(1, 41)]
    (message,) = sent(flood[0], news(50, 20), *flood[1:], news(51, 30), news(52, 20))
    assert numbers_in(message, kind) == [*range(1, MAX_EVENTS - 2), 50, 52, 51]
    body = body_of(message, kind)
    assert [body.count(f"Subject of {commit}.") for commit in (10, 20, 30)] == [1, 1, 1]
    assert body.index("And 18 more events: 18 abi.") < body.index("Subject of 20.")
    assert "events --state new" in body


@pytest.mark.parametrize("kind", ["plain", "html"])
def test_commits_beyond_the_room_are_counted(kind):
    (message,) = sent(*(news(n, n) for n in range(1, MAX_EVENTS + 3)), news(99, MAX_EVENTS + 1))
    assert numbers_in(message, kind) == list(range(1, MAX_EVENTS + 1))
    assert "And 3 more events in 2 other ranges: 3 abi." in body_of(message, kind)


@pytest.mark.parametrize("kind", ["plain", "html"])
def test_a_range_gives_its_suspects_and_obstacle_once(kind):
    one, two = ({"commit": c, "subject": "s", "author": "a", "reason": "r"} for c in ("c7", "c8"))
    (message,) = sent(
        news(1, 10, length=5, suspects=(one,), obstacle="Out of builds."),
        news(2, 10),
        news(3, 10, length=5, suspects=(two, one), obstacle="Out of builds."),
    )
    assert numbers_in(message, kind) == [1, 3, 2]
    body = body_of(message, kind)
    for part in ("c5 → c10 (5 commits)", "suspect c7", "suspect c8", "Out of builds."):
        assert body.count(part) == 1
    assert "them all" not in body


def test_each_earlier_message_gets_its_own_reply_and_news_starts_a_thread():
    (monday,), (tuesday,) = sent(news(1, 10), news(2, 10)), sent(news(3, 20, summary="Other"))
    digest, to_monday, to_tuesday = sent(
        news(1, 10, answers=monday),
        news(3, 20, answers=tuesday),
        news(4, 30),
        news(2, 9, answers=monday),
        stalls=[Stall("other", 3, "No fetch.")],
    )
    assert (numbers_in(digest), digest["References"], digest["In-Reply-To"]) == ([4], None, None)
    assert "No fetch." in body_of(digest)
    for reply, parent, numbers in ((to_monday, monday, [1, 2]), (to_tuesday, tuesday, [3])):
        assert reply["References"] == reply["In-Reply-To"] == parent["Message-ID"]
        assert reply["Subject"] == f"Re: {parent['Subject']}"
        assert numbers_in(reply) == numbers and "No fetch." not in body_of(reply)


def test_the_references_of_an_older_release_are_not_passed_on():
    old = {"Message-ID": "<3@x>", "Subject": "[kerneldrift] abi: x", "References": "<1@x> <2@x>"}
    (reply,) = sent(news(1, 10, answers=old))
    assert reply["References"] == "<3@x>"


@pytest.mark.parametrize("labels", [1, 2, 7])
def test_identifiers_are_never_encoded_words(labels):
    sender = f"drift@{'a-rather-long-department-name.' * labels}example.org"
    (first,) = sent(news(1, 10), sender=sender)
    (second,) = sent(news(2, 11, answers=first), sender=sender)
    (third,) = sent(news(3, 12, answers=second), sender=sender)
    raw = dict(third.raw_items())
    assert re.fullmatch(r"<[\d.]+@[a-z.-]+>", raw["Message-ID"])
    assert raw["In-Reply-To"] == second["Message-ID"]
    assert raw["References"].split() == [first["Message-ID"], second["Message-ID"]]
    assert third["Subject"] == second["Subject"]


@given(st.lists(st.text("ab_,;→é=? \n", min_size=1, max_size=90), min_size=1).map(" ".join))
@example("x" * 56)
@example("absent → présent é " * 6)
def test_a_reply_keeps_any_subject_exactly(summary):
    (first,) = sent(news(1, 10, summary=summary))
    (reply,) = sent(news(1, 10, answers=first))
    assert first["Subject"].startswith("[kerneldrift] abi:")
    assert reply["Subject"] == f"Re: {first['Subject']}"
