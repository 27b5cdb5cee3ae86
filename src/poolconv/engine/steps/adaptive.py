"""Pooling to a given size, over PyTorch's bins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from poolconv.deferred import Array, np
from poolconv.engine.accumulation import Accumulation, Request, merged_type
from poolconv.engine.graph import Context, Step, each_frame
from poolconv.engine.ops import Strip, WholeOp
from poolconv.engine.span import Pair
from poolconv.errors import blame
from poolconv.model.blocks import cast, empty_planes, planar, stacked, unstacked
from poolconv.model.frames import Frame, rows_of
from poolconv.model.spec import Change, Spec, check_cells
from poolconv.runtime.strips import map_strips

_FEW_BINS = 16


def adaptive(size: Pair, how: str) -> Step:
    def op(given: Spec, context: Context) -> WholeOp:
        rows, cols = (
            track.then(0, length / count, -(-length // count) + (length % count > 0 and count % length > 0))
            for track, length, count in zip(given.place[:2], given.shape[:2], size, strict=True)
        )
        result = given.averaged() if how == "mean" else given.changed(Change.BLENDED)
        result = result._replace(rows=size[0], cols=size[1], place=given.place._replace(rows=rows, cols=cols))
        check_cells(result.cells, context.max_held, "the result")

        def pooled(source: Frame | Array, frames: int = 1) -> Array:
            return _Bins(given, how, size, source, frames, context.stage).computed(result, context.missing)

        def for_batch(blocks: Sequence[Array], strip: Strip) -> Array:
            return pooled(blocks[0], strip.frames)

        # NumPy adds up a lone line of cells in another order than several side by side.
        same_order = max(size) <= _FEW_BINS or min(size[0], given.cols) > 1
        return WholeOp(result, lambda frames: rows_of(pooled(next(frames))), for_batch if same_order else None)

    return each_frame(op)


class _Bins(Accumulation):
    def __init__(self, given: Spec, how: str, size: Pair, source: Frame | Array, frames: int, stage: str) -> None:
        """The `source` is a frame, or a batch of so many `frames`."""
        super().__init__(given, how)
        self.source, self.frames, self.stage = source, frames, stage
        self.rows, self.cols = _bin_edges(given.rows, size[0]), _bin_edges(given.cols, size[1])

    def sweep(self, requests: Sequence[Request]) -> list[Any]:
        def partial_bins(block: Array, start: int) -> tuple[int, list[Array]]:
            tops, bottoms = self.rows.T
            height = len(block) // self.frames
            first, last = np.searchsorted(bottoms, start, "right"), np.searchsorted(tops, start + height)
            edges = (self.rows[first:last] - start).clip(0, height)
            return int(first), [self._pooled(layer(block), edges, merge) for layer, merge in requests]

        if not isinstance(self.source, Frame):
            return partial_bins(self.source, 0)[1]
        results: list[Array] = []
        done = 0
        for first, found in map_strips(self.source, partial_bins):
            results = results or [empty_planes((len(self.rows), *bins.shape[1:]), bins.dtype) for bins in found]
            for result, bins, (_, merge) in zip(results, found, requests, strict=True):
                merge(result[first:done], bins[: done - first], out=result[first:done])
                result[done : first + len(bins)] = bins[done - first :]
            done = first + len(found[0])
        return results

    def _pooled(self, values: Array, rows: Array, merge: Any) -> Array:
        if merge is np.add and values.itemsize == 8:
            with blame(self.stage):
                values = cast(values, np.float64)
        lines = _merge_bins(unstacked(values, self.frames).swapaxes(0, 1), rows, merge)
        bins = _merge_bins(np.ascontiguousarray(lines.transpose(1, 2, 3, 0)).swapaxes(0, 1), self.cols, merge)
        return planar(stacked(bins.transpose(1, 3, 0, 2)), merged_type(values, merge))

    def complete(self, total: Array) -> Array:
        if not self.linear_mean:
            return total
        return total / np.tile(np.diff(self.rows) * np.diff(self.cols).T, (self.frames, 1))[..., None]


def _bin_edges(length: int, count: int) -> Array:
    """PyTorch's bins: from the floor of i * length / count to the ceiling of (i + 1) * length / count."""
    marks = np.arange(count + 1) * length
    return np.stack([marks[:-1] // count, -(-marks[1:] // count)], axis=1)


def _merge_bins(values: Array, edges: Array, merge: Any) -> Array:
    """Merge the runs that `edges` give along the first axis, looping over whichever are fewer: runs, or lengths."""
    starts, lengths = edges[:, 0], edges[:, 1] - edges[:, 0]
    dtype = _partial_type(values, merge)
    result = np.empty_like(values, dtype, shape=(len(edges), *values.shape[1:]))
    if len(edges) <= _FEW_BINS:
        for merged, (start, stop) in zip(result, edges, strict=True):
            merge.reduce(values[start:stop], axis=0, dtype=dtype, out=merged)
    else:
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            result[alike] = merge.reduce(values[starts[alike] + np.arange(length)[:, None]], axis=0, dtype=dtype)
    return result


def _partial_type(part: Array, merge: Any) -> Any:
    """Sums of a few narrow integers are exact, and faster, in 32 bits."""
    narrow = merge is np.add and part.dtype.kind != "f" and part.itemsize <= 2 and len(part) < 2**15
    return np.int32 if narrow else merged_type(part, merge)
