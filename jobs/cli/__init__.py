"""The command line. Errors become a message and an exit status here, and nowhere else."""

import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

import click
from sqlalchemy.exc import DBAPIError

from kerneldrift.jobs.cli import (
    events,
    inspecting,
    measuring,
    starting,
    timing,
    transferring,
    unattended,
)
from kerneldrift.jobs.cli.terminal import note
from kerneldrift.schema.errors import InputError, JobError

BAD_INPUT = 2
NOT_COMPLETED = 3


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The configuration. Default: $KERNELDRIFT_CONFIG, then ./kerneldrift.toml.",
)
@click.version_option(package_name="kerneldrift")
@click.pass_context
def kerneldrift(context: click.Context, config: Path | None) -> None:
    """Finds the compiler changes that alter GPU kernels.

    A REF is TRACK@NAME, or TRACK alone for its newest measured revision.
    """
    context.obj = config


for _module in (starting, measuring, inspecting, events, timing, unattended, transferring):
    for _command in _module.COMMANDS:
        kerneldrift.add_command(_command)


def run(arguments: Sequence[str]) -> int:
    try:
        with kerneldrift.make_context("kerneldrift", list(arguments)) as context:
            return int(kerneldrift.invoke(context) or 0)
    except click.exceptions.Exit as ended:
        return ended.exit_code
    except click.ClickException as error:
        error.show()
        return BAD_INPUT
    except InputError as error:
        note(f"kerneldrift: {error}")
        return BAD_INPUT
    except BrokenPipeError:  # The reader, such as head, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return NOT_COMPLETED
    except (JobError, OSError) as error:
        note(f"kerneldrift: {error}")
        return NOT_COMPLETED
    except DBAPIError as error:
        note(f"kerneldrift: the database failed: {error.orig}")
        return NOT_COMPLETED
    except KeyboardInterrupt:
        note("kerneldrift: interrupted. Run the command again to resume.")
        return NOT_COMPLETED
    except Exception:  # Python's own status, 1, would read as "findings".
        traceback.print_exc()
        return NOT_COMPLETED


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ASCII locale has no arrows.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))
