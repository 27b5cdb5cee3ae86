"""Sliding a merge (max, min, add...) over windows. Doubling makes the cost grow with the logarithm of the window,
and unlike a running sum it lets no cell affect a window that does not hold it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from poolconv.deferred import Array, DType, np
from poolconv.engine.span import Span
from poolconv.engine.window import Fit
from poolconv.model.blocks import every_nth_column

Merge = Callable[..., Any]

LONGEST_CHAIN = 64  # float32 can add this many numbers one after another and still be right to 1e-5


def slide(values: Any, length: int, axis: int, span: Span, merge: Merge) -> Any:
    """Merge each window along one axis of `length` cells. `values` is anything that slices like a block."""

    def cut(level: Any, start: int, stop: int, step: int = 1) -> Any:
        return level[(slice(None),) * axis + (slice(start, stop, step),)]

    def tap(level: Any, offset: int) -> Any:
        return cut(level, offset, offset + last_start + 1, span.stride)

    last_start = length - span.extent
    parts, offset, width, remaining = [], 0, span.dilation, span.size
    while remaining > min(max(3, 2 * span.stride), LONGEST_CHAIN):
        if remaining % 2:
            parts.append(tap(values, offset))
            offset += width
        values = merge(cut(values, 0, length - width), cut(values, width, length))
        length, width, remaining = length - width, 2 * width, remaining // 2
    parts += [tap(values, offset + index * width) for index in range(remaining)]
    result = reduce(merge, parts[:2])
    for part in parts[2:]:
        result = merge(result, part, out=result) if isinstance(merge, np.ufunc) else merge(result, part)
    return result


def slide_block(block: Array, fit: Fit, merge: Any, dtype: DType | None = None) -> Array:
    """Rows first, since they are contiguous at any stride and leave less for the columns. A ufunc may be given a
    `dtype` to work in."""
    rows, cols = fit.spans
    pairwise = partial(merge, dtype=dtype, casting="unsafe") if dtype else merge  # the plan shows that they fit
    if isinstance(merge, np.ufunc) and 3 < rows.size <= 2 * rows.stride and block.shape[1] > 1:
        windows = np.lib.stride_tricks.sliding_window_view(block, rows.extent, axis=0)
        long_sum = merge is np.add and block.dtype == np.float32 and rows.size > LONGEST_CHAIN
        wide = np.float64 if long_sum else dtype or block.dtype
        block = merge.reduce(windows[:: rows.stride, ..., :: rows.dilation], axis=3, dtype=wide)
    else:
        block = slide(block, block.shape[0], 0, rows, pairwise)
    return every_nth_column(slide(block, block.shape[1], 1, cols._replace(stride=1), pairwise), cols.stride)


def slide_footprint(block: Array, footprint: Array, merge: Merge) -> Array:
    """For max and min over a shape whose every row is one run of cells: a pass a row, not a pass a cell."""
    rows, cols = (block.shape[axis] - footprint.shape[axis] + 1 for axis in (0, 1))
    widths, firsts = footprint.sum(axis=1), footprint.argmax(axis=1)
    runs, width, result = block, 1, None
    for row in np.argsort(widths, kind="stable"):
        while width < widths[row]:
            shift = min(width, widths[row] - width)
            runs, width = merge(runs[:, :-shift], runs[:, shift:]), width + shift
        if widths[row]:
            part = runs[row : row + rows, firsts[row] : firsts[row] + cols]
            result = part if result is None else merge(result, part)
    assert result is not None
    return result


def slide_extreme(blocks: Sequence[Array], fit: Fit, footprint: Array | None, merge: Any) -> Array:
    """The max or min of each window, from a block for each of its frames."""
    if footprint is None:
        return slide_block(reduce(merge, blocks), fit, merge)
    layers = zip(blocks, footprint, strict=True)
    return reduce(merge, (slide_footprint(block, layer, merge) for block, layer in layers if layer.any()))
