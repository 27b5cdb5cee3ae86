"""Resizing, with the cell centres and stretched kernels of PyTorch's anti-aliased `interpolate` and of Pillow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from poolconv.deferred import Array, DType, np
from poolconv.engine.graph import Context, Step, each_frame, node_of
from poolconv.engine.loops.banded import Band, across_block, down_block
from poolconv.engine.missing_and_alpha import Gather, Layer, combine
from poolconv.engine.ops import RowOp, Strip
from poolconv.engine.span import Pair
from poolconv.model.blocks import stacked, unstacked
from poolconv.model.frames import Frames
from poolconv.model.grid import Grid
from poolconv.model.placement import Placement, Track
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
_MOST_WEIGHED = 1 << 16  # results along one axis whose weights are held at once
_LARGEST_OVERSHOOT = 0.8  # of the value range, from negative lobes along both axes


class _Taps:
    """For each result cell along one axis, the input cells that it takes and their weights."""

    def __init__(self, length: int, results: int, method: str, cells: int, track: Track) -> None:
        """The axis is `length` long. Its values come in so many `cells`, which lie along `track`: the same ones, unless
        a decoder has shrunk the frame already."""
        self.length, self.results, self.method, self.cells, self.track = length, results, method, cells, track
        self.scale = length / results / track.step
        self.radius = METHODS[method][0] * max(self.scale, 1) if length != results else 0
        self.extent = min(max(math.ceil(2 * self.radius), 1), cells)

    def _placed(self, results: Array) -> tuple[Array, Array]:
        """Each result's first cell, and its centre."""
        doubled = (2 * results + 1) * self.length  # whole numbers keep ties exact
        centres = (doubled / (2 * self.results) - self.track.edge) / self.track.step
        if not self.radius:
            return doubled // (2 * self.results), centres
        return np.floor(centres - self.radius + 0.5).astype(int).clip(0, self.cells - self.extent), centres

    def table(self, start: int, stop: int) -> tuple[Array, Array]:
        """Each result's first cell, and its weights from there on."""
        firsts, centres = self._placed(np.arange(start, stop))
        if not self.radius:
            return firsts, np.ones((len(firsts), 1))
        edge, step, _ = self.track
        radius, weigh = METHODS[self.method]
        # A shrunk frame's outermost cell may lie partly beyond the picture, and counts only for the part within.
        borders = (firsts[:, None] + np.arange(self.extent + 1.0)).clip(-edge / step, (self.length - edge) / step)
        shares = np.diff(borders)
        distances = np.abs(borders[:, :-1] + shares / 2 - centres[:, None]) / max(self.scale, 1)
        weights = np.where(distances < radius, weigh(distances) * shares, 0)
        if step > 1:  # the decoder's box has blurred a little already, which a second difference takes back
            weights -= np.diff(np.pad(weights, ((0, 0), (1, 1)), "edge"), 2) * (1 - 1 / step**2) / 24
        return firsts, weights / weights.sum(axis=1, keepdims=True)

    def band(self, dtype: DType, start: int, stop: int, in_batch: bool = False) -> Band:
        """For a block that starts at the first cell that these results need; a batch has all rows."""
        firsts, weights = self.table(start, stop)
        return Band(firsts - (0 if in_batch else firsts[0]), weights, dtype)

    def needs(self, start: int, stop: int) -> Pair:
        first, last = self._placed(np.array([start, stop - 1]))[0].tolist()
        return first, last + self.extent


class _Resampling(Gather):
    linear_mean = True
    absent = 0

    def __init__(self, rows: Band, cols: Band, block: Array, frames: int, finite: bool) -> None:
        self.rows, self.cols, self.block, self.frames, self.finite = rows, cols, block, frames, finite

    def reduce(self, layer: Layer, weights: bool = False) -> Array:
        values = unstacked(layer(self.block), self.frames)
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
    return each_frame(
        lambda given, context: _op(given, size(given), method, context.missing, given.shape[:2], Placement())
    )


def resampled_roughly(size: Callable[[Spec], Pair], method: str) -> Step:
    """As a first step, this lets the decoder do the first part of the shrinking."""

    def step(grid: Grid, context: Context) -> Grid:
        source, given = node_of(grid).make, grid.spec
        ratio = min(length / due for length, due in zip(given.shape, size(given), strict=False))
        shrunk = source[0].shrunk if isinstance(source, Frames) and len(source) == 1 else None
        if not (smaller := shrunk and shrunk(ratio)):
            return resampled(size, method)(grid, context)
        op = _op(given, size(given), method, context.missing, smaller.spec.shape[:2], smaller.spec.place)
        return each_frame(lambda *_: op)(grid._replace(frames=[smaller]), context)

    return step


@lru_cache(4)  # the files in a folder are mostly of one shape
def _op(given: Spec, size: Pair, method: str, missing: str, cells: Pair, lying: Placement) -> RowOp:
    rows = _Taps(given.rows, size[0], method, cells[0], lying.rows)
    cols = _Taps(given.cols, size[1], method, cells[1], lying.cols)
    dtype = np.dtype(np.float64) if max(rows.extent, cols.extent) > _LONGEST_FLOAT32_SUM else given.work
    # The weights for a very long row would take many times its own memory, so it is made in pieces.
    pieces = [(left, min(left + _MOST_WEIGHED, size[1])) for left in range(0, size[1], _MOST_WEIGHED)]
    across, needed_cols = lru_cache(2)(partial(cols.band, dtype)), lru_cache(2)(cols.needs)
    kept = 32 if size[0] <= _MOST_WEIGHED else 0  # strips' weights, for the next frame
    down, needed_rows = lru_cache(kept)(partial(rows.band, dtype)), lru_cache(kept)(rows.needs)
    bounds = given.bounds
    if bounds and method in ("cubic", "lanczos"):
        overshoot = (bounds[1] - bounds[0]) * _LARGEST_OVERSHOOT
        bounds = (bounds[0] - overshoot, bounds[1] + overshoot)
    place = given.place._replace(
        rows=given.place.rows.then(0, given.rows / size[0], rows.extent * lying.rows.step),
        cols=given.place.cols.then(0, given.cols / size[1], cols.extent * lying.cols.step),
    )
    result = given if method == "nearest" else given._replace(bounds=bounds).averaged()
    result = result._replace(rows=size[0], cols=size[1], place=place)

    def apply(blocks: Sequence[Array], strip: Strip) -> Array:
        parts = [resample(blocks[0][:, slice(*needed_cols(*piece))], strip, across(*piece)) for piece in pieces]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def resample(block: Array, strip: Strip, columns: Band) -> Array:
        finite = bool(given.bounds and not given.gaps)
        gather = _Resampling(down(strip.start, strip.stop, strip.frames > 1), columns, block, strip.frames, finite)
        if method == "nearest":
            return gather.picked()
        values = combine(gather, given, result, missing)
        if method != "linear" and (given.alpha or gather.skipping):
            # Where the cells that count have weights that all but cancel, their mean could be anything.
            colours = values[..., : given.colours]
            np.clip(colours, *(bounds or gather.reach(given.colours)), out=colours)
        return values

    # Each strip must work out its own weights, so strips are tall; but the weights count for much where rows are short.
    room = 0.5 + 64 / (cells[1] * given.channels * rows.scale)
    return RowOp(result, apply, needed_rows, rows.scale, rows.extent, room, skims=True)
