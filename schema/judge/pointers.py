"""Rewrites typed pointers as opaque ones."""

import re

_PIECE = re.compile(r'[%@c!]?"[^"]*"?|addrspace\(\d+\)|[-\w.$%@]+|\s+|.', re.DOTALL)
_CONSTANT_CAST = re.compile(
    r"bitcast \(ptr(?: addrspace\(\d+\))? (@[^\s,()]+) to ptr(?: addrspace\(\d+\))?\)"
    r"|getelementptr inbounds \(\[\d+ x \w+\], ptr (@[^\s,()]+), i\d+ 0, i\d+ 0\)"
)


def opaque(text: str) -> str:
    """`float addrspace(1)*` becomes `ptr addrspace(1)`, wherever it stands in the text."""
    if "*" not in text:
        return text
    pieces: list[str] = []
    outer_starts: list[int] = []
    start = 0  # Of the type that a star would apply to.
    space = ""
    for piece in _PIECE.findall(text):
        if piece == "*":
            pieces[start:] = ["ptr", space]
        elif piece in "([{<":
            # A function type's arguments belong to the return type in front of them.
            outer_starts.append(start if piece == "(" else len(pieces))
            pieces.append(piece)
        elif piece in ")]}>":
            start = outer_starts.pop() if outer_starts else start
            pieces.append(piece)
        else:
            if not piece.isspace() and not piece.startswith("addrspace("):
                start = len(pieces)
            pieces.append(piece)
        if not piece.isspace():
            space = f" {piece}" if piece.startswith("addrspace(") else ""
    # Casts that only changed the pointee's type have no opaque spelling.
    return _CONSTANT_CAST.sub(lambda match: match[1] or match[2], "".join(pieces))
