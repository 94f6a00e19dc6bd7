"""Reads and compares a compiler's output that a test has written or edited."""

from kerneldrift.collector.readers.output import read_facts
from kerneldrift.schema.cells import Cell
from kerneldrift.schema.judge.comparison import compare
from kerneldrift.schema.judge.policy import Policy
from kerneldrift.schema.results import Outcome, Output, Result
from tests.support.cells import NVIDIA

PTX_HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"


def cell_for(target=NVIDIA, side="device"):
    return Cell("k", target, "O2", side, "ir", "digest")


def read(cell, **texts):
    """`texts` is by artifact."""
    return read_facts(cell, Output({}, {name: text.encode() for name, text in texts.items()}))


def events_between(cell, old_texts, new_texts):
    old, new = ({cell: Result(Outcome.OK, read(cell, **t))} for t in (old_texts, new_texts))
    return compare(old, new, Policy())


def grades(events):
    return sorted((event.severity, event.key) for event in events)


def above_info(document):
    """Of what `diff --json` prints."""
    return [event for event in document["events"] if event["severity"] != "info"]


def at(target, level="O2"):
    return ["--target", target, "--level", level]
