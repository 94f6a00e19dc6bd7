"""Finds the identifiers, such as a versioned namespace, that are replaced in many names at once."""

from collections import defaultdict
from collections.abc import Collection, Container, Hashable, Iterator, Mapping
from itertools import pairwise
from os.path import commonprefix

from kerneldrift.schema.judge.name_matching import alike_by
from kerneldrift.schema.judge.name_tokens import Name, Token, name_of

# Fewer may be a function that is now inlined while another is not. A kernel is never inlined.
_LEAST_MEMBERS = 3


def replaced_words(
    gone: Collection[str], came: Collection[str], kernels: Container[str]
) -> dict[str, str]:
    """The new by the old. One edit to the names of several scopes counts all their members."""
    old, new = ([name_of(symbol) for symbol in side if "_Z" in symbol] for side in (gone, came))
    kept = {word for name in old for word in name.words} & {w for name in new for w in name.words}

    def without_the_rest(name: Name) -> Hashable:
        return tuple(t if t.kind != "word" or t.text in kept else None for t in name.tokens)

    edits: dict[tuple[str, str], tuple[str, str]] = {}
    members: dict[tuple[str, str], set[str]] = defaultdict(set)
    of_kernels = set()
    for before, after in alike_by(without_the_rest, old, new):
        for pair in differing_words(before[0], after[0]) if len(before) == len(after) == 1 else ():
            edits[pair] = differing_part(*pair)
            members[edits[pair]].update(own := set(_members(pair[0], before[0])))
            if own and before[0].text in kernels:
                of_kernels.add(edits[pair])
    sure = of_kernels | {edit for edit, found in members.items() if len(found) >= _LEAST_MEMBERS}
    return dict(sorted(pair for pair, edit in edits.items() if edit in sure))


def _members(scope: str, name: Name) -> Iterator[str]:
    return (b.text for a, b in pairwise(name.tokens) if a.text == scope and b.kind == "word")


def pairs_under(
    words: Mapping[str, str], gone: Collection[str], came: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Each old name that turns into a new one when its words are replaced."""
    by_tokens = {name_of(symbol).tokens: symbol for symbol in sorted(came)} if words else {}
    for symbol in sorted(gone) if words else ():
        tokens = name_of(symbol).tokens
        replaced = tuple(Token(token.kind, words.get(token.text, token.text)) for token in tokens)
        if replaced != tokens and replaced in by_tokens:
            yield symbol, by_tokens.pop(replaced)


def differing_words(old: Name, new: Name) -> set[tuple[str, str]]:
    """Empty unless they differ only in identifiers. A number makes another instance."""
    if len(old.tokens) != len(new.tokens):
        return set()
    pairs = {(a, b) for a, b in zip(old.tokens, new.tokens, strict=True) if a != b}
    are_identifiers = all(t.kind == "word" and not t.text[0].isdigit() for p in pairs for t in p)
    return {(a.text, b.text) for a, b in pairs} if are_identifiers else set()


def differing_part(old: str, new: str) -> tuple[str, str]:
    """Less what they start and end with alike."""
    start = len(commonprefix([old, new]))  # noqa: RUF071 (no paths)
    old, new = old[start:], new[start:]
    end = len(commonprefix([old[::-1], new[::-1]]))  # noqa: RUF071
    return old[: len(old) - end], new[: len(new) - end]
