"""A pipeline run one stage at a time, for reports that look at every result."""

from __future__ import annotations

from collections.abc import Iterator

from poolconv.job import Job
from poolconv.model.grid import Frame, Grid
from poolconv.model.spec import check_cells
from poolconv.pipeline import plan
from poolconv.runtime.strips import collect


def results(source: Grid, job: Job) -> Iterator[Grid]:
    """The input and each stage's result, in memory. The whole plan is checked before anything is computed."""

    def computed(grid: Grid) -> Grid:
        return grid._replace(frames=[Frame.viewing(frame.spec, collect(frame)) for frame in grid.frames])

    for grid in plan(source, job.calls, job.settings):
        check_cells(sum(frame.spec.cells for frame in grid.frames), job.settings.max_cells, "what this report holds")
    return plan(source, job.calls, job.settings, computed)
