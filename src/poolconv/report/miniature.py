"""A frame of any size shrunk to a few thousand cells, in one pass."""

from __future__ import annotations

from poolconv.deferred import Array, np
from poolconv.model.blocks import finite_range
from poolconv.model.frames import Frame
from poolconv.model.spec import Bounds
from poolconv.records import NamedTuple
from poolconv.runtime.strips import map_strips


class Miniature(NamedTuple):
    colours: Array  # a cell is missing if most of those that it stands for are
    coverage: Array  # from 0 to 1
    found: Bounds | None  # the range of the whole frame's finite cells, in all of its channels
    missing: int


def miniature(frame: Frame, rows: int, cols: int, channels: int) -> Miniature:
    """The first `channels` colours at this size: the mean of several cells, or one cell repeated."""
    spec = frame.spec
    height, width = min(rows, spec.rows), min(cols, spec.cols)
    row_bins = np.arange(spec.rows) * height // spec.rows
    col_bins = np.arange(spec.cols) * width // spec.cols
    col_starts = np.flatnonzero(np.diff(col_bins, prepend=-1))

    def of_strip(block: Array, start: int) -> tuple[int, list[Array], Bounds | None, int]:
        bins = row_bins[start : start + len(block)]
        bands = np.flatnonzero(np.diff(bins)) + 1

        def summed(values: Array) -> Array:
            lines = [band.sum(axis=0, dtype=np.float64) for band in np.split(values, bands)]
            return np.add.reduceat(np.stack(lines), col_starts, axis=1)

        values, colours = block[..., :channels], block[..., : spec.colours]
        missing = int(np.isnan(colours).sum()) if colours.dtype.kind == "f" else 0
        known = weights = np.outer(np.bincount(bins - bins[0]), np.bincount(col_bins))[..., None]
        if missing or spec.alpha:
            is_known = ~np.isnan(values)
            each = is_known * np.nan_to_num(block[..., -1:] / spec.full).clip(0, 1) if spec.alpha else is_known
            values, known, weights = np.where(each > 0, values * each, 0), summed(is_known), summed(each)
        return bins[0], [summed(values), known, weights], finite_range(colours), missing

    sums, known, weights = totals = np.zeros((3, height, width, channels))
    ranges: list[float] = []
    missing = 0
    for top, parts, found, holes in map_strips(frame, of_strip):
        for total, part in zip(totals, parts, strict=True):
            total[top : top + len(part)] += part
        ranges += found or ()
        missing += holes
    area = np.outer(np.bincount(row_bins), np.bincount(col_bins))[..., None]
    colours = np.where(2 * known > area, sums / np.where(weights > 0, weights, 1), np.nan)
    coverage = np.where(np.isnan(colours), 1, weights / np.maximum(known, 1))
    repeated = np.ix_(np.arange(rows) * height // rows, np.arange(cols) * width // cols)
    return Miniature(colours[repeated], coverage[repeated], (min(ranges), max(ranges)) if ranges else None, missing)
