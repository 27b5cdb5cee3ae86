"""What the rows of a text grid are: one matrix, blocks that are frames, or points. Unless the user or the file says,
rows that look like blocks or points are refused."""

from __future__ import annotations

from poolconv.deferred import Array, np
from poolconv.errors import DataError, counted
from poolconv.formats.text.faults import READ_AS_BLOCKS
from poolconv.formats.text.lattice import FEWEST_PLAIN_POINTS, lattice_size
from poolconv.formats.text.marks import Appearance
from poolconv.formats.text.table import Table
from poolconv.model.grid import Grid
from poolconv.settings import Settings

_AS_MATRIX = "--read matrix takes the rows as they stand"


def arrange(table: Table, appearance: Appearance, settings: Settings, is_own: bool) -> Grid:
    layout = "matrix" if table.blocks != (1, 1) else settings.read
    notes = table.notes
    if not (layout or is_own or settings.shape):
        _refuse_points(table)
        _refuse_blocks(table)
        notes = notes + _note_on_axes(table)
    if layout == "xyz":
        from poolconv.formats.text import points

        grid = points.read(table, settings)
    elif layout == "blocks":
        grid = _as_blocks(table, appearance, settings)
    else:
        grid = appearance.grid(shaped(table.exact(), table.blocks, settings.shape), "chw")
    return grid._replace(meta=grid.meta.with_origin(array_axes=2).assuming(*notes))


def shaped(values: Array, blocks: tuple[int, int], shape: tuple[int, int] | None) -> Array:
    """Indexed (frame, channel, row, column)."""
    each = values.size // (blocks[0] * blocks[1])
    if shape and each != shape[0] * shape[1]:
        raise DataError(
            f"it has {counted(each, 'number')}, but the shape {shape[0]}x{shape[1]} needs {shape[0] * shape[1]:,}",
            f"if it holds several grids, {READ_AS_BLOCKS}" if each % (shape[0] * shape[1]) == 0 else "",
        )
    return values.reshape(*blocks, *(shape or (-1, values.shape[1])))


def _refuse_points(table: Table) -> None:
    """A lattice with only two lines a side may be chance, unless blank lines split the rows into its scans."""
    rows, gaps = table.floats, table.gaps
    if len(rows) < FEWEST_PLAIN_POINTS and len(gaps.cells) < 3:
        return
    size = lattice_size(rows)
    if size and min(size) < 3:
        scans = set((gaps.sizes(gaps.blank > 0) // table.width).tolist())
        size = size if min(size) == 2 and len(scans) == 1 and scans.pop() in size else None
    if size:
        raise DataError(
            f"its first two columns list the points of a lattice, {size[0]:,} in x by {size[1]:,} in y",
            f"--read xyz puts the other columns on that lattice; {_AS_MATRIX}",
        )


def _refuse_blocks(table: Table) -> None:
    gaps, width = table.gaps, table.width
    if len(gaps.cells) < 3:
        return
    splits = gaps.are_wide
    heights = gaps.sizes(splits) // width
    # The last block may be short, as when a simulation is still running.
    if len(heights) < 2 or heights[:-1].min() < 2 or (len(heights) == 2 and heights[-1] < 2):
        splits = gaps.blank > 0
        heights = gaps.sizes(splits) // width
        if len(heights) < 3 or heights[0] < 2 or (heights[:-1] != heights[0]).any() or heights[-1] > heights[0]:
            return
    hint = f"{READ_AS_BLOCKS}; {_AS_MATRIX}"
    if width > 2:
        hint += "; --read xyz takes them for x y z points"
    raise DataError(f"line {table.line_of(heights[0])} begins the second of {len(heights):,} blocks of rows", hint)


def _as_blocks(table: Table, appearance: Appearance, settings: Settings) -> Grid:
    gaps, values = table.gaps, table.exact()
    # A stray comment or blank line must not split a block, so the widest kind of gap that gives equal blocks wins.
    kinds = [gaps.blank > 1, gaps.are_wide, gaps.blank > 0, gaps.worded > 0, gaps.blank + gaps.worded > 0]
    ways = [gaps.sizes(splits) for splits in kinds if splits[1:-1].any()] or [np.array([values.size])]
    sizes = next((sizes for sizes in ways if (sizes == sizes[0]).all()), ways[0])
    if (sizes == sizes[0]).all():
        return appearance.grid(shaped(values, (len(sizes), 1), settings.shape), "chw")
    # Unequal blocks are a mistake or an unfinished file, but --frame may pick equal ones among them.
    starts = (np.cumsum(sizes) - sizes) // values.shape[1]
    first, last = (settings.frame,) * 2 if isinstance(settings.frame, int) else settings.frame or (1, len(sizes))
    for index in range(first, min(last, len(sizes))):
        if sizes[index] != sizes[first - 1]:
            line = gaps.line[np.searchsorted(gaps.cells, starts[index] * values.shape[1])]
            unit, size = ("number", 1) if settings.shape else ("row", values.shape[1])
            raise DataError(
                f"line {line}: block {index + 1} has {counted(sizes[index] // size, unit)}, "
                f"but block {first} has {sizes[first - 1] // size:,}",
                f"pick blocks of one height, as with --frame {first}" + (f"-{index}" if index > first else ""),
            )
    blocks = [shaped(block, (1, 1), settings.shape) for block in np.split(values, starts[1:])]
    return Grid([appearance.grid(block, "chw").frames[0] for block in blocks])


def _note_on_axes(table: Table) -> list[str]:
    """gnuplot's nonuniform matrix has the number of columns in its corner, x beside it and y below it."""
    rows = table.floats
    if rows[0, 0] != rows.shape[1] - 1 or len(rows) < 3 or rows.shape[1] < 4:
        return []
    with np.errstate(all="ignore"):
        x_steps, y_steps = np.diff(rows[0]), np.diff(rows[1:, 0])
    if x_steps[0] == x_steps[1] and rows[1, 0] - rows[0, 0] == y_steps[0]:
        return []  # the corner is just one more cell of a ramp
    if not all((steps > 0).all() or (steps < 0).all() for steps in (x_steps[1:], y_steps)):
        return []
    return [
        "its first row and column were read as data, but may be the axes of gnuplot's nonuniform matrix; "
        f"--skip-rows {table.line_of(0)} --skip-cols 1 leaves them out"
    ]
