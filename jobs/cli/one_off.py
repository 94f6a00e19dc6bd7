"""What lets diff and check work with no configuration: their options, and their operands."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from pydantic import TypeAdapter, ValidationError

from kerneldrift.collector.kernels.build_flags import targets_named
from kerneldrift.jobs.cli.terminal import attend, chosen_config, note
from kerneldrift.jobs.config.sections import Config, load_config
from kerneldrift.jobs.config.values import LEVELS, Language, Level, TargetName
from kerneldrift.jobs.measure.one_off import Chosen, OneOffProject, is_configured, names_a_compiler
from kerneldrift.jobs.measure.outputs import is_output
from kerneldrift.jobs.project import Project
from kerneldrift.schema.errors import InputError

_Command = TypeVar("_Command", bound=Callable[..., Any])
_FLAGS = "kerneldrift.flags"
_TARGET_FLAGS = ("--offload-arch=", "--cuda-gpu-arch=", "--target=", "-mcpu=", "-march=")


class TakesFlags(click.Command):
    """Keeps the compiler's flags, which follow "--", apart from the files."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        if "".join(args[at + 1 : at + 2]).startswith(("-", "@")):
            ctx.meta[_FLAGS], args = args[at + 1 :], args[:at]
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- FLAGS...]"]


class _AsConfigured(click.ParamType[str]):
    """Tidies and checks a value as the configuration would."""

    def __init__(self, name: str, kind: Any) -> None:
        self.name, self._kind = name, kind

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return str(TypeAdapter(self._kind).validate_python(value))
        except ValidationError as error:
            self.fail(str(error.errors()[0]["ctx"]["error"]), param, ctx)


def kernel_options(command: _Command) -> _Command:
    options = [
        click.argument("files", nargs=-1, metavar="[FILE]..."),
        click.option(
            *("--target", "targets"),
            type=_AsConfigured("target", TargetName),
            multiple=True,
            help="TRIPLE or TRIPLE:PROCESSOR. Repeatable. Default: by language.",
        ),
        click.option(
            "--sdk", metavar="SDK", help="host, cuda-12.9, rocm-6.4, system, or a folder."
        ),
        click.option(
            *("--level", "levels"),
            type=_AsConfigured("level", Level),
            multiple=True,
            help="Repeatable. Default: O0 and O2.",
        ),
        click.option(
            "--language",
            type=_AsConfigured("language", Language),
            help="Default: by each file's extension and content.",
        ),
        click.option(
            "--no-prelude", is_flag=True, help="For files that define threadIdx themselves."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def kernels_chosen(targets: Sequence[str], levels: Sequence[str], **others: Any) -> Chosen:
    """A level or processor among the flags chooses the cells, or it would belie their names."""
    given = [flag for flag in click.get_current_context().meta.get(_FLAGS, ()) if flag]
    as_levels = [flag for flag in given if flag[0] == "-" and flag[1:] in LEVELS]
    as_targets = [
        flag for flag in given if flag.startswith(_TARGET_FLAGS) and targets_named([flag])
    ]
    return Chosen(
        targets=list(dict.fromkeys([*targets, *targets_named(as_targets)])),
        levels=list(dict.fromkeys([*levels, *(flag[1:] for flag in as_levels[-1:])])),
        flags=[flag for flag in given if flag not in as_levels + as_targets],
        **others,
    )


def are_outputs(old: str, new: str, chosen: Chosen) -> bool:
    looks_so = [
        is_output(Path(operand)) and not names_a_compiler(operand) for operand in (old, new)
    ]
    if not all(looks_so) or any(is_configured(o, _configuration()) for o in (old, new)):
        return False
    if chosen:
        raise InputError("two outputs are compared as they are. Give no files, flags or settings.")
    return True


def project_for(operands: Sequence[str], chosen: Chosen) -> tuple[Project, Sequence[str]]:
    """The project, and a REF in it for each operand. A configured track wins over a path."""
    path, config = chosen_config(), _configuration()
    configured = [is_configured(operand, config) for operand in operands]
    others = [operand for operand, found in zip(operands, configured, strict=True) if not found]
    # What is nothing else is taken for a track, and gets the configuration's message if it is none.
    strays = [operand for operand in others if not _is_release_or_path(operand)]
    is_misspelt = any(config or "@" in operand for operand in strays)
    if not chosen and (is_misspelt or not others):
        return attend(Project(path, note, config)), operands
    project = OneOffProject(operands, chosen, path, config if any(configured) else None, note)
    return attend(project), project.refs


def _is_release_or_path(operand: str) -> bool:
    return names_a_compiler(operand) or "/" in operand.partition("@")[0] or Path(operand).exists()


def _configuration() -> Config | None:
    path = chosen_config()
    return load_config(path) if path.exists() else None


def is_compiler_or_ref(operand: str) -> bool:
    """As opposed to a FILE. What is neither counts as a REF, and gets the message for one."""
    if is_configured(operand, _configuration()) or names_a_compiler(operand):
        return True
    path = Path(operand).expanduser()
    has_extension = "@" not in operand and path.suffix[1:2].isalpha()
    return not (path.exists() or has_extension or "*" in operand)
