"""Text that reports share."""

from __future__ import annotations

import math
from collections.abc import Sequence

from poolconv.deferred import DType
from poolconv.errors import counted, printable
from poolconv.model.axes import crossed
from poolconv.model.grid import Grid


def aligned(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def shape_text(grid: Grid, size: str = "") -> str:
    spec = grid.spec
    parts = [size or f"{spec.rows}x{spec.cols}"]
    if spec.colours > 1 or spec.alpha:
        parts.append(counted(spec.colours, "channel") + (" + alpha" if spec.alpha else ""))
    if len(grid.frames) > 1:
        named = [f"{length} {name}" for name, length in crossed(grid.axes).items()]
        parts.append(counted(len(grid.frames), "frame") + (f" ({' x '.join(named)})" if named else ""))
    return ", ".join(parts)


def rough(value: float, digits: int = 4) -> str:
    """A number to read at a glance."""
    if isinstance(value, int):
        return str(value)
    return f"{value + 0:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value + 0:.{digits}g}"


def as_written(value: float, dtype: DType) -> float:
    """A cell's value as a text grid gives it: float32's 0.1 is 0.1, not 0.10000000149."""
    return float(str(dtype.type(value))) if dtype.kind == "f" and not float(value).is_integer() else value


def json_number(value: float) -> float | str | None:
    """As in a JSON grid: null if it is missing, and a word if it is infinite."""
    if not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return int(value) if value % 1 == 0 and abs(value) < 1e16 else value
