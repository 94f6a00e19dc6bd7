"""A child's main program. It does one request's work with a driver, and answers in JSON lines."""

import json
import os
import sys
import threading
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .announcing import Announcer, reason_for
from .children import Progress
from .devices import RUNNERS, Identity, KernelFault, UnusableDriver, identify, open_device
from .measuring import Binary, measure
from .running_once import run_each

PLAN = "plan.json"


def serve(text: str) -> None:
    request = json.loads(text)
    # A kernel's printf must not get into the answers, nor a hung kernel outlive its parent.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _leave_no_core_file()

    def say(**fields: object) -> None:
        print(json.dumps(fields), file=answers)

    try:
        say(status="answered", answer=_work(request, lambda progress: say(**asdict(progress))))
    except KernelFault as fault:
        say(status="fault", message=str(fault))
    except ModuleNotFoundError:
        runner = request.get("runner") or request["device"]["runner"]
        say(status="failed", message=f"{RUNNERS[runner]} is not installed")
    except Exception as error:  # Each binding has errors of its own.
        say(status="failed", message=reason_for(error))


def _work(request: dict[str, Any], say: Callable[[Progress], None]) -> Any:
    if "runner" in request:
        try:
            return {"devices": list(map(asdict, identify(request["runner"]))), "problem": ""}
        except UnusableDriver as error:
            return {"devices": [], "problem": reason_for(error)}
    identity = Identity(**request["device"])
    announcer = Announcer(open_device(identity), identity, say)
    if "folder" in request:
        return run_each(announcer, Path(request["folder"]), request["first"])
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


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    serve(sys.argv[1])
