"""Resizing, with the cell centres and stretched kernels of PyTorch's anti-aliased `interpolate` and of Pillow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property

from poolconv.deferred import Array, DType, np
from poolconv.engine.graph import Context, Step, each_frame
from poolconv.engine.loops.banded import Band, across_block, down_block
from poolconv.engine.missing_and_alpha import Gather, Layer, combine
from poolconv.engine.ops import RowOp, Strip
from poolconv.engine.span import Pair
from poolconv.model.blocks import cast, stacked, unstacked
from poolconv.model.spec import Spec


def _cubic(x: Array) -> Array:
    return np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)


# Each method's radius and its weight at a distance.
METHODS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "linear": (1, lambda x: 1 - x),
    "cubic": (2, _cubic),
    "lanczos": (3, lambda x: np.sinc(x) * np.sinc(x / 3)),
    "nearest": (0, lambda x: x * 0 + 1),
}
_LONGEST_FLOAT32_SUM = 256  # taps; a longer one would drift past 1e-5
_LARGEST_OVERSHOOT = 0.8  # of the value range, from negative lobes along both axes


class _Taps:
    """For each result cell along one axis, the input cells that it takes and their weights."""

    def __init__(self, length: int, results: int, method: str, dtype: DType) -> None:
        self.length, self.results, self.method = length, results, method
        self.scale = length / results
        self.radius = METHODS[method][0] * max(self.scale, 1) if length != results else 0
        self.extent = min(max(math.ceil(2 * self.radius), 1), length)
        self.dtype = np.dtype(np.float64) if self.extent > _LONGEST_FLOAT32_SUM else dtype

    @cached_property
    def table(self) -> tuple[Array, Array]:
        """Each result's first cell, and its weights from there on."""
        doubled = (2 * np.arange(self.results) + 1) * self.length  # whole numbers keep ties exact
        if not self.radius:
            return doubled // (2 * self.results), np.ones((self.results, 1))
        centres = doubled / (2 * self.results)
        firsts = np.floor(centres - self.radius + 0.5).astype(int).clip(0, self.length - self.extent)
        radius, weigh = METHODS[self.method]
        distances = np.abs((firsts + 0.5 - centres)[:, None] + np.arange(self.extent)) / max(self.scale, 1)
        weights = np.where(distances < radius, weigh(distances), 0)
        return firsts, weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def whole_band(self) -> Band:
        return Band(*self.table, self.dtype)

    def band(self, strip: Strip) -> Band:
        """For a block that starts at the first cell that the strip needs; a batch has all rows."""
        firsts, weights = (part[strip.start : strip.stop] for part in self.table)
        return Band(firsts - (firsts[0] if strip.frames == 1 else 0), weights, self.dtype)

    def needs(self, start: int, stop: int) -> Pair:
        firsts = self.table[0]
        return int(firsts[start]), int(firsts[stop - 1]) + self.extent


class _Resampling(Gather):
    linear_mean = True
    absent = 0

    def __init__(self, rows: _Taps, cols: _Taps, block: Array, strip: Strip, finite: bool) -> None:
        self.rows, self.cols = rows.band(strip), cols.whole_band
        self.block, self.frames, self.finite = block, strip.frames, finite

    def reduce(self, layer: Layer, weights: bool = False) -> Array:
        values = unstacked(cast(layer(self.block), self.rows.dtype), self.frames)
        return stacked(across_block(self.cols, down_block(self.rows, values, self.finite), self.finite))

    def largest(self, layer: Layer, empty: float = 0) -> Array:
        return self._merged(layer(self.block), np.maximum)

    def reach(self, colours: int) -> tuple[Array, Array]:
        """How far each result could lie from the cells under it, were none of them missing or clear."""
        low, high = (self._merged(self.block[..., :colours], merge) for merge in (np.fmin, np.fmax))
        overshoot = np.nan_to_num((high - low) * _LARGEST_OVERSHOOT, posinf=np.inf)
        return np.fmax(low - overshoot, -np.inf), np.fmin(high + overshoot, np.inf)

    def picked(self) -> Array:
        every = np.arange(self.frames)[:, None] * (len(self.block) // self.frames) + self.rows.firsts
        return self.block[every.reshape(-1)].take(self.cols.firsts, axis=1)

    def _merged(self, block: Array, merge: np.ufunc) -> Array:
        """Over the cells that have a weight. The heaviest stands in for those that have none."""
        values = unstacked(block, self.frames)
        for axis, band in ((1, self.rows), (2, self.cols)):
            taps = np.where(band.weights == 0, band.weights.argmax(axis=1, keepdims=True), np.arange(band.taps))
            values = merge.reduce(values.take(band.firsts[:, None] + taps, axis=axis), axis=axis + 1)
        return stacked(values)


def resampled(size: Callable[[Spec], Pair], method: str) -> Step:
    def op(given: Spec, context: Context) -> RowOp:
        height, width = size(given)
        rows, cols = _Taps(given.rows, height, method, given.work), _Taps(given.cols, width, method, given.work)
        rows.dtype = cols.dtype = np.result_type(rows.dtype, cols.dtype)
        bounds = given.bounds
        if bounds and method in ("cubic", "lanczos"):
            overshoot = (bounds[1] - bounds[0]) * _LARGEST_OVERSHOOT
            bounds = (bounds[0] - overshoot, bounds[1] + overshoot)
        place = given.place._replace(
            rows=given.place.rows.then(0, rows.scale, rows.extent),
            cols=given.place.cols.then(0, cols.scale, cols.extent),
        )
        result = (given if method == "nearest" else given._replace(bounds=bounds).averaged())._replace(
            rows=height, cols=width, place=place
        )

        def apply(blocks: Sequence[Array], strip: Strip) -> Array:
            gather = _Resampling(rows, cols, blocks[0], strip, finite=bool(given.bounds and not given.gaps))
            if method == "nearest":
                return gather.picked()
            values = combine(gather, given, result, context.missing)
            if method != "linear" and (given.alpha or gather.skipping):
                # Where the cells that count have weights that all but cancel, their mean could be anything.
                colours = values[..., : given.colours]
                np.clip(colours, *(bounds or gather.reach(given.colours)), out=colours)
            return values

        return RowOp(result, apply, rows.needs, rows.scale, rows.extent)

    return each_frame(op)
