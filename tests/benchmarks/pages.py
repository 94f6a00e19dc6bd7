"""Requests pages from a real server, and tabulates their times and sizes."""

import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple
from urllib.request import urlopen

REQUESTS = 40
MOST_SECONDS, MOST_BYTES = 0.2, 1_000_000


class Answer(NamedTuple):
    """`busy` is the server's processor time, which other work on the machine hardly moves."""

    seconds: float
    busy: float
    body: bytes


class Server(NamedTuple):
    address: str
    pid: int

    def get(self, path):
        began, was_busy = time.perf_counter(), self._busy()
        with urlopen(self.address + path) as answer:
            body = answer.read()
        return Answer(time.perf_counter() - began, self._busy() - was_busy, body)

    def peak_megabytes(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmHWM:\D*(\d+)", status)[1]) // 1024

    def _busy(self):
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


@contextmanager
def serving(workspace):
    command = workspace.command("serve", "--port", "0")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(re.search(r"http://\S+(?=/ )", process.stdout.readline())[0], process.pid)
        finally:
            process.terminate()


def table(server, pages):
    """`pages` has, for each view, a function that gives an address of it."""
    yield "In ms. The last three times are the server's processor time."
    yield "| View | Page, 95th percentile | API | Page | API | First request | Largest answer, KB |"
    yield "| --- | --- | --- | --- | --- | --- | --- |"
    missed = []
    for name, path in pages.items():
        roots = ("",) if name == "feed" else ("", "/api/v1")
        answers = [[server.get(root + path()) for _ in range(REQUESTS)] for root in roots]
        waited = [_slow_end(answer.seconds for answer in found) for found in answers]
        busy = [_slow_end(answer.busy for answer in found) for found in answers]
        largest = max(len(answer.body) for found in answers for answer in found)
        times = (*_page_and_api(waited), *_page_and_api(busy), _ms(answers[0][0].busy))
        yield f"| {name} | {' | '.join(times)} | {largest // 1000} |"
        missed += [name] if max(waited) > MOST_SECONDS or largest >= MOST_BYTES else []
    yield f"Over 200 ms or 1 MB: {'; '.join(missed) or 'none'}."
    yield f"Server's peak memory: {server.peak_megabytes()} MB."


def _slow_end(seconds):
    return quantiles(seconds, n=20, method="inclusive")[-1]


def _page_and_api(seconds):
    return [*map(_ms, seconds), ""][:2]


def _ms(seconds):
    return f"{seconds * 1000:,.0f}"
