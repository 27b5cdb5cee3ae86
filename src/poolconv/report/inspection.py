"""The reports that are asked for on each input, whether there is one or a folder of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from poolconv.errors import printable
from poolconv.formats.saving import Note
from poolconv.job import Job
from poolconv.model.grid import Grid
from poolconv.planner import Inputs
from poolconv.records import NamedTuple

if TYPE_CHECKING:
    from poolconv.report.preview import Screen


class Finding(NamedTuple):
    text: str = ""
    differs: bool = False  # from the reference
    notes: tuple[Note, ...] = ()


class Inspection(NamedTuple):
    """Plain data, so that it can be sent to a worker. Each report's module is imported only if it is asked for."""

    explain: bool = False
    stability: bool = False
    stats: bool = False
    tolerance: float = 0
    screen: Screen | None = None  # to draw the result on
    as_json: bool = False
    titled: bool = False  # there may be several inputs, so that every report must name its own

    def run(self, job: Job, inputs: Inputs, result: Grid, name: str, reference: str | None = None) -> Finding:
        if self.explain:
            from poolconv.report.explain import explanation

            title = f"{printable(name)}:\n" if self.titled and not self.as_json else ""
            return Finding(f"{title}{explanation(inputs, job, name, self.as_json)}\n", notes=tuple(remarks(result)))
        reports, notes, differs = [], [], False
        if self.screen:
            from poolconv.report.preview import preview

            reports.append(preview(result, name, self.screen))
        if self.stability:
            from poolconv.report.stability import stability_report

            reports.append(stability_report(inputs, job, self.as_json))
        if self.stats:
            from poolconv.report.stats import statistics_report

            reports.append(statistics_report(result, name, job.settings, self.as_json))
        if reference:
            from poolconv.report.compare import compared

            comparison = compared(result, reference, self.tolerance, job.settings)
            reports.append(comparison.report(name, self.as_json))
            notes, differs = [Note("reference", text) for text in comparison.remarks], comparison.found.cells > 0
        return Finding("".join(f"{report}\n" for report in reports), differs, (*remarks(result), *notes))


def remarks(result: Grid) -> list[Note]:
    """What the reader and the stages have to say, once the result is computed."""
    origin = result.meta.origin
    return [Note("assumed", text) for text in (*result.notes, *origin.assumptions, *origin.findings)]


def formats_read(inputs: Inputs) -> tuple[str, ...]:
    """An extension for the input's format, and for each second input's."""
    grids = (inputs.source, *inputs.operands.values())
    return tuple(grid.meta.origin.extension for grid in grids if isinstance(grid, Grid))
