"""The options, in the groups that help shows."""

from __future__ import annotations

from typing import Any

import click

from poolconv.formats.registry import FORMATS, WRITABLE
from poolconv.settings import Settings


def _flag(*names: str, help: str) -> click.Option:
    return click.Option(names, is_flag=True, help=help)


def _value(*names: str, metavar: str, help: str, words: Any = (), **more: Any) -> click.Option:
    """Values stay text here: Settings checks them, for the Python API too."""
    complete = (lambda _, __, start: [word for word in words if word.startswith(start)]) if words else None
    return click.Option(names, metavar=metavar, help=help, shell_complete=complete, **more)


def _path(*names: str, metavar: str = "FILE", help: str, multiple: bool = False) -> click.Option:
    """Not a click.Path, whose search for translations would slow every start."""
    return click.Option(names, metavar=metavar, help=help, multiple=multiple, shell_complete=_complete_path)


def _complete_path(context: click.Context, parameter: click.Parameter, start: str) -> Any:
    from click.shell_completion import CompletionItem

    return [CompletionItem(start, "file")]


def _choice(name: str, help: str) -> click.Option:
    words = Settings.kind(name).words
    return _value(f"--{name}", metavar="|".join(words), help=help, words=words)


def _complete_stage(context: click.Context, parameter: click.Parameter, start: str) -> Any:
    from poolconv.cli.completion import complete_stage

    return complete_stage(start)


GROUPS = {
    "Output": [
        _path("-o", "--output", metavar="PATH", help="The file or folder to write. Default: standard output."),
        _value(
            "--to",
            metavar="FORMAT",
            words=WRITABLE,
            help=f"{', '.join(format.extensions[0] for format in FORMATS.values() if format.writer)}. "
            "Default: by -o's extension, or else dat.",
        ),
        _flag("-f", "--overwrite", help="Replace existing files (never an input)."),
        _value("--decimals", metavar="N", help="Round text and JSON to N decimals."),
        _flag("--bare", help="Leave the '# poolconv white=255' line out of text."),
        _choice("depth", "A picture's depth. Default: the input's."),
        _value(
            "--range", metavar="clip|stretch|LO,HI", words=("clip", "stretch"), help="How values meet an integer depth."
        ),
        _value("--quality", metavar="1-100", help="For JPEG, WebP (100 is lossless) and AVIF. Default: 90."),
        _value(
            "--compression",
            metavar="0-9",
            help="zlib level for PNG, TIFF and .gz. Default: fast; a TIFF is compressed if its input was.",
        ),
        _flag("--keep-metadata", help="Copy EXIF, but never its GPS position."),
        _flag("-q", "--quiet", help="Report errors only."),
    ],
    "Looking and checking": [
        _flag("--show", help="Draw the result in the terminal."),
        _flag("--stats", help="Print its shape, type, and each channel's range and mean."),
        _path("--compare", help="Check it against FILE, and exit 1 if a cell differs."),
        _value("--tolerance", metavar="T", help="By how much a cell may differ. Default: 0."),
        _flag("--explain", help="Show each stage's shape, type and receptive field."),
        _path("--sheet", metavar="FILE.png", help="Draw the input and every stage's result."),
        _flag("--stability", help="Measure what a one-cell shift does to each stage."),
    ],
    "Values": [
        _value("--nodata", metavar="V", help="Treat cells of this value as missing."),
        _choice("missing", "A missing cell spreads over its windows (default), is skipped, or is skipped and filled."),
        _value("--white", metavar="N", help="The value of white. Default: the picture's, or else 1."),
        _choice(
            "alpha", "Alpha is coverage (default) or an ordinary channel; last makes an array's last channel alpha."
        ),
    ],
    "Input": [
        _value("--frame", metavar="N|A-B", help="Take only these frames of a stack or animation, from 1."),
        _value("--series", metavar="N", help="Take this series of an OME-TIFF, or this image of a FITS file, from 1."),
        _choice("layout", "An array's channels are first (default) or last; nhw reads 3 axes as frames."),
        _choice("palette", "Read a palette picture as colours, or as its stored indices."),
        _choice("read", "A text file's rows are one matrix, blocks that are frames, or x y z points."),
        _flag("--decimal-comma", help="Read 1,5 as one number."),
        _value("--skip-rows", metavar="N", help="Leave out the first N lines of a text grid."),
        _value("--skip-cols", metavar="N", help="Leave out its first N columns."),
        _value("--shape", metavar="RxC", help="Its shape, if its rows wrap over several lines."),
        _value("--max-cells", metavar="N", help="The largest frame to hold in memory. Default: 1000000000."),
    ],
    "Folders": [
        _flag("-r", "--recursive", help="Enter subfolders, and mirror them."),
        _value("--glob", metavar="PATTERN", multiple=True, help="Take the files that match, not the usual types."),
        _path("--files-from", help="Read input paths from FILE, or - for standard input."),
        _value("--suffix", metavar="TEXT", help="Add TEXT to each name; without -o, write beside the inputs."),
        _flag("--resume", help="Do only what an earlier run of this command left."),
        _flag("--stack", help="Gather all results in one .npy, .tif or .csv."),
        _path("--report", help="Write one JSON line for each input."),
        _value(
            "-j",
            "--jobs",
            metavar="N",
            type=click.IntRange(1, 1024),
            help="Workers, or threads for one file. Default: all cores.",
        ),
        _value("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
    ],
    "Stages and help": [
        _path("-p", "--pipeline", multiple=True, help="Read stages from FILE, to run before the others."),
        _flag("--list", "list_stages", help="List the stages."),
        click.Option(
            ["--describe"],
            metavar="STAGE",
            shell_complete=_complete_stage,
            help="Show a stage's parameters and an example.",
        ),
        _flag("--version", help="Show the version."),
        _flag("-h", "--help", help="Show this help."),
    ],
}
