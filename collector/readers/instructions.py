"""Counts instructions by kind."""

import re
from collections import Counter
from collections.abc import Sequence


class Classifier:
    """The first pattern to match a mnemonic names its kind, with its groups filled in."""

    def __init__(self, kinds: Sequence[tuple[str, str]]) -> None:
        self._kinds = [(re.compile(pattern), kind) for pattern, kind in kinds]

    def facts(self, mnemonics: Counter[str]) -> dict[str, str]:
        counts = Counter({"total": mnemonics.total()})
        for mnemonic, count in mnemonics.items():
            for pattern, kind in self._kinds:
                # No mnemonic is this long, and the cut keeps matching cheap on damaged input.
                if match := pattern.match(mnemonic[:100]):
                    counts[kind.format(*match.groups())] += count
                    break
        return {f"instructions:{kind}": str(count) for kind, count in counts.items()}
