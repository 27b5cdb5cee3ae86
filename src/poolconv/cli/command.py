"""The one command: from arguments to a request, and from errors to exit statuses."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Iterator
from itertools import islice
from typing import Any

import click

from poolconv import __version__
from poolconv.cli.options import GROUPS
from poolconv.cli.request import Request
from poolconv.cli.single import print_result, run_single
from poolconv.cli.terminal import complain, say
from poolconv.cli.words import check_for_a_path_among
from poolconv.errors import PoolconvError, UsageError
from poolconv.stages import STAGES, stage_meant

_CLOSED_PIPE = 141  # what a shell reports for a tool that SIGPIPE ends
_INTRODUCTION = """\
Usage: poolconv [OPTIONS] [INPUT]... [STAGE]...

Filter and pool images and number grids, with PyTorch's and SciPy's numbers.

Examples:
  poolconv photo.jpg gray gaussian:1.5 sobel maxpool:2 -o edges.png
  poolconv grid.dat maxpool:2             2x2 windows side by side: halves it
  poolconv grid.dat maxpool:2:stride=1    2x2 windows that overlap
  poolconv photo.jpg gray sobel:x         look at it in the terminal
  poolconv scan.tif --stats               its shape, type and range
  poolconv photos/ -r thumbnail:512 -o small/ --to webp
  poolconv cells.tif subtract:@dark.tif median:3 -o clean.tif
  cat grid.dat | poolconv conv:1,-1 abs | poolconv maxpool:2 --to json

A stage is one word, name[:value][:key=value]... Sizes are N or ROWSxCOLS. In a
kernel, commas separate cells and slashes rows; @PATH reads a file instead.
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
        return _dispatch(COMMAND.make_context("poolconv", list(_with_long_options(arguments))))
    except click.ClickException as error:
        say(error.format_message(), "poolconv --help lists the options")
        return UsageError.exit_status
    except PoolconvError as error:
        complain(error)
        return error.exit_status
    except BrokenPipeError:  # inputs were left undone; a closed pipe that loses no work is caught where it occurs
        return _CLOSED_PIPE
    except Exception as error:
        say(f"unexpected {type(error).__name__}: {error}", "this is a fault in poolconv; please report the command")
        return 1


def _with_long_options(arguments: list[str]) -> Iterator[str]:
    """click would read -rotate as -r -o tate. It also looks for a near miss before it accepts any short option, which
    takes longer than a small grid does."""
    options = {name: option for group in GROUPS.values() for option in group for name in option.opts}
    takes_value = {name: not option.is_flag for name, option in options.items()}
    flags, valued = (
        "".join(name[1] for name in takes_value if len(name) == 2 and takes_value[name] == each)
        for each in (False, True)
    )
    words = iter(arguments)
    for word in words:
        names = [word]
        if word[:1] == "-" and word.lstrip("-")[:1].isalpha() and word.partition("=")[0] not in options:
            run_together = re.fullmatch(f"-[{flags}]*([{valued}](.*))?", word, re.DOTALL)
            if run_together and not run_together[2]:
                names = [f"-{letter}" for letter in word[1:]]
            elif len(word) > 2:
                from poolconv.cli.foreign import refuse_foreign

                following = [*arguments, ""][arguments.index(word) + 1]
                refuse_foreign(word, following, takes_value, may_be_ours=bool(run_together))
        yield from (options[name].opts[-1] if name in options else name for name in names)
        yield from words if word == "--" else islice(words, takes_value.get(names[-1], False))


def _dispatch(context: click.Context) -> int:
    if text := _information(context):
        print_result(text)
        return 0
    request = Request.of(context.params)
    if not request.inputs and not request.files_from:
        check_for_a_path_among(context.params["words"])
        if os.isatty(0):
            print_result(context.get_help())
            return UsageError.exit_status if request.given else 0
    takes_one = request.sheet or (request.stability and not request.explain)
    if takes_one and (request.stack or request.resume or request.report or request.scheduler):
        raise UsageError("--sheet and --stability do not go with --stack, --report, --resume or --scheduler")
    if takes_one and request.several:
        raise UsageError("--sheet and --stability take one input")
    if not request.several and (takes_one or request.explain or not request.is_batch):
        return run_single(request, request.inputs[0] if request.inputs else "-")
    if request.inputs in ([], ["-"]) and not request.files_from:
        raise UsageError("standard input has no name to use in a folder or a report", "give -o a file's name")
    from poolconv.cli.many import run_many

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
        raise UsageError(f"there is no stage called '{name}'", f"{stage_meant(name)}--list shows them all")
    return description(STAGES[name])
