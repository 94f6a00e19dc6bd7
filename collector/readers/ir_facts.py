"""The facts in a module of LLVM IR."""

import re
from collections.abc import Iterable, Iterator, Mapping

from kerneldrift.collector.readers.digests import abridged
from kerneldrift.collector.readers.ir_bodies import Body, body_states, read_body
from kerneldrift.collector.readers.ir_calls import call_facts
from kerneldrift.collector.readers.ir_code import IrCode
from kerneldrift.collector.readers.ir_metadata import Metadata
from kerneldrift.collector.readers.ir_module import (
    SYMBOL,
    Function,
    Module,
    parse_module,
    take_convention,
)
from kerneldrift.schema.atomics import IR_ATOMICS, atomic_facts
from kerneldrift.schema.cells import Side
from kerneldrift.schema.code import CODE
from kerneldrift.schema.ir_syntax import attributes_of, comma_separated, terms, type_span
from kerneldrift.schema.results import MODULE, Facts

_LINKAGES = {
    *("private", "internal", "available_externally", "linkonce", "linkonce_odr", "weak"),
    *("weak_odr", "common", "appending", "extern_weak", "external"),
}
_VISIBILITIES = {"default", "hidden", "protected"}
_QUALIFIERS = {
    *("dso_local", "dso_preemptable", "dllimport", "dllexport", "unnamed_addr"),
    *("local_unnamed_addr", "externally_initialized", "thread_local", "comdat", "gc"),
}
_PLAIN_KEYS = {"addrspace": "address-space", "section": "section", "align": "alignment"}
_KERNEL_CONVENTIONS = ("amdgpu_kernel", "ptx_kernel", "spir_kernel")
_OPENMP_ENTRY = re.compile(r"__omp_offloading_.*_l\d+(?:_\d+)?$")
_OPENCL_TWIN = "__clang_ocl_kern_imp_"
_REGISTERS = re.compile(r"__(?:hip|cuda)Register(Function|Var|ManagedVar)$")
_NO_ADDRESS = re.compile(r" null, (?:ptr|i8\*) ")
_UNNAMED = re.compile(r"@\d+\b")
_STRING = re.compile(r'c"[^"]*"')


def read_ir(text: str, side: Side) -> Facts:
    module = parse_module(text)
    metadata = Metadata(module)
    headers = {"triple": "triple", "datalayout": "data-layout"}
    facts: Facts = {MODULE: {headers[name]: value for name, value in module.header.items()}}
    if module.assembly:
        facts[MODULE]["module-asm"] = abridged("; ".join(module.assembly))
    for name, definition in module.types.items():
        facts[f"%{name}"] = {"kind": "type", "type": " ".join(terms(definition)[1:])}
    # Sorted, so that neither order nor numbering decides between two unnamed variables.
    for name, definition in sorted(module.variables.items(), key=lambda item: item[1]):
        variable = _variable_facts(definition, metadata)
        if not name.isdigit():
            facts[name] = variable
        elif "section" in variable:
            facts[f"<unnamed in {variable['section']}>"] = variable

    functions = {name: _function_facts(f, module, metadata) for name, f in module.functions.items()}
    bodies = {n: read_body(f.body) for n, f in module.functions.items() if f.body is not None}
    facts |= {name: found for name, found in functions.items() if not name.startswith("llvm.")}
    metadata.add_facts(facts)
    for name, selection in module.comdats.items():
        if name in facts and selection != "comdat any":
            facts[name]["comdat-selection"] = selection.removeprefix("comdat ")
    states = body_states(bodies, {name for name, found in functions.items() if _is_pure(found)})
    code = IrCode(module)
    for name, body in bodies.items():
        functions[name][CODE] = code.of(name, module.functions[name].body or [])
        entry = side == "device" and _is_entry_point(name, functions[name])
        functions[name] |= {"body": states[name], "entry-point": str(entry).lower()}
        functions[name] |= call_facts(body.calls)
        if side == "device":
            functions[name] |= atomic_facts(IR_ATOMICS, body.atomics)
    if side == "host":
        facts[MODULE] |= dict(_registrations(module, bodies.values()))
    return facts


def _function_facts(function: Function, module: Module, metadata: Metadata) -> dict[str, str]:
    before, after = list(function.before), list(function.after)
    facts = {"kind": "declaration" if function.body is None else "function"}
    facts |= _take_attachments(before, metadata) | _take_attachments(after, metadata)
    facts |= _take_linkage(before)
    facts["calling-convention"] = take_convention(before)
    facts["return"] = " ".join(before)
    for position, words in enumerate(comma_separated(terms(function.parameters))):
        if re.fullmatch(r"%\d+", words[-1]) and len(words) > 1:
            words.pop()
        facts[f"argument:{position}"] = " ".join(words)
    for keyword in ("personality", "prologue", "prefix"):
        if keyword in after:
            start = after.index(keyword)
            facts[f"qualifier:{keyword}"] = " ".join(after[start + 1 :])
            del after[start:]
    for name, value in attributes_of(after).items():
        if name.startswith("#"):
            group = module.attribute_groups.get(name, {})
            facts |= {f"attribute:{member}": setting for member, setting in group.items()}
        else:
            facts[_key_of(name)] = value
    return facts


