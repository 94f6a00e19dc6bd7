"""Runs the benchmarks that are named, or all: python -m tests.benchmarks [NAME...]."""

import argparse
import tempfile
from pathlib import Path

from tests.benchmarks import (
    beside_release,
    bisection,
    checking,
    collecting,
    compile_time,
    demo,
    explaining,
    history,
    large_diff,
    large_pages,
    large_program,
    mutants,
    programs,
    releases,
    soak,
    verdicts,
)

BENCHMARKS = {
    m.__name__.rpartition(".")[2]: m
    for m in (
        bisection,
        verdicts,
        programs,
        collecting,
        releases,
        checking,
        mutants,
        compile_time,
        demo,
        explaining,
        large_program,
        large_pages,
        large_diff,
        history,
        beside_release,
        soak,
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
parser.add_argument("--keep", type=Path, metavar="DIR", help="work here, and reuse what is there")
options = parser.parse_args()
if unknown := set(options.names) - set(BENCHMARKS):
    parser.error(f"no benchmark {min(unknown)}")
for name in options.names or BENCHMARKS:
    print(f"\n## {name}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for line in BENCHMARKS[name].run((options.keep or Path(scratch)) / name):
            print(line, flush=True)
