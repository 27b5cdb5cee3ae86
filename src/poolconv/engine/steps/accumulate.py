"""Pools over sets that can be too large for a strip: the bins of an adaptive pool, and the frames of a stack."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

from poolconv.deferred import Array, np
from poolconv.engine.graph import Context, Step, derived
from poolconv.engine.loops.reducers import beaten_by_all, is_wide_integer, summed
from poolconv.engine.missing_and_alpha import Gather, Layer, combine
from poolconv.engine.steps.windowed import check_exact_sum
from poolconv.engine.window import Pair
from poolconv.errors import blame
from poolconv.model.blocks import cast, empty_like, empty_planes
from poolconv.model.grid import Frame, Grid, Rows, rows_of
from poolconv.model.spec import Spec, check_cells
from poolconv.runtime.strips import map_strips

_FEW_BINS = 16


class _Accumulation(Gather):
    """Reads its input once for each layer, a strip at a time, and holds only the result."""

    def __init__(self, frames: Sequence[Frame], how: str, context: Context) -> None:
        self.frames, self.given, self.how, self.context = frames, frames[0].spec, how, context
        self.averages = how == "mean"
        self.adds = how in ("mean", "sum")
        self.absent = 0 if self.adds else beaten_by_all(self.given.dtype, how == "max")

    def accumulate(self, layer: Layer, merge: Any) -> Array:
        raise NotImplementedError

    def reduce(self, layer: Layer, weights: bool = False) -> Array:
        return self.accumulate(layer, np.add if self.adds else np.maximum if self.how == "max" else np.minimum)

    def largest(self, layer: Layer, empty: float = 0) -> Array:
        return self.accumulate(layer, np.maximum)

    def computed(self, result: Spec) -> Rows:
        with np.errstate(all="ignore"):
            return rows_of(combine(self, self.given, result, self.context.missing))


class _Bins(_Accumulation):
    def __init__(self, frame: Frame, how: str, size: Pair, context: Context) -> None:
        super().__init__([frame], how, context)
        self.rows, self.cols = _bin_edges(frame.spec.rows, size[0]), _bin_edges(frame.spec.cols, size[1])

    def accumulate(self, layer: Layer, merge: Any) -> Array:
        tops, bottoms = self.rows.T

        def partial_bins(block: Array, start: int) -> tuple[int, Array]:
            values = layer(block)
            if merge is np.add and values.itemsize == 8:
                with blame(self.context.stage):
                    values = cast(values, np.float64)
            first, last = np.searchsorted(bottoms, start, "right"), np.searchsorted(tops, start + len(block))
            lines = _merge_bins(values, (self.rows[first:last] - start).clip(0, len(block)), merge)
            bins = _merge_bins(np.ascontiguousarray(lines.transpose(1, 2, 0)), self.cols, merge)
            return int(first), bins.transpose(2, 0, 1).astype(_merged_type(values, merge))

        result, done = None, 0
        for first, bins in map_strips(self.frames[0], partial_bins):
            if result is None:
                result = empty_planes((len(self.rows), *bins.shape[1:]), bins.dtype)
            begun = done - first
            merge(result[first:done], bins[:begun], out=result[first:done])
            result[done : first + len(bins)] = bins[begun:]
            done = first + len(bins)
        assert result is not None
        return result

    def finish(self, total: Array) -> Array:
        return total / (np.diff(self.rows) * np.diff(self.cols).T)[..., None] if self.averages else total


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


def _merged_type(values: Array, merge: Any) -> Any:
    return np.float64 if merge is np.add else values.dtype


def _partial_type(part: Array, merge: Any) -> Any:
    """Sums of a few narrow integers are exact, and faster, in 32 bits."""
    narrow = merge is np.add and part.dtype.kind != "f" and part.itemsize <= 2 and len(part) < 2**15
    return np.int32 if narrow else _merged_type(part, merge)


def adaptive(size: Pair, how: str) -> Step:
    def step(frame: Frame, context: Context) -> Frame:
        given = frame.spec
        rows, cols = (
            track.then(0, length / count, -(-length // count) + (length % count > 0 and count % length > 0))
            for track, length, count in zip(given.place[:2], given.shape[:2], size, strict=True)
        )
        result = given.averaged() if how == "mean" else given
        result = result._replace(rows=size[0], cols=size[1], place=given.place._replace(rows=rows, cols=cols))
        check_cells(result.cells, context.max_held, "the result")
        return derived(frame, result, lambda opened: _Bins(opened, how, size, context).computed(result))

    return step


class _Stack(_Accumulation):
    def accumulate(self, layer: Layer, merge: Any) -> Array:
        def derive(block: Array, start: int) -> Array:
            values = layer(block)
            with blame(self.context.stage):
                if merge is np.add and self.how == "sum" and is_wide_integer(self.given):
                    check_exact_sum(values, len(self.frames))
                return cast(values, _merged_type(values, merge))

        def merged(result: Array | None, frame: Frame) -> Array | None:
            fresh, start = result is None, 0
            for values in map_strips(frame, derive):
                if result is None:
                    result = empty_like(values, (frame.spec.rows, *values.shape[1:]), values.dtype)
                part = result[start : start + len(values)]
                if fresh:
                    part[...] = values
                else:
                    merge(part, values, out=part)
                start += len(values)
            return result

        result = reduce(merged, self.frames, None)
        assert result is not None
        return result

    def finish(self, total: Array) -> Array:
        return total / len(self.frames) if self.averages else total


class Projection(NamedTuple):
    """The one step that takes all of a grid's frames: max, min, mean or sum."""

    how: str

    def of(self, grid: Grid, context: Context) -> Frame:
        if len(grid.frames) == 1:
            return grid.frames[0]
        result = grid.uniform("a projection needs them alike")
        if self.how == "mean":
            result = result.averaged()
        elif self.how == "sum":
            result = summed(result, len(grid.frames))
        check_cells(result.cells, context.max_held, "the result")
        return Frame(result, lambda: _Stack(grid.frames, self.how, context).computed(result))
