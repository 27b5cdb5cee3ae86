"""ESRI ASCII grids: a header of keywords above an ordinary text grid."""

from __future__ import annotations

import math

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.saving import Output
from poolconv.formats.text.numerals import to_float
from poolconv.formats.text.write import position_or_index, write_rows
from poolconv.model.blocks import all_whole
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, NoData, Position
from poolconv.model.placement import Geo
from poolconv.runtime.strips import collect
from poolconv.value_kinds import show_number

_BEYOND_FLOAT32 = -1e300
_KEYWORDS = (
    "ncols",
    "nrows",
    "xllcorner",
    "yllcorner",
    "xllcenter",
    "yllcenter",
    "cellsize",
    "dx",
    "dy",
    "nodata_value",
)


def parse_header(head: str, lines: int) -> tuple[tuple[int, int], Meta, int]:
    """The shape, what else the header says, and the line that it ends on. It starts after `lines`."""
    header: dict[str, float] = {}
    for line in head.split("\n", lines + 40)[lines:-1]:
        key, *rest = line.lower().split(None, 1) or [""]
        if key and key not in _KEYWORDS:
            break
        lines += 1
        if key:
            value = to_float(rest[0], decimal_comma=True) if rest else None
            if value is None or not (math.isfinite(value) or key == "nodata_value"):
                raise DataError(f"line {lines}: {key} needs a number")
            header[key] = value
    try:
        rows, cols = header["nrows"], header["ncols"]
        width, height = (header[key] if key in header else header["cellsize"] for key in ("dx", "dy"))
        left, bottom = (
            header[f"{axis}llcenter"] - size / 2 if f"{axis}llcenter" in header else header[f"{axis}llcorner"]
            for axis, size in (("x", width), ("y", height))
        )
    except KeyError as error:
        raise DataError(f"its ESRI header has no {error.args[0]}") from None
    if rows % 1 or cols % 1 or min(rows, cols, width, height) <= 0:
        raise DataError("in its ESRI header, nrows and ncols must be whole numbers above 0, and cellsize above 0")
    geo = Geo(left, width, 0, bottom + rows * height, 0, -height)
    return (int(rows), int(cols)), Meta(nodata=NoData(header.get("nodata_value")), position=Position(geo)), lines


def write(grid: Grid, output: Output) -> None:
    spec = grid.spec
    if spec.channels > 1:
        raise DataError(f"there are {spec.channels} channels, and asc holds one", "add gray or channel:N")
    geo = position_or_index(grid, output)
    if geo.x_row or geo.y_col or geo.x_col <= 0 or not math.isclose(geo.x_col, -geo.y_row):
        raise DataError(
            f"asc holds square, north-up cells, but these are {geo.x_col:g} wide and {-geo.y_row:g} high",
            "use equal strides for rows and columns, or write a TIFF",
        )
    plane = collect(grid.frames[0])[..., 0]
    decimals = output.settings.decimals
    nodata = _nodata_text(plane, grid.meta.nodata.value, decimals)
    # Fifteen digits hide the rounding of the way from the lower corner to the upper one and back.
    top_digits = 14 - math.floor(math.log10(max(abs(geo.y0), geo.x_col * spec.rows)))
    header = {
        "ncols": spec.cols,
        "nrows": spec.rows,
        "xllcorner": geo.x0,
        "yllcorner": round(geo.y0 + spec.rows * geo.y_row, top_digits),
        "cellsize": geo.x_col,
    }
    output.file.write("".join(f"{key} {show_number(value)}\n" for key, value in header.items()).encode())
    output.file.write(f"NODATA_value {nodata}\n".encode())
    if plane[0, 0] == math.inf:
        output.file.write(b" ")  # GDAL takes a line that begins with a letter for part of the header
    write_rows(output.file, plane, b" ", decimals, nodata.encode())


def _nodata_text(plane: Array, preferred: float | None, decimals: int | None) -> str:
    """GDAL picks its type by this value: int32 unless it or a cell has a point, and float64 only if it needs that."""
    nodata = preferred if preferred is not None and math.isfinite(preferred) else -9999
    beyond_int32 = plane[(plane >= 2**31) | (plane < -(2**31))]
    with np.errstate(over="ignore"):
        if beyond_int32.size and all_whole(plane) and (beyond_int32.astype(np.float32) != beyond_int32).any():
            nodata = _BEYOND_FLOAT32
    while (abs(plane - float(nodata)) <= (0 if decimals is None else 0.5 / 10**decimals)).any():
        nodata = -99999 if nodata > -9999 else nodata * 10 - 9  # a real value must not turn into a missing one
    return repr(float(nodata)) if beyond_int32.size else show_number(nodata)
