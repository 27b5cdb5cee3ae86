"""The inner loop for standard deviations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from poolconv.deferred import Array, cv2, np
from poolconv.engine.footprints import footprint, repeats
from poolconv.engine.loop import Loop
from poolconv.engine.loops.kernels import added_up
from poolconv.engine.loops.sliding import LONGEST_CHAIN, runs_under, slide
from poolconv.engine.window import Fit
from poolconv.model.blocks import valid_part
from poolconv.model.spec import EXACT_FLOAT64, Spec


class Deviation(Loop):
    """Population standard deviation."""

    absent = math.nan
    hides_nan = True
    room = 2

    def __init__(self, spec: Spec, fit: Fit, shape: str = "square") -> None:
        super().__init__(spec, fit)
        # For a window that is folded onto a small grid: how often each cell counts, in a shape or along each axis.
        self.counts = None if shape == "square" else repeats(shape, fit)
        self.footprint = footprint(shape, fit) if self.counts is None else self.counts[None] > 0
        self.result = deviations(spec)
        self.axis_counts: list[Array | None] = [None, None]
        if self.counts is not None:
            self.fit = fit.narrowed()
        elif fit.border != "absent" and shape == "square":
            self.fit = fit.narrowed()._replace(depth=fit.depth)
            self.axis_counts = [
                None if span.folded() is span else span.fold(np.ones(span.size), fit.border) for span in fit.spans
            ]
        chain = fit.depth.size * (1 if shape == "square" else fit.rows.size)
        short = chain <= LONGEST_CHAIN and all(each is None for each in self.axis_counts)
        # The square of a float32 need not fit in one.
        self.takes = spec.work if spec.bounds and short else np.dtype(np.float64)
        # Where all sums of squares are exact, the textbook formula loses nothing, and running sums may give them.
        largest = spec.whole and spec.bounds and fit.area * max(map(abs, spec.bounds))
        self.exact = bool(
            self.fit == fit
            and fit.dense
            and not spec.gaps
            and fit.border != "absent"
            and largest
            and largest**2 < EXACT_FLOAT64
        )

    def deep(self, blocks: Sequence[Array]) -> Array:
        if self.counts is not None:
            cells, (rows, cols) = Moments.of(blocks[0]), np.subtract(blocks[0].shape[:2], self.fit.size) + 1
            places = np.argwhere(self.counts).tolist()
            counted = (
                cells[row : row + rows, col : col + cols].repeated(float(self.counts[row, col])) for row, col in places
            )
            return reduce(Moments.merge, counted).deviation()
        if self.footprint is not None:
            runs = runs_under([Moments.of(block) for block in blocks], blocks[0].shape, self.footprint, Moments.merge)
            return reduce(Moments.merge, runs).deviation()
        if self.exact:
            size = self.fit.size
            boxes = (
                partial(call, ddepth=cv2.CV_64F, ksize=size[::-1], normalize=False)
                for call in (cv2.boxFilter, cv2.sqrBoxFilter)
            )
            sums, squares = (added_up(valid_part(box, size, block) for block in blocks) for box in boxes)
            squares *= self.fit.area
            squares -= sums * sums
            return np.sqrt(squares.astype(self.result.dtype)) / self.fit.area
        moments = reduce(Moments.merge, map(Moments.of, blocks))
        for axis, (span, counts) in enumerate(zip(self.fit.spans, self.axis_counts, strict=True)):
            length = blocks[0].shape[axis]
            if counts is None:
                moments = slide(moments, length, axis, span, Moments.merge)
            else:
                taps = ((slice(None),) * axis + (slice(tap, tap + length - span.size + 1),) for tap in range(span.size))
                parts = [
                    moments[tap].repeated(count) for tap, count in zip(taps, counts.tolist(), strict=True) if count
                ]
                moments = reduce(Moments.merge, parts)
        return moments.deviation()


def deviations(spec: Spec) -> Spec:
    return spec.computed(spec.bounds and (0, (spec.bounds[1] - spec.bounds[0]) / 2)).unsigned()


class Moments:
    """Count, mean and summed squared deviation. Merging these (Chan's method) loses no digits to a large mean, as a
    difference of sums of squares would. A part that is the same everywhere is kept as a scalar."""

    def __init__(self, count: Any, mean: Array, squares: Any) -> None:
        self.count, self.mean, self.squares = count, mean, squares

    @classmethod
    def of(cls, cells: Array) -> Moments:
        """Each cell as a set of its own, which is empty where the cell is NaN."""
        zero, absent = cells.dtype.type(0), np.isnan(cells)
        if absent.any():
            return cls((~absent).astype(cells.dtype), np.where(absent, zero, cells), zero)
        return cls(zero + 1, cells, zero)

    def repeated(self, times: float) -> Moments:
        return Moments(self.count * times, self.mean, self.squares * times)

    def deviation(self) -> Array:
        return np.sqrt(self.squares / self.count + 0 * self.mean)  # the last term makes infinity NaN

    def __getitem__(self, index: Any) -> Moments:
        return Moments(*(part[index] if part.ndim else part for part in (self.count, self.mean, self.squares)))

    def merge(self, other: Moments) -> Moments:
        count = self.count + other.count
        gap = other.mean - self.mean
        shift = gap * (other.count / np.maximum(count, 1))
        gap *= self.count
        gap *= shift
        gap += self.squares
        gap += other.squares
        shift += self.mean
        return Moments(count, shift, gap)
