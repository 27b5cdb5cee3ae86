"""Long weighted sums along one axis, as matrix products. The weights of a few results make a small matrix with zeros in
two corners; BLAS multiplies by those too, and is still several times faster than a loop over the weights."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial

from poolconv.deferred import Array, DType, np
from poolconv.model.blocks import is_interleaved, planar
from poolconv.runtime.blas import serial_matrix_products

Product = Callable[[Array, Callable[[Array], Array]], Array]  # from values, and a function to apply to the weights


class Band:
    """Result i is weights[i] times the cells from firsts[i] on. `firsts` never falls."""

    def __init__(self, firsts: Array, weights: Array, dtype: DType) -> None:
        """One row of `weights` serves all results, which must then be evenly spaced."""
        self.firsts, self.weights, self.dtype = firsts, weights, dtype
        self.taps = weights.shape[1]
        self.step = max((firsts[-1] - firsts[0]) / max(len(firsts) - 1, 1), 1e-9)

    def down(self, values: Array, finite: bool) -> Array:
        """Along the last axis but one. Unless the values are known to be `finite`, they are checked."""
        return _local(self._down, values, finite)

    def across(self, values: Array, finite: bool) -> Array:
        """Along the last axis, which must be contiguous."""
        return _local(self._across, values, finite)

    def _size(self, most: int) -> int:
        """The results to a matrix: no more than keeps most of it non-zero."""
        return int(min(max(self.taps / self.step, most // 4), most, len(self.firsts)))

    def _matrices(self, size: int) -> tuple[Array, Array]:
        """For each group of `size` results: where its cells begin, and its matrix. The last group is moved back to be
        as large as the others. Where all results have the same weights, two matrices serve: the first and the last."""
        count = len(self.firsts)
        tops = np.minimum(np.arange(0, count, size), count - size)
        results = (tops if len(self.weights) > 1 else tops[[0, -1]])[:, None] + np.arange(size)
        firsts = self.firsts[results]
        width = int((firsts[:, -1] - firsts[:, 0]).max()) + self.taps
        starts = np.minimum(firsts[:, 0], self.firsts[-1] + self.taps - width)
        matrices = np.zeros((*results.shape, width), self.dtype)
        places = (firsts - starts[:, None])[..., None] + np.arange(self.taps)
        np.put_along_axis(matrices, places, self.weights[results % len(self.weights)], axis=2)
        return starts, matrices

    @cached_property
    def _for_down(self) -> tuple[Array, Array]:
        return self._matrices(self._size(16))

    @cached_property
    def _for_across(self) -> tuple[Array, Array]:
        starts, matrices = self._matrices(self._size(32))
        return starts, np.ascontiguousarray(matrices.swapaxes(1, 2))

    def _whole_groups(self, starts: Array, size: int) -> tuple[Array | slice, slice | int]:
        """Which windows of cells, and which matrices, make all but a last, partial group."""
        whole, step = len(self.firsts) // size, max(round(self.step * size), 1)
        if len(self.weights) > 1:
            return starts[:whole], slice(whole)
        return slice(starts[0], starts[0] + (whole - 1) * step + 1, step), 0

    def _down(self, values: Array, weigh: Callable[[Array], Array]) -> Array:
        starts, matrices = self._for_down
        (size, width), count = matrices.shape[1:], len(self.firsts)
        windows = np.lib.stride_tricks.sliding_window_view(values, width, axis=-2).swapaxes(-1, -2)
        taken, factors = self._whole_groups(starts, size)
        result = np.empty((*values.shape[:-2], count, values.shape[-1]), self.dtype)
        grouped = result[..., : count - count % size, :].reshape(*values.shape[:-2], -1, size, values.shape[-1])
        np.matmul(weigh(matrices[factors]), windows[..., taken, :, :], out=grouped)
        if count % size:
            np.matmul(weigh(matrices[-1]), windows[..., starts[-1], :, :], out=result[..., -size:, :])
        return result

    def _across(self, values: Array, weigh: Callable[[Array], Array]) -> Array:
        starts, matrices = self._for_across
        (width, size), count = matrices.shape[1:], len(self.firsts)
        windows = np.lib.stride_tricks.sliding_window_view(values, width, axis=-1)
        taken, factors = self._whole_groups(starts, size)
        result = np.empty((*values.shape[:-1], count), self.dtype)
        grouped = result[..., : count - count % size].reshape(*values.shape[:-1], -1, size)
        np.matmul(windows[..., taken, :].swapaxes(-2, -3), weigh(matrices[factors]), out=grouped.swapaxes(-2, -3))
        if count % size:
            np.matmul(windows[..., starts[-1], :], weigh(matrices[-1]), out=result[..., -size:])
        return result


def _local(product: Product, values: Array, finite: bool) -> Array:
    """Zero times infinity or NaN is NaN, which would spoil a whole matrix's results. Then such cells are left out, and
    further products find the results that they do reach."""
    with serial_matrix_products():
        result = product(values, np.asarray)
        if finite or np.isfinite(result).all():
            return result
        result = product(np.where(np.isfinite(values), values, 0), np.asarray)
        for special in (np.nan, np.inf, -np.inf):
            cells = np.isnan(values) if special != special else values == special
            for sign in (1, -1) if cells.any() else ():
                reached = product(cells.astype(values.dtype), partial(_with_sign, sign)) > 0
                np.add(result, sign * special, out=result, where=reached)
        return result


def _with_sign(sign: int, weights: Array) -> Array:
    return (sign * weights > 0).astype(weights.dtype)


def down_block(band: Band, frames: Array, finite: bool) -> Array:
    """`Band.down` for values that are indexed (frame, row, column, channel), in either memory order."""
    count, _, cols, channels = frames.shape
    if cols * channels < 16 and len(band.firsts) > 1024:  # a product for every few short rows would be slow
        return across_block(band, frames.swapaxes(1, 2), finite).swapaxes(1, 2)
    if is_interleaved(frames):
        return band.down(frames.reshape(count, -1, cols * channels), finite).reshape(count, -1, cols, channels)
    return band.down(planar(frames).transpose(0, 3, 1, 2), finite).transpose(0, 2, 3, 1)


def across_block(band: Band, frames: Array, finite: bool) -> Array:
    planes = np.ascontiguousarray(planar(frames).transpose(0, 3, 1, 2))
    count, channels, rows, cols = planes.shape
    lines = band.across(planes.reshape(count, channels * rows, cols), finite)
    return lines.reshape(count, channels, rows, -1).transpose(0, 2, 3, 1)
