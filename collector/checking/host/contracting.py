"""Turns every product that is added into an fma, as a GPU may. x86 would leave many alone."""

import re

from kerneldrift.collector.checking.host.ir_text import split, type_at

_OPERATION = re.compile(r"  (%\S+) = (fmul|fadd|fsub) (.*)")


def contracted(ir: str) -> str:
    """The IR must be optimised, so that no variable stands between a product and its sum."""
    lines: list[str] = []
    products: dict[str, tuple[str, str]] = {}
    for line in ir.split("\n"):
        if line.startswith("define "):
            products = {}
        elif found := _OPERATION.match(line):
            result, operation, kind = found[1], found[2], type_at(found[3])
            left, right, *_ = split(found[3].removeprefix(kind), ",")
            if operation == "fmul":
                products[result] = left, right
            elif left in products or right in products:
                product, addend = (right, left) if right in products else (left, right)
                operands = [*products[product], addend]
                if operation == "fsub":
                    at, negated = 0 if right in products else 2, f"%negated.{len(lines)}"
                    lines.append(f"  {negated} = fneg {kind} {operands[at]}")
                    operands[at] = negated
                typed = ", ".join(f"{kind} {operand}" for operand in operands)
                line = f"  {result} = call {kind} @llvm.fma({typed})"
        lines.append(line)
    return "\n".join(lines)
