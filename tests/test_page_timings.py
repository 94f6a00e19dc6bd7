"""Pages compare only times that were taken in turns."""

import pytest

from kerneldrift.dashboard.timing_ratios import against_the_first, chained
from kerneldrift.schema.bundle_results import CellTimings, Device, Timing, TimingRun
from kerneldrift.schema.cells import digest_of_bytes
from kerneldrift.schema.store.queries import measurements, results, revisions
from kerneldrift.schema.store.records.timing_runs import record_timings
from tests.support.workspace import Workspace
from tests.test_dashboard import figures, site
from tests.test_timing import KERNEL

SOURCE = """
kernel void work(global float *out, global const float *in, float step) { *out = *in + N; }
"""
STEADY = [1 + (n % 5 - 2) / 1000 for n in range(40)]
NOISY = [1.3, 0.7] * 20
# Milliseconds. The first night is twice as slow as the second, for every binary.
RUNS = [
    {"a": [2 * s for s in STEADY], "b": [2] * 40},
    {"a": STEADY, "c": [1] * 40, "d": [1] * 40, "slow": [1.5] * 40, "noisy": NOISY},
]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("timed"))
    workspace.write("work.cl", SOURCE)
    numbers = {"a": 1, "twin": "'\\1'", "b": 2, "c": 3, "d": 4, "slow": 5, "noisy": 6}
    track = workspace.installed(**{name: f"-DN={n}" for name, n in numbers.items()})
    workspace.configure(track, KERNEL.replace("spirv64", "amdgcn-amd-amdhsa:gfx906"))
    workspace.run("collect")
    with workspace.project() as project, project.database.writing() as session:
        for number, run in enumerate(RUNS):
            record_timings(session, timing_run(session, str(number), run))
    with site(workspace) as opened:
        yield opened


def timing_run(session, name, samples_by_revision):
    variants = []
    for revision, samples in samples_by_revision.items():
        row = revisions.find_revision(session, "local", revision)
        ((cell_id, result_id),) = measurements.current(session, row).pointers.items()
        timing = Timing(
            binary=digest_of_bytes(results.load_output(session, result_id).artifacts["binary"]),
            entry="work",
            revisions=[f"local@{revision}"],
            status="ok",
            message="",
            samples_seconds=[sample / 1000 for sample in samples],
        )
        variants.append(timing)
    device, cell = Device(name="G1", type="gpu", driver="1"), results.load_cells(session, [cell_id])
    found = CellTimings(device=device, cell=cell[cell_id].digest, variants=variants)
    return TimingRun(format=1, run=name, results=[found])


def test_a_slow_night_is_no_step_in_the_line(client):
    line, flags = figures(client.get("/timings"))[0]["data"]
    assert line["y"][:6] == pytest.approx([1, 1, 1, 1, 1, 1.5], abs=0.01)
    assert "run slower" in client.get(flags["customdata"][0]).text
    medians = figures(client.get("/timings?scale=absolute"))[0]["data"][0]
    assert (medians["mode"], medians["y"][2]) == ("markers", 2)


@pytest.mark.parametrize(
    ("old", "new", "verdict", "ratio"),
    [
        ("a", "slow", "slower", 1.5),
        ("slow", "c", "faster", 1 / 1.5),
        ("a", "b", "the same", 1),
        ("a", "twin", "the same", 1),
        ("c", "noisy", "not compared", 1),
        ("b", "c", "not compared", None),
    ],
)
def test_any_two_revisions_get_a_verdict(client, old, new, verdict, ratio):
    pair = f"?a=local@{old}&b=local@{new}"
    (found,) = client.get(f"/api/v1/timings{pair}").json["verdicts"]
    assert (found["verdict"], found["device"]) == (verdict, "G1")
    assert found["ratio"] == (ratio and pytest.approx(ratio, abs=0.01))
    assert ratio is None or found["interval"][0] <= found["ratio"] <= found["interval"][1]
    assert all(f"1 {verdict}." in client.get(path + pair).text for path in ("/timings", "/compare"))


def test_each_interval_is_labelled_and_timing_is_advised_only_where_it_helps(client):
    page = client.get("/timings?a=local@a&b=local@slow").text
    assert "interval of the verdict" in page and "95% interval of the median" in page
    assert "kerneldrift time" not in page
    assert "kerneldrift time" in client.get("/timings?a=local@b&b=local@c").text


def test_binaries_that_no_run_links_are_on_separate_lines_until_one_does():
    runs = [{1: [1.0], 2: [2.0]}, {3: [5.0], 4: [15.0]}]

    def line():
        placed = chained(runs)
        return [(r.group, r.value) for r in against_the_first([placed[b] for b in (1, 2, 3, 4)])]

    assert line() == [(0, 1), (0, 2), (1, 1), (1, 3)]
    runs.append({2: [7.0], 3: [14.0]})
    assert line() == [(0, 1), (0, 2), (0, 4), (0, 12)]
