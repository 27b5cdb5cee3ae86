"""The one command: from arguments to a request, and from errors to exit statuses."""

from __future__ import annotations

import os
import textwrap
from typing import Any

import click

from poolconv import __version__
from poolconv.cli.options import GROUPS
from poolconv.cli.request import Request
from poolconv.cli.single import print_result, run_single
from poolconv.cli.terminal import complain, say
from poolconv.cli.words import sort_words
from poolconv.errors import PoolconvError, UsageError, suggestion
from poolconv.formats import format_named
from poolconv.job import Job
from poolconv.pipeline import parse, words_in_file
from poolconv.settings import Settings
from poolconv.stages import STAGES

_CLOSED_PIPE = 141  # what a shell reports for a tool that SIGPIPE ends
_INTRODUCTION = """\
Usage: poolconv [OPTIONS] [INPUT]... [STAGE]...

Filter and pool images and number grids, with PyTorch's and SciPy's numbers.

Examples:
  poolconv photo.jpg gray gaussian:1.5 sobel maxpool:2 -o edges.png
  poolconv grid.dat maxpool:2             2x2 windows side by side: halves it
  poolconv grid.dat maxpool:2:stride=1    2x2 windows that overlap
  cat grid.dat | poolconv conv:1,-1 abs | poolconv maxpool:2 --to json
  poolconv photos/ -r avgpool:4 -o small/ --to webp
  poolconv photo.jpg gray sobel:x maxpool:4 --sheet steps.png

A stage is one word, name[:value][:key=value]... Sizes are N or ROWSxCOLS. In a
kernel, commas separate cells and slashes rows; @PATH reads it from a file.
"""


class _Command(click.Command):
    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(_INTRODUCTION)
        with formatter.section("Stages (see --list and --describe STAGE)"):
            formatter.write(textwrap.indent(textwrap.fill(" ".join(STAGES), 76, break_on_hyphens=False), "  ") + "\n")
        for title, options in GROUPS.items():
            with formatter.section(title):
                rows = [(f"{', '.join(option.opts)} {option.metavar or ''}", option.help or "") for option in options]
                formatter.write_dl(rows, col_max=22)


def _complete_word(context: click.Context, parameter: click.Parameter, start: str) -> Any:
    from poolconv.cli.completion import complete_word

    return complete_word(start)


COMMAND = _Command(
    "poolconv",
    params=[
        click.Argument(["words"], nargs=-1, shell_complete=_complete_word),
        *(option for options in GROUPS.values() for option in options),
    ],
    add_help_option=False,
)


def run(arguments: list[str]) -> int:
    """The exit status."""
    try:
        if os.environ.get("_POOLCONV_COMPLETE"):
            import poolconv.cli.completion  # noqa: F401  # it teaches click how Bash splits stage words

            COMMAND.main(arguments, "poolconv")
        return _dispatch(COMMAND.make_context("poolconv", arguments))
    except click.ClickException as error:
        say(error.format_message(), "poolconv --help lists the options")
        return UsageError.exit_status
    except PoolconvError as error:
        complain(error)
        return error.exit_status
    except BrokenPipeError:  # one that costs no work never gets this far
        return _CLOSED_PIPE
    except Exception as error:
        say(f"unexpected {type(error).__name__}: {error}", "this is a fault in poolconv; please report the command")
        return 1


def _dispatch(context: click.Context) -> int:
    options = context.params
    if text := _information(context):
        print_result(text)
        return 0
    request = _request(options)
    inputs, output = request.inputs, request.output or ""
    several = len(inputs) > 1 or request.files_from or any(map(os.path.isdir, inputs))
    if not inputs and not several and os.isatty(0):
        print_result(context.get_help())
        return UsageError.exit_status if any(options.values()) else 0
    for_folders = output.endswith(("/", os.sep)) or (output != "-" and os.path.isdir(output))
    batch_options = request.stack or request.resume or bool(request.report or request.scheduler)
    for_folders = for_folders or batch_options
    looks = request.explain or request.stability or request.sheet
    if looks and batch_options and not request.explain:
        raise UsageError("--sheet and --stability do not go with --stack, --report, --resume or --scheduler")
    if not several and (looks or not for_folders):
        run_single(request, inputs[0] if inputs else "-")
        return 0
    from poolconv.cli.many import find_inputs, run_many

    if request.explain:
        run_single(request, find_inputs(request)[0][0].path)
        return 0
    if looks:
        raise UsageError("--sheet and --stability take one input")
    if inputs in ([], ["-"]) and not request.files_from:
        raise UsageError("standard input has no name to use in a folder or a report", "give -o a file's name")
    return run_many(request)


def _information(context: click.Context) -> str:
    options = context.params
    if options["help"]:
        return context.get_help()
    if options["version"]:
        return f"poolconv {__version__}"
    if not options["list_stages"] and options["describe"] is None:
        return ""
    from poolconv.report.reference import description, listing

    if options["list_stages"]:
        return listing()
    name = options["describe"].partition(":")[0]
    if name not in STAGES:
        raise UsageError(f"there is no stage called '{name}'", f"{suggestion(name, STAGES)}--list shows them all")
    return description(STAGES[name])


def _request(options: dict[str, Any]) -> Request:
    settings = Settings.checked(**{name: options[name] for name in Settings._fields})
    to = None if options["to"] is None else format_named(options["to"])
    for name in ("output", "sheet", "report", "files_from", "scheduler"):
        if options[name] == "":
            raise UsageError(f"--{name.replace('_', '-')} is empty")
    inputs, words = sort_words(options["words"])
    stored = [word for path in options["pipeline"] for word in words_in_file(path)]
    job = Job(parse(stored + [(word, "") for word in words]), settings)
    options = options | {"job": job, "inputs": inputs, "to": to}
    return Request(*(options[name] for name in Request._fields))
