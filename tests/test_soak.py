"""A short run of the soak benchmark: unattended nights, on which every kind of fault occurs."""

import dataclasses

import pytest

from tests.support.soak.installation import Fault
from tests.support.soak.schedule import Schedule, open_soak
from tests.support.soak.verdict import complaints

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("soak")]


@pytest.fixture(scope="module")
def soaked(tmp_path_factory):
    schedule = Schedule(seed=0, nights=20, nights_of_each_fault=2)
    with open_soak(tmp_path_factory.mktemp("soak"), schedule) as soak:
        nights = list(soak.run())
        return soak.upstream, nights, soak.events()


def kinds_of(found):
    return {complaint.partition(":")[0] for complaint in found}


def test_each_lasting_change_is_named_once_and_nobody_else_is(soaked):
    upstream, nights, events = soaked
    assert {fault for night in nights for fault in night.faults} == set(Fault)
    assert sum(bool(change.outlived) for change in upstream.planted) >= 3
    assert complaints(upstream, nights, events) == []


def test_the_verdict_notices_mail_that_never_came(soaked):
    upstream, nights, events = soaked
    silent = [dataclasses.replace(night, messages=[]) for night in nights]
    assert "lost" in kinds_of(complaints(upstream, silent, events))


def test_the_verdict_notices_an_innocent_culprit(soaked):
    upstream, nights, events = soaked
    named = next(event for event in events if event["exact"] and event["severity"] != "info")
    earlier = upstream.commits[named["before"]]
    moved = named | {"before": earlier.parent.name, "after": earlier.name}
    assert "innocent" in kinds_of(complaints(upstream, nights, [*events, moved]))
