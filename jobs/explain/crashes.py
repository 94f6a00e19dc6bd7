"""Reads the stage, the pass and the function from the report of a compiler that crashed."""

import re

from kerneldrift.schema.explanations import Explanation, Stage

_FRAME = re.compile(r"^\d+\.\t(.*)", re.MULTILINE)
_PASS = re.compile(r"""Running pass (['"])(?P<name>.+?)\1 on (?P<unit>.*)""")
_FUNCTION = re.compile(r"""(?:function|declaration) ['"]@?([^'"]+)""")
# The innermost frame that matches one of these decides.
_STAGES = {
    Stage.BACK_END: re.compile(r"Code generation$|Program arguments: (\S*/)?llc\b"),
    Stage.OPTIMISER: re.compile(
        r"Optimizer$|Per-(module|function) optimization|Program arguments: (\S*/)?opt\b"
    ),
    Stage.FRONT_END: re.compile(
        r"LLVM IR generation|Generating code for|Per-file LLVM IR|current parser token"
        r"|: parsing |: instantiating "
    ),
}


def explain_crash(report: str) -> Explanation | None:
    """None if the report does not say in which stage it was."""
    frames = _FRAME.findall(report.partition("Stack dump:")[2])[::-1]
    stages = (stage for frame in frames for stage, sign in _STAGES.items() if sign.search(frame))
    if (stage := next(stages, None)) is None:
        return None
    innermost = next(filter(None, map(_PASS.search, frames)), None)
    function = next((found[1] for found in map(_FUNCTION.search, frames) if found), None)
    # A pass's options follow its name in angle brackets.
    name = innermost and re.sub(r"<[^<>]*>$", "", innermost["name"])
    said = innermost[0].rstrip(".") if innermost else _without_place(frames[0])
    return Explanation(f"The compiler's report of the crash says: {said}.", stage, name, function)


def _without_place(frame: str) -> str:
    return re.sub(r"^\S+:\d+:\d+: ", "", frame).rstrip(".")[:300]
