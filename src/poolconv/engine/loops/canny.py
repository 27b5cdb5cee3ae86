"""Where a gradient peaks: the inner loop of Canny's edge detector, in floating point so that it serves any range."""

from __future__ import annotations

import math

from poolconv.deferred import Array, np
from poolconv.engine.loop import Loop
from poolconv.engine.loops.correlate import Correlation, length
from poolconv.engine.loops.kernels import Separable
from poolconv.engine.window import Fit, Window
from poolconv.model.spec import Spec

_TAN_22_5 = math.sqrt(2) - 1


class Ridges(Loop):
    """The Sobel gradient's magnitude where it peaks along the gradient's direction, and 0 elsewhere."""

    always_spreads = True
    hides_nan = True

    def __init__(self, spec: Spec, fit: Fit) -> None:
        super().__init__(spec, fit)
        self.result = spec.computed(None)
        self.takes = self.result.dtype
        wider = Window((3, 3)).fit(spec._replace(rows=spec.rows + 4, cols=spec.cols + 4))
        kernels = [Separable((1, 2, 1), (-1, 0, 1)), Separable((-1, 0, 1), (1, 2, 1))]
        self.slopes = Correlation(self.result, wider, kernels).terms

    def __call__(self, block: Array) -> Array:
        across, down = (slope(block) for slope in self.slopes)
        strength = length(across, down, bounded=self.spec.bounds is not None)
        rows, cols = strength.shape[0] - 2, strength.shape[1] - 2

        def at(values: Array, row: int = 0, col: int = 0) -> Array:
            return values[1 + row : 1 + row + rows, 1 + col : 1 + col + cols]

        # Of two cells that tie within rounding the first wins, so that a clean step gives one straight line.
        margin = 1 + 64 * np.finfo(block.dtype).eps
        lower, upper = at(strength) / margin, at(strength) * margin

        def peaks(row: int, col: int) -> Array:
            return (lower > at(strength, -row, -col)) & (upper >= at(strength, row, col))

        x, y = np.abs(at(across)), np.abs(at(down))
        level, upright = y <= x * _TAN_22_5, x < y * _TAN_22_5
        falling = (at(across) > 0) == (at(down) > 0)
        diagonal = ~(level | upright) & ((falling & peaks(1, 1)) | (~falling & peaks(1, -1)))
        return at(strength) * ((level & peaks(0, 1)) | (upright & peaks(1, 0)) | diagonal)
