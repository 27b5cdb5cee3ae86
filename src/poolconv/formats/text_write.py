"""Text grids out: dat, txt, csv and tsv."""

from __future__ import annotations

from typing import BinaryIO

from poolconv.formats.numerals import printed_rows, show
from poolconv.formats.saving import Output
from poolconv.grid import Grid
from poolconv.lazy import Array
from poolconv.strips import collect

SEPARATORS = {"dat": b" ", "txt": b" ", "csv": b",", "tsv": b"\t"}


def write_rows(file: BinaryIO, plane: Array, separator: bytes, decimals: int | None, nan: bytes = b"nan") -> None:
    file.writelines(printed_rows(plane, separator, decimals, (nan, b"inf", b"-inf")))


def write(grid: Grid, output: Output) -> None:
    spec, count = grid.uniform("a text grid needs them alike"), len(grid.frames)
    separator = SEPARATORS[output.extension]
    for index, frame in enumerate(grid.frames):
        values = collect(frame)  # before anything is written, so that a failure sends no half grid down a pipe
        if index == 0 and separator == b" " and (spec.white or spec.alpha) and not output.settings.bare:
            white = f" white={show(spec.white)}" if spec.white else ""
            output.file.write(f"# poolconv{white}{' alpha' * spec.alpha}\n".encode())
        for channel in range(spec.channels):
            if count > 1 or spec.channels > 1:
                frame_part = f"frame {index + 1} of {count}, " if count > 1 else ""
                output.file.write(f"# {frame_part}channel {channel + 1} of {spec.channels}\n".encode())
            write_rows(output.file, values[..., channel], separator, output.settings.decimals)
