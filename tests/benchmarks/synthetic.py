"""A synthetic history: the real facts of 500 cells, with planted changes."""

import hashlib
import random
from dataclasses import replace
from datetime import datetime, timedelta

from kerneldrift.collector.readers.output import READER_VERSION
from kerneldrift.jobs.measure.collector import Collector
from kerneldrift.jobs.measure.references import read_refs
from kerneldrift.schema.bundle_results import CellTimings, Device, Timing, TimingRun
from kerneldrift.schema.cells import digest_of_bytes
from kerneldrift.schema.results import is_entry_point
from kerneldrift.schema.revisions import Revision, ToolchainId
from kerneldrift.schema.store.queries import measurements, results, revisions
from kerneldrift.schema.store.queries.measurements import Measurement
from kerneldrift.schema.store.records.measurements import record_measurement
from kerneldrift.schema.store.records.results import store_results
from kerneldrift.schema.store.records.revisions import add_revision, add_track
from kerneldrift.schema.store.records.runs import finish_run, log_line, note_trouble, start_run
from kerneldrift.schema.store.records.timing_runs import record_timings

CELLS = 500
TRACK = "synthetic"
# One revision in ten moves the registers of three cells, and one in a hundred a lane's attribute.
CHANGE_EVERY = 10
ATTRIBUTE_EVERY = 100
# With each change, one timed cell gets a new binary, and one such binary in twenty is slower.
SLOWDOWN_EVERY = 200
_DEVICES = {"amdgcn": "Synthetic AMD GPU", "nvptx": "Synthetic NVIDIA GPU", "spir": "Synthetic CPU"}
CONFIGURATION = """
[matrix]
extra_targets = ["amdgcn-amd-amdhsa:gfx942", "nvptx64-nvidia-cuda:sm_90"]
exclude = [{ kernel = "*-family-*" }]

[tracks.real]
releases = ["22.1.5"]
"""


def name_of(position):
    return hashlib.sha1(str(position).encode()).hexdigest()


class SyntheticTrack:
    def __init__(self, project):
        self.project = project
        real = read_refs(Collector(project), ["real"])[0].measurement
        with project.database.reading() as session:
            newest = revisions.newest(session, TRACK)
            self.position = newest.position if newest else 0
            self.pointers = dict(sorted(real.pointers.items())[-CELLS:])
            if newest:
                self.pointers = measurements.current(session, newest).pointers
            assert len(self.pointers) == CELLS
            self.cells = results.load_cells(session, self.pointers)
            loaded = results.load_results(session, self.pointers)
            self.compiled = {
                i: (loaded[self.cells[i]], results.load_output(session, result_id))
                for i, result_id in self.pointers.items()
            }
        self._on_amd = [
            i
            for i, c in self.cells.items()
            if c.family == "amdgcn" and c.side == "device" and self.compiled[i][0].facts
        ]
        self._timed = [
            i for i, (_, output) in self.compiled.items() if "binary" in output.artifacts
        ]
        self._before = {}

    def add_night(self):
        """One more revision and, if it brings new binaries, their timings and a nightly's record."""
        self.add(whole=False)
        if self._before or self.position == 1:
            timed = self._before or dict.fromkeys(self._timed)
            found = [self._timings(cell_id, old) for cell_id, old in timed.items()]
            with self.project.database.writing() as session:
                record_timings(session, TimingRun(format=1, run=str(self.position), results=found))
                run_id = start_run(session, [TRACK])
                note_trouble(session, run_id, TRACK, None)
                log_line(session, run_id, "A synthetic night.\n" * 200)
                finish_run(session, run_id, succeeded=True)
            self.project.judged_database()

    def add(self, *, whole=True):
        """Records and judges one more revision. Unless `whole`, only changed cells are hashed."""
        self.position += 1
        changed = self._plant()
        self._before = self._plant_binary() if changed else {}
        changed += self._before
        revision = Revision(
            name_of(self.position),
            self.position,
            name_of(self.position - 1),
            f"Synthetic commit {self.position}",
            "Generator",
            datetime(2020, 1, 1) + timedelta(hours=self.position),
        )
        compiled = self.compiled if whole else {i: self.compiled[i] for i in changed}
        with self.project.database.writing() as session:
            row = add_revision(session, add_track(session, TRACK, "repository"), revision)
            self.pointers |= store_results(session, compiled, READER_VERSION)
            measurement = Measurement("synthetic", self.pointers)
            record_measurement(session, row, ToolchainId(revision.name), measurement)
        self.project.judged_database()

    def _plant(self):
        generator = random.Random(self.position)
        if self.position % ATTRIBUTE_EVERY == 0:
            lane = self.cells[generator.choice(self._on_amd)].lane
            changed = [i for i in self._on_amd if self.cells[i].lane == lane]
            key, value = "attribute:amdgpu-ieee", generator.choice(["true", "false"])
        elif self.position % CHANGE_EVERY == 0:
            changed = generator.sample(self._on_amd, 3)
            key, value = "resource:vgprs", str(generator.randrange(4, 40))
        else:
            return []
        for cell_id in changed:
            result, output = self.compiled[cell_id]
            facts = {
                s: f | {key: value} if is_entry_point(f) else f for s, f in result.facts.items()
            }
            ir = (
                output.artifacts["ir"].partition(b"; planted")[0]
                + b"; planted %d\n" % self.position
            )
            marked = replace(output, artifacts=output.artifacts | {"ir": ir})
            self.compiled[cell_id] = replace(result, facts=facts), marked
        return changed

    def _plant_binary(self):
        cell_id = random.Random(self.position).choice(self._timed)
        result, output = self.compiled[cell_id]
        slowdowns = _slowdowns(output.artifacts["binary"]) + (self.position % SLOWDOWN_EVERY == 0)
        binary = f"planted {self.position} {slowdowns}".encode()
        self.compiled[cell_id] = (
            result,
            replace(output, artifacts=output.artifacts | {"binary": binary}),
        )
        return {cell_id: output.artifacts["binary"]}

    def _timings(self, cell_id, old):
        generator, cell = random.Random(self.position), self.cells[cell_id]
        binaries = {
            self.position - 1: old,
            self.position: self.compiled[cell_id][1].artifacts["binary"],
        }
        variants = [
            Timing(
                binary=digest_of_bytes(binary),
                entry="timed",
                revisions=[f"{TRACK}@{name_of(position)}"],
                status="ok",
                message="",
                samples_seconds=[
                    1e-3 * 1.2 ** _slowdowns(binary) * generator.gauss(1, 0.01) for _ in range(24)
                ],
            )
            for position, binary in binaries.items()
            if binary
        ]
        kind = "cpu" if cell.family == "spir" else "gpu"
        device = Device(name=_DEVICES[cell.family], type=kind, driver="synthetic")
        return CellTimings(device=device, cell=cell.digest, variants=variants)


def _slowdowns(binary):
    return int(binary.split()[-1]) if binary.startswith(b"planted") else 0
