"""The facts in what ptxas says of PTX."""

import re
from collections import defaultdict

from kerneldrift.schema.results import MODULE, Facts

_PTXAS_FIGURES = {
    "registers": re.compile(r"Used (\d+) registers"),
    "shared-memory": re.compile(r"\b(\d+) bytes smem"),
    "stack": re.compile(r"\b(\d+) bytes stack frame"),
    "spill-stores": re.compile(r"\b(\d+) bytes spill stores"),
    "spill-loads": re.compile(r"\b(\d+) bytes spill loads"),
}
_FUNCTION = re.compile(r"(?:entry function '|Function properties for )([\w$%]+)")
_CODE_SIZE = re.compile(r"Code of '([\w$%]+)': (\d+) bytes")


def read_ptxas(report: str) -> Facts:
    facts: Facts = defaultdict(dict)
    failure = re.search(r"(?:error|fatal) {1,9}: (.*)", report)
    facts[MODULE]["ptxas:status"] = failure[1] if failure else "ok"
    function = None
    for line in report.split("\n"):
        if match := _CODE_SIZE.match(line):
            facts[match[1]]["ptxas:code-size"] = match[2]
        elif match := _FUNCTION.search(line):
            function = facts[match[1]]
        elif function is not None:
            for name, pattern in _PTXAS_FIGURES.items():
                if match := pattern.search(line):
                    function[f"ptxas:{name}"] = match[1]
    return facts
