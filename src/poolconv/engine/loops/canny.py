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
        lower = strength / (1 + 64 * np.finfo(block.dtype).eps)

        def peaks(row: int, col: int) -> Array:
            """The cells that rise above the one before them, where the one after does not rise further."""
            rises = np.empty(strength.shape, bool)
            later, earlier = (np.s_[_shifted(sign * row), _shifted(sign * col)] for sign in (1, -1))
            np.greater(lower[later], strength[earlier], out=rises[later])
            return at(rises) > at(rises, row, col)

        slope = at(down) / at(across)
        falling = slope > 0
        steepness = np.abs(slope, out=slope)
        level, upright = steepness <= _TAN_22_5, steepness > 1 / _TAN_22_5
        diagonal = ((falling & peaks(1, 1)) | (peaks(1, -1) > falling)) > (level | upright)
        return at(strength) * ((level & peaks(0, 1)) | (upright & peaks(1, 0)) | diagonal)


def _shifted(offset: int) -> slice:
    """The cells of an axis that have another so many places before them."""
    return slice(offset, None) if offset >= 0 else slice(offset)
