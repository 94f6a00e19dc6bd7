"""Runs the kernels of a PTX module on NumPy, with all threads of a block as one array."""

import re
from functools import cached_property

import numpy as np

from kerneldrift.collector.checking.launches import Launch, NotRun, Outputs
from kerneldrift.collector.devices.ptx.decoding import decode
from kerneldrift.collector.devices.ptx.doubts import run_with_doubts
from kerneldrift.collector.devices.ptx.launching import run_launch
from kerneldrift.collector.devices.ptx.library import library, needs_one_thread
from kerneldrift.collector.devices.ptx.state import Code, Guesses
from kerneldrift.collector.devices.ptx.threads import Threads
from kerneldrift.collector.readers.ptx_syntax import Module, parse_ptx

_COMMENT_OR_STRING = re.compile(r'"[^"\n]*"|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)')
_KNOWN_TARGET = re.compile(r"sm_\w+|debug|texmode_\w+")


class Interpreter:
    """A function is decoded when it is first run, so one that is not understood stops no other."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._decoded: dict[str, Code] = {}

    def run(self, launch: Launch) -> Outputs:
        """Raises NotRun if it cannot tell what a device would do, and Fault if the kernel fails."""
        function = self._module.functions.get(launch.entry)
        if not function or function.kind != "entry":
            raise NotRun(f"no kernel {launch.entry}")

        def run_once(guesses: Guesses) -> Outputs:
            entry = self._code(self._module, launch.entry)
            return run_launch(self._module, entry, self._callee, launch, guesses)

        with np.errstate(all="ignore"):
            return run_with_doubts(run_once, launch)

    @cached_property
    def _module(self) -> Module:
        # The parser accepts any text, and would take a function that is cut short for a whole one.
        code = _COMMENT_OR_STRING.sub("", self._text)
        if code.count("{") != code.count("}"):
            raise NotRun("cannot read the PTX: its braces do not match")
        module = parse_ptx(self._text)
        if module.settings.get("address_size") != "64":
            raise NotRun("the PTX lacks .address_size 64")
        for word in module.settings.get("target", "").replace(",", " ").split():
            if not _KNOWN_TARGET.fullmatch(word):
                raise NotRun(f"unknown directive .target {word[:40]}")
        return module

    def _callee(self, name: str, threads: Threads) -> Code:
        name = self._module.aliases.get(name, name)
        if function := self._module.functions.get(name):
            if function.kind == "entry":
                raise NotRun(f"call of the kernel {name}, which PTX does not allow")
            return self._code(self._module, name)
        if name not in library().functions:
            raise NotRun(f"unknown external function {name}")
        if needs_one_thread(name) and not threads.is_alone:
            raise NotRun(f"external function {name} is known only for one thread")
        return self._code(library(), name)

    def _code(self, module: Module, name: str) -> Code:
        if name not in self._decoded:
            self._decoded[name] = decode(module, name)
        return self._decoded[name]
