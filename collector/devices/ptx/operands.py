"""Turns the text of operands into functions that read and write them."""

import re
from functools import lru_cache

import numpy as np

from kerneldrift.collector.checking.launches import Array, NotRun
from kerneldrift.collector.devices.ptx.scalars import PRED, U32, Type, integer, literal
from kerneldrift.collector.devices.ptx.state import Reader, Strand, Symbol, Writer
from kerneldrift.collector.devices.ptx.threads import SPECIAL
from kerneldrift.collector.devices.ptx.variables import type_of
from kerneldrift.collector.readers.ptx_syntax import Module, Variable

_SUM = re.compile(r"([^+-]+)(?:\+|(?=-))(-?\w+)")


class BadOperand(Exception):
    """The operands do not fit the instruction."""


class Scope:
    """The names within one pair of braces. `tag` is unique to it in the module."""

    def __init__(self, module: Module, function: str, tag: str, outer: "Scope | None") -> None:
        self.module, self.function, self.tag, self.outer = module, function, tag, outer
        self.labels: dict[str, int] = {}
        self.target_lists: dict[str, list[str]] = {}
        self._symbols: dict[str, Symbol] = {}
        self._numbered: dict[str, tuple[Type, Variable]] = {}

    def declare(self, variable: Variable, kind: Type, is_numbered: bool = False) -> Symbol:
        lasts_for_call = variable.space in ("reg", "local", "param")
        key = variable.name + self.tag + ("" if lasts_for_call else f" {self.function}")
        symbol = Symbol(key, kind, variable)
        if is_numbered:
            self._numbered[variable.name] = kind, variable
        else:
            self._symbols[variable.name] = symbol
        return symbol

    def find(self, name: str) -> Symbol | None:
        if symbol := self._symbols.get(name):
            return symbol
        stem = name.rstrip("0123456789")
        if stem in self._numbered and 0 < len(name) - len(stem) < 10:
            kind, variable = self._numbered[stem]
            if int(name[len(stem) :]) < variable.copies:
                symbol = self._symbols[name] = Symbol(name + self.tag, kind, variable)
                return symbol
        if self.outer:
            return self.outer.find(name)
        found = self.module.variables.get(name)
        return Symbol(name, type_of(found), found) if found else None

    def block_of(self, label: str) -> int:
        if label in self.labels:
            return self.labels[label]
        if self.outer:
            return self.outer.block_of(label)
        raise BadOperand

    def targets_of(self, label: str) -> list[int]:
        if label in self.target_lists:
            return [self.block_of(target) for target in self.target_lists[label]]
        if self.outer:
            return self.outer.targets_of(label)
        raise BadOperand

    def reader(self, text: str, kind: Type, may_be_wider: bool = False) -> Reader:
        if text[0] in "-0123456789":
            value = literal(text, kind)
            return lambda strand: value
        symbol = self.find(text)
        if symbol and symbol.variable.space == "reg":
            return register_reader(symbol.key, symbol.kind, kind, may_be_wider)
        if text[0] == "!" and kind is PRED and text[1:2] not in ("", "!"):
            read = self.reader(text[1:], kind)
            return lambda strand: ~read(strand)
        if kind.dtype.kind not in "iu":
            raise BadOperand
        if SPECIAL.fullmatch(text):
            if kind is U32:
                return lambda strand: strand.machine.threads.special(text)
            return lambda strand: strand.machine.threads.special(text).astype(kind.dtype)
        return self._address_reader(text, kind)

    def _address_reader(self, text: str, kind: Type) -> Reader:
        name, offset = base_and_offset(text)
        symbol = self.find(name)
        is_function = name in self.module.declared
        if not symbol and re.fullmatch(r"%[a-z_]{4,}\w*(\.\w)?", name):
            raise NotRun(f"unknown special register {name[:40]}")
        if kind.size < 4 or not (symbol.variable.space != "reg" if symbol else is_function):
            raise BadOperand

        def read(strand: Strand) -> Array:
            if symbol:
                address = strand.machine.memory.address_of(strand.region(symbol))
            else:
                address = strand.machine.variables.function_address(name)
            if address >> kind.bits:
                raise NotRun("a global address in 32 bits")
            return np.array([(address + offset) % 2**kind.bits], kind.storage).view(kind.dtype)

        return read

    def writer(self, text: str, kind: Type, may_be_wider: bool = False) -> Writer:
        if text == "_":
            return lambda strand, values: None
        symbol = self.find(text)
        if not symbol or symbol.variable.space != "reg":
            raise BadOperand
        return register_writer(symbol.key, symbol.kind, kind, may_be_wider)


def base_and_offset(text: str) -> tuple[str, int]:
    if not (match := _SUM.fullmatch(text)):
        return text, 0
    if (offset := integer(match[2])) is None:
        raise BadOperand
    return match[1], offset


def elements_of(text: str, count: int) -> list[str]:
    """Of a vector in braces. A single element needs none."""
    elements = text[1:-1].split(",") if text[0] == "{" else [text]
    if len(elements) != count or not all(elements):
        raise BadOperand
    return elements


def _check_fit(register: Type, kind: Type, may_be_wider: bool) -> None:
    is_wider = may_be_wider and kind.size < register.size <= 8
    if (register is PRED) != (kind is PRED) or not (register.size == kind.size or is_wider):
        raise BadOperand


@lru_cache(maxsize=16384)
def register_reader(key: str, register: Type, kind: Type, may_be_wider: bool = False) -> Reader:
    _check_fit(register, kind, may_be_wider)
    junk, dtype, storage = register.junk, kind.dtype, kind.storage
    if register.size > kind.size:
        return lambda strand: strand.registers.get(key, junk).astype(storage).view(dtype)
    if dtype == storage:
        return lambda strand: strand.registers.get(key, junk)
    return lambda strand: strand.registers.get(key, junk).view(dtype)


@lru_cache(maxsize=16384)
def register_writer(key: str, register: Type, kind: Type, may_be_wider: bool = False) -> Writer:
    _check_fit(register, kind, may_be_wider)
    junk, storage = register.junk, register.storage
    is_extended, is_viewed = register.size > kind.size, kind.dtype != storage
    extended_as = kind.dtype if kind.is_signed else kind.storage

    def write(strand: Strand, values: Array) -> None:
        if is_extended:
            values = values.view(extended_as).astype(storage)
        elif is_viewed:
            values = values.view(storage)
        if strand.keeps_others:
            values = np.where(strand.mask, values, strand.registers.get(key, junk))
        strand.registers[key] = values

    return write
