"""Resizing, with the cell centres and stretched kernels of PyTorch's anti-aliased `interpolate` and of Pillow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial

from poolconv.deferred import Array, DType, np
from poolconv.engine.graph import Context, Step, each_frame
from poolconv.engine.missing_and_alpha import Gather, Layer, combine
from poolconv.engine.ops import RowOp, Strip
from poolconv.engine.span import Pair
from poolconv.model.blocks import cast, is_interleaved, stacked, unstacked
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

    def __init__(self, length: int, results: int, method: str) -> None:
        self.length, self.results, self.method = length, results, method
        self.scale = length / results
        self.radius = METHODS[method][0] * max(self.scale, 1) if length != results else 0
        self.extent = min(max(math.ceil(2 * self.radius), 1), length)

    @cached_property
    def table(self) -> tuple[Array, Array]:
        doubled = (2 * np.arange(self.results)[:, None] + 1) * self.length  # whole numbers keep ties exact
        if not self.radius:
            return doubled // (2 * self.results), np.ones((self.results, 1))
        centres = doubled / (2 * self.results)
        first = np.floor(centres - self.radius + 0.5).astype(int).clip(0, self.length - self.extent)
        cells = first + np.arange(self.extent)
        radius, weigh = METHODS[self.method]
        distances = np.abs(cells + 0.5 - centres) / max(self.scale, 1)
        weights = np.where(distances < radius, weigh(distances), 0)
        weights /= weights.sum(axis=1, keepdims=True)
        # Taps without weight share the heaviest one's cell, so that a NaN or an infinity reaches no further.
        heaviest = weights.argmax(axis=1, keepdims=True)
        sharing = (weights == 0) | (np.arange(self.extent) == heaviest)
        share = np.take_along_axis(weights, heaviest, 1) / sharing.sum(axis=1, keepdims=True)
        return np.where(sharing, first + heaviest, cells), np.where(sharing, share, weights)

    def needs(self, start: int, stop: int) -> Pair:
        cells = self.table[0][start:stop]
        return int(cells.min()), int(cells.max()) + 1


def _extreme(merge: np.ufunc, taken: Array, weights: Array) -> Array:
    return merge.reduce(taken, axis=2)


class _Resampling(Gather):
    linear_mean = True
    absent = 0

    def __init__(self, rows: _Taps, cols: _Taps, block: Array, strip: Strip, dtype: DType) -> None:
        cells, weights = (part[strip.start : strip.stop] for part in rows.table)
        self.tables = ((cells - (cells.min() if strip.frames == 1 else 0), weights), cols.table)
        self.block, self.frames, self.dtype = block, strip.frames, dtype

    def reduce(self, layer: Layer, weights: bool = False) -> Array:
        def weigh(taken: Array, factors: Array) -> Array:
            lines = cast(taken.reshape(self.frames, *factors.shape, -1), self.dtype)
            return np.matmul(factors.astype(self.dtype)[:, None], lines).reshape(*taken.shape[:2], *taken.shape[3:])

        return self._along_both(layer(self.block), weigh)

    def largest(self, layer: Layer, empty: float = 0) -> Array:
        return self._along_both(layer(self.block), partial(_extreme, np.maximum))

    def reach(self, colours: int) -> tuple[Array, Array]:
        """How far each result could lie from the cells under it, were none of them missing or clear."""
        block = self.block[..., :colours]
        low, high = (self._along_both(block, partial(_extreme, merge)) for merge in (np.fmin, np.fmax))
        overshoot = np.nan_to_num((high - low) * _LARGEST_OVERSHOOT, posinf=np.inf)
        return np.fmax(low - overshoot, -np.inf), np.fmin(high + overshoot, np.inf)

    def picked(self) -> Array:
        (rows, _), (cols, _) = self.tables
        every = np.arange(self.frames)[:, None] * (len(self.block) // self.frames) + rows[:, 0]
        return self.block[every.reshape(-1)].take(cols[:, 0], axis=1)

    def _along_both(self, block: Array, merge: Callable[[Array, Array], Array]) -> Array:
        """Both passes take whole lines at a time, the second from a transposed copy."""
        (rows, down), (cols, across) = self.tables
        values = unstacked(block, self.frames)
        if is_interleaved(values):
            lines = merge(values.take(rows, axis=1), down).transpose(0, 2, 3, 1)
        else:
            lines = merge(values.transpose(0, 1, 3, 2).take(rows, axis=1), down).transpose(0, 3, 2, 1)
        return stacked(merge(np.ascontiguousarray(lines).take(cols, axis=1), across).transpose(0, 3, 1, 2))


def resampled(size: Callable[[Spec], Pair], method: str) -> Step:
    def op(given: Spec, context: Context) -> RowOp:
        height, width = size(given)
        rows, cols = _Taps(given.rows, height, method), _Taps(given.cols, width, method)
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

        dtype = np.dtype(np.float64) if max(rows.extent, cols.extent) > _LONGEST_FLOAT32_SUM else result.work

        def apply(blocks: Sequence[Array], strip: Strip) -> Array:
            gather = _Resampling(rows, cols, blocks[0], strip, dtype)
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
