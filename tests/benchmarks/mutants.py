"""The share of mistakes in the PTX of built-in kernels that their checked launches catch."""

from collections import Counter, defaultdict
from random import Random

from kerneldrift.collector.compilers.toolchain import Toolchain
from kerneldrift.collector.compiling import compile_cell
from kerneldrift.collector.kernels.references.launches import launches_of
from kerneldrift.collector.process import Limits
from kerneldrift.collector.sdks.sdk import Places
from tests.support.built_in import requests
from tests.support.machine import clang
from tests.support.ptx_mutants import alone, mutants, verdict

RELEASE, OF_EACH_KIND = 23, 3


def run(folder):
    folder.mkdir(parents=True, exist_ok=True)
    counts, survivors, kernels = defaultdict(Counter), [], 0
    for name, text, launch in _correct_kernels():
        kernels += 1
        for mutant in mutants(text, launch.entry, Random(name), OF_EACH_KIND):
            found = verdict(mutant.text, launch)
            counts[mutant.kind][found] += 1
            if found == "right":
                survivors.append(f"{name}: {mutant.old} -> {mutant.new}\n")
    (folder / "survivors.txt").write_text("".join(survivors))
    yield "| Mutation | Mutants | Not run | Wrong | Fault | Survived | Caught, of those run |"
    yield "| --- | --- | --- | --- | --- | --- | --- |"
    for kind, count in {**counts, "all": sum(counts.values(), Counter())}.items():
        share = (count["wrong"] + count["fault"]) / (count.total() - count["not run"])
        cells = " | ".join(str(count[found]) for found in ("not run", "wrong", "fault", "right"))
        yield f"| {kind} | {count.total()} | {cells} | {share:.1%} |"
    yield (
        f"From {kernels} kernels of clang {RELEASE} at O2. The survivors include mutants that "
        "compute what the original does. --keep keeps survivors.txt."
    )


def _correct_kernels():
    toolchain = Toolchain({"clang": clang(RELEASE)}, Limits())
    for request in requests("* nvptx*sm_75"):
        cell = request.cell
        if (cell.side, cell.level) != ("device", "O2"):
            continue
        result, output = compile_cell(request, toolchain, Places())
        for launch in launches_of(cell.kernel, cell.language, result.facts):
            text = alone(output.text("assembly"), launch.entry)
            if verdict(text, launch) == "right":
                yield f"{cell.kernel} {launch.entry}", text, launch
