"""C++ names as their authors wrote them."""

import re
from collections import Counter

_MAX_MANGLED_CHARACTERS = 1000
# Not one that has been cut short, or that stands for a family.
_WHOLE_NAME = re.compile(r"(?<![\w*])_Z\w+(?![\w*…])")


def demangled(symbol: str) -> str:
    if not symbol.startswith("_Z") or len(symbol) > _MAX_MANGLED_CHARACTERS:
        return symbol
    # Imported late: it starts a process to find the C++ library.
    import cxxfilt

    try:
        return str(cxxfilt.demangle(symbol))
    except cxxfilt.Error:
        return symbol


def readable(sentence: str) -> str:
    """Names that would read the same, as those of a renaming may, are left as they are."""
    if "_Z" not in sentence:
        return sentence
    names = {name: demangled(name) for name in _WHOLE_NAME.findall(sentence)}
    uses = Counter(names.values())
    return _WHOLE_NAME.sub(lambda m: names[m[0]] if uses[names[m[0]]] == 1 else m[0], sentence)
