"""Says what a digest has to tell of an event, given what earlier digests have told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kerneldrift.schema.events import Change, Confirmation, RecordedEvent, State


@dataclass(frozen=True)
class Announcement:
    """What digests have made of an event, even if nobody subscribed to it.

    `threads` holds, for each audience, the message that announced it. `waiting` indexes the
    changes that have joined it since.
    """

    culprit: str | None = None
    threads: Mapping[str, str] = field(default_factory=dict)
    waiting: frozenset[int] = frozenset()


@dataclass(frozen=True)
class News:
    """`changes` holds those that no digest has told. `is_follow_up`: the culprit is new.

    `threads` holds, for each audience, the message that announced it or the event that it undoes.
    `subjects` and `references` hold those messages' headers, by Message-ID.
    """

    recorded: RecordedEvent
    is_follow_up: bool
    threads: Mapping[str, str]
    changes: tuple[Change, ...] = ()
    subjects: Mapping[str, str] = field(default_factory=dict)
    references: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def has_spread(self) -> bool:
        """Whether an event that a digest has covered now has further changes."""
        return 0 < len(self.changes) < len(self.recorded.event.changes)


def is_ready(recorded: RecordedEvent) -> bool:
    """A digest passes over an event that has yet to be compiled afresh, and uses none of it up."""
    return recorded.confirmation != Confirmation.DUE


def has_news(recorded: RecordedEvent, told: Announcement | None) -> bool:
    """Needs none of the event's changes."""
    is_open = recorded.state in (State.NEW, State.BUG) and recorded.event.silenced is None
    if not (is_open and is_ready(recorded)):
        return False
    return told is None or bool(told.waiting) or _has_new_culprit(recorded, told)


def news_of(
    recorded: RecordedEvent, told: Announcement | None, undone: Announcement | None
) -> News:
    """`undone` is what was told of the event that this one reverts."""
    changes = recorded.event.changes
    if told is None:
        return News(recorded, False, undone.threads if undone else {}, changes)
    waiting = tuple(changes[index] for index in sorted(told.waiting))
    return News(recorded, _has_new_culprit(recorded, told), told.threads, waiting)


def after_digest(
    recorded: RecordedEvent, told: Announcement | None, messages: Mapping[str, str]
) -> Announcement:
    """`messages` holds those that have just been queued about it, by audience."""
    # A culprit that has been told stays so, even while its range is briefly in doubt.
    told = told or Announcement()
    culprit = recorded.after.name if recorded.exact else told.culprit
    return Announcement(culprit, {**messages, **told.threads})


def _has_new_culprit(recorded: RecordedEvent, told: Announcement) -> bool:
    return bool(told.threads) and recorded.exact and recorded.after.name != told.culprit
