"""The app factory."""

from flask import Flask, Response, g, jsonify, render_template, request, send_file
from flask.json.provider import DefaultJSONProvider
from flask.typing import ResponseReturnValue
from pydantic_core import to_json
from werkzeug.exceptions import BadRequest, HTTPException, ServiceUnavailable

from kerneldrift.dashboard import parameters, templating, track_notices
from kerneldrift.dashboard.charts.rendering import PLOTLY_JS
from kerneldrift.dashboard.settings import Settings
from kerneldrift.dashboard.views import (
    cell,
    commits,
    compare,
    event,
    events,
    facts,
    feed,
    overview,
    parity,
    resources,
    revision,
    runs,
    timings,
    track,
    triage,
)
from kerneldrift.schema.errors import InputError
from kerneldrift.schema.store.read_only import ChangedWhileRead

_VIEWS = (
    overview,
    events,
    event,
    commits,
    triage,
    track,
    facts,
    cell,
    compare,
    resources,
    parity,
    revision,
    timings,
    runs,
    feed,
)
_MAX_REQUEST_BYTES = 2**18
_HEADERS = {
    # Plotly writes its own styles.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class _FastJson(DefaultJSONProvider):
    def dumps(self, obj: object, **kwargs: object) -> str:
        return to_json(obj).decode()


class _App(Flask):
    def make_response(self, rv: ResponseReturnValue) -> Response:
        """Data names the filters that it could not apply and the tracks in trouble, as pages do."""
        if isinstance(rv, dict) and (ignored := parameters.ignored_filters()):
            rv = rv | {"ignored_filters": ignored}
        if isinstance(rv, dict):
            rv = rv | track_notices.document()
        return super().make_response(rv)


def create_app(settings: Settings) -> Flask:
    app = _App(__package__)
    app.json = _FastJson(app)
    app.config.update(KERNELDRIFT=settings, MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES)
    templating.install(app.jinja_env)
    for view in _VIEWS:
        app.register_blueprint(view.blueprint)
    app.add_url_rule("/plotly.min.js", "plotly", lambda: send_file(PLOTLY_JS, max_age=86400))
    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(InputError, lambda error: _explain(BadRequest(str(error))))
    app.register_error_handler(ChangedWhileRead, _ask_to_reload)
    app.after_request(_protect)
    app.teardown_request(_close_session)
    return app


def _explain(error: HTTPException) -> ResponseReturnValue:
    status = error.code or 500
    if request.path.startswith("/api/"):
        return jsonify(error=error.description), status
    g.is_error = True
    return render_template("error.html", error=error), status


def _ask_to_reload(_error: ChangedWhileRead) -> ResponseReturnValue:
    _close_session(None)  # The error's page reads the database too.
    return _explain(ServiceUnavailable("The history changed while it was being read. Reload."))


def _protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _close_session(_error: BaseException | None) -> None:
    if session := g.pop("session", None):
        session.close()
