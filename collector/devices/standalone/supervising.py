"""A bundle's main program. All work with a driver happens in a child, under a time limit."""

import argparse
import json
import os
import sys
import uuid
import zipfile
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from . import FORMAT
from .children import Children
from .devices import RUNNERS, Identity, suits
from .finding import find_devices
from .measuring import NOT_TIMED, result
from .serving import PLAN, serve

_NO_DEVICE = 3


def main() -> None:
    parser = argparse.ArgumentParser(description="Times this bundle's kernels on this machine.")
    parser.add_argument("--out", type=Path, help="the results, for 'kerneldrift import'")
    parser.add_argument("--list", action="store_true", help="print the devices and stop")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        serve()
    elif options.list:
        devices, reasons = find_devices(_children(), RUNNERS)
        print(json.dumps({"devices": list(map(asdict, devices)), "reasons": reasons}))
    elif options.out is None or options.out.is_dir() or not os.access(options.out.parent, os.W_OK):
        parser.error("--out must name a file in a folder that can be written")
    elif options.out.exists() and options.out.samefile(sys.argv[0]):
        parser.error("--out must not be the bundle itself")
    else:
        _run_plan(options.out)


def _run_plan(out: Path) -> None:
    with zipfile.ZipFile(sys.argv[0]) as bundle:
        plan = json.loads(bundle.read(PLAN))
    devices, reasons = [Identity(**fields) for fields in plan["devices"]], plan["reasons"]
    if not devices:
        devices, reasons = find_devices(_children(), RUNNERS)
    results = []
    for device in devices:
        suiting = {n: job for n, job in enumerate(plan["jobs"]) if suits(device, job["target"])}
        if not suiting:
            remedy = "Add its target to matrix.extra_targets."
            reasons.append(f"{device.name}: no kernel was compiled for it. {remedy}")
        for number, job in suiting.items():
            print(f"{job['label']} on {device.name} ({device.type})", file=sys.stderr)
            variants = _run_job(device, number, job, plan["hang_seconds"])
            reasons += [f"{job['label']} on {device.name}: {why}" for why in _not_timed(variants)]
            if ran := [variant for variant in variants if variant["status"] != NOT_TIMED]:
                results.append({"device": asdict(device), "cell": job["cell"], "variants": ran})
    document = {"format": FORMAT, "run": str(uuid.uuid4()), "results": results, "skipped": reasons}
    out.write_text(json.dumps(document))
    if not results:
        print("Nothing was timed.", *reasons, sep="\n", file=sys.stderr)
        sys.exit(_NO_DEVICE)


def _run_job(device: Identity, number: int, job: Any, hang_seconds: float) -> list[dict[str, Any]]:
    """Starts again without any binary that takes its process down."""
    request = {"device": asdict(device), "bundle": sys.argv[0], "job": number}
    names = [variant["binary"] for variant in job["variants"]]
    results: dict[int, dict[str, Any]] = {}
    while remaining := [index for index in range(len(job["variants"])) if index not in results]:
        ending = _children().ask(request | {"variants": remaining}, hang_seconds, names)
        if ending.status == "answered":
            results |= {int(index): found for index, found in ending.answer.items()}
        else:
            status = NOT_TIMED if ending.status == "failed" else ending.status
            affected = remaining if ending.at is None else [ending.at]
            results |= dict.fromkeys(affected, result(status, ending.message))
    return [variant | results[index] for index, variant in enumerate(job["variants"])]


def _not_timed(variants: list[dict[str, Any]]) -> list[str]:
    """Each reason once, with its revisions."""
    revisions: dict[str, list[str]] = {}
    for variant in variants:
        if variant["status"] == NOT_TIMED:
            revisions.setdefault(variant["message"], []).extend(variant["revisions"])
    return [f"not timed at {', '.join(names)}: {reason}" for reason, names in revisions.items()]


@cache
def _children() -> Children:
    return Children([sys.executable, sys.argv[0], "--child"], {})
