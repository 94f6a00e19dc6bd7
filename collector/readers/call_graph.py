"""What a function reaches, through the symbols that bodies mention."""

from collections.abc import Mapping, Sequence

from kerneldrift.collector.readers.ir_module import SYMBOL
from kerneldrift.schema.code import CODE, parse_code
from kerneldrift.schema.results import Facts


class CallGraph:
    """As one artifact shows it. A function whose address is taken counts as called."""

    def __init__(self, facts: Facts, artifact: str) -> None:
        self._mentions: dict[str, Sequence[str]] = {}
        for name, found in facts.items():
            if body := parse_code(found.get(CODE)).get(artifact):
                self._mentions[name] = [symbol for symbol in body.symbols if symbol in facts]
            elif aliasee := SYMBOL.search(found.get("aliasee", "")):
                self._mentions[name] = [*facts.keys() & {aliasee[1].strip('"')}]

    def reached_from(self, function: str) -> list[str]:
        """Each symbol once, callees before their callers, and so the function itself last."""
        reached, seen = [], {function}
        path = [(function, iter(self._mentions.get(function, ())))]
        while path:
            name, mentions = path[-1]
            if (callee := next((other for other in mentions if other not in seen), None)) is None:
                reached.append(name)
                path.pop()
            else:
                seen.add(callee)
                path.append((callee, iter(self._mentions.get(callee, ()))))
        return reached

    def deepest_stack(self, frames: Mapping[str, int]) -> int:
        """`frames` is in the order of `reached_from`. A recursive frame counts once."""
        depths: dict[str, int] = {}
        for name, frame in frames.items():
            below = (depths.get(callee, 0) for callee in self._mentions.get(name, ()))
            depths[name] = frame + max(below, default=0)
        return max(depths.values())
