"""Tells the named types that the host shares with the device from those that are its own."""

import re

from kerneldrift.schema.results import MODULE, Facts

_NAMED_TYPE = re.compile(r'%(?:"([^"]*)"|([-\w.$]+))')
_STUB = "__device_stub__"


def is_named_type(symbol: str) -> bool:
    return symbol.startswith("%")


def shared_with_device(host: Facts) -> set[str]:
    """The types of kernels' arguments and of device variables, and all that those contain."""
    pending = [
        value
        for name, facts in host.items()
        if _STUB in name or f"registration:{name}" in host[MODULE]
        for key, value in facts.items()
        if key == "type" or key.startswith("argument:")
    ]
    shared = set()
    while pending:
        for quoted, plain in _NAMED_TYPE.findall(pending.pop()):
            if (name := f"%{quoted or plain}") in host and name not in shared:
                shared.add(name)
                pending.append(host[name].get("type", ""))
    return shared
