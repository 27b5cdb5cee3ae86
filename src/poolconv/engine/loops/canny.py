"""Canny's edge detector, in floating point so that it serves any type and range."""

from __future__ import annotations

import math

from poolconv.deferred import Array, cv2, np
from poolconv.engine.graph import Context, Step, chain, each_frame, whole_frame
from poolconv.engine.loop import Loop
from poolconv.engine.loops.correlate import Correlation, length
from poolconv.engine.loops.kernels import Separable
from poolconv.engine.ops import WholeOp
from poolconv.engine.steps.windowed import windowed
from poolconv.engine.window import Fit, Window
from poolconv.model.blocks import finite_range, stack_channels
from poolconv.model.grid import Frame, Grid, Rows, rows_of
from poolconv.model.spec import Spec
from poolconv.runtime.strips import collect

_DEFAULT_HIGH = 0.2  # of the channel's value range
_TAN_22_5 = math.sqrt(2) - 1


class _Ridges(Loop):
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
        strength = length(across, down)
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


def canny_edges(blur: Step, border: str, low: float | None, high: float | None) -> Step:
    find_ridges = chain(blur, windowed(Window.centred((5, 5), border), _Ridges))

    def plan(given: Spec, context: Context) -> WholeOp:
        plane = given._replace(channels=1, alpha=False)

        def ridges_of(frame: Frame) -> Grid:
            return find_ridges(Grid([frame]), context)

        result = given.two_level()._replace(place=ridges_of(Frame.viewing(plane, np.empty(0))).spec.place)

        def edges(values: Array) -> Array:
            ridges = collect(ridges_of(Frame.viewing(plane, values)).frames[0])[..., 0]
            least, greatest = finite_range(values) or (0, 0)
            strong = high or (2 * low if low else _DEFAULT_HIGH * (greatest - least) or math.inf)
            found = _connected(ridges > (low or strong / 2), ridges > strong).astype(result.dtype) * result.dtype.type(
                given.full
            )
            return (np.where(np.isnan(ridges), ridges, found) if given.gaps else found)[..., None]

        def then(values: Array) -> Rows:
            planes = [edges(values[..., channel : channel + 1]) for channel in range(given.colours)]
            return rows_of(stack_channels(planes + [values[..., -1:]] * given.alpha, result.dtype))

        return whole_frame(given, result, context, then)

    return each_frame(plan)


def _connected(weak: Array, strong: Array) -> Array:
    """The weak cells that are joined to a strong one."""
    count, labels = cv2.connectedComponents(weak.view(np.uint8), connectivity=8)
    regions: Array = labels
    kept = np.zeros(count, bool)
    kept[regions[strong & weak]] = True
    return kept.take(regions)
