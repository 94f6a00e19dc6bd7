"""The two failures that reach users as a message instead of a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(Exception):
    """Bad usage, configuration or input. The message names the remedy."""


class JobError(Exception):
    """A fault of the machine or network. Nothing is recorded, so running again retries."""


class Stopped(JobError):
    """A compiler was ended from outside, or the machine failed it."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A closing sentence for a message about an unknown name."""
    choices = sorted(known)
    if near := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none yet."


def raise_together(faults: Sequence[InputError | JobError]) -> None:
    """One message for all of them, if there are any."""
    if faults:
        kind = InputError if any(isinstance(fault, InputError) for fault in faults) else JobError
        raise kind("\n".join(dict.fromkeys(map(str, faults))))