def _variable_facts(definition: str, metadata: Metadata) -> dict[str, str]:
    words, *trailing = comma_separated(terms(definition)) or [[]]
    facts = {"kind": "variable", "address-space": "0"}
    if trailing and ("alias" in words or "ifunc" in words):
        facts["aliasee"] = _initializer(" ".join(trailing.pop(0)))
    rest = [word for group in trailing for word in group]
    facts |= _take_attachments(rest, metadata)
    facts |= _take_linkage(words)
    keywords = ("global", "constant", "alias", "ifunc")
    at = next((index for index, word in enumerate(words) if word in keywords), 0)
    facts["storage"] = "".join(words[at : at + 1])
    end = at + 1 + type_span(words[at + 1 :])[1]
    facts["type"] = " ".join(words[at + 1 : end])
    if initializer := " ".join(words[end:]):
        facts["initializer"] = _initializer(initializer)
    named = attributes_of(words[:at] + rest)
    return facts | {_key_of(name): value for name, value in named.items() if name[:1] != "#"}


def _initializer(text: str) -> str:
    """One that mentions symbols is kept whole, so that it can follow their renaming."""
    if "@" in _STRING.sub("", text):
        return _UNNAMED.sub("@unnamed", text)
    # The judge takes undef for a spelling of poison, and cannot look into a digest.
    return abridged(text, digested=text.replace(" undef", " poison"))


def _key_of(word: str) -> str:
    return _PLAIN_KEYS.get(word, f"{'qualifier' if word in _QUALIFIERS else 'attribute'}:{word}")


def _take_linkage(words: list[str]) -> dict[str, str]:
    facts = {"linkage": "external", "visibility": "default"}
    taken = 0
    for word in words:
        if word in _LINKAGES or word in _VISIBILITIES:
            facts["linkage" if word in _LINKAGES else "visibility"] = word
        elif word in _QUALIFIERS:
            facts[f"qualifier:{word}"] = ""
        else:
            break
        taken += 1
    del words[:taken]
    return facts


def _take_attachments(words: list[str], metadata: Metadata) -> dict[str, str]:
    facts, kept = {}, []
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("!"):
            kept.append(word)
        elif (node := next(remaining, "")) and word != "!dbg":
            facts[f"metadata:{word[1:]}"] = metadata.expand(node)
    words[:] = kept
    return facts


def _is_pure(facts: Mapping[str, str]) -> bool:
    if "attribute:memory" in facts:
        return "write" not in facts["attribute:memory"]
    return "attribute:readnone" in facts or "attribute:readonly" in facts


def _is_entry_point(name: str, facts: Mapping[str, str]) -> bool:
    """By any sign, so that an entry point that lacks its target's mark is still known as one."""
    if name.startswith(_OPENCL_TWIN):
        return False
    return (
        facts["calling-convention"] in _KERNEL_CONVENTIONS
        or facts.get("annotation:kernel") == "1"
        or "metadata:kernel_arg_addr_space" in facts
        or (bool(_OPENMP_ENTRY.match(name)) and facts["linkage"] not in ("internal", "private"))
    )


def _registrations(module: Module, bodies: Iterable[Body]) -> Iterator[tuple[str, str]]:
    """The device names that the host hands to the runtime, by a call or in an offload entry."""
    strings = {
        name: match[1]
        for name, definition in module.variables.items()
        if (match := re.search(r' c"([^"]*)\\00"', definition))
    }

    def names_in(operands: str) -> list[str]:
        mentioned = (name.strip('"') for name in SYMBOL.findall(operands))
        return [strings[name] for name in mentioned if name in strings][-1:]

    for call in (call for body in bodies for call in body.calls):
        if match := _REGISTERS.match(call.callee):
            for name in names_in(call.arguments):
                yield f"registration:{name}", "kernel" if match[1] == "Function" else "variable"
    for definition in module.variables.values():
        # An entry with no address carries the flags of "omp requires", and names nothing.
        if "%struct.__tgt_offload_entry {" in definition and not _NO_ADDRESS.search(definition):
            # The size follows the name, and is zero for a kernel.
            size = re.search(r", i64 (\d+), i(?:32|64) \d+,", definition.rpartition("@")[2])
            for name in names_in(definition):
                yield f"registration:{name}", "kernel" if size and size[1] == "0" else "variable"
