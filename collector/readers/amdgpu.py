"""The facts in AMDGPU assembly: descriptors, argument layout, resources and instructions."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from kerneldrift.collector.readers.amdgpu_code import MADE_UP, AmdgpuCode, initializer_of, ir_name
from kerneldrift.collector.readers.amdgpu_memory import access_facts, scope_facts
from kerneldrift.collector.readers.amdgpu_syntax import Definition, Module, parse_amdgpu
from kerneldrift.collector.readers.digests import abridged
from kerneldrift.collector.readers.instructions import Classifier
from kerneldrift.schema.code import CODE, DATA
from kerneldrift.schema.emission import BINDING
from kerneldrift.schema.results import MODULE, UNKNOWN, Facts

_RESOURCE_COMMENTS = {
    "NumSgprs": "sgprs",
    "TotalNumSgprs": "sgprs",
    "NumVgprs": "vgprs",
    "NumAgprs": "agprs",
    "ScratchSize": "scratch",
    "LDSByteSize": "shared-memory",
    "Occupancy": "occupancy",
    "codeLenInByte": "code-size",
}
_RESOURCE_FIELDS = {"sgpr_spill_count": "sgpr-spills", "vgpr_spill_count": "vgpr-spills"}
# The descriptor and the metadata repeat the resource figures; each is recorded once.
_REPEATED = {
    *("group_segment_fixed_size", "private_segment_fixed_size", "next_free_sgpr", "next_free_vgpr"),
    *("accum_offset", "agpr_count", "sgpr_count", "vgpr_count", "inst_pref_size"),
}
_IN_THE_LAYOUT = {"value_kind", "address_space", "size", "offset", "pointee_align"}
_VERSION_BY_METADATA = {"1.0": "3", "1.1": "4", "1.2": "5"}
_SETTINGS = {
    ".amdgcn_target": "assembly-target",
    ".amdhsa_code_object_version": "code-object-version",
}
_FIELD = re.compile(r"( *)(- )?(?:\.([\w.]+):|amdhsa\.(\w+):)?\s*(.*)")
_HEADING = re.compile(r"\namdhsa\.(?!kernels)(\w+):(.*(?:\n .*)*)")
_CLASSIFIER = Classifier(
    [
        (r"\w+_atomic_(?:pk_)?cmpswap|ds_cmpst", "atomic-cas"),
        (r"\w+_atomic_swap|ds_(?:wrxchg|storexchg)", "atomic-exch"),
        (r"(?:\w+_atomic|ds)_(?:pk_)?[suf]?(add|sub|inc|dec|min|max|and|or|xor)", "atomic-{}"),
        (r"(global|flat|buffer|scratch|image)_(load|store)", "{}-{}"),
        (r"ds_(?:read|load)", "shared-load"),
        (r"ds_(?:write|store)", "shared-store"),
        (r"s_(?:buffer_)?load", "scalar-load"),
        (r"s_swap_?pc|s_call", "call"),
        (r"s_c?branch", "branch"),
        (r"s_barrier", "barrier"),
    ]
)

# Its fields in the metadata, and those of each argument.
_Kernel = tuple[dict[str, str], list[dict[str, str]]]


def read_amdgpu(text: str) -> Facts:
    module = parse_amdgpu(text)
    facts: Facts = defaultdict(dict)
    for directive, key in _SETTINGS.items():
        if directive in module.settings:
            facts[MODULE][key] = module.settings[directive].strip('"')
    code = AmdgpuCode(module)
    if module.loose:
        facts[MODULE][CODE] = code.of(MODULE, Definition(body=module.loose))
    target = module.settings.get(".amdgcn_target", "")
    kernels = list(_kernels(module.metadata))
    described = {fields.get("name"): (fields, arguments) for fields, arguments in kernels}
    for name, function in module.functions.items():
        allotted = _allotted(module.descriptors.get(name, {}), *described.get(name, ({}, [])))
        mnemonics = _mnemonics(function)
        is_kernel = name in module.descriptors
        facts[ir_name(name)] = {
            CODE: code.of(name, function, allotted),
            **_binding(module, name),
            **_resources(function),
            **_CLASSIFIER.facts(mnemonics),
            **access_facts(mnemonics, function.instructions, is_kernel=is_kernel),
            **scope_facts(function.instructions, target),
        }
    for name, variable in module.variables.items():
        if not name.startswith(MADE_UP):
            facts[name] = {
                "kind": "variable",
                "type": f"{variable.size} bytes",
                "initializer": abridged(initializer_of(variable)),
                DATA: code.of(name, variable),
                **_binding(module, name),
            }
    for kernel, descriptor in module.descriptors.items():
        facts[kernel] |= {
            f"descriptor:{name}": _number(operand)
            for name, operand in descriptor.items()
            if name not in _REPEATED
        }
        # The figure is then only the fixed part, and the runtime chooses the rest.
        if descriptor.get("uses_dynamic_stack") == "1":
            facts[kernel]["resource:scratch"] = UNKNOWN
    _read_headings(module.metadata, facts[MODULE])
    _read_kernels(kernels, facts)
    return facts


def _binding(module: Module, name: str) -> dict[str, str]:
    return {BINDING: " ".join(sorted(module.bindings[name]))} if name in module.bindings else {}


def _allotted(
    descriptor: Mapping[str, str], metadata: Mapping[str, str], arguments: list[dict[str, str]]
) -> list[tuple[str, str]]:
    """Hardware and runtime obey these, and a faulty compiler's comments may say otherwise."""
    figures = (*descriptor.items(), *metadata.items())
    described = [
        # As a number, so that an argument's name is never taken for a symbol's.
        (f"argument_{position}_{name}", str(zlib.crc32(value.encode())))
        for position, argument in enumerate(arguments)
        for name, value in argument.items()
        if name not in _IN_THE_LAYOUT
    ]
    return [(name, value) for name, value in figures if name in _REPEATED] + described


