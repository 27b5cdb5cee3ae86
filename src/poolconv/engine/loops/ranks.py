"""Inner loops that put each window's cells in order: medians and modes. NaN marks a cell that is absent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

from poolconv.deferred import Array, cv2, np
from poolconv.engine.footprints import footprint, repeats
from poolconv.engine.loop import Loop
from poolconv.engine.loops.reducers import is_wide_integer
from poolconv.engine.window import Fit
from poolconv.model.blocks import empty_planes, has_missing, planar, stack_channels, valid_part
from poolconv.model.spec import Spec

_CELLS_AT_ONCE = 1 << 17  # windows are copied out a few at a time, so memory does not grow with their area
_LARGEST_NETWORK = 9
_LARGEST_OPENCV_MEDIAN = 255  # its histograms count in 16 bits


def _planes(blocks: Sequence[Array], dtype: Any) -> Array:
    """Indexed (frame, row, column, channel)."""
    if len(blocks) == 1:
        return planar(blocks[0], dtype)[None]
    return np.stack(blocks, out=empty_planes((len(blocks), *blocks[0].shape), dtype))


def _cells_of_windows(frames: Array, fit: Fit) -> Array:
    """Indexed (row, column, channel), and then by three axes within the window."""
    return fit.cols.windows(fit.rows.windows(frames, 1), 2).transpose(1, 2, 3, 0, 4, 5)


class _Ranked(Loop):
    absent = math.nan
    hides_nan = True

    def __init__(self, spec: Spec, fit: Fit, shape: str = "square") -> None:
        super().__init__(spec, fit)
        self.footprint = footprint(shape, fit)
        self.count = self.fit.area if self.footprint is None else int(self.footprint.sum())
        self.ragged = fit.border == "absent" and self.fit.pads
        self.takes = spec.work if self.ragged else spec.dtype

    def deep(self, blocks: Sequence[Array]) -> Array:
        dtype = blocks[0].dtype if blocks[0].itemsize >= 4 else np.int32  # NumPy's vectorised sorts start at 32 bits
        block = _planes(blocks, dtype)
        gaps, windows = has_missing(block), _cells_of_windows(block, self.fit)
        rows, cols, channels = windows.shape[:3]
        result = empty_planes((rows, cols, channels), self.result.dtype if block.dtype.kind != "f" else block.dtype)
        at_once = max(_CELLS_AT_ONCE // self.fit.area, 1)
        height, width = max(at_once // cols, 1), min(at_once, cols)
        for channel, top, left in product(range(channels), range(0, rows, height), range(0, cols, width)):
            part = (slice(top, top + height), slice(left, left + width), channel)
            cells = np.array(windows[part], order="C").reshape(-1, self.fit.area)
            cells = cells if self.footprint is None else cells.compress(self.footprint.reshape(-1), axis=1)
            result[part] = self.choose(cells, gaps).reshape(result[part].shape)
        return result

    def choose(self, cells: Array, gaps: bool) -> Array:
        """One value from each row of `cells`, which may be reordered."""
        raise NotImplementedError


class Median(_Ranked):
    """Of an even count, the mean of the middle two as in NumPy or, with `upper`, the larger as in SciPy's filter."""

    def __init__(self, spec: Spec, fit: Fit, upper: bool = False, shape: str = "square") -> None:
        super().__init__(spec, fit, shape)
        self.upper = upper
        self.room = 4 if self.count <= _LARGEST_NETWORK and spec.dtype.itemsize == 8 else 1
        self.picks = upper or (self.count % 2 == 1 and not self.ragged)
        if not self.picks or spec.gaps:
            self.result = spec.averaged()
            self.takes = self.result.dtype if is_wide_integer(spec) else self.takes

    def deep(self, blocks: Sequence[Array]) -> Array:
        size, block = self.fit.rows.size, blocks[0]
        square = (
            self.fit.dense and size == self.fit.cols.size and size % 2 and self.count == size**2 and len(blocks) == 1
        )
        largest = {"uint8": _LARGEST_OPENCV_MEDIAN, "uint16": 5, "int16": 5, "float32": 5}.get(block.dtype.name, 0)
        if square and 1 < size <= largest and not has_missing(block):
            return valid_part(lambda part: cv2.medianBlur(part, size), self.fit.size, block)
        if self.count <= _LARGEST_NETWORK and not any(map(has_missing, blocks)):
            windows = _cells_of_windows(_planes(blocks, block.dtype), self.fit)
            places = np.argwhere(np.ones(windows.shape[3:]) if self.footprint is None else self.footprint)
            ordered = _sorted_by_swaps([windows[(..., *place)] for place in places])
            return self._middle(ordered[(self.count - 1) // 2], ordered[self.count // 2], gaps=False)
        return super().deep(blocks)

    def choose(self, cells: Array, gaps: bool) -> Array:
        area = self.count
        if self.picks and not gaps and area > 128:
            cells.partition(area // 2)
        else:
            cells.sort()
        if gaps:
            counts, every = area - np.isnan(cells).sum(axis=1), np.arange(len(cells))
            low, high = cells[every, (counts - 1) // 2], cells[every, counts // 2]
        else:
            low, high = cells[:, (area - 1) // 2], cells[:, area // 2]
        return self._middle(low, high, gaps)

    def _middle(self, low: Array, high: Array, gaps: bool) -> Array:
        one_middle = self.count % 2 == 1 and not gaps
        if one_middle or (self.upper and self.count % 2 == 0):
            return high
        half = self.result.work.type(0.5)
        return low * half + high * half


def _sorted_by_swaps(cells: list[Array]) -> list[Array]:
    """A few cells sort faster by comparing whole planes of them than window by window."""
    for turn in range(len(cells)):
        for index in range(turn % 2, len(cells) - 1, 2):
            one, other = cells[index : index + 2]
            cells[index : index + 2] = np.minimum(one, other), np.maximum(one, other)
    return cells


class Mode(_Ranked):
    """The commonest value, and the smallest of them on a tie."""

    def __init__(self, spec: Spec, fit: Fit) -> None:
        super().__init__(spec, fit)
        if spec.channels == 1:  # channels that vote apart may make a new pixel
            self.result = spec

    def choose(self, cells: Array, gaps: bool) -> Array:
        cells.sort()
        flat = cells.reshape(-1)
        starts_run = np.empty(flat.shape, bool)
        np.not_equal(flat[1:], flat[:-1], out=starts_run[1:])  # each NaN is a run of one, after all real values
        starts_run[:: self.fit.area] = True
        starts = np.flatnonzero(starts_run)
        lengths = np.zeros(flat.shape, np.int32)
        lengths[starts] = np.diff(starts, append=flat.size)
        return cells[np.arange(len(cells)), lengths.reshape(cells.shape).argmax(axis=1)]


class PixelMode(Mode):
    """The commonest whole pixel. Each gets a number, in the order of their channels' values, and those vote."""

    def __init__(self, spec: Spec, fit: Fit) -> None:
        super().__init__(spec, fit)
        self.result = spec
        self.vote = Mode(spec._replace(channels=1, dtype=np.dtype(np.uint32)), fit)

    def deep(self, blocks: Sequence[Array]) -> Array:
        frames = _planes(blocks, blocks[0].dtype)
        if frames.dtype == np.uint8:
            shifts = np.arange(frames.shape[-1], dtype=np.uint32)[::-1] * 8
            numbers = sum(frames[..., [channel]].astype(np.uint32) << shift for channel, shift in enumerate(shifts))
            winners = self.vote.deep(numbers)  # type: ignore[arg-type]
            return stack_channels([(winners >> shift).astype(np.uint8) for shift in shifts], np.uint8)
        present = ~np.isnan(frames).any(axis=-1)
        pixels, found = np.unique(frames[present], axis=0, return_inverse=True)
        places = np.full((*present.shape, 1), np.nan)
        places[present] = found.reshape(-1, 1)
        winners = self.vote.deep(places)[..., 0]  # type: ignore[arg-type]
        if np.isnan(winners).any():
            pixels = np.append(pixels, np.full((1, frames.shape[-1]), np.nan, pixels.dtype), axis=0)
        return pixels[np.nan_to_num(winners, nan=-1).astype(int)]


class _CountedMedian(_Ranked):
    """SciPy's median for a window that is folded onto a small grid, where each cell counts so many times."""

    def __init__(self, spec: Spec, fit: Fit, counts: Array) -> None:
        super().__init__(spec, fit.narrowed())
        self.footprint, self.counts = counts[None] > 0, counts[counts > 0]
        self.upper = counts.sum() % 2 == 0
        self.result = spec.averaged() if spec.gaps else self.result

    def choose(self, cells: Array, gaps: bool) -> Array:
        order = cells.argsort(axis=1)
        cells = np.take_along_axis(cells, order, axis=1)
        below = np.cumsum(self.counts[order] * ~np.isnan(cells), axis=1)
        ranks = (below[:, -1:] - 1) // 2, below[:, -1:] // 2
        low, high = (cells[np.arange(len(cells)), (below > rank).argmax(axis=1)] for rank in ranks)
        return high if self.upper or not gaps else low / 2 + high / 2


def median_filter(spec: Spec, fit: Fit, shape: str) -> Loop:
    counts = repeats(shape, fit)
    return Median(spec, fit, upper=True, shape=shape) if counts is None else _CountedMedian(spec, fit, counts)
