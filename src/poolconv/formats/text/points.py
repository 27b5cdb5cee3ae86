"""Point lists: a line for each cell, with the x and y of its centre and then its values."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice

from poolconv.deferred import Array, np
from poolconv.errors import DataError, counted
from poolconv.formats.arrays import from_array
from poolconv.formats.saving import Output
from poolconv.formats.text.lattice import Ticks, ticks_of
from poolconv.formats.text.numerals import printed_rows
from poolconv.formats.text.table import Table
from poolconv.formats.text.write import NOT_FINITE, position_or_index
from poolconv.model.blocks import cast
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, Position
from poolconv.model.placement import Geo
from poolconv.model.spec import check_cells
from poolconv.runtime.strips import collect
from poolconv.settings import Settings
from poolconv.value_kinds import show_number

_SPARSEST = 20  # cells for each point, beyond which unevenly spaced points are taken to be scattered
_BYTES_THAT_GDAL_CHECKS = 1024
_POINTS_AT_ONCE = 1 << 15


def read(table: Table, settings: Settings) -> Grid:
    width = table.width
    if width < 3:
        raise DataError(
            f"line {table.line_of(0)} has {counted(width, 'cell')}, but a point needs x, y and a value",
            "--read matrix takes the rows as they stand",
        )
    rows = _rows_with_points(table)
    x, y = ticks_of(table.floats[rows, 0]), ticks_of(table.floats[rows, 1])
    is_even = x.step is not None and y.step is not None
    if not is_even and x.length * y.length > _SPARSEST * len(rows):
        raise DataError(
            f"its {len(rows):,} points are scattered, with {x.length:,} values of x and {y.length:,} of y",
            "put them on a lattice first, as gdal_grid does; --read matrix takes the rows as they stand",
        )
    check_cells(x.length * y.length * (width - 2), settings.max_cells, "the lattice of its points")
    frames, places = _places(table, rows, (y.length - 1 - y.lines) * x.length + x.lines, x.length * y.length)
    size = frames * x.length * y.length
    if frames > 1:
        check_cells(size * (width - 2), settings.max_cells, "the lattice of its points")
    values = table.with_columns(np.arange(width) > 1).exact()[rows]
    notes = [] if is_even else ["its points are unevenly spaced, so their position was dropped"]
    if size > len(rows):
        values = cast(values[None], np.float64)[0]
        notes.append(f"it has {len(rows):,} of its lattice's {size:,} points; the others were read as missing")
    cells = np.full((size, width - 2), np.nan) if size > len(rows) else np.empty_like(values)
    cells[places] = values
    grid = from_array(cells.reshape(frames, y.length, x.length, -1), "hwc")
    meta = Meta(position=_position(x, y) if is_even else None)
    return grid._replace(meta=meta.with_origin(extension="xyz").assuming(*notes))


def _rows_with_points(table: Table) -> Array:
    """A row in which everything is missing, as gnuplot marks an undefined point, is only an absent point."""
    placed = np.isfinite(table.floats[:, 0]) & np.isfinite(table.floats[:, 1])
    others = np.flatnonzero(~placed)
    lost = others[~np.isnan(table.floats[others]).all(1)]
    if len(lost) or not placed.any():
        raise DataError(f"line {table.line_of(int(lost[0]) if len(lost) else 0)}: a point needs a finite x and y")
    return np.flatnonzero(placed)


def _places(table: Table, rows: Array, places: Array, size: int) -> tuple[int, Array]:
    """The number of frames, and each point's place in them. Points may recur only as whole data sets, as the steps of
    a simulation do, and each of those is a frame."""
    if (repeat := _first_repeat(places)) is None:
        return 1, places
    gaps, points = table.gaps, len(np.unique(places))
    for splits in (gaps.blank > 1, gaps.are_wide):
        lengths = gaps.sizes(splits) // table.width  # with the rows that are marked undefined
        if len(lengths) > 1 and lengths.min() >= points:
            in_frames = places + size * np.searchsorted(np.cumsum(lengths), rows, "right")
            if (within_a_set := _first_repeat(in_frames)) is None:
                return len(lengths), in_frames
            places, repeat = in_frames, within_a_set
            break
    first, again = rows[np.argmax(places == places[repeat])], rows[repeat]
    x, y = map(show_number, table.floats[again, :2])
    raise DataError(
        f"line {table.line_of(again)}: the point {x}, {y} is repeated from line {table.line_of(first)}",
        "a lattice has each point once; data sets between two blank lines are frames only if each lists all the points",
    )


def _first_repeat(places: Array) -> int | None:
    order = np.argsort(places, kind="stable")
    repeats = order[1:][np.diff(places[order]) == 0]
    return int(repeats.min()) if len(repeats) else None


def _position(x: Ticks, y: Ticks) -> Position:
    width, height = x.step or y.step or 1, y.step or x.step or 1
    if math.isclose(width, height, rel_tol=1e-9):
        height = width
    return Position(Geo(x.first - width / 2, width, 0, y.first + (y.length - 0.5) * height, 0, -height))


def write(grid: Grid, output: Output) -> None:
    """GDAL does not recognise a list with nan near its start, unless it has a header, at which gnuplot stumbles. Both
    take absent points, so the missing ones are then left out, provided that the lattice still shows."""
    geo, values, decimals = position_or_index(grid, output), collect(grid.frames[0]), output.settings.decimals
    wanted = np.ones(values.shape[:2], bool)
    if _has_early_word(_scans(geo, values, wanted, decimals)):
        present = np.asarray(~np.isnan(values).all(2))
        first = int(present[0].argmax())  # GDAL takes its step from the first two points
        shows = present.any(0).all() and present.any(1).all() and present[0, first : first + 2].sum() == 2
        if shows and not _has_early_word(_scans(geo, values, present, decimals)):
            wanted = present
        else:
            output.file.write(b"x y z\n")
    output.file.writelines(_scans(geo, values, wanted, decimals))


def _has_early_word(scans: Iterator[bytes]) -> bool:
    start = b""
    while len(start) < _BYTES_THAT_GDAL_CHECKS and (scan := next(scans, b"")):
        start += scan
    return any(word in start[: _BYTES_THAT_GDAL_CHECKS + 2] for word in (b"nan", b"inf"))


def _scans(geo: Geo, values: Array, wanted: Array, decimals: int | None) -> Iterator[bytes]:
    """The lines of each row, after a blank one from the second row on."""
    rows, cols, _ = values.shape
    height = max(_POINTS_AT_ONCE // cols, 1)
    for start in range(0, rows, height):
        part = wanted[start : start + height]
        row, col = np.nonzero(part)
        x = _centres(geo.x0, col + 0.5, geo.x_col, row + start + 0.5, geo.x_row, rows + cols)
        y = _centres(geo.y0, col + 0.5, geo.y_col, row + start + 0.5, geo.y_row, rows + cols)
        places, cells = _lines(np.stack([x, y], 1), None), _lines(values[row + start, col], decimals)
        lines = map(b" ".join, zip(places, cells, strict=True))
        for index, count in enumerate(part.sum(1).tolist(), start):
            yield (b"\n" if index else b"") + b"\n".join(islice(lines, count)) + b"\n"


def _centres(origin: float, col: Array, per_col: float, row: Array, per_row: float, count: int) -> Array:
    """Fourteen digits hide the rounding of the way from the centres to a corner and back."""
    largest = abs(origin) + count * (abs(per_col) + abs(per_row))
    return np.round(origin + col * per_col + row * per_row, 13 - math.floor(math.log10(largest or 1)))


def _lines(table: Array, decimals: int | None) -> Iterator[bytes]:
    for text in printed_rows(table, b" ", decimals, NOT_FINITE):
        yield from text.splitlines()
