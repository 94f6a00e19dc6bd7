"""Real compilers and tools. Outside CI, a test whose tool is missing is skipped."""

import os
import shutil
from functools import cache
from pathlib import Path

import pytest

from kerneldrift.collector.tracks.releases import Release, ReleaseTrack
from kerneldrift.jobs.config.tracks import cache_folder

# Read before any test redirects it, so that each release is downloaded once.
SHARED_CACHE = cache_folder()

RELEASES = {
    int(version.partition(".")[0]): version
    for version in (
        *("11.1.0", "12.0.1", "13.0.1", "14.0.6", "15.0.7", "16.0.6", "17.0.6"),
        *("18.1.8", "19.1.7", "20.1.8", "21.1.8", "22.1.5", "23.1.3"),
    )
}


def tool(*names):
    return next(filter(None, map(shutil.which, names)), None) or _lacking(names[0])


def installed_file(path):
    return path if Path(path).exists() else _lacking(path)


def _lacking(name):
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    give_up(f"{name} is not installed")


@cache
def clang(major=21):
    track = ReleaseTrack("tests", [Release(RELEASES[major])], SHARED_CACHE)
    with track.programs(track.resolve(RELEASES[major])) as programs:
        return programs["clang"]
