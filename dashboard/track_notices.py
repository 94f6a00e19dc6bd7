"""What a reader must know of the tracks that a page shows, whichever page it is."""

from flask import g

from kerneldrift.dashboard.request_state import session, settings, tracks
from kerneldrift.schema.documents import Document
from kerneldrift.schema.store.queries import timeline


def unconfigured() -> list[str]:
    """The tracks shown that have left the configuration."""
    return [name for name in _shown() if name not in settings().tracks]


def unbuilt_tips() -> dict[str, str]:
    """For the tracks shown: the name of the newest revision, if it does not build."""
    tips = {t.name: timeline.tip(session(), t.id) for t in tracks() if t.name in _shown()}
    return {track: tip.name for track, tip in tips.items() if tip and not tip.manifest_id}


def document() -> Document:
    """Empty unless there is something to say."""
    if not _shown():
        return {}
    notices: Document = {"unconfigured_tracks": unconfigured(), "unbuilt_tips": unbuilt_tips()}
    return {name: found for name, found in notices.items() if found}


def _shown() -> list[str]:
    return [] if "is_error" in g else list(dict.fromkeys(g.get("tracks_shown", ())))
