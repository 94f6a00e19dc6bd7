"""The facts `code` and `data`, of the functions and variables in AMDGPU assembly."""

import re
import string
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
_DOTTED_NAME = re.compile(r"(\.(?<![\w.$].)[\w.$]*+)")
_PUNCTUATION_TO_SPACE = {ord(mark): " " for mark in string.punctuation if mark not in "_.$"}
_SYMBOL = re.compile(r'"[^"]*"|[A-Za-z_.$][\w.$]*')
_POINTER = re.compile(r"(?<=\.quad |\.long )[\w.$]+")
# Numbered across the module. The size of the code to prefetch is worked out from it.
_FUNCTION_END = re.compile(r"\.Lfunc_end\d+")
# Private symbols, those that have no name in the IR, and the back end's tables of shared memory.
MADE_UP = (".L", ".str", "__unnamed_", "llvm.amdgcn.")


def ir_name(name: str) -> str:
    """A private function has the prefix of a label."""
    return name.removeprefix(".L")


def initializer_of(variable: Definition) -> str:
    """Made-up names are numbered across the module, so they are left out."""
    text = " ".join("; ".join(variable.body).split())
    return _POINTER.sub(lambda to: "unnamed" if to[0].startswith(MADE_UP) else to[0], text)


class AmdgpuCode(Digester):
    def __init__(self, module: Module) -> None:
        super().__init__(_REFERENCE)
        self._module = module
        self._names = {*module.functions, *module.variables, *module.aliases, *module.bindings}

    def of(
        self, name: str, definition: Definition, allotted: Sequence[tuple[str, str]] = ()
    ) -> str:
        """`allotted` are the fields of a kernel's descriptor and metadata that no fact holds."""
        sums = [
            f"{figure} {value if value.isdecimal() else self._resolved(value, bool(allotted))}"
            for figure, value in (*allotted, *definition.figures.items())
        ]
        lines = [*definition.placing, definition.size, *definition.body, *sums]
        text = ";".join(lines).replace(", ", ",")
        labels = set(definition.labels)
        quicker = _DOTTED_NAME if self._has_only_dotted_names(text, labels) else None
        return format_code({ASSEMBLY: self._digest(ir_name(name), text, labels, quicker)})

    def _has_only_dotted_names(self, text: str, labels: set[str]) -> bool:
        """Most functions refer to nothing but their own labels, such as .LBB0_1."""
        if any(mark in text for mark in '@"$') or not text.isascii():
            return False
        words = text.translate(_PUNCTUATION_TO_SPACE).split()
        return self._names.isdisjoint(words) and all(label[:1] == "." for label in labels)

    def _resolved(self, text: str, is_kernel: bool) -> str:
        """Refers to each figure by its function, so that a rename is no change of code.

        The module's own figures move with any neighbour, and only a kernel is allotted them.
        """

        def resolved(match: re.Match[str]) -> str:
            symbol = match[0].strip('"')
            if owned := self._module.owner_of(symbol):
                return f'"{owned[0]}"@{owned[1]}'
            return self._module.figures.get(symbol, symbol) if is_kernel else symbol

        return _SYMBOL.sub(resolved, _FUNCTION_END.sub("end", text))

    def _resolve(self, reference: str) -> Symbol | Anonymous | None:
        name = reference.removesuffix("@").strip('"').removesuffix(LOCAL_SUFFIX)
        if name in self._module.aliases:
            return Anonymous(f'alias "{self._module.aliases[name]}"@')
        variable = self._module.variables.get(name)
        if variable and name.startswith(MADE_UP):
            return Anonymous(";".join(variable.body))
        if variable or name in self._module.functions:
            return Symbol(ir_name(name))
        # With no definition of its own, its binding counts towards the code that refers to it.
        binding = " ".join(sorted(self._module.bindings.get(name, ())))
        return Symbol(ir_name(name), binding) if binding or reference.endswith("@") else None
