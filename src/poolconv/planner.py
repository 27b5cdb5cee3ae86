"""From calls to a plan: the lazy grid after each stage, with every shape checked and nothing computed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from poolconv.engine.graph import Context, Numbers, described
from poolconv.engine.steps.intake import interpreted, without_index
from poolconv.engine.steps.pointwise import pointwise
from poolconv.errors import DataError, MisfitError, blame
from poolconv.model.grid import Grid
from poolconv.model.metadata import NoData
from poolconv.model.spec import Change, Spec
from poolconv.pipeline import label
from poolconv.records import NamedTuple
from poolconv.settings import Settings
from poolconv.stages import Call
from poolconv.stages.operands import INPUT

_STREAM_GROWTH = 16  # a streamed frame may be of any size, but may not grow without bound


class Inputs(NamedTuple):
    source: Grid
    operands: Mapping[str, Grid | Numbers] = {}  # by @PATH, or by the name that a Python caller gave
    notes: list[str] | None = None  # what reading the operands brings up; the stages' notes join them


def plan(
    inputs: Inputs, calls: Sequence[Call], settings: Settings, after: Callable[[Grid], Grid] = lambda grid: grid
) -> Iterator[Grid]:
    """The input as the stages see it, then the result of each stage. `after` may stand in for each in turn."""
    context = _context(inputs, settings)
    grid = after(_taken_in(inputs.source, settings, context))
    # Under --alpha data, stages see one more ordinary channel. A result with as many gets the last as alpha again.
    alpha_widths = {spec.channels for spec in grid.specs if spec.alpha and settings.alpha == "data"}
    yield grid
    context.named[INPUT] = grid = _without_alpha(grid, context) if alpha_widths else grid
    for name, operand in inputs.operands.items():
        with blame(name.removeprefix("@")):
            context.named[name] = _operand(name, operand, grid.spec, settings, context)
    last_to_resize = ""  # the stage to mention if a later window does not fit
    for number, call in enumerate(calls, 1):
        stage, size = label(number, call.word), grid.spec.shape[:2]
        if grid.spec.dtype == "float16":  # only `cast` gives this type, and loops do not compute in it
            grid = pointwise(lambda spec: (spec._replace(dtype=spec.work), lambda same: same))(grid, context)
        try:
            with blame(stage):
                grid = after(call.step(grid, context._replace(stage=stage))._replace(notes=context.notes))
        except MisfitError as error:
            error.hint = (f"{last_to_resize} made it that size; " if last_to_resize else "") + error.hint
            raise
        last_to_resize = last_to_resize if grid.spec.shape[:2] == size else stage
        yield described(lambda spec: _with_alpha(spec, alpha_widths))(grid, context) if alpha_widths else grid


def result_of(inputs: Inputs, calls: Sequence[Call], settings: Settings) -> Grid:
    """The last grid of the plan. If the stages only move a palette picture's pixels or vote, its indices are kept."""
    *_, result = plan(inputs, calls, settings)
    source, palette = inputs.source, inputs.source.meta.palette
    as_stored = settings.nodata is None and settings.white is None and source.meta.nodata.value is None
    if not (source.indices and palette and as_stored and result.meta.palette is palette):
        return result._replace(indices=None)
    if any(spec.change > Change.MOVED for spec in result.specs) or len(result.specs) > 1:
        return result._replace(indices=None)
    numbered = inputs._replace(source=source._replace(frames=source.indices, indices=None))
    try:
        *_, indices = plan(numbered, calls, settings._replace(alpha="coverage"))
    except DataError:  # a branch that the result does not use may need the colours
        return result._replace(indices=None)
    if indices.spec.change > Change.MOVED:
        return result._replace(indices=None)
    colours = pointwise(lambda _: (result.spec, lambda block: palette.table.take(block[..., 0], 0, mode="clip")))
    return colours(indices, _context(inputs, settings))._replace(indices=indices.frames)


def _context(inputs: Inputs, settings: Settings) -> Context:
    grids = [each for each in (inputs.source, *inputs.operands.values()) if isinstance(each, Grid)]
    streamed = [_STREAM_GROWTH * spec.cells for grid in grids if grid.streams for spec in grid.specs]
    notes = [] if inputs.notes is None else inputs.notes
    return Context("the input", settings.missing, settings.max_cells, max([settings.max_cells, *streamed]), {}, notes)


def _taken_in(source: Grid, settings: Settings, context: Context) -> Grid:
    if source.indices and source.meta.palette and settings.nodata is not None and not math.isnan(settings.nodata):
        source = without_index(source.indices, source.meta.palette.table, settings.nodata)(source, context)
        settings = settings._replace(nodata=None)
    declared = source.meta.nodata
    marks = (None if declared.applied else declared.value, settings.nodata)
    nodata = [value for value in marks if value is not None and value == value]
    grid = interpreted(nodata, settings.white, settings.alpha == "last")(source, context)
    return grid._replace(meta=grid.meta._replace(nodata=NoData(nodata[-1] if nodata else declared.value, applied=True)))


def _operand(name: str, operand: Grid | Numbers, main: Spec, settings: Settings, context: Context) -> Grid | Numbers:
    if not isinstance(operand, Grid):
        return operand
    if settings.alpha == "last" and operand.spec.channels != main.channels:
        settings = settings._replace(alpha="coverage")
    grid = _taken_in(operand, settings, context)
    for remark in grid.meta.origin.assumptions:
        context._replace(stage=name.removeprefix("@")).note(remark)
    grid = grid._replace(meta=grid.meta.with_origin(assumptions=()))
    return _without_alpha(grid, context) if settings.alpha == "data" else grid


def _without_alpha(grid: Grid, context: Context) -> Grid:
    return described(lambda spec: spec._replace(alpha=False))(grid, context)


def _with_alpha(spec: Spec, channel_counts: set[int]) -> Spec:
    if spec.channels not in channel_counts:
        return spec
    return spec._replace(alpha=True, bands=spec.bands and spec.bands[:-1])
