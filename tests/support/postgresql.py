"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from tests.support.machine import tool
from tests.support.mail_server import free_port


@contextmanager
def running_server():
    """Yields a function that makes an empty database and returns its URL."""
    packaged = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")))
    control, port = tool("pg_ctl", *packaged), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*arguments):
            command = [control, "-s", "-D", f"{folder}/data", "-l", f"{folder}/log", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        def new_database(numbers=count()):  # noqa: B008 (shared between calls on purpose)
            name = f"test{next(numbers)}"
            with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{server}/{name}"

        server = f"postgresql://test@127.0.0.1:{port}"
        pg_ctl("init", "-o", "-U test -A trust -E UTF8 --no-locale --no-sync")
        pg_ctl("start", "-o", f"-F -h 127.0.0.1 -p {port} -k {folder}")
        try:
            yield new_database
        finally:
            pg_ctl("stop", "-m", "immediate")
