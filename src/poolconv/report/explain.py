"""--explain: the plan, without computing."""

from __future__ import annotations

import json
import math

from poolconv.formats.arrays import result_shape
from poolconv.job import Job
from poolconv.planner import Inputs
from poolconv.report.tables import aligned, shape_text


def explanation(inputs: Inputs, job: Job, as_json: bool) -> str:
    names = ["input", *(call.spelled_out for call in job.calls)]
    rows, entries = [("", "shape", "type", "receptive field", "total stride", "stage")], []
    for number, (name, grid) in enumerate(zip(names, job.plan(inputs), strict=True)):
        spec = grid.spec
        tracks = spec.place.rows, spec.place.cols
        field, stride = [math.ceil(track.field - 1e-9) for track in tracks], [track.step for track in tracks]
        sizes = ("x".join(f"{round(each, 3):.10g}" for each in pair) for pair in (field, stride))
        rows.append((str(number or ""), shape_text(grid), spec.dtype.name, *sizes, name))  # type: ignore[arg-type]
        shape = result_shape(grid, spec, job.settings.layout)
        entries.append({"stage": name, "shape": shape, "type": spec.dtype.name, "field": field, "stride": stride})
    return json.dumps({"input": entries[0], "stages": entries[1:]}) if as_json else aligned(rows)
