"""Tells the named types that the host shares with the device from those that are its own."""

from kerneldrift.schema.judge.named_types import NAMED_TYPE
from kerneldrift.schema.results import MODULE, Facts

_STUB = "__device_stub__"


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
        for quoted, plain in NAMED_TYPE.findall(pending.pop()):
            if (name := f"%{quoted or plain}") in host and name not in shared:
                shared.add(name)
                pending.append(host[name].get("type", ""))
    return shared
