"""--stats: each channel's range, mean, deviation and missing cells, in one pass."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import reduce

from poolconv.deferred import Array, np
from poolconv.errors import DataError, printable
from poolconv.formats.arrays import result_shape
from poolconv.model.blocks import planar
from poolconv.model.frames import as_frames
from poolconv.model.grid import Grid
from poolconv.records import NamedTuple
from poolconv.report.tables import aligned, as_written, json_number, rough, shape_text
from poolconv.runtime.strips import map_strips
from poolconv.settings import Settings

_COLUMNS = ("min", "max", "mean", "std", "missing")
_CELLS_AT_ONCE = 1 << 16  # their float64 copy stays in cache


class _Summary(NamedTuple):
    """Each field has one entry a channel. Infinite cells count for the range, but not for the mean and deviation."""

    low: Array
    high: Array
    missing: Array
    finite: Array
    mean: Array
    std: Array

    def joined(self, other: _Summary) -> _Summary:
        finite = self.finite + other.finite
        ours, theirs = self.finite / np.maximum(finite, 1), other.finite / np.maximum(finite, 1)
        half_gap = other.mean / 2 - self.mean / 2  # in halves, so that the widest gap does not overflow
        within = np.hypot(self.std * np.sqrt(ours), other.std * np.sqrt(theirs))
        return _Summary(
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.missing + other.missing,
            finite,
            (self.mean / 2 + half_gap * theirs) * 2,
            np.hypot(within, half_gap * (2 * np.sqrt(ours * theirs))),
        )


def _summary(block: Array) -> _Summary:
    cells = planar(block).transpose(2, 0, 1).reshape(block.shape[2], -1)
    low, high = cells.min(axis=1), cells.max(axis=1)
    values, finite, left_out = cells.astype(np.float64), np.full(len(cells), cells.shape[1]), None
    missing = np.zeros_like(finite)
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        low, high = np.fmin.reduce(cells, axis=1), np.fmax.reduce(cells, axis=1)
        left_out = ~np.isfinite(cells)
        missing, finite = np.count_nonzero(np.isnan(cells), axis=1), finite - np.count_nonzero(left_out, axis=1)
        values[left_out] = 0
    exponent = 0
    if cells.dtype == np.float64:  # scaled by a power of two, which is exact, so that no square overflows
        exponent = np.frexp(np.abs(values).max(axis=1))[1]
        values = np.ldexp(values, -exponent[:, None])
    mean = values.sum(axis=1) / np.maximum(finite, 1)
    values -= mean[:, None]
    if left_out is not None:
        values[left_out] = 0
    std = np.sqrt(np.einsum("ij,ij->i", values, values) / np.maximum(finite, 1))
    return _Summary(low, high, missing, finite, np.ldexp(mean, exponent), np.ldexp(std, exponent))


def _summaries(grid: Grid) -> Iterator[_Summary]:
    def of_strip(block: Array, start: int) -> _Summary:
        height = max(_CELLS_AT_ONCE // block.shape[1], 1)
        return reduce(_Summary.joined, (_summary(block[top : top + height]) for top in range(0, len(block), height)))

    for span, frame in as_frames(grid.frames).batches():
        yield from map_strips(frame, of_strip, frame.spec.rows if len(span) > 1 else None)


def channel_statistics(grid: Grid) -> list[dict[str, float]]:
    """Over all frames. What a channel has no cells for is NaN."""
    if len({(spec.channels, spec.alpha, spec.dtype) for spec in grid.specs}) > 1:
        raise DataError(
            "its frames differ in channels or type, and --stats needs them alike", "pick one with --frame N"
        )
    total, dtype, channels = reduce(_Summary.joined, _summaries(grid)), grid.spec.dtype, []
    for low, high, missing, finite, mean, std in zip(*(field.tolist() for field in total), strict=True):
        if not finite:
            mean = std = np.nan
        elif low == high:  # a sum's rounding must not show in a constant
            mean, std = as_written(low, dtype), 0
        values = as_written(low, dtype), as_written(high, dtype), mean, std, missing
        channels.append(dict(zip(_COLUMNS, values, strict=True)))
    return channels


def statistics_report(result: Grid, name: str, settings: Settings, as_json: bool) -> str:
    spec, channels, decimals = result.spec, channel_statistics(result), settings.decimals
    if decimals is not None:
        channels = [{key: round(value, decimals) for key, value in each.items()} for each in channels]
    sizes_differ = len({each.shape for each in result.specs}) > 1
    if as_json:
        entries: list[dict[str, object]] = [
            {key: json_number(value) for key, value in each.items()} for each in channels
        ]
        if spec.alpha:
            entries[-1]["alpha"] = True
        shape = None if sizes_differ else result_shape(result, spec, settings.layout)
        return json.dumps({"input": name, "shape": shape, "type": spec.dtype.name, "channels": entries})
    rows: list[tuple[str, ...]] = [("channel", *_COLUMNS)]
    for index, each in enumerate(channels):
        cells = (rough(value, 7 if decimals is None else 15) for value in each.values())
        rows.append((str(index + 1) if index < spec.colours else "alpha", *cells))
    shape_words = shape_text(result, "several sizes" if sizes_differ else "")
    return f"{printable(name)}: {shape_words}, {spec.dtype.name}\n{aligned(rows)}"
