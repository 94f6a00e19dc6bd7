"""The command line. Errors become a message and an exit status here, and nowhere else."""

import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import click

from kerneldrift.schema.errors import InputError, JobError

BAD_INPUT = 2
NOT_COMPLETED = 3

_COMMANDS = {
    "starting": ("demo", "init", "serve"),
    "measuring": ("collect",),
    "bisecting": ("bisect",),
    "inspecting": ("facts", "diff", "check", "parity"),
    "resources": ("resources",),
    "events": ("events", "triage"),
    "explaining": ("explain", "reproduce"),
    "tracks": ("track",),
    "timing": ("time", "bundle", "import"),
    "nightly": ("nightly", "doctor", "mail"),
    "transferring": ("export", "copy"),
}


class _LoadedOnDemand(click.Group):
    """Imports only the module of the command that was named."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _COMMANDS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For an unknown name all are loaded, so that Click can suggest one.
        for module in [m for m, names in _COMMANDS.items() if cmd_name in names] or _COMMANDS:
            for command in vars(import_module(f"{__name__}.{module}")).values():
                if isinstance(command, click.Command) and command.name in _COMMANDS[module]:
                    self.add_command(command)
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=_LoadedOnDemand,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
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


def run(arguments: Sequence[str]) -> int:
    # Imported late, so that main can first pause garbage collection.
    from sqlalchemy.exc import DBAPIError

    from kerneldrift.jobs.cli.terminal import note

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


def collect_garbage_rarely() -> None:
    """Libraries and facts make many objects and few cycles, so Python's default wastes time."""
    gc.disable()
    import_module(f"{__name__}.terminal")
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()


def main() -> None:
    collect_garbage_rarely()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ASCII locale has no arrows.
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    gc.freeze()  # Or Python would search every object for cycles, only to exit.
    sys.exit(status)
