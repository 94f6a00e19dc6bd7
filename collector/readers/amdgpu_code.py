"""The facts `code` and `data`, of the functions and variables in AMDGPU assembly."""

import re
from collections.abc import Sequence

from kerneldrift.collector.readers.amdgpu_syntax import LOCAL_SUFFIX, Definition, Module
from kerneldrift.collector.readers.digests import Anonymous, Digester, Symbol
from kerneldrift.schema.code import format_code
from kerneldrift.schema.results import ASSEMBLY

# A name, with the "@" of its relocation. Registers and most mnemonics are passed over for speed.
# So is all else, since the pattern starts with a set of characters.
_REFERENCE = re.compile(
    r"""(["A-Za-z_.$] (?:
        (?<=") [^"]*"?@?
      | (?<![\w.$@].) (?!(?<=[vs])[\d\[_]\w*+(?![@.$])) [\w.$]*+@?
    ))""",
    re.VERBOSE,
)
_SYMBOL = re.compile(r'"[^"]*"|[A-Za-z_.$][\w.$]*')
# Private symbols, those that have no name in the IR, and the back end's tables of shared memory.
MADE_UP = (".L", ".str", "__unnamed_", "llvm.amdgcn.")


def ir_name(name: str) -> str:
    """A private function has the prefix of a label."""
    return name.removeprefix(".L")


class AmdgpuCode:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._digester = Digester(_REFERENCE, self._resolve)

    def of(self, name: str, definition: Definition, allotted: Sequence[str] = ()) -> str:
        """`allotted` are the figures in a kernel's descriptor and metadata, which no fact holds."""
        figures = [f"{suffix}={value}" for suffix, value in definition.figures.items()]
        sums = self._with_figures_resolved(";".join([*allotted, *figures]), bool(allotted))
        # Releases differ in whether they write the default filling.
        alignment = definition.alignment.removesuffix(", 0x0")
        text = ";".join([alignment, *definition.body, sums]).replace(", ", ",")
        labels = set(definition.labels)
        return format_code({ASSEMBLY: self._digester.digest(ir_name(name), text, labels)})

    def _with_figures_resolved(self, text: str, is_kernel: bool) -> str:
        """Refers to each figure by its function, so that a rename is no change of code.

        The module's own figures move with any neighbour, and only a kernel is allotted them.
        """

        def resolved(match: re.Match[str]) -> str:
            symbol = match[0].strip('"')
            if owned := self._module.owner_of(symbol):
                return f'"{owned[0]}"@{owned[1]}'
            return self._module.figures.get(symbol, symbol) if is_kernel else symbol

        return _SYMBOL.sub(resolved, text)

    def _resolve(self, reference: str) -> Symbol | Anonymous | None:
        name = reference.removesuffix("@").strip('"').removesuffix(LOCAL_SUFFIX)
        if name in self._module.aliases:
            return Anonymous(f'alias "{self._module.aliases[name]}"@')
        variable = self._module.variables.get(name)
        if variable and name.startswith(MADE_UP):
            return Anonymous(";".join(variable.body))
        is_symbol = reference.endswith("@") or variable or name in self._module.functions
        return Symbol(ir_name(name)) if is_symbol else None
