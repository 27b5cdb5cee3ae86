"""Surfer's ASCII grids: DSAA, the size and the ranges of x, y and z, and then the rows from south to north."""

from __future__ import annotations

import math

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.text.numerals import to_float
from poolconv.model.metadata import Meta, Position
from poolconv.model.placement import Geo

_BLANK = 1.70141e38  # or anything above
_LINES = ("the numbers of columns and rows", "the least and greatest x", "the least and greatest y", "the range of z")


def parse_header(head: str) -> tuple[tuple[int, int], Meta, int]:
    """The shape, the position, and the line that the header ends on."""
    lines = ((number, line) for number, line in enumerate(head.split("\n", 40), 1) if line.strip())
    number, _ = next(lines)
    pairs = []
    for meaning in _LINES:
        number, line = next(lines, (number + 1, ""))
        pair = [value for cell in line.split() if (value := to_float(cell, decimal_comma=True)) is not None]
        if len(pair) != 2 or len(line.split()) != 2 or not all(map(math.isfinite, pair)):
            raise DataError(f"line {number}: a Surfer grid has {meaning} here")
        pairs.append(pair)
    (cols, rows), (west, east), (south, north), _ = pairs
    if cols % 1 or rows % 1 or min(cols, rows) < 2 or west >= east or south >= north:
        raise DataError("in its Surfer header, the size must be at least 2 by 2, and x and y must rise")
    width, height = (east - west) / (cols - 1), (north - south) / (rows - 1)  # the ranges are those of the centres
    geo = Geo(west - width / 2, width, 0, north + height / 2, 0, -height)
    return (int(rows), int(cols)), Meta(position=Position(geo)), number


def north_up(values: Array) -> Array:
    if values.dtype.kind == "f":
        values[values >= _BLANK] = np.nan
    return values[..., ::-1, :]
