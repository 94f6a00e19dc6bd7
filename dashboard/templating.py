"""The filters and functions that templates may use."""

from datetime import datetime

from flask import url_for
from jinja2 import Environment

from kerneldrift.dashboard import request_state
from kerneldrift.schema import links, wording
from kerneldrift.schema.cells import Lane, Target
from kerneldrift.schema.demangling import demangled, readable
from kerneldrift.schema.events import Severity, State
from kerneldrift.schema.judge.findings import shorten
from kerneldrift.schema.judge.summaries import LANGUAGE_NAMES
from kerneldrift.schema.revisions import short_name
from kerneldrift.schema.store.queries import browsing


def install(environment: Environment) -> None:
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters |= {
        "counted": wording.counted,
        "demangled": demangled,
        "duration": _duration,
        "moment": _moment,
        "readable": readable,
        "short": short_name,
        "shortened": shorten,
        "value": wording.value_of,
    }
    environment.globals |= {
        "commit_url": lambda track, name: links.commit_url(_repository(track), name),
        "filter_choices": _filter_choices,
        "here": request_state.here,
        "pull_request_url": lambda track, text: links.pull_request_url(_repository(track), text),
        "revision_url": revision_url,
        "settings": request_state.settings,
        "severities": list(Severity),
        "states": list(State),
        "tracks": request_state.tracks,
    }


def lane_label(lane: Lane) -> str:
    target = Target.parse(lane.target)
    place = target.processor or target.architecture
    return f"{LANGUAGE_NAMES[lane.language]} · {place}{' host' * (lane.side == 'host')}"


def revision_url(track: str, name: str) -> str:
    return url_for("revision.page", ref=f"{track}@{name}")


def _repository(track: str) -> str | None:
    return request_state.settings().tracks.get(track)


def _moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


def _duration(seconds: float) -> str:
    if round(seconds, 1) < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _filter_choices() -> dict[str, list[str]]:
    lanes = browsing.lanes(request_state.session())
    targets = {name for lane in lanes for name in (lane.target, lane.target.partition(":")[0])}
    return {
        "track": [track.name for track in request_state.tracks()],
        "language": sorted({lane.language for lane in lanes}),
        "target": sorted(targets),
        "severity": list(Severity),
        "state": [request_state.OPEN, *State],
    }
