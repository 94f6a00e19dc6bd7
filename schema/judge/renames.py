"""Tells which of the names that go and come are one symbol renamed, and by what edit."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

from kerneldrift.schema.judge.name_matching import MAX_PAIRS, alike_by, match_names
from kerneldrift.schema.judge.name_tokens import Name, name_of
from kerneldrift.schema.judge.replaced_words import differing_part, differing_words, pairs_under

_LEAST_LIKENESS = 0.6
_MAX_COMPARED_CHARACTERS = 200
_STUB = "__device_stub__"


class Candidate(NamedTuple):
    """What is known of a name that only one side has. `shape` holds its type or signature."""

    kind: str
    is_internal: bool
    shape: str


def find_renames(
    gone: Mapping[str, Candidate], came: Mapping[str, Candidate], words: Mapping[str, str]
) -> dict[str, str]:
    """The new name by the old, where `words` are known to be replaced. The surest come first."""
    candidates = {**gone, **came}
    renamed = {a: b for a, b in pairs_under(words, gone, came) if gone[a].kind == came[b].kind}

    def unpaired_by(key: Callable[[str], Hashable]) -> list[tuple[list[str], list[str]]]:
        old, new = gone.keys() - renamed.keys(), came.keys() - set(renamed.values())
        return alike_by(key, sorted(old), sorted(new))

    def template(name: str) -> Hashable:
        # Not the shape, since a signature may change along with the mangling.
        return candidates[name].kind, candidates[name].is_internal, name_of(name).template

    alone = {old[0] for old, new in unpaired_by(candidates.get) if len(old) == len(new) == 1}
    for old, new in unpaired_by(template):
        if name_of(old[0]).template:
            renamed.update(match_names(_names(old), _names(new), _differ_in_declarations))
    for old, new in unpaired_by(candidates.get):
        if len(old) * len(new) > MAX_PAIRS:
            renamed.update(match_names(_names(old), _names(new), _share_words))
    for old, new in unpaired_by(candidates.get):
        if len(old) * len(new) <= MAX_PAIRS:
            is_only_function = old[0] in alone and candidates[old[0]].kind == "function"
            renamed.update(_match_by_likeness(old, new, 0 if is_only_function else _LEAST_LIKENESS))
    return renamed


def edit_of(old: str, new: str) -> str:
    """What a renaming inserts and removes, put so that all with one cause have the same."""
    was, now = name_of(old), name_of(new)
    if _differ_in_declarations(was, now):
        return f"declarations {'added' if now.declarations > was.declarations else 'dropped'}"
    if "_Z" in old and (words := differing_words(was, now)):
        return str(sorted({differing_part(*pair) for pair in words}))
    if was.template and now.template and _share_words(was, now):
        # Aligning characters would give each instance's arguments a say.
        changed = (was.counts - now.counts, now.counts - was.counts)
        return str([sorted(token.text for token in tokens) for tokens in changed])
    # The digits are mostly lengths, in mangled names.
    old, new = (re.sub(r"\d+", "", name[:_MAX_COMPARED_CHARACTERS]) for name in (old, new))
    edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return str([(old[a:b], new[c:d]) for tag, a, b, c, d in edits if tag != "equal"])


def is_remangled(old: str, new: str) -> bool:
    """Whether both name one instance of a template, and one also declares its parameters."""
    return _differ_in_declarations(name_of(old), name_of(new))


def _names(symbols: list[str]) -> list[Name]:
    return [name_of(symbol) for symbol in symbols]


def _differ_in_declarations(old: Name, new: Name) -> bool:
    bare, declared = sorted((old, new), key=lambda name: name.declarations)
    is_same_template = bool(old.template) and old.template == new.template
    return is_same_template and bare.declarations < declared.declarations and _holds(declared, bare)


def _holds(whole: Name, part: Name) -> bool:
    return whole.counts.keys() >= part.counts.keys()


def _share_words(old: Name, new: Name) -> bool:
    """Whether one has every identifier and number of the other."""
    return bool(old.words and new.words) and (old.words <= new.words or new.words <= old.words)


def _match_by_likeness(old: list[str], new: list[str], least: float) -> Iterator[tuple[str, str]]:
    taken: set[str] = set()
    for score, was, now in sorted((-_likeness(was, now), was, now) for was in old for now in new):
        is_near = -score >= least and not _are_strangers(name_of(was), name_of(now), least)
        if is_near and taken.isdisjoint((was, now)):
            taken |= {was, now}
            yield was, now


def _are_strangers(old: Name, new: Name, least: float) -> bool:
    """Mangled names look alike whatever they name, so their identifiers must be alike too."""
    if not (old.text.startswith("_Z") and new.text.startswith("_Z")) or _share_words(old, new):
        return False
    if old.template and old.template == new.template:  # Other arguments make another instance.
        return True
    own_words = (old.words - new.words, new.words - old.words)
    was, now = (" ".join(sorted(words)).replace(_STUB, "") for words in own_words)
    return _likeness(was, now) < least


def _likeness(old: str, new: str) -> float:
    limit = _MAX_COMPARED_CHARACTERS
    return SequenceMatcher(None, old[:limit], new[:limit]).ratio()
