"""Takes apart the operands and types in a line of LLVM IR."""

import re


def size_of(kind: str) -> str:
    return f"i64 ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"


def type_at(text: str) -> str:
    return split(text, " ,")[0]


def split(text: str, separators: str) -> list[str]:
    """Only outside brackets and quotes, and up to a bracket that it did not open."""
    parts, depth = [""], 0
    for token in re.findall(r'"[^"]*"|.', text):
        depth += (token in "([{<") - (token in ")]}>")
        if depth < 0:
            break
        if depth == 0 and token in separators:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part]
