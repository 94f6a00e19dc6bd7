"""What the dashboard is told by whoever starts it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.store.database import Database


@dataclass(frozen=True)
class Settings:
    """`tracks` gives each configured track's repository, if it has one, in the user's order.

    With no `triage_token`, the site is read-only.
    """

    database: Database
    policy: Policy = field(default_factory=Policy)
    tracks: Mapping[str, str | None] = field(default_factory=dict)
    triage_token: str | None = field(default=None, repr=False)
