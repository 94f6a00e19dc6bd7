"""The facts that say how a back end has emitted what the IR defines."""

BINDING = "binding"
"""Who may see a symbol, in the assembly's own words, such as `global protected`.

One that is local to its module has none.
"""

EMITTED = "emitted"
"""Only a kernel that the back end has spoilt has this fact, with one of the values below."""
NOT_AT_ALL, AS_A_FUNCTION, WITHOUT_WORK = "not at all", "as a plain function", "without its work"
WITHOUT_METADATA, WITHOUT_A_CALLEE = "without valid metadata", "without a function that it calls"

BY_THE_BACK_END = "The back end "
"""Starts the summary of a rule's violation that only the assembly shows."""
