"""Text grids out: dat, txt, csv and tsv."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import BinaryIO

from poolconv.deferred import Array
from poolconv.formats.saving import Output
from poolconv.formats.text.numerals import printed_rows
from poolconv.model.grid import Frame, Grid
from poolconv.runtime.files import is_draft
from poolconv.runtime.strips import collect, map_strips
from poolconv.value_kinds import show_number

SEPARATORS = {"dat": b" ", "txt": b" ", "csv": b",", "tsv": b"\t"}
_INFINITIES = (b"inf", b"-inf")
_LARGEST_HELD = 4 << 20  # bytes


def write_rows(file: BinaryIO, plane: Array, separator: bytes, decimals: int | None, nan: bytes = b"nan") -> None:
    file.writelines(printed_rows(plane, separator, decimals, (nan, *_INFINITIES)))


def printed_channels(frame: Frame, output: Output, separator: bytes, words: Sequence[bytes]) -> list[Iterable[bytes]]:
    """Each channel's lines. Whatever can fail has done so on return, so that no half grid goes down a pipe."""

    def lines(values: Array, channel: int) -> Iterable[bytes]:
        return printed_rows(values[..., channel], separator, output.settings.decimals, words)

    spec = frame.spec
    if spec.channels > 1 or spec.rows * spec.row_bytes < _LARGEST_HELD:
        values = collect(frame)
        return [lines(values, channel) for channel in range(spec.channels)]
    frame = frame.reading(frame.open())
    if not is_draft(output.file):
        for _ in map_strips(frame, lambda *_: None):
            pass
    return [chain.from_iterable(map_strips(frame, lambda block, _: lines(block, 0)))]


def write(grid: Grid, output: Output) -> None:
    spec, count = grid.uniform("a text grid needs them alike"), len(grid.frames)
    separator = SEPARATORS[output.extension]
    for index, frame in enumerate(grid.frames):
        channels = printed_channels(frame, output, separator, (b"nan", *_INFINITIES))
        if index == 0 and separator == b" " and (spec.white or spec.alpha) and not output.settings.bare:
            white = f" white={show_number(spec.white)}" if spec.white else ""
            output.file.write(f"# poolconv{white}{' alpha' * spec.alpha}\n".encode())
        for channel, lines in enumerate(channels, 1):
            if count > 1 or spec.channels > 1:
                frame_part = f"frame {index + 1} of {count}, " if count > 1 else ""
                output.file.write(f"# {frame_part}channel {channel} of {spec.channels}\n".encode())
            output.file.writelines(lines)
