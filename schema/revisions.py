"""One point on a track, and the identity of its toolchain."""

import re
from dataclasses import dataclass
from datetime import datetime

_CLAIM = re.compile(
    r"(?<!not )(?<!non-)(?<![a-z])NFCI?(?![a-z])|\bno[- ]func(tional(ity)?|\.)? changes?\b"
    r"|\bnon-?[ ]?functional changes?\b",
    re.IGNORECASE,
)
_HASH = re.compile(r"[0-9a-f]{40,64}")
_REVERT = re.compile(r"\s*(\[[^\]]*\]\s*)*revert\b[^\"]*\"(.*)\"", re.IGNORECASE)


@dataclass(frozen=True)
class Revision:
    """`position` is None for a revision that is not on the track's line.

    On a git track, `name` is the full hash, `parent` the first parent's, and `position` the
    number of commits on the first-parent line up to it.
    """

    name: str
    position: int | None
    parent: str | None = None
    subject: str = ""
    author: str = ""
    committed_at: datetime | None = None


@dataclass(frozen=True)
class ToolchainId:
    """Revisions with one `build` share their results. Drift is sought within one `baseline`."""

    build: str
    baseline: str = ""


def claims_no_change(subject: str) -> bool:
    """A revert quotes another commit's claim, and makes none by that."""
    if quoted := _REVERT.match(subject[:1000]):
        subject = subject[: quoted.start(2)] + subject[quoted.end(2) :]
    return bool(_CLAIM.search(subject))


def short_name(name: str) -> str:
    return name[:10] if _HASH.fullmatch(name) else name
