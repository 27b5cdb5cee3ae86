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
    text = _unquoted(text, separator) if separator and text.startswith('"') else text
    if (rows := aligned.read(text, separator)) is not None:
        return Parsed(rows.reshape(-1), np.full(len(rows), rows.shape[1]), None)
    return as_list(text, separator)


def _unquoted(text: str, separator: str) -> str:
    """Without its quotes if each cell has a pair, and is not empty; otherwise as it is."""
    breaks = text.count(separator) + text.count("\n")
    plain = f'{text}"'.replace(f'"{separator}"', separator).replace('"\n"', "\n")[1:]
    return plain if len(plain) == len(text) - 2 * breaks and '""' not in text else text


def as_list(text: str, separator: str | None, only_json: bool = False) -> Parsed | None:
    """Numbers in their usual spelling are a JSON list but for the punctuation, and a JSON parser is several times
    faster than float(), which is left with the spellings that JSON lacks, such as +1 and .5."""
    if not text.isascii() or any(char in text for char in '[]"{ul_'):  # u and l: null, true and false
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
    values = _by_json(document, text, ends_number)
    values = _by_float(document) if values is None and not only_json else values
    if values is None or len(values) != total:
        return None
    if (np.abs(values) >= EXACT_FLOAT64).any() and (np.isinf(values).any() or re.search(r"(?<![\d.])\d{16}", text)):
        return None
    if filled is not None:
        values, present = np.full(len(filled), np.nan), values
        values[filled] = present
    return Parsed(values, counts, filled)


def _by_json(document: bytearray, text: str, ends_number: Array) -> Array | None:
    import orjson

    missing = []
    if "a" in text or "A" in text:
        letters = np.flatnonzero(np.frombuffer(document, np.uint8) | _LOWER_CASE == ord("a"))
        missing = _counts_up_to(ends_number, letters).tolist()
    for spelling, meaning in _IN_JSON.items():
        if all(char in text for char in spelling):
            document = document.replace(spelling.encode(), meaning)
    code = "d" if missing or any(char in text for char in ".eED") else "q"  # whole numbers pack faster as such
    try:
        numbers = orjson.loads(document)
        for index in missing:
            numbers[index] = math.nan
        return np.asarray(np.frombuffer(struct.Struct(f"{len(numbers)}{code}").pack(*numbers), code), float)
    except (orjson.JSONDecodeError, struct.error):
        return None


def _by_float(document: bytearray) -> Array | None:
    try:
        return np.fromiter(map(float, bytes(document).rstrip()[1:-1].split(b",")), float)
    except ValueError:
        return None


def _counts_up_to(flags: Array, places: Array) -> Array:
    """How many flags there are up to each place. As bits, 64 at a time, that is much faster than listing them."""
    words = np.packbits(flags, bitorder="little").view("<u8")
    word, bit = np.divmod(places, 64)
    later_in_word = np.bitwise_count(words[word] >> bit.astype(np.uint64) >> 1)
    return np.cumsum(np.bitwise_count(words), dtype=np.int64)[word] - later_in_word
