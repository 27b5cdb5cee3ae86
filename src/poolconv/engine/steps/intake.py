"""The step before any stage: what the user, or the file, says that the stored values mean."""

from __future__ import annotations

from collections.abc import Sequence

from poolconv.deferred import Array, np
from poolconv.engine.graph import Context, Step
from poolconv.engine.steps.pointwise import Compute, pointwise
from poolconv.errors import DataError
from poolconv.model.blocks import cast
from poolconv.model.grid import Frame
from poolconv.model.spec import Spec


def interpreted(nodata: Sequence[float], white: float | None, last_is_alpha: bool) -> Step:
    def mark_missing(spec: Spec) -> tuple[Spec, Compute]:
        result = spec.including(np.nan)
        # Marks are compared in the stored type: float32's -9999.9 is not float64's.
        with np.errstate(over="ignore"):
            marks = [spec.dtype.type(mark) if spec.dtype.kind == "f" else mark for mark in nodata]

        def compute(values: Array) -> Array:
            holes = np.logical_or.reduce([values == mark for mark in marks])
            if values.itemsize == 8 and values.dtype.kind != "f":
                values = np.where(holes, 0, values)  # the mark itself need not be exact as a float
            return np.where(holes, np.nan, cast(values, result.dtype))

        return result, compute

    def step(frame: Frame, context: Context) -> Frame:
        if white is not None and frame.spec.alpha:  # opaque follows white
            frame = pointwise(lambda spec: (spec.including(white)._replace(white=white), lambda same: same))(
                frame, context
            )
        elif white is not None:
            frame = frame._replace(spec=frame.spec._replace(white=white))
        if last_is_alpha and not frame.spec.alpha:
            if frame.spec.channels < 2:
                raise DataError("--alpha last needs at least two channels")
            frame = frame._replace(spec=frame.spec._replace(alpha=True))
        return pointwise(mark_missing)(frame, context) if nodata else frame

    return step
