"""Text that reports share."""

from __future__ import annotations

from collections.abc import Sequence

from poolconv.errors import counted, printable
from poolconv.model.grid import Grid


def aligned(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def shape_text(grid: Grid, size: str = "") -> str:
    spec = grid.spec
    parts = [size or f"{spec.rows}x{spec.cols}"]
    if spec.colours > 1 or spec.alpha:
        parts.append(counted(spec.colours, "channel") + " + alpha" * spec.alpha)
    if len(grid.frames) > 1:
        named = [f"{axis.length} {axis.name}" for axis in grid.axes if axis.length > 1]
        parts.append(counted(len(grid.frames), "frame") + (f" ({' x '.join(named)})" if len(named) > 1 else ""))
    return ", ".join(parts)
