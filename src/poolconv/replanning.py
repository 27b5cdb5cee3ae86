"""One plan for many inputs that are described alike, since planning a small grid costs more than computing it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

from poolconv.deferred import np
from poolconv.engine.graph import Numbers, node_of
from poolconv.engine.nodes import Computed, nodes_under, rebound
from poolconv.job import Job
from poolconv.model.frames import ArrayFrames, Frames, as_frames, rows_of
from poolconv.model.grid import Grid
from poolconv.planner import Inputs
from poolconv.runtime.strips import collect_frames

_MOST_CELLS_TOGETHER = 1 << 16  # in any one frame


def _outline(given: Grid | Numbers) -> object:
    """All that a plan can depend on."""
    if not isinstance(given, Grid):
        return repr(given)  # which tells 0 from -0
    return given.specs, len(given.frames), given.meta, given.streams, given.named_axes, given.picked_from


def _alike(one: object, other: object) -> bool:
    try:
        return one == other
    except ValueError:  # they hold arrays, such as colour tables, which are not worth comparing
        return False


class LatestPlan:
    """For arrays that come one after another. It plans on stand-ins, so that it keeps none of them in memory."""

    _kept: tuple[object, Mapping[str, Frames], Grid] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return LatestPlan, ()

    def result(self, job: Job, inputs: Inputs) -> Grid:
        if job.operand_paths:
            return job.result(inputs)
        given = {"": inputs.source, **inputs.operands}
        grids = {name: each for name, each in given.items() if isinstance(each, Grid)}
        outline, kept = (job, {name: _outline(each) for name, each in given.items()}), self._kept
        if not (kept and _alike(kept[0], outline)):
            empty = {name: ArrayFrames(grid.spec, np.empty(len(grid.frames))) for name, grid in grids.items()}
            hollow = {name: grid._replace(frames=empty[name]) for name, grid in grids.items()}
            source = hollow.pop("")
            kept = self._kept = outline, empty, job.result(Inputs(source, {**inputs.operands, **hollow}))
        _, stand_ins, planned = kept
        sources = {stand_ins[name]: as_frames(grid.frames) for name, grid in grids.items()}
        return planned._replace(frames=Computed(rebound(node_of(planned), sources)))


def may_go_together(inputs: Inputs) -> bool:
    source = inputs.source
    is_plain = not inputs.operands and not source.indices and len(source.frames) == 1
    return is_plain and source.spec.cells <= _MOST_CELLS_TOGETHER


def computed_together(job: Job, sources: Sequence[Grid]) -> list[Grid | None]:
    """Neighbours that are alike go through the engine as one batch. None stands for a result that is still to make."""
    outlines = list(map(_outline, sources))
    starts = [at for at, each in enumerate(outlines) if not at or not _alike(outlines[at - 1], each)]
    groups = [sources[start:stop] for start, stop in pairwise([*starts, len(sources)])]
    return [result for group in groups for result in _as_one_batch(job, group) or [None] * len(group)]


def _as_one_batch(job: Job, sources: Sequence[Grid]) -> list[Grid | None] | None:
    """Gives up at a note on the values, which must name its own file."""
    if len(sources) == 1:
        return None
    first = as_frames(sources[0].frames)
    try:
        planned = job.result(Inputs(sources[0]._replace(frames=first)))
        nodes, notes = nodes_under(node_of(planned)), len(planned.notes)
        # A thumbnail may read a smaller frame from the decoder in place of this one.
        if not all(node.framewise and (node.inputs or node.make is first) for node in nodes):
            return None
        if planned.largest > _MOST_CELLS_TOGETHER:
            return None
        every = as_frames([source.frames[0] for source in sources])
        values = np.empty((len(sources), *planned.spec.shape), planned.spec.dtype)
        collect_frames(Computed(rebound(node_of(planned), {first: every}, len(sources))), values)
    except Exception:  # it comes up again when that file is done alone
        return None
    if len(planned.notes) > notes or any(source.meta.origin.findings for source in sources):
        return None
    alone = planned.frames[0]._replace(in_memory=True)  # its costs decide a writer's strips, and so a file's bytes
    return [planned._replace(frames=[alone.reading(rows_of(each))]) for each in values]
