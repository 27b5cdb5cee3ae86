"""Whole-frame measurements. They ignore missing and infinite cells."""

from __future__ import annotations

import math
from collections.abc import Sequence

from poolconv.deferred import Array, cv2, np
from poolconv.model.blocks import all_whole, finite_range, planar
from poolconv.model.spec import Bounds
from poolconv.runtime.threads import in_order

_CELLS_AT_ONCE = 1 << 18


def channel_ranges(values: Array) -> list[Bounds]:
    """Measured a band of rows at a time, on threads."""
    height = max(4 * _CELLS_AT_ONCE // values[0].size, 1)
    starts = range(0, len(values), height)

    def measure(start: int) -> Array:
        planes = planar(values[start : start + height])
        ends = np.array([planes.min(axis=(0, 1)), planes.max(axis=(0, 1))], float)
        for channel in np.flatnonzero(~np.isfinite(ends).all(axis=0)):
            ends[:, channel] = finite_range(planes[..., channel]) or (np.inf, -np.inf)
        return ends

    bands = np.array(list(in_order(measure, starts, len(starts))))
    lows, highs = bands[:, 0].min(axis=0).tolist(), bands[:, 1].max(axis=0).tolist()
    return [(low, high) if low <= high else (0, 0) for low, high in zip(lows, highs, strict=True)]


def unit_scaled(block: Array, ranges: Sequence[Bounds]) -> Array:
    """Each channel's range mapped onto 0..1; a range of one value onto 0."""
    low, high = np.array(ranges, block.dtype).T
    if not np.isfinite(high - low).all():
        block, low, high = block / 2, low / 2, high / 2
    if len(ranges) == 1:
        low, high = low[0], high[0]
    shifted = (planar(block) if len(ranges) > 1 else block) - low
    return np.divide(shifted, np.where(high > low, high - low, 1), out=shifted)


def percentiles(values: Array, percents: Sequence[float]) -> list[float]:
    """As NumPy's, which interpolate between neighbours. Narrow whole numbers are counted, which spares sorting them."""
    flat = values.reshape(-1) if values.flags.c_contiguous else values.ravel("K")
    if flat.dtype.kind == "u" and flat.itemsize <= 2 and flat.size:
        parts = [flat[start : start + 4 * _CELLS_AT_ONCE] for start in range(0, flat.size, 4 * _CELLS_AT_ONCE)]
        levels = 256**flat.itemsize
        counts = in_order(lambda part: cv2.calcHist([part[None]], [0], None, [levels], [0, levels]), parts, len(parts))
        below = np.cumsum(sum(each.astype(np.int64) for each in counts))
        ranks = np.array(percents) / 100 * (flat.size - 1)
        low, high = (np.searchsorted(below, rank, "right") for rank in (np.floor(ranks), np.ceil(ranks)))
        return (low + (high - low) * (ranks % 1)).tolist()
    finite = flat[np.isfinite(flat)]
    ranks = np.array(percents) / 100 * (finite.size - 1)
    return [_ranked(finite, rank) if finite.size else 0 for rank in ranks.tolist()]


def _ranked(cells: Array, rank: float) -> float:
    """Reorders the cells. Partitioning at one place is several times faster than at two."""
    cells.partition(math.ceil(rank))
    high = float(cells[math.ceil(rank)])
    return high - (high - float(cells[: math.ceil(rank)].max())) * (1 - rank % 1) if rank % 1 else high


def otsu_level(plane: Array) -> float:
    """The level that best splits the values in two. As in scikit-image, whole numbers get a bin each and other data
    256 bins; but the values decide which, not their type, so that a grid splits alike as an image and as text."""
    flat = np.ascontiguousarray(plane).reshape(-1)
    low, high = finite_range(flat) or (0, 0)
    if low == high:
        return low
    parts = [flat[start : start + _CELLS_AT_ONCE] for start in range(0, flat.size, _CELLS_AT_ONCE)]
    whole = high - low < 2**16 and all(map(all_whole, parts))
    edges = np.linspace(low, high, 257)
    levels = low + np.arange(int(high - low) + 1) if whole else edges[:-1] / 2 + edges[1:] / 2

    def count(part: Array) -> Array:
        part = part[np.isfinite(part)] if part.dtype.kind == "f" else part
        if whole:
            bins = (part.astype(np.int64) if part.dtype.kind == "i" else part) - low
        else:
            bins = np.minimum(unit_scaled(part.astype(float)[:, None, None], [(low, high)]).reshape(-1) * 256, 255)
        return np.bincount(bins.astype(int), minlength=len(levels))

    counts = sum(in_order(count, parts, len(parts)))
    below, moments = np.cumsum(counts, dtype=float), np.cumsum(counts * np.arange(len(levels)), dtype=float)
    above = below[-1] - below[:-1]
    gaps = moments[:-1] / below[:-1] - (moments[-1] - moments[:-1]) / above
    return levels[np.argmax(below[:-1] * above * gaps**2)].item()
