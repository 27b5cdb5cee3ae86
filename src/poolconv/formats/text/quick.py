"""The quick way through many rows. Numbers in their usual spelling are JSON but for the punctuation, and a JSON parser
is several times faster than float(). Whatever is unusual is declined, and left to the line-by-line reader."""

from __future__ import annotations

import re
import struct
from typing import NamedTuple

from poolconv.deferred import Array, np
from poolconv.model.spec import EXACT_FLOAT64

_NEWLINE, _SPACE, _COMMA = b"\n ,"


class Parsed(NamedTuple):
    values: Array
    counts: Array  # of cells on each line; 0 for a blank one
    filled: Array | None  # for each cell, whether it is not empty; None if none is


def parse(text: str, separator: str | None) -> Parsed | None:
    """`text` is whole lines. Decimal commas must be points by now."""
    import orjson

    if not text.isascii() or any(char in text for char in '[]"{ul'):  # u and l: null, true and false
        return None
    if separator != "," and "," in text:
        return None
    document = bytearray(" " + (text if separator else text.replace("\t", " ")), "ascii")
    codes = np.frombuffer(document, np.uint8)
    found = _separated_cells(codes, ord(separator)) if separator else _spaced_cells(codes)
    if found is None:
        return None
    ends, counts, filled = found
    if not len(ends):
        return Parsed(np.empty(0), counts, None)
    codes[ends] = _COMMA
    codes[0], codes[ends[-1]] = b"[]"
    if gaps := "a" in text or "A" in text:
        document = document.replace(b"nan", b"null").replace(b"NaN", b"null").replace(b"NA", b"null")
    try:
        numbers = orjson.loads(document.replace(b"D", b"e") if "D" in text else document)
    except orjson.JSONDecodeError:
        return None
    if len(numbers) != len(ends):
        return None
    values = np.array(numbers, float) if gaps else np.frombuffer(struct.Struct(f"{len(numbers)}d").pack(*numbers))
    if (np.abs(values) >= EXACT_FLOAT64).any() and re.search(r"(?<![\d.])\d{16}", text):
        return None
    if filled is not None:
        values, present = np.full(len(filled), np.nan), values
        values[filled] = present
    return Parsed(values, counts, filled)


def _spaced_cells(codes: Array) -> tuple[Array, Array, None]:
    """Where each number ends, and how many each line has."""
    is_newline = codes == _NEWLINE
    is_blank = (codes == _SPACE) | is_newline
    ends = np.flatnonzero(is_blank[1:] > is_blank[:-1])
    ends += 1
    return ends, _per_line(ends, np.flatnonzero(is_newline)), None


def _separated_cells(codes: Array, separator: int) -> tuple[Array, Array, Array | None] | None:
    """The same, and which cells are not empty. The separators of empty ones are wiped out."""
    is_newline = codes == _NEWLINE
    is_end = (codes == separator) | is_newline
    ends, newlines = np.flatnonzero(is_end), np.flatnonzero(is_newline)
    counts = _per_line(ends, newlines)
    if not (is_end[1] or (is_end[1:] & is_end[:-1]).any()):
        return ends, counts, None
    filled = np.diff(ends, prepend=0) > 1
    codes[ends] = _SPACE
    has_numbers = _per_line(ends[filled], newlines) > 0
    if (counts[~has_numbers] > 1).any():  # a line of separators alone
        return None
    return ends[filled], counts * has_numbers, filled[np.repeat(has_numbers, counts)]


def _per_line(ends: Array, newlines: Array) -> Array:
    return np.diff(np.searchsorted(ends, newlines, "right"), prepend=0)
