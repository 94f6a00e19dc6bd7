"""Groups a message's news by culprit, and shares the room in it among the groups."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kerneldrift.schema.events import RecordedEvent, Severity
from kerneldrift.schema.history.news import News


@dataclass(frozen=True)
class Group:
    """The news of one culprit, or of one range that has none yet. `rest` is only counted."""

    shown: Sequence[News]
    rest: Counter[Severity]

    @property
    def worst(self) -> RecordedEvent:
        return self.shown[0].recorded

    @property
    def suspects(self) -> list[dict[str, str]]:
        """Each commit once, with the reason that the worst event gives."""
        by_commit: dict[str, dict[str, str]] = {}
        for item in self.shown:
            for suspect in item.recorded.suspects:
                by_commit.setdefault(suspect["commit"], suspect)
        return list(by_commit.values())

    @property
    def obstacles(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (item.recorded.obstacle for item in self.shown))))


def by_culprit(news: Sequence[News], room: int) -> list[Group]:
    """Groups in the order of `news`, which together show at most `room` events."""
    by_range = defaultdict(list)
    for item in news:
        recorded = item.recorded
        by_range[recorded.track, recorded.before.name, recorded.after.name].append(item)
    shares = _shares([len(items) for items in by_range.values()], room)
    return [
        Group(items[:share], Counter(item.recorded.event.severity for item in items[share:]))
        for items, share in zip(by_range.values(), shares, strict=True)
    ]


def _shares(sizes: Sequence[int], room: int) -> list[int]:
    """Places are dealt out in rounds, so no group has a second before each has a first."""
    turns = sorted((place, group) for group, size in enumerate(sizes) for place in range(size))
    dealt = Counter(group for _, group in turns[:room])
    return [dealt[group] for group in range(len(sizes))]
