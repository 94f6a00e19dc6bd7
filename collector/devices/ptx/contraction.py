"""Fuses a product into a sum, as ptxas may where neither names its rounding.

Only a run that varies its guesses fuses. It knows a product by its value, which finds it after
a move, a negation or a trip through the stack too.
"""

import re

import numpy as np

from kerneldrift.collector.checking.launches import Array
from kerneldrift.collector.devices.ptx.guessing import note_varied
from kerneldrift.collector.devices.ptx.operation import Operation
from kerneldrift.collector.devices.ptx.scalars import Type
from kerneldrift.collector.devices.ptx.state import Product, Reader, Step, Strand, Writer

# What follows the name is the same for the fma that may take its place.
CONTRACTIBLE = re.compile(r"(?:add|sub|mul(?!.*\.sat))((?:\.ftz|\.sat)*\.b?f\d+(?:x2)?)")


def contracting_step(
    opcode: str, operation: Operation, fma: Operation, reads: list[Reader], write: Writer
) -> Step:
    (kind,), (read_a, read_b) = operation.outputs, reads

    def step(strand: Strand) -> None:
        a, b = read_a(strand), read_b(strand)
        result = operation.compute(a, b)
        if directions := strand.machine.guesses.directions:
            if opcode.startswith("mul"):
                strand.machine.products.append(Product(kind, a, b, result))
            else:
                plain, b = result, _negated(b, kind) if opcode.startswith("sub") else b
                # If both terms are products, either may be the one that is fused.
                for term, addend in ((a, b), (b, a))[:: next(directions)]:
                    result = _fused(strand, fma, term, addend, result)
                note_varied(strand, opcode, plain, result)
        write(strand, result)

    return step


def _negated(values: Array, kind: Type) -> Array:
    signs = sum(1 << top - 1 for top in {kind.bits, kind.element.bits})
    return np.asarray(values.view(kind.storage) ^ signs).view(kind.dtype)


def _fused(strand: Strand, fma: Operation, term: Array, addend: Array, result: Array) -> Array:
    """`result`, but rounded only once in the threads whose `term` is a recent product."""
    (kind,), budget = fma.outputs, strand.machine.budget
    for product in strand.machine.products:
        if product.kind is not kind:
            continue
        for wanted, a in ((term, product.a), (_negated(term, kind), _negated(product.a, kind))):
            is_same = strand.mask & (wanted.view(kind.storage) == product.value.view(kind.storage))
            if np.count_nonzero(is_same):
                zero = np.zeros(1, kind.dtype)
                inputs = [np.where(is_same, each, zero) for each in (a, product.b, addend)]
                budget.spend(fma.cost)
                if fma.count_slow:
                    budget.spend_on_fractions(fma.count_slow(*inputs))
                result = np.where(is_same, fma.compute(*inputs), result)
    return result
