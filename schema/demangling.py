"""C++ names as their authors wrote them."""

import re

import cxxfilt

_MAX_MANGLED_CHARACTERS = 1000
# Not one that has been cut short, or that stands for a family.
_WHOLE_NAME = re.compile(r"(?<![\w*])_Z\w+(?![\w*…])")


def demangled(symbol: str) -> str:
    if not symbol.startswith("_Z") or len(symbol) > _MAX_MANGLED_CHARACTERS:
        return symbol
    try:
        return str(cxxfilt.demangle(symbol))
    except cxxfilt.Error:
        return symbol


def with_names_demangled(summary: str) -> str:
    """A renaming is left as it is, since both names may read the same."""
    if "_Z" not in summary or "→" in summary:
        return summary
    return _WHOLE_NAME.sub(lambda name: demangled(name[0]), summary)
