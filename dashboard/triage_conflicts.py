"""Tells whether an event's triage is still what its sender saw."""

from kerneldrift.schema.cells import digest_of


def token_of(state: str, note: str | None) -> str:
    """Short, since a form sends one for each event on its page."""
    return f"{state}:{digest_of(note or '')[:12]}"


def changes_since(token: str, state: str, note: str | None) -> list[str]:
    """In words. Empty if the triage is as it was."""
    old_state, _, old_note = token.partition(":")
    changes = [f"its state went from {old_state} to {state}"] if old_state != state else []
    if old_note != token_of(state, note).partition(":")[2]:
        changes.append("its note was changed" if note else "its note was removed")
    return changes
