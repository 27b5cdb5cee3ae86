"""Sliding a merge (max, min, add...) over windows. Doubling makes the cost grow with the logarithm of the window,
and unlike a running sum it lets no cell affect a window that does not hold it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from typing import Any

from poolconv.deferred import Array, DType, np
from poolconv.engine.span import Span
from poolconv.engine.window import Fit
from poolconv.model.blocks import every_nth_column

Merge = Callable[..., Any]

LONGEST_CHAIN = 64  # float32 can add this many numbers one after another and still be right to 1e-5


def _may_overlap(merge: Merge) -> bool:
    """Whether a cell may be merged twice, so that fewer and longer runs can cover a window."""
    return merge in (np.maximum, np.minimum)


def slide(values: Any, length: int, axis: int, span: Span, merge: Merge) -> Any:
    """Merge each window along one axis of `length` cells. `values` is anything that slices like a block."""

    def cut(level: Any, start: int, stop: int, step: int = 1) -> Any:
        return level[(slice(None),) * axis + (slice(start, stop, step),)]

    def tap(level: Any, offset: int) -> Any:
        return cut(level, offset, offset + last_start + 1, span.stride)

    last_start, overlaps = length - span.extent, _may_overlap(merge)

    def parts(level: Any, length: int) -> Iterator[Any]:
        offset, width, remaining = 0, span.dilation, span.size
        while remaining > min(max(3, 2 * span.stride), LONGEST_CHAIN):
            if remaining % 2 and not overlaps:
                yield tap(level, offset)
                offset += width
            level = merge(cut(level, 0, length - width), cut(level, width, length))
            length, width, remaining = length - width, 2 * width, (remaining + overlaps) // 2
        last = span.size * span.dilation - width
        yield from (tap(level, min(offset + index * width, last)) for index in range(remaining))

    rest = parts(values, length)  # one at a time, so that few levels are in the cache at once
    result = reduce(merge, islice(rest, 2))
    for part in rest:
        result = merge(result, part, out=result) if isinstance(merge, np.ufunc) else merge(result, part)
    return result


def slide_block(block: Array, fit: Fit, merge: Any, dtype: DType | None = None) -> Array:
    """Rows first, since they are contiguous at any stride and leave less for the columns. A ufunc may be given a
    `dtype` to work in."""
    rows, cols = fit.spans
    pairwise = partial(merge, dtype=dtype, casting="unsafe") if dtype else merge  # the plan shows that they fit
    if isinstance(merge, np.ufunc) and 3 < rows.size <= 2 * rows.stride and block.shape[1] > 1:
        long_sum = merge is np.add and block.dtype == np.float32 and rows.size > LONGEST_CHAIN
        wide = np.float64 if long_sum else dtype or block.dtype
        block = merge.reduce(rows.windows(block, 0), axis=3, dtype=wide)
    else:
        block = slide(block, block.shape[0], 0, rows, pairwise)
    return every_nth_column(slide(block, block.shape[1], 1, cols._replace(stride=1), pairwise), cols.stride)


def runs_under(frames: Sequence[Any], shape: Sequence[int], footprint: Array, merge: Merge) -> Iterator[Any]:
    """For a footprint whose every row is one run of cells: each row's merged run, for every window. That takes a pass
    a row, not a pass a cell."""
    rows, cols = (shape[axis] - footprint.shape[axis + 1] + 1 for axis in (0, 1))
    for values, layer in zip(frames, footprint, strict=True):
        widths, firsts = layer.sum(axis=1).tolist(), layer.argmax(axis=1).tolist()
        runs, width = values, 1
        for row in sorted(range(len(layer)), key=widths.__getitem__):
            while width < widths[row]:
                more = min(width, widths[row] - width)
                if _may_overlap(merge) or more == width:
                    runs = merge(runs[:, :-more], runs[:, more:])
                else:
                    added = slide(values[:, width:], shape[1] - width, 1, Span(0, 0, more), merge)
                    runs = merge(runs[:, :-more], added)
                width += more
            if widths[row]:
                yield runs[row : row + rows, firsts[row] : firsts[row] + cols]


def slide_extreme(blocks: Sequence[Array], fit: Fit, footprint: Array | None, merge: Any) -> Array:
    """The max or min of each window, from a block for each of its frames."""
    if footprint is None:
        return slide_block(reduce(merge, blocks), fit, merge)
    return reduce(merge, runs_under(blocks, blocks[0].shape, footprint, merge))
