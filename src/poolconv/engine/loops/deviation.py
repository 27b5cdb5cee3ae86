"""The inner loop for standard deviations."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from poolconv.deferred import Array, cv2, np
from poolconv.engine.loops.sliding import slide
from poolconv.engine.steps.windowed import Loop
from poolconv.engine.window import Fit
from poolconv.model.blocks import valid_part
from poolconv.model.spec import EXACT_FLOAT64, Spec


class Deviation(Loop):
    """Population standard deviation."""

    absent = math.nan
    hides_nan = True

    def __init__(self, spec: Spec, fit: Fit) -> None:
        super().__init__(spec, fit)
        self.result = spec.computed(spec.bounds and (0, (spec.bounds[1] - spec.bounds[0]) / 2))
        # The square of a float32 need not fit in one.
        self.takes = spec.work if spec.bounds else np.dtype(np.float64)
        # Where all sums of squares are exact, the textbook formula loses nothing, and running sums may give them.
        largest = spec.whole and spec.bounds and fit.area * max(map(abs, spec.bounds))
        self.exact = bool(
            fit.dense and not spec.gaps and fit.border != "absent" and largest and largest**2 < EXACT_FLOAT64
        )

    def __call__(self, block: Array) -> Array:
        if self.exact:
            size = self.fit.size
            sums, squares = (
                valid_part(partial(call, ddepth=cv2.CV_64F, ksize=size[::-1], normalize=False), size, block)
                for call in (cv2.boxFilter, cv2.sqrBoxFilter)
            )
            squares *= self.fit.area
            squares -= sums * sums
            return np.sqrt(squares.astype(self.result.dtype)) / self.fit.area
        zero = block.dtype.type(0)
        absent = np.isnan(block)
        if absent.any():
            moments = _Moments((~absent).astype(block.dtype), np.where(absent, zero, block), zero)
        else:
            moments = _Moments(zero + 1, block, zero)
        for axis, span in enumerate(self.fit.spans):
            moments = slide(moments, block.shape[axis], axis, span, _Moments.merge)
        return np.sqrt(moments.squares / moments.count + 0 * moments.mean)  # the last term makes infinity NaN


class _Moments:
    """Count, mean and summed squared deviation. Merging these (Chan's method) loses no digits to a large mean, as a
    difference of sums of squares would. A part that is the same everywhere is kept as a scalar."""

    def __init__(self, count: Any, mean: Array, squares: Any) -> None:
        self.count, self.mean, self.squares = count, mean, squares

    def __getitem__(self, index: Any) -> _Moments:
        return _Moments(*(part[index] if part.ndim else part for part in (self.count, self.mean, self.squares)))

    def merge(self, other: _Moments) -> _Moments:
        count = self.count + other.count
        gap = other.mean - self.mean
        shift = gap * (other.count / np.maximum(count, 1))
        gap *= self.count
        gap *= shift
        gap += self.squares
        gap += other.squares
        shift += self.mean
        return _Moments(count, shift, gap)
