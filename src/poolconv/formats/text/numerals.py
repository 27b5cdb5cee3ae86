"""Numbers as text: the spellings that are read, and the one that is written."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from poolconv.deferred import Array, np
from poolconv.model.spec import EXACT_FLOAT32

_MISSING = ("", "NA", "N/A", "#N/A", "NULL", "None", "<NA>")
_AS_NAN = {spelling: "nan" for word in _MISSING for spelling in (word, word.lower(), word.upper())}
_WINDOWS = r"(?i)([-+]?)(?:nan\(\w*\)|1[.,]#(?:[QS]NAN|IND|(INF))0*(?:e\+0+)?)"  # as its C library prints them
_CELLS_AT_ONCE = 1 << 15


def plain_floats(cells: list[str]) -> list[float] | None:
    """The quick way through a row, or None if some cell needs `to_float`."""
    try:
        return None if "_" in "".join(cells) else list(map(float, map(_AS_NAN.get, cells, cells)))
    except ValueError:
        return None


def standard_spelling(cell: str) -> str:
    cell = cell.strip().replace("\N{MINUS SIGN}", "-")
    if ("#" in cell or "(" in cell) and (found := re.fullmatch(_WINDOWS, cell)):
        return f"{found[1]}inf" if found[2] else "nan"
    return re.sub(r"(?<=[\d.])[Dd](?=[-+]?\d)", "e", cell) if "D" in cell or "d" in cell else cell


def to_float(cell: str, decimal_comma: bool = False) -> float | None:
    """A cell's value, NaN if it is missing, or None if it is not a number."""
    cell = standard_spelling(cell)
    values = plain_floats([cell.replace(",", ".") if decimal_comma else cell])
    return values[0] if values else None


def printed_rows(plane: Array, separator: bytes, decimals: int | None, words: Sequence[bytes]) -> Iterator[bytes]:
    return (printed(piece, separator, decimals, words) for piece in pieces_of(plane))


def pieces_of(plane: Array) -> Iterator[Array]:
    """Runs of rows that are small enough to print at once."""
    height = max(_CELLS_AT_ONCE // plane.shape[1], 1)
    return (plane[start : start + height] for start in range(0, len(plane), height))


def printed(piece: Array, separator: bytes, decimals: int | None, words: Sequence[bytes]) -> bytes:
    """Lines, in the shortest digits that read back exactly. `words` stand for NaN, inf and -inf."""
    if piece.dtype.kind == "f":
        piece = rounded(piece, decimals) + 0  # adding 0 clears -0
        if (piece == np.floor(piece)).all() and np.abs(piece).max() <= EXACT_FLOAT32:
            piece = piece.astype(np.int32)
    text = _lines(piece, separator)
    odd = piece[~np.isfinite(piece)]  # orjson writes all of these as null
    if np.isinf(odd).any():
        spelled = [words[(value > 0) + 2 * (value < 0)] for value in odd.tolist()]
        return b"".join(part + word for part, word in zip(text.split(b"null"), [*spelled, b""], strict=True))
    return text.replace(b"null", words[0]) if odd.size else text


def _lines(part: Array, separator: bytes) -> bytes:
    """orjson prints the digits. Its punctuation is edited as an array, which is much faster than bytes.replace."""
    import orjson

    text = np.frombuffer(orjson.dumps(part.ravel(), option=orjson.OPT_SERIALIZE_NUMPY), np.uint8).copy()
    text[-1] = ord(",")
    ends = np.flatnonzero(text == ord(","))
    text[ends] = ord(separator)
    text[ends[part.shape[1] - 1 :: part.shape[1]]] = ord("\n")
    whole = ends[(text[ends - 2] == ord(".")) & (text[ends - 1] == ord("0"))]
    text[whole - 2] = text[whole - 1] = 0
    return text[1:].tobytes().replace(b"\0", b"")


def rounded(values: Array, decimals: int | None) -> Array:
    if decimals is None or values.dtype.kind != "f":
        return values
    wide = values.astype(np.float64)
    with np.errstate(all="ignore"):
        result = np.where(np.abs(wide) * 10.0**decimals < 2**52, wide.round(decimals), wide)
    return result.astype(values.dtype)
