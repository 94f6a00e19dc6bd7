"""Holds the mail and the recorded events against the planted truth.

A change *outlives a night* if it is in the newest commit that builds on a night with no fault that
may stop measuring. It must then be announced in one message and *named* in one, perhaps the same,
by the second night without faults, and have one event that agrees.

- To name it is to give its commit as the culprit, under any hash that force pushes have given it.
- If that commit or its parent does not build, no culprit may be given. Its event must have the
  smallest range whose ends build.
- If a force push drops it after it was announced, its going is announced once, with no culprit.

Any other change may go unseen, but is announced and named at most once. An `info` event needs
no culprit, but may have no innocent one.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.support.soak.inbox import mentions_in, resent
from tests.support.soak.installation import MAY_STOP_MEASURING, Fault

_SHORT = 10
_MAY_FAIL = MAY_STOP_MEASURING | {Fault.DEAD_MAIL}
# SMTP cannot deliver exactly once to a sender that dies, or cannot record the server's answer.
_MAY_LOSE_THE_ANSWER = {Fault.KILL, Fault.FULL_DISK}
# The first may spend its builds on the backlog.
_NIGHTS_ALLOWED = 2


@dataclass
class _Record:
    """What was said of one planted change. The mail is given by its nights."""

    announced: list[int] = field(default_factory=list)
    named: list[int] = field(default_factory=list)
    withdrawn: list[int] = field(default_factory=list)
    events: list[dict] = field(default_factory=list)


def complaints(upstream, nights, events):
    """Each way in which Kerneldrift fell short, as a line that opens with its kind."""
    commits = {name[:_SHORT]: commit for name, commit in upstream.commits.items()}
    records = defaultdict(_Record)
    found = [
        *_of_nights(nights),
        *_of_copies(nights),
        *_enter_mail(mentions_in(nights), commits, records),
    ]
    found += _enter_events(events, upstream.commits, records)
    for planted in upstream.planted:
        found += _of_change(planted, records[planted], upstream.commits, nights)
    return found


def is_hidden(planted, commits):
    commit = commits[planted.commits[-1]]
    return not (commit.builds and commit.parent.builds)


def _of_nights(nights):
    for night in nights:
        status, errors = night.ended.status, night.ended.errors
        allowed = {0, 3} if night.faults & _MAY_FAIL else {0}
        if status not in allowed and not (status < 0 and Fault.KILL in night.faults):
            yield f"failed: night {night.number} ended with {status}: {errors}"
        elif "Traceback" in errors:
            yield f"crashed: night {night.number}: {errors}"


def _of_copies(nights):
    for earlier, later in resent(nights):
        if not earlier.faults & _MAY_LOSE_THE_ANSWER:
            yield f"repeated: night {later.number} sent a message of night {earlier.number} again"


def _enter_mail(mail, commits, records):
    for mention in mail:
        after = commits[mention.after]
        before = commits[mention.before] if mention.before else after.parent
        planted, is_withdrawal = _cause(mention.key, mention.turns_on, before, after)
        if planted is None:
            yield f"{'invented' if mention.before else 'innocent'}: mailed {mention}"
        elif is_withdrawal:
            records[planted].withdrawn.append(mention.night)
        else:
            records[planted].announced += [] if mention.is_follow_up else [mention.night]
            records[planted].named += [] if mention.before else [mention.night]


def _enter_events(events, commits, records):
    for event in events:
        before, after = commits[event["before"]], commits[event["after"]]
        if event["severity"] == "info":
            is_true = _is_true_info(event, before, after)
        else:
            planted, is_withdrawal = _cause(event["key"], event["new"] is not None, before, after)
            is_true = planted and (planted is after.planted or not event["exact"])
            if is_true and not is_withdrawal:
                records[planted].events.append(event)
        if not is_true:
            kind = "innocent" if event["exact"] else "invented"
            yield f"{kind}: event {event['id']}, {event['key']} at {after.name[:_SHORT]}"


def _is_true_info(event, before, after):
    """No commit moves any other such fact, but a busy machine may move a compile's time."""
    if event["key"] != "code":
        return not event["exact"]
    return after.code != (after.parent if event["exact"] else before).code


def _cause(key, turns_on, before, after):
    """The change that explains a difference, if it is real, and whether by being dropped."""
    if (before.has(key), after.has(key)) != (not turns_on, turns_on):
        return None, False
    old, new = before.latest.get(key), after.latest.get(key)
    is_withdrawal = new is None or (old is not None and old.serial > new.serial)
    return (old if is_withdrawal else new), is_withdrawal


def _of_change(planted, record, commits, nights):
    for what in ("announced", "named", "withdrawn"):
        if len(when := getattr(record, what)) > 1:
            yield f"repeated: {planted} was {what} on nights {when}"
    if planted.is_dropped and record.announced and not record.withdrawn:
        yield f"lost: the dropping of {planted} was never mailed"
    if planted.outlived is None:
        return
    hidden = is_hidden(planted, commits)
    mailed = record.announced if hidden else record.named
    if not (record.announced and mailed):
        missing = "named" if record.announced else "announced"
        yield f"lost: {planted} outlived night {planted.outlived}, and was never {missing}"
    elif mailed[0] > _deadline(planted, nights):
        yield f"late: {planted} outlived night {planted.outlived}, and was mailed on {mailed[0]}"
    is_precise = [_is_smallest(e, commits) if hidden else e["exact"] for e in record.events]
    if is_precise != [True]:
        ranges = [(e["before"][:_SHORT], e["after"][:_SHORT], e["obstacle"]) for e in record.events]
        yield f"misrecorded: {planted} has the events {ranges}"


def _deadline(planted, nights):
    sound = [n.number for n in nights if n.number >= planted.outlived and not n.faults & _MAY_FAIL]
    return sound[:_NIGHTS_ALLOWED][-1]


def _is_smallest(event, commits):
    """Whether no commit between its ends builds."""
    commit = commits[event["after"]].parent
    while not commit.builds:
        commit = commit.parent
    return commit.name == event["before"] and not event["exact"]