def _resources(function: Definition) -> dict[str, str]:
    return {
        f"resource:{resource}": _number(function.remarks[remark])
        for remark, resource in _RESOURCE_COMMENTS.items()
        if remark in function.remarks
    }


def _mnemonics(function: Definition) -> Counter[str]:
    words = [line.split(maxsplit=1)[0] for line in function.instructions if " = " not in line]
    return Counter([word for word in words if "_" in word])


def _number(text: str) -> str:
    """A figure that depends on an unresolved call is printed as an expression."""
    return text if text.isdecimal() and len(text) < 20 else UNKNOWN


def _read_headings(metadata: str, facts: dict[str, str]) -> None:
    """What the metadata says of the whole module."""
    for heading, text in _HEADING.findall(metadata):
        value = " ".join(text.split())
        if heading == "version":
            facts["metadata-version"] = number = ".".join(re.findall(r"\d+", value))
            if known := _VERSION_BY_METADATA.get(number):
                facts.setdefault("code-object-version", known)
        elif heading != "target":
            facts[f"module-metadata:{heading}"] = abridged(value)
        elif (target := value.strip("'\"")) != facts.get("assembly-target"):
            facts["metadata-target"] = target


def _read_kernels(kernels: Iterable[_Kernel], facts: Facts) -> None:
    for fields, arguments in kernels:
        kernel = facts[fields.get("name", MODULE)]
        for name, value in fields.items():
            if resource := _RESOURCE_FIELDS.get(name):
                kernel[f"resource:{resource}"] = value
            elif name not in ("name", "symbol") and name not in _REPEATED:
                kernel[f"kernel-metadata:{name}"] = value
        if (descriptor := fields.get("symbol")) not in (None, f"{fields.get('name')}.kd"):
            kernel["kernel-metadata:symbol"] = str(descriptor)
        layouts = defaultdict(list)
        for argument in arguments:
            kind = argument.get("value_kind", "?")
            place = f"{argument.get('size')}@{argument.get('offset')}"
            if alignment := argument.get("pointee_align"):  # Of memory that the runtime sets aside.
                place += f" align {alignment}"
            key = "hidden-argument-layout" if kind.startswith("hidden_") else "argument-layout"
            layouts[key].append(
                " ".join(filter(None, [kind, argument.get("address_space"), place]))
            )
        kernel |= {key: ", ".join(layout) for key, layout in layouts.items()}


@lru_cache(maxsize=4096)  # Most lines recur from kernel to kernel.
def _parts_of(line: str) -> tuple[str, ...]:
    match = _FIELD.match(line)
    assert match
    *parts, value = match.groups()
    # YAML tags a name that would read as something else, such as y or inf.
    return *parts, value.removeprefix("!str ").strip("'\"")


def _kernels(text: str) -> Iterator[_Kernel]:
    """The metadata is YAML, but always in the one shape that LLVM's printer gives it."""
    kernels: list[tuple[dict[str, list[str]], list[dict[str, str]]]] = []
    section = field = ""
    for line in text.split("\n"):
        indent, starts_item, name, heading, value = _parts_of(line)
        section = heading or section
        if heading or section != "kernels" or not indent:
            continue
        if starts_item and len(indent) == 2:
            kernels.append(({}, []))
        if not kernels:
            continue
        fields, arguments = kernels[-1]
        if name and len(indent) <= 4:
            field = name
        if field != "args":
            fields.setdefault(field, []).append(value)
        elif name and len(indent) > 4:
            if starts_item or not arguments:
                arguments.append({})
            arguments[-1][name] = value
    for fields, arguments in kernels:
        yield {name: ",".join(filter(None, values)) for name, values in fields.items()}, arguments
