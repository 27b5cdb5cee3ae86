"""Numbers as text: the spellings that are read, and the one that is written."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from poolconv.lazy import Array, np

_MISSING = ("", "NA", "N/A", "#N/A", "NULL", "None", "<NA>")
_AS_NAN = {spelling: "nan" for word in _MISSING for spelling in (word, word.lower(), word.upper())}
_CELLS_AT_ONCE = 1 << 15


def plain_floats(cells: list[str]) -> list[float] | None:
    """The quick way through a row, or None if some cell needs `to_float`."""
    try:
        return None if "_" in "".join(cells) else list(map(float, map(_AS_NAN.get, cells, cells)))
    except ValueError:
        return None


def standard_spelling(cell: str) -> str:
    cell = cell.strip().replace("\N{MINUS SIGN}", "-")
    return re.sub(r"(?<=[\d.])[Dd](?=[-+]?\d)", "e", cell) if "D" in cell or "d" in cell else cell


def to_float(cell: str, decimal_comma: bool = False) -> float | None:
    """A cell's value, NaN if it is missing, or None if it is not a number."""
    cell = standard_spelling(cell)
    values = plain_floats([cell.replace(",", ".") if decimal_comma else cell])
    return values[0] if values else None


def show(value: float) -> str:
    return repr(float(value) + 0).removesuffix(".0")


def printed_rows(plane: Array, decimals: int | None, nan: bytes, inf: bytes, minus_inf: bytes) -> Iterator[bytes]:
    """Runs of rows as `1,2],[3,4`, in the shortest digits that read back exactly."""
    import orjson

    height = max(_CELLS_AT_ONCE // plane.shape[1], 1)
    for start in range(0, len(plane), height):
        part = plane[start : start + height]
        if part.dtype.kind != "f":
            yield orjson.dumps(np.ascontiguousarray(part), option=orjson.OPT_SERIALIZE_NUMPY)[2:-2]
            continue
        part = np.add(part if decimals is None else _rounded(part, decimals), 0, order="C")  # adding 0 clears -0
        text = orjson.dumps(part, option=orjson.OPT_SERIALIZE_NUMPY)
        if (part == np.floor(part)).any():
            text = text.replace(b".0,", b",").replace(b".0]", b"]")
        odd = part[~np.isfinite(part)]  # orjson writes all of these as null
        if np.isinf(odd).any():
            words = [nan if math.isnan(value) else inf if value > 0 else minus_inf for value in odd.tolist()]
            text = b"".join(piece + word for piece, word in zip(text.split(b"null"), [*words, b""], strict=True))
        elif odd.size:
            text = text.replace(b"null", nan)
        yield text[2:-2]


def _rounded(values: Array, decimals: int) -> Array:
    wide = values.astype(np.float64)
    with np.errstate(all="ignore"):
        rounded = np.where(np.abs(wide) * 10.0**decimals < 2**52, wide.round(decimals), wide)
    return rounded.astype(values.dtype)
