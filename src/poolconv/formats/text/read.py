"""Text in: grids with their blocks, and by their first characters JSON and ESRI grids."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, TextIO

from poolconv.errors import DataError, counted
from poolconv.formats.arrays import from_array
from poolconv.formats.decoding import as_text
from poolconv.formats.registry import FORMATS
from poolconv.formats.text.dialect import Dialect, detect, no_rows
from poolconv.formats.text.numerals import to_float
from poolconv.formats.text.rows import Numbers
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta
from poolconv.model.spec import LARGEST_WHITE, check_cells
from poolconv.settings import Settings

_CHUNK_CHARACTERS = 1 << 17
_LONGEST_HEAD = 1 << 22

_JSON = r'\s*(\{\s*["}]|\[\s*([]["]|(-?[\d.][\d.eE+-]*|null|NaN|-?Infinity)\s*[],]))'
_ESRI = r"(?im)^[ \t]*(ncols|nrows|[xy]ll(corner|center)|cellsize)\s+\S+\s*\n\s*(ncols|nrows|[xy]ll|cellsize)"
_BLOCK = r'(?m)^"?# (?:frame (\d{1,9}) of (\d{1,9}), )?channel (\d{1,9}) of (\d{1,9})[ \t,;"]*$'
_PICTURE = r"(?m)^# poolconv(?: white=(\S+))?( alpha)?[ \t]*$"


def read(file: BinaryIO, settings: Settings) -> Grid:
    text = as_text(file)
    try:
        return _read_text(text, settings)
    finally:
        text.detach()  # the file is not ours to close


def _read_text(text: TextIO, settings: Settings) -> Grid:
    head = text.read(_CHUNK_CHARACTERS)
    if "\0" in head[:4096] or (len(head) > 16 and sum(map(head[:4096].count, "\1\2\3\4\5\6\16\17\20\21")) > 2):
        names = ", ".join(format.name for format in FORMATS.values() if not format.is_text)
        raise DataError(
            "it is neither text nor in a format that poolconv reads", f"those are text grids, JSON, {names}"
        )
    if head.lstrip()[:1] in ("{", "[") and re.match(_JSON, head):
        from poolconv.formats.text import json_grid

        return json_grid.parse(head + text.read(), settings)
    head += text.readline()
    if "nrows" in head[:4096].lower() and (found := re.search(_ESRI, head[:4096])):
        from poolconv.formats.text import esri

        shape, meta, lines = esri.parse_header(head, head.count("\n", 0, found.start()))
        # Only white space separates its cells, so a comma can only be a decimal one.
        settings = settings._replace(shape=shape, decimal_comma=True, skip_rows=lines)
        return _read_blocks(head, text, Dialect(lines + 1, None, 0), settings, meta)
    while not (dialect := detect(_lines(head, settings.skip_rows or 0), settings)):
        more = text.read(len(head)) + text.readline() if len(head) < _LONGEST_HEAD or settings.skip_rows else ""
        if not more:
            raise no_rows(_lines(head, settings.skip_rows or 0))
        head += more
    return _read_blocks(head, text, dialect, settings, Meta())


def _lines(text: str, skip: int) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if number > skip)


def _chunks(head: str, text: TextIO) -> Iterator[str]:
    return chain([head], iter(lambda: text.read(_CHUNK_CHARACTERS) + text.readline(), ""))


def _read_blocks(head: str, text: TextIO, dialect: Dialect, settings: Settings, meta: Meta) -> Grid:
    if settings.shape:
        check_cells(math.prod(settings.shape), settings.max_cells, "a grid of that shape")
    *above, body = head.split("\n", dialect.first_line - 1)
    numbers, blocks = Numbers(dialect, settings), _Blocks()
    heading = max((number for number, line in enumerate(above, 1) if line.strip(' \t,;"')), default=0)
    for number, line in enumerate(above, 1):
        if "channel " in line and (marker := re.match(_BLOCK, line)):
            blocks.begin(marker, number, 0)
        elif number > max(heading, settings.skip_rows or 0):
            numbers.add(line, number)  # bare separators, which may be a row of missing cells
    number = dialect.first_line
    for chunk in _chunks(body, text):
        position = 0
        for marker in re.finditer(_BLOCK, chunk) if "#" in chunk else ():
            numbers.add(chunk[position : marker.start()], number)
            number += chunk.count("\n", position, marker.end())
            blocks.begin(marker, number, numbers.count)
            position = marker.end()
        numbers.add(chunk[position:], number)
        numbers.check_size(blocks.frame_start)
        number += chunk.count("\n", position)
    frames, channels = blocks.counts(numbers.count)
    values, assumptions = numbers.table(frames * channels > 1)
    rows, cols = settings.shape or (-1, values.shape[1])
    if settings.shape and values.size != frames * channels * rows * cols:
        raise DataError(
            f"it has {counted(values.size // (frames * channels), 'number')}, "
            f"but the shape {rows}x{cols} needs {rows * cols:,}"
        )
    picture = re.search(_PICTURE, "\n".join(above)) if above else None
    white = to_float(picture[1]) if picture and picture[1] else None
    if picture and picture[1] and not (white and 0 < white < LARGEST_WHITE):
        raise DataError(f"white={picture[1]} in its first comment must be a number above 0")
    grid = from_array(values.reshape(frames, channels, rows, cols), "chw", white, bool(picture and picture[2]))
    return grid._replace(meta=meta.assuming(*assumptions))


class _Blocks:
    """Follows the lines that split a grid into frames and channels, and checks that the blocks are all there."""

    def __init__(self) -> None:
        self.starts: list[tuple[int, int]] = []  # each block's line, and how many cells came before it
        self.totals = (1, 1)
        self.frame_start = 0

    def begin(self, marker: re.Match[str], line: int, cells: int) -> None:
        frame, frames, channel, channels = (int(part or 1) for part in marker.groups())
        if not self.starts:
            self.totals = frames, channels
            if cells:
                raise DataError(f"line {line}: there are numbers above this, the first block's heading")
        due_frame, due_channel = divmod(len(self.starts), max(self.totals[1], 1))
        if (
            (frame, channel, frames, channels) != (due_frame + 1, due_channel + 1, *self.totals)
            or frame > frames
            or channel > channels
        ):
            raise DataError(f"line {line}: '{marker[0].strip()}' is out of order")
        self.starts.append((line, cells))
        self.frame_start = cells if channel == 1 else self.frame_start

    def counts(self, cells: int) -> tuple[int, int]:
        due = self.totals[0] * self.totals[1]
        if self.starts and len(self.starts) != due:
            raise DataError(f"it ends after {len(self.starts)} of its {due} blocks")
        ends = [start for _, start in self.starts[1:]] + [cells]
        for (line, start), end in zip(self.starts, ends, strict=False):
            if end - start != ends[0] or end == start:
                raise DataError(
                    f"line {line}: this block has {counted(end - start, 'cell')}, but the first has {ends[0]:,}"
                )
        return self.totals
