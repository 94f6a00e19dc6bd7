"""Addresses of commits and pull requests on a repository's web site."""

import re

_FORGE = re.compile(
    r"(?:https?://(?:[^/@]*@)?|(?:ssh://)?git@)(?P<host>[\w.-]*(?:github|gitlab)[\w.-]*)[:/]"
    r"(?P<path>[\w./-]+?)(?:\.git)?/?"
)


def commit_url(repository: str | None, commit: str) -> str | None:
    site = _site(repository)
    return site and f"{site}/commit/{commit}"


def pull_request_url(repository: str | None, subject: str) -> str | None:
    """GitHub ends a squashed pull request's subject with its number."""
    site, number = _site(repository), re.search(r"\(#(\d+)\)$", subject)
    return f"{site}/pull/{number[1]}" if site and number and "github" in site else None


def _site(repository: str | None) -> str | None:
    found = _FORGE.fullmatch(repository or "")
    return f"https://{found['host']}/{found['path']}" if found else None
