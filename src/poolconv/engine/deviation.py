"""The inner loop for standard deviations."""

from __future__ import annotations

import math
from typing import Any

from poolconv.engine.sliding import slide
from poolconv.engine.window import Fit
from poolconv.engine.windowed import Loop
from poolconv.grid import Spec
from poolconv.lazy import Array, np


class Deviation(Loop):
    """Population standard deviation."""

    absent = math.nan
    hides_nan = True

    def __init__(self, spec: Spec, fit: Fit) -> None:
        super().__init__(spec, fit)
        self.result = spec.computed(spec.bounds and (0, (spec.bounds[1] - spec.bounds[0]) / 2))
        # The square of a float32 need not fit in one.
        self.takes = spec.work if spec.bounds else np.dtype(np.float64)

    def __call__(self, block: Array) -> Array:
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
