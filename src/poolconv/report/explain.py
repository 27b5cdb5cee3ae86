"""--explain: the plan, without computing."""

from __future__ import annotations

import json
import math
from typing import Any

from poolconv.formats.arrays import result_shape
from poolconv.job import Job
from poolconv.model.grid import Grid
from poolconv.model.placement import Track
from poolconv.planner import Inputs
from poolconv.report.tables import aligned, shape_text


def explanation(inputs: Inputs, job: Job, name: str, as_json: bool) -> str:
    def described(grid: Grid) -> dict[str, Any]:
        return {"shape": result_shape(grid, grid.spec, job.settings.layout), "type": grid.spec.dtype.name}

    stages = ["input", *(call.spelled_out for call in job.calls)]
    rows: list[tuple[str, ...]] = []
    entries = []
    for number, (stage, grid) in enumerate(zip(stages, job.plan(inputs), strict=True)):
        tracks = _tracks(grid)
        field, stride = [math.ceil(track.field - 1e-9) for track in tracks], [track.step for track in tracks]
        sizes = ("x".join(f"{round(each, 3):.10g}" for each in sides) for sides in (field, stride))
        rows.append((str(number or ""), shape_text(grid), grid.spec.dtype.name, *sizes, stage))
        entries.append({"stage": stage, **described(grid), "field": field, "stride": stride})
    operands = {key: grid for key, grid in inputs.operands.items() if isinstance(grid, Grid)}
    if as_json:
        files = [{"name": key.removeprefix("@"), **described(grid)} for key, grid in operands.items()]
        return json.dumps({"name": name, "input": entries[0], "operands": files, "stages": entries[1:]})
    rows[1:1] = [("", shape_text(grid), grid.spec.dtype.name, "", "", key) for key, grid in operands.items()]
    return aligned([("", "shape", "type", "receptive field", "total stride", "stage"), *rows])


def _tracks(grid: Grid) -> list[Track]:
    """Rows and columns, after the depth if a window has had one."""
    depth = [axis.track for axis in grid.axes if (axis.track.step, axis.track.field) != (1, 1)]
    return [*depth, grid.spec.place.rows, grid.spec.place.cols]
