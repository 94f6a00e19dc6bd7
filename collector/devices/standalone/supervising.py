"""A bundle's main program. All work with a driver happens in a child, under a time limit."""

import argparse
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from . import FORMAT
from .devices import RUNNERS, Identity, identify, open_device, suits
from .measuring import measure

PLAN = "plan.json"
_NO_DEVICE = 3
_SECONDS_TO_START = 120


def main() -> None:
    parser = argparse.ArgumentParser(description="Times this bundle's kernels on this machine.")
    parser.add_argument("--out", type=Path, help="the results, for 'kerneldrift import'")
    parser.add_argument("--list", action="store_true", help="print the devices and stop")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        _serve(json.loads(options.child))
    elif options.list:
        devices, reasons = _find_devices()
        print(json.dumps({"devices": list(map(asdict, devices)), "reasons": reasons}))
    elif options.out is None or options.out.is_dir() or not os.access(options.out.parent, os.W_OK):
        parser.error("--out must name a file in a folder that can be written")
    elif options.out.exists() and options.out.samefile(sys.argv[0]):
        parser.error("--out must not be the bundle itself")
    else:
        _run_plan(options.out)


def _run_plan(out: Path) -> None:
    plan = json.loads(_packed(PLAN))
    devices, reasons = (
        (list(map(_identity, plan["devices"])), []) if plan["devices"] else _find_devices()
    )
    results = []
    for device in devices:
        for number, job in enumerate(plan["jobs"]):
            if suits(device, job["target"]):
                print(f"{job['label']} on {device.name} ({device.type})", file=sys.stderr)
                try:
                    variants = _run_job(device, number, job, plan["hang_seconds"])
                except RuntimeError as error:
                    reasons.append(f"{job['label']} on {device.name}: {error}")
                else:
                    results.append(
                        {"device": asdict(device), "cell": job["cell"], "variants": variants}
                    )
    reasons += [
        f"{device.name}: no kernel was compiled for it. Add its target to matrix.extra_targets."
        for device in devices
        if not any(suits(device, job["target"]) for job in plan["jobs"])
    ]
    document = {"format": FORMAT, "run": str(uuid.uuid4()), "results": results, "skipped": reasons}
    out.write_text(json.dumps(document))
    if not results:
        print("Nothing was timed.", *reasons, sep="\n", file=sys.stderr)
        sys.exit(_NO_DEVICE)


def _identity(fields: dict[str, Any]) -> Identity:
    return Identity(**fields)


def _find_devices() -> tuple[list[Identity], list[str]]:
    """One of each model. A CPU serves only where there is no GPU."""
    found: dict[str, Identity] = {}
    reasons = []
    for runner in RUNNERS:
        (answer,) = _ask({"runner": runner}, _SECONDS_TO_START)
        for identity in map(_identity, answer.get("devices", ())):
            found.setdefault(f"{runner} {identity.name}", identity)
        if not answer.get("devices"):
            reasons.append(f"{runner}: {answer.get('fault') or answer.get('hang') or 'no device'}")
    gpus = [identity for identity in found.values() if identity.type == "gpu"]
    return gpus or list(found.values()), [] if found else reasons


def _run_job(device: Identity, number: int, job: Any, limit: float) -> list[dict[str, Any]]:
    """Starts again without any binary that takes its process down."""
    results: dict[int, dict[str, Any]] = {}
    while remaining := [index for index in range(len(job["variants"])) if index not in results]:
        running = None
        for said in _ask({"device": asdict(device), "job": number, "variants": remaining}, limit):
            running = said.get("running", running)
        if "results" in said:
            results |= {int(index): result for index, result in said["results"].items()}
            break
        ((status, message),) = said.items()
        if running is None or "OUT_OF_MEMORY" in message.upper().replace("OUTOF", "OUT_OF_"):
            raise RuntimeError(message)  # Not the binary's doing.
        results[running] = {"status": status, "message": message, "samples_seconds": []}
    return [variant | results[index] for index, variant in enumerate(job["variants"])]


def _ask(request: dict[str, Any], limit: float) -> Iterator[dict[str, Any]]:
    """What a child says. The last is its answer, or else a "fault" or a "hang"."""
    command = [sys.executable, sys.argv[0], "--child", json.dumps(request)]
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors) as child,
    ):
        threading.Thread(target=_relay, args=(child.stdout, lines), daemon=True).start()
        seconds = max(limit, _SECONDS_TO_START)
        try:
            while line := lines.get(timeout=seconds):
                yield (said := json.loads(line))
                if "running" not in said:
                    return
                seconds = limit
            status = child.wait()
            errors.seek(max(errors.seek(0, os.SEEK_END) - 300, 0))
            cause = signal.strsignal(-status) if status < 0 else f"Status {status}"
            yield {"fault": f"{cause}. {errors.read().decode(errors='replace')}".strip()}
        except queue.Empty:
            yield {"hang": f"no answer within {seconds:g} s"}
        finally:
            child.kill()


def _relay(source: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    with suppress(ValueError):  # Closed, once the answer has come.
        for line in source:
            lines.put(line)
    lines.put(b"")


def _serve(request: dict[str, Any]) -> None:
    # A kernel's printf must not get into the answers, nor a hung kernel outlive its parent.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    def say(**fields: object) -> None:
        print(json.dumps(fields), file=answers)

    try:
        if "runner" in request:
            say(devices=list(map(asdict, identify(request["runner"]))))
            return
        plan = json.loads(_packed(PLAN))
        job = plan["jobs"][request["job"]]
        variants = {index: job["variants"][index] for index in request["variants"]}
        binaries = {
            i: (_packed(f"binaries/{v['binary']}"), v["entry"]) for i, v in variants.items()
        }
        device = open_device(_identity(request["device"]))
        say(
            results=measure(
                device, job["launch"], binaries, plan["seconds"], lambda i: say(running=i)
            )
        )
    except ModuleNotFoundError:
        runner = request.get("runner") or request["device"]["runner"]
        say(fault=f"{RUNNERS[runner]} is not installed")
    except Exception as error:  # Each binding has errors of its own.
        say(fault=" ".join(str(error).split())[:500] or type(error).__name__)


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _packed(name: str) -> bytes:
    with zipfile.ZipFile(sys.argv[0]) as bundle:
        return bundle.read(name)
