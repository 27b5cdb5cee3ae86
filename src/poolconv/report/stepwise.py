"""A pipeline run one stage at a time, for reports that look at every result."""

from __future__ import annotations

from collections.abc import Iterator

from poolconv.engine.graph import node_of, with_node
from poolconv.job import Job
from poolconv.model.frames import Frame, as_frames
from poolconv.model.grid import Grid
from poolconv.model.spec import check_cells
from poolconv.planner import Inputs
from poolconv.runtime.strips import collect


def results(inputs: Inputs, job: Job) -> Iterator[Grid]:
    """The input and each stage's result, in memory. The whole plan is checked before anything is computed."""

    def computed(grid: Grid) -> Grid:
        held = grid._replace(frames=[Frame.viewing(frame.spec, collect(frame)) for frame in grid.frames])
        return with_node(held, node_of(held))

    for grid in job.plan(inputs):
        cells = sum(spec.cells for spec in as_frames(grid.frames).specs)
        check_cells(cells, job.settings.max_cells, "what this report holds")
    return job.plan(inputs, computed)
