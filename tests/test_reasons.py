"""The reason that is given for a failed compile is never one of its warnings."""

import pytest

from kerneldrift.collector.compilers.diagnostics import outcome_of
from kerneldrift.collector.process import Finished, Limits, run_limited
from kerneldrift.schema.judge.reasons import NO_REASON, reason_in
from tests.support.machine import clang

# Each quotes a line that reads like a diagnostic, and the second has a note.
WARNINGS = """
void unused{n}(void) {{
"error: not this. Assertion x failed";
}}
#define TWICE{n} 1
#define TWICE{n} 2
"""


def test_a_silent_crash_is_not_put_down_to_a_warning():
    crashed = Finished(-11, "", "clang: warning: CUDA version is newer than known\n", None)
    assert outcome_of(crashed, "ir", Limits()) == ("crash", "The compiler died of SIGSEGV.")


def test_a_crash_that_says_nothing_is_told_by_its_pass():
    dump = (
        "PLEASE submit a bug report\nStack dump:\n0.\tProgram arguments: clang\n"
        "1.\tRunning pass 'Function Pass Manager' on module 'k.ll'.\n"
        "2.\tRunning pass 'Machine Scheduler' on function '@k'\n"
    )
    _, message = outcome_of(Finished(139, "", dump, None), "assembly", Limits())
    assert reason_in(message) == "in the pass Machine Scheduler"


def test_a_crash_of_the_driver_is_told_by_its_step():
    dump = (
        "PLEASE submit a bug report\nStack dump:\n0.\tProgram arguments: clang\n"
        "1.\tCompilation construction\n2.\tBuilding compilation jobs\n"
    )
    _, message = outcome_of(Finished(-11, "", dump, None), "ir", Limits())
    assert reason_in(message) == "in the step Building compilation jobs"


@pytest.mark.parametrize("node", ["0x559b7008e720", "t12"])
def test_a_reason_holds_no_address_or_number_of_a_node(node):
    message = f"fatal error: error in backend: Cannot select: {node}: i1 = not {node}, {node}"
    assert reason_in(message) == "error in backend: Cannot select: …: i1 = not …, …"
    assert reason_in("error: undeclared identifier 't1'") == "undeclared identifier 't1'"


@pytest.mark.parametrize("place", ["<unknown>:0:0: ", "k.cl:3:9: ", ""])
def test_a_functions_type_does_not_crowd_out_the_reason(place):
    signature = ", ".join(["ptr addrspace(1)"] * 9)
    message = f"error: {place}in function k void ({signature}): needs (an extension): X"
    assert reason_in(message) == "needs (an extension): X"


@pytest.mark.parametrize("major", [pytest.param(15, marks=pytest.mark.slow), 21])
@pytest.mark.parametrize("count", [0, 1, 40])
@pytest.mark.parametrize(
    ("ending", "outcome", "reason"),
    [
        ("#pragma clang __debug crash", "crash", NO_REASON),
        ("#pragma clang __debug llvm_fatal_error", "crash", "__debug llvm_fatal_error"),
        ("int x = missing;", "error", "use of undeclared identifier 'missing'"),
    ],
)
def test_warnings_change_neither_outcome_nor_reason(
    tmp_path, major, count, ending, outcome, reason
):
    (tmp_path / "noisy.h").write_text("".join(WARNINGS.format(n=n) for n in range(count)))
    (tmp_path / "k.c").write_text(f'#include "noisy.h"\nint between;\n{ending}\n')
    command = [clang(major), "-fsyntax-only", "-fno-crash-diagnostics", "k.c"]
    finished = run_limited(command, tmp_path, Limits())
    assert finished.stderr.count("warning: ") == 2 * count
    found, message = outcome_of(finished, "ir", Limits())
    assert found == outcome and reason in reason_in(message)


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        ("fatal error: error in backend: Cannot select", "error in backend: Cannot select"),
        ("LLVM ERROR: Cannot select", "Cannot select"),
        ("clang: A.cpp:1: void f(): Assertion `x' failed.", "Assertion `x' failed."),
        ("fatal error: too many errors emitted", "local memory exceeds limit"),
    ],
)
def test_a_crash_is_not_put_down_to_an_error_that_the_compiler_outlived(last, reason):
    assert reason_in(f"error: local memory exceeds limit\n{last}\n") == reason
