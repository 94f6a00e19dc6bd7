"""A child's main program. It reads requests for a driver, and answers them, in JSON lines."""

import json
import os
import queue
import threading
import zipfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from .announcing import Announcer, reason_for
from .child import Progress
from .devices import RUNNERS, Identity, KernelFault, UnusableDriver, identify, open_device
from .measuring import Binary, measure
from .running_once import run_each

PLAN = "plan.json"
_IDLE_SECONDS = 120


def serve() -> None:
    # A kernel's printf must not get into the answers.
    server = _Server(os.fdopen(os.dup(1), "w", buffering=1))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    _leave_no_core_file()
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_until_parent_ends, args=(requests,), daemon=True).start()
    with suppress(queue.Empty):
        while True:
            server.answer(json.loads(requests.get(timeout=_IDLE_SECONDS)))


class _Server:
    def __init__(self, answers: TextIO) -> None:
        self._answers = answers
        self._opened: dict[Identity, Announcer] = {}

    def answer(self, request: dict[str, Any]) -> None:
        try:
            self._say(status="answered", answer=self._work(request))
        except KernelFault as fault:
            self._say(status="fault", message=str(fault))
        except ModuleNotFoundError:
            runner = request.get("runner") or request["device"]["runner"]
            self._say(status="failed", message=f"{RUNNERS[runner]} is not installed")
        except Exception as error:  # Each binding has errors of its own.
            self._say(status="failed", message=reason_for(error))

    def _work(self, request: dict[str, Any]) -> Any:
        if "runner" in request:
            return _devices_of(request["runner"])
        if (identity := Identity(**request["device"])) not in self._opened:
            self._opened[identity] = Announcer(open_device(identity), identity, self._announce)
        if "folder" in request:
            return run_each(self._opened[identity], Path(request["folder"]), request["first"])
        return _time(self._opened[identity], request)

    def _announce(self, progress: Progress) -> None:
        self._say(**asdict(progress))

    def _say(self, **fields: object) -> None:
        print(json.dumps(fields), file=self._answers)


def _devices_of(runner: str) -> dict[str, Any]:
    try:
        return {"devices": list(map(asdict, identify(runner))), "problem": ""}
    except UnusableDriver as error:
        return {"devices": [], "problem": reason_for(error)}


def _time(announcer: Announcer, request: dict[str, Any]) -> dict[int, dict[str, Any]]:
    with zipfile.ZipFile(request["bundle"]) as bundle:
        plan = json.loads(bundle.read(PLAN))
        job = plan["jobs"][request["job"]]
        binaries = {
            index: Binary(bundle.read(f"binaries/{v['binary']}"), v["entry"], v["revisions"][0])
            for index, v in enumerate(job["variants"])
            if index in request["variants"]
        }
    return measure(announcer, job["launch"], binaries, plan["seconds"])


def _leave_no_core_file() -> None:
    with suppress(ImportError):  # Windows has none.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _read_until_parent_ends(requests: "queue.SimpleQueue[bytes]") -> None:
    """Not even a hung kernel may outlive it."""
    with open(0, "rb", buffering=0) as source:
        for line in source:
            requests.put(line)
    os._exit(1)


if __name__ == "__main__":
    serve()
