"""--stability: how much each stage's result changes when the input moves by one cell."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable

from poolconv.deferred import Array, np
from poolconv.engine.graph import Context
from poolconv.engine.steps.moves import reframed
from poolconv.engine.window import Sides
from poolconv.errors import DataError, blame
from poolconv.job import Job
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec
from poolconv.planner import Inputs
from poolconv.report.stepwise import results
from poolconv.report.tables import aligned
from poolconv.runtime.strips import collect

_SHIFTS = ((0, 1), (1, 0), (1, 1))


def changes(inputs: Inputs, job: Job) -> list[float]:
    """For the input and each stage, the mean over the shifts of norm(a - b) / norm(a)."""
    rows, cols = (min(spec.shape[axis] for spec in inputs.source.specs) for axis in (0, 1))
    shifts = [(down, right) for down, right in _SHIFTS if down < rows and right < cols]
    if not shifts:
        raise DataError("a single cell cannot be shifted")
    context = Context("", "spread", sys.maxsize, sys.maxsize, {}, [])  # cropping makes nothing larger

    def reframe(grid: Grid, sides_of: Callable[[Spec], Sides]) -> Grid:
        """A palette picture keeps its indices, which --nodata is compared with."""
        step = reframed(sides_of)
        indices = grid.indices and step(grid._replace(frames=grid.indices), context).frames
        return step(grid, context)._replace(indices=indices)

    def cropped(sides: Sides) -> Inputs:
        """Operands lose the same cells, along the axes where they are as long as the input."""

        def own_sides(spec: Spec) -> Sides:
            top, left, bottom, right = sides
            if spec.rows != rows:
                top = bottom = 0
            if spec.cols != cols:
                left = right = 0
            return top, left, bottom, right

        operands = {
            name: reframe(each, own_sides) if isinstance(each, Grid) else each for name, each in inputs.operands.items()
        }
        return Inputs(reframe(inputs.source, lambda _: sides), operands)

    each_shift = []
    with blame("cropped by one cell for --stability"):
        for down, right in shifts:
            still, moved = results(cropped((-down, -right, 0, 0)), job), results(cropped((0, 0, -down, -right)), job)
            each_shift.append(list(map(_change, still, moved)))
    return [math.fsum(values) / len(shifts) for values in zip(*each_shift, strict=True)]


def _change(still: Grid, moved: Grid) -> float:
    def values(frame: Frame) -> Array:
        return collect(frame)[..., : frame.spec.colours].astype(np.float64)

    size = difference = 0.0
    for one, other in zip(map(values, still.frames), map(values, moved.frames), strict=True):
        known = np.isfinite(one) & np.isfinite(other)
        one, other = one[known], other[known]
        size, difference = math.hypot(size, _norm(one)), math.hypot(difference, _norm(one - other))
    return difference / size if size else math.inf if difference else 0


def _norm(values: Array) -> float:
    largest = float(np.abs(values).max(initial=0))
    return largest and largest * float(np.linalg.norm(values / largest))


def stability_report(inputs: Inputs, job: Job, as_json: bool) -> str:
    found = changes(inputs, job)
    words = [call.word for call in job.calls]
    if as_json:
        first, *rest = (change if math.isfinite(change) else None for change in found)
        return json.dumps(
            {
                "input": first,
                "stages": [{"stage": word, "change": change} for word, change in zip(words, rest, strict=True)],
            }
        )
    return aligned(
        [("stage", "change"), *((word, f"{change:.3f}") for word, change in zip(["input", *words], found, strict=True))]
    )
