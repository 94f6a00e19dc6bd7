"""The facts `code` and `data`, of the functions and variables in PTX."""

import re

from kerneldrift.collector.readers.digests import Anonymous, Digester, Symbol
from kerneldrift.collector.readers.ptx_syntax import Function, Module, Variable
from kerneldrift.schema.code import format_code
from kerneldrift.schema.results import ASSEMBLY, MODULE

# Any name but a register's. What follows a dot is a modifier.
_REFERENCE = re.compile(r"(?<![\w.$%:])([A-Za-z_$][\w$]*+)(?!\.)")
_SPACE_BY_PUNCTUATION = re.compile(r" (?:(?=\W)(?![$%])|(?<=\W )(?<!\$ ))")
# How the back end spells the names that LLVM makes up, such as .str.1 and @0.
_MADE_UP = re.compile(r"_\$_|__unnamed_\d|__const_|switch_\$_table|__\w+___\$_")


def ir_name(name: str) -> str:
    """PTX has no dots in names."""
    return name.replace("_$_", ".")


def is_made_up(variable: Variable) -> bool:
    return variable.space in ("global", "const") and bool(_MADE_UP.match(variable.name))


class PtxCode(Digester):
    def __init__(self, module: Module) -> None:
        super().__init__(_REFERENCE)
        self._module = module

    def of(self, name: str, function: Function) -> str:
        declared = (*function.results, *function.parameters, *function.variables)
        local_names = {*function.labels, *(variable.name for variable in declared)}
        text = ";".join([function.header, *function.body])
        text = _SPACE_BY_PUNCTUATION.sub("", " ".join(text.split()))
        return format_code({ASSEMBLY: self._digest(ir_name(name), text, local_names)})

    def of_variable(self, variable: Variable) -> str:
        body = self._digest(ir_name(variable.name), _definition(variable))
        return format_code({ASSEMBLY: body})

    def of_pragmas(self) -> str:
        return format_code({ASSEMBLY: self._digest(MODULE, ";".join(self._module.pragmas))})

    def _resolve(self, name: str, /) -> Symbol | Anonymous | None:
        if name in self._module.aliases:
            return Anonymous(f"alias {self._module.aliases[name]}")
        variable = self._module.variables.get(name)
        if variable and is_made_up(variable):
            return Anonymous(_definition(variable))
        if variable or name in self._module.functions:
            return Symbol(ir_name(name))
        # With no body of its own to digest, its declaration counts towards its callers'.
        external = self._module.declared.get(name)
        return Symbol(ir_name(name), _prototype(external)) if external else None


def _prototype(function: Function) -> str:
    results, parameters = (
        [(variable.qualifiers, variable.size) for variable in variables]
        for variables in (function.results, function.parameters)
    )
    return repr((function.header.split()[0], results, parameters, function.directives.split()))


def initializer_of(variable: Variable) -> str:
    """Made-up names are numbered across the module, so they are left out."""
    values = _initial_values(variable)
    return _REFERENCE.sub(lambda to: "unnamed" if _MADE_UP.match(to[0]) else to[0], values)


def _initial_values(variable: Variable) -> str:
    """Less the zeros at the end, which PTX fills in by itself."""
    values = variable.initializer.removeprefix("{").removesuffix("}").split(",")
    while values and values[-1].strip() == "0":
        values.pop()
    return " ".join(",".join(values).split())


def _definition(variable: Variable) -> str:
    return f".{' .'.join(variable.qualifiers)} {variable.size} = {_initial_values(variable)}"
