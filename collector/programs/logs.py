"""Cuts what a program or its build printed down to what is kept or quoted."""

import re

from kerneldrift.schema.judge.trials import PRINTED

_KEPT_CHARACTERS = 2**18
_QUOTED_CHARACTERS = 600
# Colours and the like, which would act on the reader's terminal.
_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


def kept_log(printed: str) -> str:
    """Its start and its end."""
    if (excess := len(printed) - _KEPT_CHARACTERS) > 0:
        half = _KEPT_CHARACTERS // 2
        printed = f"{printed[:half]}\n[{excess:,} characters left out]\n{printed[-half:]}"
    return _CONTROLS.sub("", printed)


def quoted(printed: str) -> str:
    """Its end, as a sentence of one line."""
    text = " | ".join(filter(None, map(str.strip, kept_log(printed).splitlines())))
    if not text:
        return f"{PRINTED} nothing."
    return f"{PRINTED}: {'…' * (len(text) > _QUOTED_CHARACTERS)}{text[-_QUOTED_CHARACTERS:]}"
