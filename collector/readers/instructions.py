"""Counts instructions by kind."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache


class Classifier:
    """The first pattern to match a mnemonic names its kind, with its groups filled in."""

    def __init__(self, kinds: Sequence[tuple[str, str]]) -> None:
        self._kinds = [(re.compile(pattern), kind) for pattern, kind in kinds]
        self._kind_of = lru_cache(maxsize=4096)(self._match)

    def _match(self, mnemonic: str) -> str | None:
        matches = ((pattern.match(mnemonic), kind) for pattern, kind in self._kinds)
        return next((kind.format(*match.groups()) for match, kind in matches if match), None)

    def facts(self, mnemonics: Counter[str]) -> dict[str, str]:
        counts = Counter({"total": mnemonics.total()})
        for mnemonic, count in mnemonics.items():
            # No mnemonic is this long, and the cut keeps matching cheap on damaged input.
            if kind := self._kind_of(mnemonic[:100]):
                counts[kind] += count
        return {f"instructions:{kind}": str(count) for kind, count in counts.items()}
