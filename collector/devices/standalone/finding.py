"""Asks the drivers for this machine's devices."""

from collections.abc import Iterable

from .children import Children
from .devices import Identity


def find_devices(children: Children, runners: Iterable[str]) -> tuple[list[Identity], list[str]]:
    """One of each model, and reasons. A CPU serves only where there is no GPU.

    With no device there is a reason for each runner, and otherwise only for an unusable driver.
    """
    found: dict[str, Identity] = {}
    reasons, problems = [], []
    for runner in runners:
        ending = children.ask({"runner": runner})
        answer = ending.answer or {"devices": [], "problem": ""}
        for fields in answer["devices"]:
            found.setdefault(f"{runner} {fields['name']}", Identity(**fields))
        reasons.append(f"{runner}: {answer['problem'] or ending.message or 'no device'}")
        if answer["problem"]:
            problems.append(reasons[-1])
    gpus = [identity for identity in found.values() if identity.type == "gpu"]
    return gpus or list(found.values()), problems if found else reasons
