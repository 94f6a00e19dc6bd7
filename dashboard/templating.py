"""The filters and functions that templates may use."""

import shlex
from datetime import datetime

from jinja2 import Environment

from kerneldrift.dashboard import (
    addresses,
    filters,
    parameters,
    request_state,
    track_notices,
    triage_conflicts,
)
from kerneldrift.schema import links, wording
from kerneldrift.schema.cells import Lane, Target
from kerneldrift.schema.demangling import demangled, readable
from kerneldrift.schema.events import Severity, State
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.judge.summaries import LANGUAGE_NAMES
from kerneldrift.schema.revisions import short_name


def install(environment: Environment) -> None:
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters |= {
        "counted": wording.counted,
        "demangled": demangled,
        "duration": _duration,
        "moment": _moment,
        "numbered": enumerate,
        "readable": readable,
        "sentence": lambda words: words[:1].upper() + words[1:],
        "shell": shlex.join,
        "short": short_name,
        "shortened": shorten,
        "value": wording.value_of,
    }
    environment.globals |= {
        "cell_url": addresses.cell_url,
        "commit_url": lambda track, name: links.commit_url(_repository(track), name),
        "filter_choices": filters.choices,
        "here": addresses.here,
        "link": addresses.link,
        "parameters": parameters,
        "pull_request_url": lambda track, text: links.pull_request_url(_repository(track), text),
        "revision_url": addresses.revision_url,
        "seen": triage_conflicts.token_of,
        "settings": request_state.settings,
        "severities": list(Severity),
        "states": list(State),
        "track_notices": track_notices,
        "tracks": request_state.tracks,
        "without_filters": addresses.without_filters,
    }


def lane_label(lane: Lane) -> str:
    target = Target.parse(lane.target)
    place = target.processor or target.architecture
    return f"{LANGUAGE_NAMES[lane.language]} · {place}{' host' * (lane.side == 'host')}"


def _repository(track: str) -> str | None:
    return request_state.settings().tracks.get(track)


def _moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


def _duration(seconds: float) -> str:
    if round(seconds, 1) < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
