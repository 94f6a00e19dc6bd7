"""A folder with a configuration, in which commands run as they would for a user."""

import io
import json
import os
import shlex
import sys
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from kerneldrift.jobs import cli
from kerneldrift.jobs.project import Project
from tests.support.machine import SHARED_CACHE, clang

# Each macro stands for one change in a compiler, and none gives away the key that it moves.
PROBE = """\
#ifdef Q1
__attribute__((noinline))
#endif
#ifdef Q2
__attribute__((no_builtin))
#endif
#ifdef Q3
__attribute__((hot))
#endif
#ifdef Q4
__attribute__((weak))
#endif
#ifdef Q5
#error 'frobnication' is not allowed
#endif
void probe(int *p) { *p = 1; }
"""
KEY_OF = {
    "Q1": "attribute:noinline",
    "Q2": "attribute:no-builtins",
    "Q3": "attribute:hot",
    "Q4": "linkage",
    "Q5": "outcome",
}
PROBE_KERNEL = """
[[kernels]]
name = "probe"
source = "probe.c"
targets = ["spir64"]
levels = ["O2"]
"""
# For tests of many nights, which would spend half of their time on it.
UNEXPLAINED = "[limits]\nexplain_seconds = 0\n"


@dataclass
class Ran:
    status: int
    out: str
    err: str


class Workspace:
    def __init__(self, folder, database=None):
        self.database = database
        self.folder = folder
        self.config = folder / "kerneldrift.toml"
        self.cache = folder / "cache"
        self.cache.mkdir(parents=True, exist_ok=True)
        (SHARED_CACHE / "releases").mkdir(parents=True, exist_ok=True)
        if not (self.cache / "releases").exists():
            (self.cache / "releases").symlink_to(SHARED_CACHE / "releases")
        self.environment = {
            "KERNELDRIFT_CACHE": str(self.cache),
            "CCACHE_DIR": str(self.cache / "ccache"),
        }

    def write(self, name, content, *, executable=False):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if executable:
            path.chmod(0o755)
        return path

    def configure(self, *sections, builtin=False):
        first = [] if builtin else ["builtin_kernels = false"]
        first += [f'database = "{self.database}"'] if self.database else []
        self.write(self.config.name, "\n".join([*first, *sections]))
        if not (self.folder / "probe.c").exists():
            self.write("probe.c", PROBE)

    def compiler(self, name, *flags, major=21, before=""):
        """A real clang behind a script that counts its calls and adds flags."""
        log = shlex.quote(str(self.folder / "calls"))
        command = shlex.join([str(clang(major))])
        script = (
            f'#!/bin/sh\necho "$*" >>{log}\n{before}\nexec {command} "$@" {shlex.join(flags)}\n'
        )
        return self.write(f"bin/{name}", script, executable=True)

    def installed(self, **flags_by_name):
        """The section for a track `local`."""
        for name, flags in flags_by_name.items():
            if flags is not None:
                self.compiler(name, *flags.split())
        entries = (f'{{ name = "{name}", clang = "bin/{name}" }}' for name in flags_by_name)
        return f"[tracks.local]\ninstalled = [{', '.join(entries)}]\n"

    def compiles(self):
        log = self.folder / "calls"
        return log.read_text().count("-emit-llvm") if log.exists() else 0

    def run(self, *arguments, status=0):
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.dict(os.environ, self.environment),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            ended = cli.run(["--config", str(self.config), *map(str, arguments)])
        ran = Ran(ended, out.getvalue(), err.getvalue())
        assert "Traceback" not in ran.err, ran.err
        assert status in (None, ended), f"status {ended}\n{ran.out[-2000:]}{ran.err}"
        return ran

    def command(self, *arguments):
        """For a process of its own."""
        return [sys.executable, "-m", "kerneldrift.jobs.cli", "--config", self.config, *arguments]

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--json", status=status).out)

    def events(self, *arguments):
        """Those above info."""
        return self.json("events", "--min-severity", "performance", *arguments)["events"]

    @contextmanager
    def project(self):
        with (
            mock.patch.dict(os.environ, self.environment),
            closing(Project(self.config)) as project,
        ):
            yield project
