"""Keeps what a run does and leaves undone, as a document of bounded size.

Work is wrapped in `Journal.step`. Steps nest, and each is given only its own time, so a
measurement's excludes the build that it had to wait for.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from time import monotonic
from typing import Any, Literal

from kerneldrift.schema.documents import Document, moment_document
from kerneldrift.schema.judge.findings import shorten

StepKind = Literal["fetch", "build", "measure", "confirm", "explain", "time", "mail"]
UndoneKind = Literal[
    "track",
    "tip",
    "comparison",
    "timing",
    "bisection",
    "culprit",
    "confirmation",
    "explanation",
    "mail",
]

MAX_STEPS = 200
MAX_UNDONE = 20
"""Of each kind, so that many of one cannot hide another."""
MAX_EVENT_IDS = 50
_MAX_CHARACTERS = 500


@dataclass(eq=False)
class Step:
    """`seconds` and `succeeded` are None until it ends. `details` depend on its kind."""

    kind: StepKind
    track: str | None
    revision: str | None
    details: dict[str, Any]
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float | None = None
    succeeded: bool | None = None
    nested_seconds: float = 0


@dataclass(frozen=True)
class Undone:
    """`count` is the number of events or messages that it covers, and otherwise 1."""

    kind: UndoneKind
    track: str | None
    reason: str
    count: int = 1
    events: Sequence[int] = ()


class Journal:
    """Threads may share one. `save`, if set, is given the document after every change."""

    def __init__(self) -> None:
        self.save: Callable[[Document], None] | None = None
        self.finished: list[Step] = []
        self._running: dict[int, list[Step]] = {}  # By thread, outermost first.
        self._totals: dict[str, tuple[int, float]] = {}
        self._undone: list[Undone] = []
        self._lock = threading.RLock()

    @contextmanager
    def step(
        self,
        kind: StepKind,
        track: str | None = None,
        revision: str | None = None,
        *,
        void_on: tuple[type[Exception], ...] = (),
        **details: Any,
    ) -> Iterator[Step]:
        """It fails if the work raises. An error among `void_on` means that it never began."""
        step, began = Step(kind, track, revision, details), monotonic()
        with self._changing():
            self._stack().append(step)
        is_void = False
        try:
            yield step
        except BaseException as error:
            step.succeeded, is_void = False, isinstance(error, void_on)
            raise
        finally:
            elapsed = monotonic() - began
            step.seconds = max(elapsed - step.nested_seconds, 0)
            step.succeeded = step.succeeded is not False
            with self._changing():
                self._stack().pop()
                self._charge_outer_step(elapsed)
                if not is_void:
                    self._keep(step)

    def note(self, **details: Any) -> None:
        """Adds to this thread's innermost step."""
        with self._lock:
            self._stack()[-1].details |= details

    def adopt(self, steps: Sequence[Step]) -> None:
        """Takes in what a worker has finished, as if it had been done within the present step."""
        for step in steps:
            with self._changing():
                self._charge_outer_step(step.seconds or 0)
                self._keep(step)

    def leave(self, *items: Undone) -> None:
        """Records what was not done. What has been said once is not said again."""
        if fresh := [item for item in dict.fromkeys(items) if item not in self._undone]:
            with self._changing():
                self._undone += fresh

    def document(self) -> Document:
        """Steps come in the order in which they ended, and then those that have not."""
        with self._lock:
            running = [step for stack in self._running.values() for step in reversed(stack)]
            return {
                "totals": {
                    kind: {"count": count, "seconds": round(seconds, 3)}
                    for kind, (count, seconds) in self._totals.items()
                },
                "steps": [_step_document(step) for step in (*self.finished, *running)],
                "undone": [_undone_document(item) for item in abridged(self._undone)],
            }

    @contextmanager
    def _changing(self) -> Iterator[None]:
        # Saved under the lock, so that an older document never replaces a newer.
        with self._lock:
            yield
            if self.save:
                self.save(self.document())

    def _stack(self) -> list[Step]:
        return self._running.setdefault(threading.get_ident(), [])

    def _charge_outer_step(self, seconds: float) -> None:
        if stack := self._stack():
            stack[-1].nested_seconds += seconds

    def _keep(self, step: Step) -> None:
        count, seconds = self._totals.get(step.kind, (0, 0))
        self._totals[step.kind] = count + 1, seconds + (step.seconds or 0)
        self.finished.append(step)
        if len(self.finished) > MAX_STEPS:  # How a run began and how it ended say the most.
            del self.finished[MAX_STEPS // 2]


def abridged(items: Sequence[Undone]) -> list[Undone]:
    """Groups them by kind, and puts a count in place of those beyond MAX_UNDONE."""
    kept = []
    for kind in dict.fromkeys(item.kind for item in items):
        alike = [item for item in items if item.kind == kind]
        kept += alike[:MAX_UNDONE]
        if rest := alike[MAX_UNDONE:]:
            tracks = {item.track for item in rest}
            track = tracks.pop() if len(tracks) == 1 else None
            count = sum(item.count for item in rest)
            events = tuple(event for item in rest for event in item.events)
            kept.append(Undone(kind, track, "Other reasons, too many to list.", count, events))
    return kept


def _step_document(step: Step) -> Document:
    details = {k: _storable(v) if isinstance(v, str) else v for k, v in step.details.items()}
    return {
        "kind": step.kind,
        "track": step.track,
        "revision": step.revision,
        "started_at": moment_document(step.started_at),
        "seconds": None if step.seconds is None else round(step.seconds, 3),
        "succeeded": step.succeeded,
    } | details


def _undone_document(item: Undone) -> Document:
    return {
        "kind": item.kind,
        "track": item.track,
        "reason": _storable(item.reason),
        "count": item.count,
        "events": list(item.events[:MAX_EVENT_IDS]),
    }


def _storable(text: str) -> str:
    """PostgreSQL cannot look inside JSON that has a NUL or half a surrogate pair."""
    return shorten(text.replace("\0", "").encode(errors="replace").decode(), _MAX_CHARACTERS)
