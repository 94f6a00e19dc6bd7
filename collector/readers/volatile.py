"""Removes from compiler output whatever depends on the folder, the machine or the build."""

import re

from kerneldrift.collector.readers.openmp_locations import scrub_locations

# Each has a word that it needs, which is far quicker to look for than the pattern.
_REPLACEMENTS = [
    (word, re.compile(pattern), replacement)
    for word, pattern, replacement in [
        # The device number and inode of the source.
        ("__omp_", r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_", "__omp_offloading_0_0_"),
        ("!{", r'= !\{i32 0, i32 -?\d+, i32 -?\d+, !"', '= !{i32 0, i32 0, i32 0, !"'),
        # Hashes of the path and the command line.
        ("__hip_", r"(__hip_(?:cuid|fatbin|gpubin_handle)_)[0-9a-f]{0,16}\b", r"\g<1>0"),
        ("static", r"(\.static\.|__static__)[0-9a-f]{12,16}\b", r"\g<1>0"),
        ("intern", r"(\.intern\.|__intern__)[0-9a-f]{12,16}\b", r"\g<1>0"),
        ("__nv_", r"(__nv_)[0-9a-f]{12,16}\b", r"\g<1>0"),
        ("_QQcl", r"(_QQclX?)[0-9a-fA-F]{16,}\b", r"\g<1>0"),
        # The command line, which HIP for AMD's SPIR-V keeps with its paths.
        ("@llvm.cmdline", r'(?m)^(@llvm\.cmdline = [^"\n]*c")[^"\n]*', r"\g<1>command"),
        (" version ", r'"[^"\n]{0,80}[cf]lang(?:-new)? version [^"\n]{0,400}(?=")', '"compiler'),
    ]
]
_STRING = re.compile(r'^(@[^ \n]+) = ([^\[\n]*)\[(\d+) x i8\] c"([^"\n]*)"', re.MULTILINE)
# A string's content is matched only to be passed over.
_TYPED_USE = re.compile(
    r' c"[^"\n]*"|(\[\d+ x i8\], )?\[\d+ x i8\]((?: addrspace\(\d+\))?\* )(@[-\w.$]+)'
)


def scrub_rules() -> list[tuple[str, str, str]]:
    """For the reader's version to cover. Any other change to scrubbing needs a new edition."""
    return [(word, pattern.pattern, replacement) for word, pattern, replacement in _REPLACEMENTS]


def scrub(text: str) -> str:
    """Stored output is scrubbed again when it is read, so a second pass must change nothing."""
    text = scrub_locations(_scrub_names(text), _scrub_names)
    return _resize_strings(text) if ' x i8] c"' in text else text


def _scrub_names(text: str) -> str:
    for word, pattern, replacement in _REPLACEMENTS:
        if word in text:
            text = pattern.sub(replacement, text)
    return text


def _resize_strings(text: str) -> str:
    """A string's type gives away how many digits the scrubbed name had."""
    resized: dict[str, str] = {}

    def resize(match: re.Match[str]) -> str:
        name, qualifiers, declared, content = match.groups()
        length = str(len(re.sub(r"\\(\\|[0-9A-Fa-f]{2})", "x", content)))
        if length != declared:
            resized[name] = f"[{length} x i8]"
        return f'{name} = {qualifiers}[{length} x i8] c"{content}"'

    def retype(match: re.Match[str]) -> str:
        if array := resized.get(match[3]):
            return f"{f'{array}, ' if match[1] else ''}{array}{match[2]}{match[3]}"
        return match[0]

    text = _STRING.sub(resize, text)
    return _TYPED_USE.sub(retype, text) if resized else text
