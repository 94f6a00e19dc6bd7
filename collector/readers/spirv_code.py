"""The fact `code` of the functions in SPIR-V."""

import re
from collections.abc import Iterable

from kerneldrift.collector.readers.digests import Anonymous, Digester, Symbol
from kerneldrift.collector.readers.spirv_syntax import Instruction, Module
from kerneldrift.schema.code import format_code
from kerneldrift.schema.results import ASSEMBLY

# An id, or the name of a variable as `_resolve` writes it. Other strings are passed over.
_REFERENCE = re.compile(r'(@?"[^"]*"?|%\w+)')
# Private constants, and the functions that the back end writes in place of intrinsics.
_MADE_UP = (".str", "__const.", "__unnamed_", "switch.table.", "spirv.")


class SpirvCode(Digester):
    def __init__(self, module: Module) -> None:
        super().__init__(_REFERENCE)
        self._module = module

    def of(self, name: str, body: list[Instruction]) -> str:
        local_names = {instruction.result for instruction in body}
        return format_code({ASSEMBLY: self._digest(name, self._text(body), local_names)})

    def _text(self, instructions: Iterable[Instruction]) -> str:
        """Each with its decorations, which hold such things as its fast-math flags."""
        decorations = self._module.decorations
        return " ; ".join(
            " ".join([*instruction, *sorted(decorations.get(instruction.result, ()))])
            for instruction in instructions
        )

    def _resolve(self, reference: str) -> Symbol | Anonymous | None:
        if reference[0] != "%":
            return Symbol(reference[1:].strip('"')) if reference[0] == "@" else None
        name = self._module.names.get(reference, "")
        is_named = name and not name.startswith(_MADE_UP)
        if body := self._module.functions.get(reference):
            return Symbol(name) if is_named else Anonymous(self._text(body))
        if not (definition := self._module.definitions.get(reference)):
            return Anonymous("a value of a made-up function")
        mention = f' @"{name}"' if is_named and definition.opcode == "OpVariable" else ""
        return Anonymous(self._text([definition]) + mention)
