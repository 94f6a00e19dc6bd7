"""The fact `code` of the functions in a module of LLVM IR."""

import re
from collections.abc import Sequence

from kerneldrift.collector.readers.digests import Anonymous, Digester, Symbol
from kerneldrift.collector.readers.ir_module import Module
from kerneldrift.schema.code import format_code
from kerneldrift.schema.results import IR

# A string is matched so that nothing inside it passes for a reference. A numbered type looks like
# a numbered value, and clang emits none. With a plain first character, each choice is found faster.
_NOT_TO_A_TYPE = r'"[^"]*"?|@"[^"]*"?|@[-\w.$\\]+|#\d+|!\d+'
_REFERENCE = re.compile(rf'({_NOT_TO_A_TYPE}|%"[^"]*"?|%[A-Za-z_$.][-\w.$]*)')
_REFERENCE_WITHOUT_TYPES = re.compile(f"({_NOT_TO_A_TYPE})")
# A srcloc is an offset into the source, counted from the start of the compiler's own macros.
_DEBUG_ATTACHMENT = re.compile(r", !(?:dbg|srcloc|DIAssignID|heapallocsite) !\d+")
_DEBUG_CALL = re.compile(r"(?:tail )?call (?:addrspace\(\d+\) )?void @llvm\.dbg\.")
_LOOP = re.compile(r", !llvm\.loop !(\d+)")
_NODE_OPERAND = re.compile(r", !(\d+)")
# The names of alias scopes and of C++ types only describe nodes that are told apart without them.
_SCOPE_NAME = re.compile(r', !"[^"]*"\}$')
_TYPE_NAME = re.compile(r'!"(p\d+ )?_ZTS[^"]*"')
_TYPE_NUMBER = re.compile(r"(?<!\d)(?:\.\d+)+(?=(?:\.base)?$)")
_PRIVATE_CONSTANT = re.compile(r"private (?:\S+ ){0,4}constant ")
# How the host names a kernel or variable of the device.
_MANGLED_STRING = re.compile(r' x i8\] c"(_Z[\w.$]+)\\00"')


class IrCode(Digester):
    def __init__(self, module: Module) -> None:
        super().__init__(_REFERENCE)
        self._module = module

    def of(self, function: str, lines: Sequence[str]) -> str:
        text = "\n".join(lines)
        if "@llvm.dbg." in text:
            text = "\n".join(line for line in lines if not _DEBUG_CALL.match(line))
        text = _LOOP.sub(self._unless_only_located, _DEBUG_ATTACHMENT.sub("", text))
        quicker = None if self._module.types else _REFERENCE_WITHOUT_TYPES
        return format_code({IR: self._digest(function, text, quicker=quicker)})

    def _resolve(self, reference: str) -> Symbol | Anonymous | None:
        sigil, name = reference[0], reference[1:].strip('"')
        if sigil == "@":
            return self._global(name)
        if sigil == "!":
            return Anonymous(self._node(name))
        if sigil == "#":
            attributes = self._module.attribute_groups.get(reference, {})
            return Anonymous(repr(sorted(attributes.items())))
        if sigil == "%" and name in self._module.types:
            return Anonymous(self._type(name))
        return None

    def _type(self, name: str) -> str:
        """Its name means something only if it has no layout, as with OpenCL's images."""
        layout = self._module.types[name]
        return f'"{_TYPE_NUMBER.sub("", name)}"' if layout == "type opaque" else layout

    def _global(self, name: str) -> Symbol | Anonymous | None:
        definition = self._module.variables.get(name, "")
        if name.isdigit() or _PRIVATE_CONSTANT.match(definition):
            if mangled := _MANGLED_STRING.search(definition):
                return Anonymous(f"the name of @{mangled[1]}")
            return Anonymous(_DEBUG_ATTACHMENT.sub("", definition))
        return self._intrinsic(name) if name.startswith("llvm.") else Symbol(name)

    def _intrinsic(self, name: str) -> Anonymous | None:
        """It is no symbol with facts of its own, so its attributes count towards its callers'."""
        if not (declared := self._module.functions.get(name)):
            return None
        words = [f'"{name}"', *declared.before, declared.parameters, *declared.after]
        return Anonymous(" ".join(words))

    def _node(self, number: str) -> str:
        node = _NODE_OPERAND.sub(self._unless_debug_info, self._module.metadata.get(number, ""))
        if node.startswith(f"distinct !{{!{number},"):
            return _SCOPE_NAME.sub("}", node)
        return _TYPE_NAME.sub(r'!"\1type"', node)

    def _unless_debug_info(self, operand: re.Match[str]) -> str:
        node = self._module.metadata.get(operand[1], "")
        return "" if node.startswith(("!DI", "distinct !DI")) else operand[0]

    def _unless_only_located(self, loop: re.Match[str]) -> str:
        """With debug information, every loop has a node, if only to say where it is."""
        return "" if self._node(loop[1]) == f"distinct !{{!{loop[1]}}}" else loop[0]
