"""The two failures that reach users as a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad usage, configuration or input. The message names the remedy."""


class JobError(Exception):
    """A fault of the machine or network. Nothing is recorded, so running again retries."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A closing sentence for a message about an unknown name."""
    choices = sorted(known)
    if near := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none yet."
