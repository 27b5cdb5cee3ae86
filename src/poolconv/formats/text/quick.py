"""The quick ways through many rows. Whatever is unusual is declined, and left to the line-by-line reader."""

from __future__ import annotations

import math
import re
import struct

from poolconv.deferred import Array, np
from poolconv.formats.text import aligned
from poolconv.model.spec import EXACT_FLOAT64
from poolconv.records import NamedTuple

_NEWLINE, _SPACE, _COMMA = b"\n ,"
_LOWER_CASE = 0x20  # the bit
_IN_JSON = {"nan": b"null", "NaN": b"null", "NA": b"null", "D": b"e"}


class Parsed(NamedTuple):
    values: Array
    counts: Array  # of cells on each line; 0 for a blank one
    filled: Array | None  # for each cell, whether it is not empty; None if none is


def parse(text: str, separator: str | None) -> Parsed | None:
    """`text` is whole lines. Decimal commas must be points by now."""
    if (rows := aligned.read(text, separator)) is not None:
        return Parsed(rows.reshape(-1), np.full(len(rows), rows.shape[1]), None)
    return as_json(text, separator)


def as_json(text: str, separator: str | None) -> Parsed | None:
    """Numbers in their usual spelling are JSON but for the punctuation, and a JSON parser is several times faster than
    float()."""
    import orjson

    if not text.isascii() or any(char in text for char in '[]"{ul'):  # u and l: null, true and false
        return None
    if separator != "," and "," in text:
        return None
    document = bytearray(" " + (text if separator else text.replace("\t", " ")), "ascii")
    codes = np.frombuffer(document, np.uint8)
    is_newline = codes == _NEWLINE
    is_break = (codes == ord(separator or " ")) | is_newline
    ends_number = np.zeros(len(codes) + -len(codes) % 64, bool)  # the places for JSON's commas
    is_break[0] = True
    np.greater(is_break[1:], is_break[:-1], out=ends_number[1 : len(codes)])
    newlines = np.flatnonzero(is_newline)
    counts, filled = _counts_up_to(ends_number, newlines), None
    counts[1:] -= counts[:-1].copy()
    total = counts.sum()
    if separator and np.count_nonzero(is_break) - 1 > total:
        breaks = np.flatnonzero(is_break)[1:]
        cells = np.diff(np.searchsorted(breaks, newlines, "right"), prepend=0)
        if (cells[counts == 0] > 1).any():  # a line of separators alone
            return None
        filled, counts = ends_number[breaks][np.repeat(counts > 0, cells)], np.where(counts, cells, 0)
        codes[breaks] = _SPACE
    if not total:
        return Parsed(np.empty(0), counts, None)
    codes += ends_number[: len(codes)].view(np.uint8) * (_COMMA - codes)
    document[0], document[document.rindex(b",")] = b"[]"
    missing = []
    if "a" in text or "A" in text:
        missing = _counts_up_to(ends_number, np.flatnonzero(codes | _LOWER_CASE == ord("a"))).tolist()
    for spelling, meaning in _IN_JSON.items():
        if all(char in text for char in spelling):
            document = document.replace(spelling.encode(), meaning)
    try:
        if len(numbers := orjson.loads(document)) != total:
            return None
        for index in missing:
            numbers[index] = math.nan
        code = "d" if missing or any(char in text for char in ".eED") else "q"  # whole numbers pack faster as such
        packed = np.frombuffer(struct.Struct(f"{total}{code}").pack(*numbers), code)
    except (orjson.JSONDecodeError, struct.error):
        return None
    values = np.asarray(packed, float)
    if (np.abs(values) >= EXACT_FLOAT64).any() and re.search(r"(?<![\d.])\d{16}", text):
        return None
    if filled is not None:
        values, present = np.full(len(filled), np.nan), values
        values[filled] = present
    return Parsed(values, counts, filled)


def _counts_up_to(flags: Array, places: Array) -> Array:
    """How many flags there are up to each place. As bits, 64 at a time, that is much faster than listing them."""
    words = np.packbits(flags, bitorder="little").view("<u8")
    word, bit = np.divmod(places, 64)
    later_in_word = np.bitwise_count(words[word] >> bit.astype(np.uint64) >> 1)
    return np.cumsum(np.bitwise_count(words), dtype=np.int64)[word] - later_in_word
