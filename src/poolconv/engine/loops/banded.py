"""Long weighted sums along one axis, as matrix products. The weights of a few results make a small matrix with zeros in
two corners; BLAS multiplies by those too, and is still several times faster than a loop over the weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial

from poolconv.deferred import Array, DType, np
from poolconv.model.blocks import cast, is_interleaved, planar
from poolconv.records import NamedTuple
from poolconv.runtime.blas import serial_matrix_products

_TILE_DOWN, _TILE_ACROSS = 256, 48  # lines
_PIECE_CELLS = 1 << 20
_DRIFT = 12  # cells; multiplying so many more zeros costs less than setting up another product

Product = Callable[[Array, Callable[[Array], Array]], Array]  # from values, and a function to apply to the weights


class _Groups(NamedTuple):
    """Groups of results whose cells begin at even distances, so that one call makes them all from a view."""

    result: int  # the first
    cell: int  # where the first group's cells begin
    stride: int
    length: int  # how many groups
    matrices: Array  # indexed (group, result, cell); one may serve them all


class Band:
    """Result i is weights[i] times the cells from firsts[i] on. `firsts` never falls."""

    def __init__(self, firsts: Array, weights: Array, dtype: DType) -> None:
        """One row of `weights` serves all results, which must then be evenly spaced."""
        self.firsts, self.weights, self.dtype = firsts, weights, dtype
        self.taps = weights.shape[1]
        self.cells = int(firsts[-1]) + self.taps
        self.step = max((firsts[-1] - firsts[0]) / max(len(firsts) - 1, 1), 1e-9)

    def down(self, values: Array, finite: bool) -> Array:
        """Along the last axis but one. Unless the values are known to be `finite`, they are checked."""
        return _local(partial(self._product, False), values, finite)

    def across(self, values: Array, finite: bool) -> Array:
        """Along the last axis, which must be contiguous."""
        return _local(partial(self._product, True), values, finite)

    # A larger group multiplies more zeros, and a smaller one has BLAS copy the same cells more often.

    @cached_property
    def _for_down(self) -> list[_Groups]:
        readers = self.taps / self.step  # of each cell
        return self._grouped(4 if readers < 4 else 8 if readers < 16 else 16)

    @cached_property
    def _for_across(self) -> list[_Groups]:
        size = 32 if self.taps > 64 or self.step < 0.7 else 16 if self.step < 4 else 8
        # Stored by columns, as the values are.
        return [each._replace(matrices=each.matrices.mT.copy().mT) for each in self._grouped(size)]

    def _grouped(self, size: int) -> list[_Groups]:
        """Unless a group spans a whole number of cells, an even stride drifts from the results. The matrices are made
        wider for that, up to a limit. The last group is moved back to be as large as the others."""
        count = len(self.firsts)
        size = min(size, count)
        span, whole = self.step * size, count - count % size
        longest = size * math.ceil((_DRIFT + span / 8) / max(abs(span - round(span)), 1e-9))
        due = [(top, min(top + longest, whole)) for top in range(0, whole, longest)]
        due += [(count - size, count)] if whole < count else []
        found = []
        while due:
            top, bottom = due.pop()
            length, stride = (bottom - top) // size, round(span)
            places = self.firsts[top:bottom].reshape(length, size) - stride * np.arange(length)[:, None]
            first, width = int(places.min()), int(places.max() - places.min()) + self.taps
            if first < 0:
                due += [(top, top + size), (top + size, bottom)]
            elif first + (length - 1) * stride + width > self.cells:
                due += [(top, bottom - size), (bottom - size, bottom)]
            else:
                found.append(_Groups(top, first, stride, length, self._matrices(top, places - first, width)))
        return found

    def _matrices(self, top: int, places: Array, width: int) -> Array:
        """`places` has, for each group, where each result's weights begin."""
        uniform = len(self.weights) == 1
        starts = (places[0] if uniform else places).reshape(-1, 1)
        rows = np.zeros((len(starts), width), self.dtype)
        weights = self.weights if uniform else self.weights[top : top + len(starts)]
        rows[np.arange(len(starts))[:, None], starts + np.arange(self.taps)] = weights
        return rows.reshape(-1, places.shape[1], width)

    def _product(self, across: bool, values: Array, weigh: Callable[[Array], Array]) -> Array:
        """The product across is the one down, on transposed views."""
        values, count = values.mT if across else values, len(self.firsts)
        *lead, cells, lines = values.shape
        assert cells >= self.cells
        made = np.empty((*lead, lines, count) if across else (*lead, count, lines), self.dtype)
        result = made.mT if across else made
        # Small whole numbers are widened a piece at a time, so that the floats never leave the cache.
        piece = _TILE_DOWN * max(_PIECE_CELLS // (math.prod(lead[1:]) * cells * _TILE_DOWN), 1)
        for left in range(0, lines, step := lines if values.dtype == self.dtype else piece):
            part = np.s_[..., left : left + step]
            self._multiply(across, values[part].astype(self.dtype, copy=False), weigh, result[part])
        return made

    def _multiply(self, across: bool, values: Array, weigh: Callable[[Array], Array], result: Array) -> None:
        *lead, _, lines = values.shape
        for top, first, stride, length, matrices in self._for_across if across else self._for_down:
            size, width = matrices.shape[1:]
            strides = (*values.strides[:-2], stride * values.strides[-2], *values.strides[-2:])
            windows = np.lib.stride_tricks.as_strided(values[..., first:, :], (*lead, length, width, lines), strides)
            target = result[..., top : top + length * size, :].reshape(*lead, length, size, lines)
            tile = (_TILE_ACROSS if width > 64 else lines) if across else _TILE_DOWN
            _in_tiles(weigh(matrices), windows, target, tile)


def _in_tiles(matrices: Array, windows: Array, target: Array, tile: int) -> None:
    """So many lines at a time. Neighbouring groups then find their cells in the cache, and OpenBLAS multiplies small
    matrices as they lie, without first copying them."""

    def tiled(values: Array) -> Array:
        return values[..., :whole].reshape(*values.shape[:-1], -1, tile).swapaxes(-2, -3).swapaxes(-3, -4)

    lines = windows.shape[-1]
    whole = lines - lines % tile
    if whole:
        np.matmul(matrices, tiled(windows), out=tiled(target))
    if whole < lines:
        np.matmul(matrices, windows[..., whole:], out=target[..., whole:])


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
    frames = frames if frames.itemsize <= 2 else cast(frames, band.dtype)
    if is_interleaved(frames):
        return band.down(frames.reshape(count, -1, cols * channels), finite).reshape(count, -1, cols, channels)
    return band.down(planar(frames).transpose(0, 3, 1, 2), finite).transpose(0, 2, 3, 1)


def across_block(band: Band, frames: Array, finite: bool) -> Array:
    planes = np.ascontiguousarray(planar(frames, band.dtype).transpose(0, 3, 1, 2))
    count, channels, rows, cols = planes.shape
    lines = band.across(planes.reshape(count, channels * rows, cols), finite)
    return lines.reshape(count, channels, rows, -1).transpose(0, 2, 3, 1)
