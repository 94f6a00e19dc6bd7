"""A year of unattended nights with planted changes and seeded faults.

Set $KERNELDRIFT_SOAK_SEED for another year. With --keep, nights.log says what each night brought.
It ends with status 1 if there is any complaint.
"""

import os
import shutil
import subprocess
import sys
from collections import Counter
from statistics import median

from tests.support.mail_server import body_of
from tests.support.soak.inbox import mentions_in, resent
from tests.support.soak.installation import Fault
from tests.support.soak.schedule import Schedule, open_soak
from tests.support.soak.verdict import complaints, is_hidden

NIGHTS, EARLY_NIGHT = 365, 10
NIGHTS_OF_EACH_FAULT = 24
REPLAYS = 7
MOST_GROWTH = 1.5


def run(folder):
    seed = int(os.environ.get("KERNELDRIFT_SOAK_SEED", 0))
    schedule = Schedule(seed, NIGHTS, NIGHTS_OF_EACH_FAULT, standard=(EARLY_NIGHT, NIGHTS))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with open_soak(folder, schedule) as soak, (folder / "nights.log").open("w", buffering=1) as log:
        state = (soak.installation.workspace.folder, soak.upstream.repository.folder)
        for night in soak.run(lambda number: _save(state, folder / f"before-{number}")):
            print(_described(night), file=log)
        yield f"Seed {seed}: {NIGHTS} nights, {len(soak.upstream.commits)} commits."
        yield from _faults(soak)
        events = soak.events()
        yield from _findings(soak, events)
        found = complaints(soak.upstream, soak.nights, events)
        _save(state, folder / "end")
        for measure, (early, last) in _costs(soak, state, folder).items():
            ratio = last / early
            yield f"{measure}: {early:.2f} on night {EARLY_NIGHT}, {last:.2f} last: {ratio:.2f} times."
            if ratio > MOST_GROWTH:
                found.append(f"costly: {measure} grew more than {MOST_GROWTH} times")
    yield f"Complaints: {len(found)}."
    yield from (f"    {complaint}" for complaint in found)
    if found:
        sys.exit(1)


def _described(night):
    faults = ", ".join(sorted(night.faults)) or "no fault"
    heading = f"Night {night.number}: {faults}: status {night.ended.status}"
    return "\n".join([heading, *night.details, night.ended.errors, *map(body_of, night.messages)])


def _faults(soak):
    yield f"The full disk is {'real' if soak.disk.is_mounted else 'a limit on the size of files'}."
    faulty = [night for night in soak.nights if night.faults]
    several = sum(len(night.faults) > 1 for night in faulty)
    yield f"Nights with a fault: {len(faulty)}, and with several: {several}."
    statuses = Counter(night.ended.status for night in soak.nights)
    yield f"Nights by exit status: {dict(statuses.most_common())}."
    for fault in Fault:
        stopped = sum(fault in night.faults and night.ended.status != 0 for night in faulty)
        yield f"    {fault}: {NIGHTS_OF_EACH_FAULT} nights, of which {stopped} did not succeed"


def _findings(soak, events):
    planted, commits = soak.upstream.planted, soak.upstream.commits
    lasting = [change for change in planted if change.outlived]
    hidden = sum(is_hidden(change, commits) for change in lasting)
    yield f"Planted changes: {len(planted)}. Outlived a night: {len(lasting)}."
    yield f"Of those, hidden by commits that do not build: {hidden}."
    messages = sum(len(night.messages) for night in soak.nights)
    yield f"Messages: {messages}, of which sent again: {len(list(resent(soak.nights)))}."
    named = sum(mention.before is None for mention in mentions_in(soak.nights))
    yield f"Culprits mailed: {named}."
    info = [event for event in events if event["severity"] == "info"]
    yield f"Info events: {len(info)}, of which with a culprit: {sum(e['exact'] for e in info)}."


def _costs(soak, state, folder):
    """The two nights are replayed in turn, so that the machine's load weighs on both alike."""
    replays = {EARLY_NIGHT: [], NIGHTS: []}
    for _ in range(REPLAYS):
        for number, endings in replays.items():
            _restore(state, folder / f"before-{number}")
            endings.append(soak.installation.night(frozenset()))
            assert endings[-1].status == 0, endings[-1].errors
    return {
        measure: [median(getattr(ended, measure) for ended in own) for own in replays.values()]
        for measure in ("processor_seconds", "peak_mb")
    }


def _save(folders, store):
    store.mkdir()
    subprocess.run(["cp", "-a", *folders, store], check=True)


def _restore(folders, store):
    for folder in folders:
        shutil.rmtree(folder)
        subprocess.run(["cp", "-a", store / folder.name, folder], check=True)
