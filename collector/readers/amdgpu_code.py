"""The fact `code` of the functions in AMDGPU assembly."""

import re

from kerneldrift.collector.readers.amdgpu_syntax import LOCAL_SUFFIX, Definition, Module
from kerneldrift.collector.readers.digests import Anonymous, Digester, Symbol
from kerneldrift.schema.code import format_code
from kerneldrift.schema.results import ASSEMBLY

# A name, with the "@" of its relocation. Registers and most mnemonics are passed over for speed.
_REFERENCE = re.compile(
    r'("[^"]*"?@?|(?<![\w.$@])(?![vs][\d\[_]\w*+(?![@.$]))[A-Za-z_.$][\w.$]*+@?)'
)
# Private symbols, and those that have no name in the IR.
MADE_UP = (".L", ".str", "__unnamed_")


def ir_name(name: str) -> str:
    """A private function has the prefix of a label."""
    return name.removeprefix(".L")


class AmdgpuCode:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._digester = Digester(_REFERENCE, self._resolve)

    def of(self, name: str, function: Definition) -> str:
        text = ";".join(function.body).replace(", ", ",")
        labels = set(function.labels)
        return format_code({ASSEMBLY: self._digester.digest(ir_name(name), text, labels)})

    def _resolve(self, reference: str) -> Symbol | Anonymous | None:
        name = reference.removesuffix("@").strip('"').removesuffix(LOCAL_SUFFIX)
        if name in self._module.aliases:
            return Anonymous(f'alias "{self._module.aliases[name]}"@')
        variable = self._module.variables.get(name)
        if variable and name.startswith(MADE_UP):
            return Anonymous(";".join(variable.body))
        is_symbol = reference.endswith("@") or variable or name in self._module.functions
        return Symbol(ir_name(name)) if is_symbol else None
