"""Kerneldrift installed outside its checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.support.machine import tool

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
FOLDERS = ("collector", "dashboard", "jobs", "schema")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the work tree as it stands, so that the build leaves nothing in it."""
    copy = tmp_path_factory.mktemp("source")
    for name in (*FOLDERS, ".namespace"):
        shutil.copytree(ROOT / name, copy / name, True, shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "All"]):
        subprocess.run([tool("git"), *arguments], cwd=copy, check=True)
    return copy


def pip(python, *arguments):
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "-q", *arguments], check=True)


def test_the_wheel_from_a_git_url_is_whole_and_runs_the_demo(source, sample, workspace, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip(tmp_path / "venv/bin/python", "install", "--no-compile", f"git+file://{source}")
    (installed,) = tmp_path.glob("venv/lib/*/site-packages/kerneldrift")
    files = [path for folder in FOLDERS for path in (source / folder).rglob("*") if path.is_file()]
    assert [path for path in files if not (installed / path.relative_to(source)).exists()] == []
    # The demo keeps a configuration that it finds, and this one is quicker than its own.
    workspace.write(workspace.config.name, sample.config.read_text())
    command = [tmp_path / "venv/bin/kerneldrift", "demo", "--dir", workspace.folder, "--port", "0"]
    environment = os.environ | workspace.environment
    with subprocess.Popen(
        command, cwd="/", env=environment, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            printed = "".join(iter_until(demo.stdout, "Dashboard:"))
            assert "Miscompile: OpenCL kernels on nvptx64" in printed
            site = re.search(r"http://\S+", printed)[0]
            for path in ("", "plotly.min.js", "static/style.css", "facts?key=calling-convention"):
                with urlopen(site + path) as answer:
                    assert answer.read()
        finally:
            demo.terminate()


def iter_until(lines, last):
    for line in lines:
        yield line
        if line.startswith(last):
            return
