"""Processes that file permissions bind, even where the tests run as root."""

import os

from tests.support.machine import tool


def bound_by_permissions(command):
    """Root stays the files' owner, and only loses its right to ignore their modes."""
    if os.geteuid():
        return command
    rights = "-dac_override,-dac_read_search"
    return [tool("setpriv"), f"--bounding-set={rights}", f"--inh-caps={rights}", *command]
