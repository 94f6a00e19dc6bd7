"""Deals out faults over a number of nights, and runs those nights."""

import random
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.mail_server import MailServer
from tests.support.soak.disk import small_disk
from tests.support.soak.installation import MAY_STOP_MEASURING, Fault, Installation
from tests.support.soak.nightly_process import Ended
from tests.support.soak.upstream import Upstream


@dataclass(frozen=True)
class Schedule:
    """The `standard` nights all have the same work and no fault, so their costs can be compared."""

    seed: int
    nights: int
    nights_of_each_fault: int
    standard: tuple[int, ...] = ()

    @property
    def calm(self):
        """Those that clear any backlog, before a standard night and at the end."""
        last = [] if self.nights in self.standard else [self.nights + 1]
        return {number - back for number in (*self.standard, *last) for back in (1, 2)}

    def faults(self):
        """By night. Each fault is dealt by itself, so some coincide."""
        numbers = range(1, self.nights + 1)
        exposed = [n for n in numbers if n not in self.calm and n not in self.standard]
        dealer = random.Random(f"{self.seed} faults")
        dealt = {fault: dealer.sample(exposed, self.nights_of_each_fault) for fault in Fault}
        return {n: frozenset(fault for fault in Fault if n in dealt[fault]) for n in numbers}


@dataclass(frozen=True)
class Night:
    """`details` says how the faults were made, and `messages` is what the server accepted."""

    number: int
    faults: frozenset[Fault]
    details: list[str]
    ended: Ended
    messages: list


class Soak:
    def __init__(self, folder, disk, smtp, schedule):
        self.disk, self._smtp, self._schedule = disk, smtp, schedule
        self.upstream = Upstream(folder / "origin", random.Random(f"{schedule.seed} upstream"))
        generator = random.Random(f"{schedule.seed} installation")
        self.installation = Installation(folder, disk, self.upstream, smtp, generator)
        self.nights = []

    def run(self, before_standard_night=lambda number: None):
        """Yields each night as it ends."""
        for number, faults in self._schedule.faults().items():
            self._pass_the_day(number, faults)
            if number in self._schedule.standard:
                self.upstream.pack()
                before_standard_night(number)
            if not faults & MAY_STOP_MEASURING:
                self.upstream.note_measurable(number)
            ended = self.installation.night(faults)
            details, messages = self.installation.details, self._smtp.take()
            self.nights.append(Night(number, faults, details, ended, messages))
            yield self.nights[-1]

    def events(self):
        """Only for the end: the command regrades, which would be to intervene."""
        return self.installation.workspace.json("events")["events"]

    def _pass_the_day(self, number, faults):
        if number in self._schedule.standard:
            self.upstream.standard_day()
        elif number in self._schedule.calm:
            self.upstream.calm_day()
        else:
            self.upstream.ordinary_day()
        if Fault.FORCE_PUSH in faults:
            self.upstream.force_push()


@contextmanager
def open_soak(folder, schedule):
    smtp = MailServer()
    with small_disk(folder / "disk") as disk:
        smtp.start()
        try:
            yield Soak(folder, disk, smtp, schedule)
        finally:
            smtp.stop()
