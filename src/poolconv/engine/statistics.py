"""Whole-frame measurements. They ignore missing and infinite cells."""

from __future__ import annotations

import math
from collections.abc import Sequence

from poolconv.deferred import Array, cv2, np
from poolconv.model.blocks import all_whole, finite_range, planar
from poolconv.model.spec import Bounds
from poolconv.runtime.threads import in_order

_CELLS_AT_ONCE = 1 << 18
_SAMPLE = 1 << 14  # cells
_ALL = (-math.inf, math.inf)


def _in_parts(flat: Array, size: int) -> list[Array]:
    return [flat[start : start + size] for start in range(0, flat.size, size)]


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
    if not flat.size:
        return [0] * len(percents)
    parts = _in_parts(flat, 8 * _CELLS_AT_ONCE // flat.itemsize)
    if flat.dtype.kind == "u" and flat.itemsize <= 2:
        levels = 256**flat.itemsize
        counts = in_order(lambda part: cv2.calcHist([part[None]], [0], None, [levels], [0, levels]), parts, len(parts))
        below = np.cumsum(sum(each.astype(np.int64) for each in counts))
        ranks = np.array(percents) / 100 * (flat.size - 1)
        low, high = (np.searchsorted(below, rank, "right") for rank in (np.floor(ranks), np.ceil(ranks)))
        return (low + (high - low) * (ranks % 1)).tolist()
    return _bracketed(parts, percents, _brackets(flat, percents)) or _bracketed(parts, percents, [_ALL] * len(percents))


def _brackets(flat: Array, percents: Sequence[float]) -> list[Bounds]:
    """From a sample, two values that each percentile will almost surely lie between."""
    cells = np.sort(flat[:: flat.size // _SAMPLE | 1])
    sample = [-math.inf, *cells[np.isfinite(cells)].tolist(), math.inf]
    last, margin = len(sample) - 1, 3 * math.isqrt(len(sample))
    places = (round(percent / 100 * last) for percent in percents)
    return [(sample[max(place - margin, 0)], sample[min(place + margin, last)]) for place in places]


def _bracketed(parts: Sequence[Array], percents: Sequence[float], brackets: Sequence[Bounds]) -> list[float]:
    """Puts only the cells within the brackets in order. The list is empty if a percentile lies outside its own."""

    def sift(part: Array) -> tuple[int, list[tuple[int, Array]]]:
        part = part if np.isfinite([part.min(), part.max()]).all() else part[np.isfinite(part)]
        reached = [part >= low for low, _ in brackets]
        return part.size, [
            (part.size - int(np.count_nonzero(each)), part[each & (part <= high)])
            for each, (_, high) in zip(reached, brackets, strict=True)
        ]

    counts, sifted = zip(*in_order(sift, parts, len(parts)), strict=True)
    found = []
    for percent, pieces in zip(percents, zip(*sifted, strict=True), strict=True):
        rank, cells = percent / 100 * (sum(counts) - 1), np.concatenate([cells for _, cells in pieces])
        rank -= sum(below for below, _ in pieces)
        if sum(counts) and not 0 <= rank <= cells.size - 1:
            return []
        found.append(_ranked(cells, rank) if cells.size else 0)
    return found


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
    parts = _in_parts(flat, _CELLS_AT_ONCE)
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
