"""Finds the SDK that a name stands for."""

import re
from pathlib import Path

from kerneldrift.collector.sdks.fetched import PACKAGES, FetchedSdk
from kerneldrift.collector.sdks.machine import sdk_in, system_sdk
from kerneldrift.collector.sdks.sdk import Sdk
from kerneldrift.schema.errors import InputError


def sdk_named(written: str, base: Path) -> Sdk:
    """A relative folder starts at `base`. A name wins over a folder that is spelt alike."""
    name = written.strip().lower()
    if name == "system":
        return system_sdk()
    # "cuda-12" is not enough, since what it meant would move with Kerneldrift's own releases.
    if fetched := next(
        (n for n in PACKAGES if name in (n, re.sub(r"(\.\d+)\.\d+$", r"\1", n))), None
    ):
        return FetchedSdk(fetched)
    folder = base / Path(written.strip().replace("\\", "/")).expanduser()
    if not (name and folder.is_dir()):
        raise InputError(
            f"sdk: '{written}' is neither a known SDK nor a folder. Choose from: "
            f"{', '.join(PACKAGES)}, system, or the folder of a CUDA or ROCm."
        )
    return sdk_in(folder)
