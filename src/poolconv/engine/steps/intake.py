"""The step before any stage: what the user, or the file, says that the stored values mean."""

from __future__ import annotations

from collections.abc import Sequence

from poolconv.deferred import Array, np
from poolconv.engine.graph import Context, Step, described, node_of, with_node
from poolconv.engine.steps.pointwise import Compute, pointwise
from poolconv.errors import DataError
from poolconv.model.blocks import with_missing
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.metadata import NoData
from poolconv.model.spec import Spec


def interpreted(nodata: Sequence[float], white: float | None, last_is_alpha: bool) -> Step:
    def mark_missing(spec: Spec) -> tuple[Spec, Compute]:
        result = spec.including(np.nan)
        # Marks are compared in the stored type: float32's -9999.9 is not float64's.
        with np.errstate(over="ignore"):
            marks = [spec.dtype.type(mark) if spec.dtype.kind == "f" else mark for mark in nodata]

        def compute(values: Array) -> Array:
            return with_missing(values, [values == mark for mark in marks], result.dtype)

        return result, compute

    def with_white(spec: Spec) -> tuple[Spec, Compute]:
        assert white
        return (spec.including(white) if spec.alpha else spec)._replace(white=white), lambda same: same

    def with_alpha(spec: Spec) -> Spec:
        if spec.channels < 2:
            raise DataError("--alpha last needs at least two channels")
        return spec._replace(alpha=True)

    def step(grid: Grid, context: Context) -> Grid:
        grid = with_node(grid, node_of(grid))
        if white is not None:
            rescales = any(spec.alpha for spec in grid.specs)  # opaque follows white
            grid = (pointwise(with_white) if rescales else described(lambda spec: with_white(spec)[0]))(grid, context)
        if last_is_alpha:
            grid = described(with_alpha)(grid, context)
            if any(spec.including(spec.full).dtype != spec.dtype for spec in grid.specs):  # it must hold "opaque"
                grid = pointwise(lambda spec: (spec.including(spec.full), lambda same: same))(grid, context)
        return pointwise(mark_missing)(grid, context) if nodata else grid

    return step


def without_index(indices: Sequence[Frame], table: Array, nodata: float) -> Step:
    """A palette picture's colours, missing wherever the stored index is `nodata`."""

    def step(grid: Grid, context: Context) -> Grid:
        spec = grid.spec.including(np.nan)
        colours = table.astype(spec.dtype)
        colours[np.arange(len(table)) == nodata, : spec.colours] = np.nan

        def coloured(given: Spec) -> tuple[Spec, Compute]:
            result = spec._replace(rows=given.rows, cols=given.cols, place=given.place, icc=given.icc)
            return result, lambda block: colours.take(block[..., 0], 0)

        remark = f"--nodata {nodata:g} was compared with its palette's indices; --palette rgb compares the colours"
        meta = grid.meta._replace(nodata=NoData(np.nan, applied=True)).assuming(remark)
        return pointwise(coloured)(grid._replace(frames=indices, meta=meta), context)

    return step
