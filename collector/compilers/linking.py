"""Links relocatable device code: gives one file the definitions that it needs from the others."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kerneldrift.collector.compilers.compiler import Unit
from kerneldrift.collector.scratch import CellFailed, Scratch

_FUNCTION = re.compile(r'^(define|declare) ([^@\n]*)@("[^"]*"|[-\w.$]+)', re.MULTILINE)
_VARIABLE = re.compile(r'^@("[^"]*"|[-\w.$]+) = (\w+)', re.MULTILINE)
_LOCAL = ("internal", "private", "appending", "available_externally")


class Symbols(NamedTuple):
    defined: frozenset[str]
    needed: frozenset[str]


@dataclass(frozen=True)
class LinkAcrossFiles:
    """Leaves the other files' bitcode for the argument "?linked".

    A file that does not compile is left out, so calls into it stay unresolved.
    """

    own: Unit
    units: Sequence[Unit]
    to_ir: Callable[[Unit], list[str]]
    to_bitcode: list[str]

    @property
    def commands(self) -> dict[str, list[str]]:
        """Which files are needed is known only as it runs."""
        return {}

    def run(self, scratch: Scratch) -> None:
        compiled = {unit: found for unit in self.units if (found := self._compiled(scratch, unit))}
        symbols = {unit: found for unit, (found, _) in compiled.items()}
        order = link_order(self.own, symbols) if self.own in symbols else []
        bitcode = {}
        for unit in dict.fromkeys(order):
            text = scratch.root / f"{unit.path}.kerneldrift.ll"
            text.write_bytes(zlib.decompress(compiled[unit][1]))
            relative = f"{_way_up(self.own)}{unit.path}.kerneldrift"
            bitcode[unit] = f"{relative}.bc"
            command = [*self.to_bitcode, f"{relative}.ll", "-o", bitcode[unit]]
            scratch.require("bitcode", command)
            scratch.commands[f"unit:{unit.path}"] = [*self.to_ir(unit)[:-1], f"./{text.name}"]
            scratch.commands[f"bitcode-{len(bitcode)}"] = command
        scratch.late.linked = [bitcode[unit] for unit in order]

    def _compiled(self, scratch: Scratch, unit: Unit) -> tuple[Symbols, bytes] | None:
        """A file's symbols and its compressed IR, which every cell of the program shares."""
        command = self.to_ir(unit)

        def compile_it() -> tuple[Symbols, bytes] | None:
            try:
                text = scratch.require(f"unit:{unit.path}", command, repeat_timeout=True)
            except CellFailed:
                return None
            return symbols_in(text), zlib.compress(text.encode(), 1)

        # The cells of one program share one list of units, and no other program has it.
        program = id(self.units)
        return scratch.toolchain.once((program, unit.path, *command), compile_it)


def _way_up(unit: Unit) -> str:
    return "../" * unit.path.count("/") or "./"


def symbols_in(ir: str) -> Symbols:
    defined, needed = set(), set()
    for keyword, words, name in _FUNCTION.findall(ir):
        if keyword == "declare":
            needed.add(name)
        elif not words.startswith(_LOCAL):
            defined.add(name)
    for name, linkage in _VARIABLE.findall(ir):
        if linkage == "external":
            needed.add(name)
        elif linkage not in _LOCAL:
            defined.add(name)
    return Symbols(frozenset(defined), frozenset(needed))


def link_order(own: Unit, symbols: Mapping[Unit, Symbols]) -> list[Unit]:
    """The files that `own` needs, each before those that it needs in turn.

    Clang takes from each only what is missing by then. So files that need each other come twice.
    """
    # Where several define a name, the file's own wins, and then the first.
    definers = {
        name: unit for unit in (*reversed(list(symbols)), own) for name in symbols[unit].defined
    }

    def needed_by(unit: Unit) -> list[Unit]:
        return sorted({definers[name] for name in symbols[unit].needed if name in definers} - {own})

    needs = {own: needed_by(own)}
    finished: list[Unit] = []
    path = [own]
    while path:
        if unseen := next((unit for unit in needs[path[-1]] if unit not in needs), None):
            needs[unseen] = needed_by(unseen)
            path.append(unseen)
        else:
            finished.append(path.pop())
    order = finished[::-1][1:]
    is_circular = any(order.index(other) < at for at, u in enumerate(order) for other in needs[u])
    return order * 2 if is_circular else order
