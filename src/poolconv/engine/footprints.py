"""Windows that are not solid."""

from __future__ import annotations

import math
from collections.abc import Sequence

from poolconv.deferred import Array, np
from poolconv.engine.window import Fit

SHAPES = ("square", "disk", "cross")


def footprint(shape: str, fit: Fit, narrowed: Fit | None = None, mirrored: bool = False) -> Array | None:
    """Which cells of a window count, indexed (frame, row, column), unless all do. Of a `narrowed` one, the middle."""
    if shape == "square":
        return None
    kept = narrowed or fit
    axes = []
    for asked, own in zip((fit.depth, *fit.spans), (kept.depth, *kept.spans), strict=True):
        cells = np.arange(own.size) + asked.before - own.before
        axes.append((asked.size, asked.size - 1 - cells if mirrored else cells))
    return _footprint(shape, axes)


def _footprint(shape: str, axes: Sequence[tuple[int, Array]]) -> Array:
    """Each axis has the shape's size, and the cells that are wanted."""
    sizes, places = [size for size, _ in axes], np.ix_(*(cells for _, cells in axes))
    if shape == "cross":
        *others, last = ((place != size // 2).astype(np.int8) for place, size in zip(places, sizes, strict=True))
        return last <= 1 - sum(others)
    # In half cells, so that the test is exact. Odd sizes reach the outer cells' centres, even ones their edges.
    widths = [max(size - size % 2, 1) for size in sizes]
    scale = math.lcm(*widths)
    *others, last = (
        ((2.0 * place - size + 1) * (scale // width)) ** 2
        for place, size, width in zip(places, sizes, widths, strict=True)
    )
    return last <= float(scale) ** 2 - sum(others)


def repeats(shape: str, fit: Fit) -> Array | None:
    """For a flat window that is far larger than the grid: how often it meets each cell of the narrowed one."""
    if fit.border == "absent" or fit.depth.size > 1 or 4 * fit.narrowed().area > fit.area:
        return None
    cells = footprint(shape, fit)
    if cells is None:
        return np.outer(*(span.fold(np.ones(span.size, int), fit.border) for span in fit.spans))
    return fit.fold(cells[0])
