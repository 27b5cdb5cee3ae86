"""Steps that read several grids. Sizes, channels and frames must be equal or 1, as in NumPy's broadcasting."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from poolconv.deferred import Array, np
from poolconv.engine.graph import Context, Step, from_frames, with_node
from poolconv.engine.ops import RowOp, Strip
from poolconv.errors import DataError, counted
from poolconv.model.axes import meeting
from poolconv.model.blocks import cast, copy_into, empty_planes, stacked, unstacked
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, Position
from poolconv.model.placement import Track
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple

Compute = Callable[[Sequence[Array], Array | None], Array]  # the last is Strip.into, which may be the first block
# From the specs of the grids, and a draft of the result's with its size and alpha: the result's, and a function from a
# block of each grid's colours to the result's colours, in any shape that broadcasts to them.
Plan = Callable[[Sequence[Spec], Spec], tuple[Spec, Compute]]

_SAME_PLACE = 1e-3  # cells
_MATCH = "they must be equal or 1"


class Named(NamedTuple):
    name: str  # for messages
    grid: Grid
    is_file: bool = False

    def __str__(self) -> str:
        spec, frames = self.grid.spec, len(self.grid.frames)
        size = f"{spec.rows}x{spec.cols}"
        return f"{self.name} is {size} with {counted(spec.colours, 'channel')} and {counted(frames, 'frame')}"


def mismatch(what: str, one: Named, other: Named, way_out: str) -> DataError:
    return DataError(f"the {what} do not match: {one}, but {other}", f"{_MATCH}; {way_out}")


def joined(operands: Sequence[Named], context: Context, plan: Plan) -> Grid:
    """The first grid gives the result its metadata and its alpha, as far as they apply at the full size."""
    grids = [each.grid for each in operands]
    longest = max(operands, key=lambda each: len(each.grid.frames))
    picks = [_picks(each, longest, context) for each in operands]
    node = from_frames(grids, picks, context, lambda *specs: _op(operands, specs, plan))
    first = grids[0]._replace(streams=any(grid.streams for grid in grids), largest=max(grid.largest for grid in grids))
    for each in operands[1:]:
        if each.is_file and each.grid.spec.alpha:
            context.note(f"the alpha of {each.name} is not used; --alpha data makes it a channel")
        if each.is_file and each.grid.meta.calibration:
            context.note(f"the values of {each.name} are taken as stored, without its scale and offset")
    meta = _metadata(operands, node.specs[0])
    if longest is not operands[0]:
        stacked_as = longest.grid.meta
        meta = meta._replace(stack=stacked_as.stack, spacing=stacked_as.spacing, timing=stacked_as.timing)
    return with_node(first, node)._replace(meta=meta, named_axes=longest.grid.named_axes)


def beside_input(branch: Step, plan: Plan) -> Step:
    """Joins a grid with what `branch` makes of it."""
    return lambda grid, context: joined(
        [Named("its input", grid), Named("its branch", branch(grid, context))], context, plan
    )


def _picks(operand: Named, longest: Named, context: Context) -> Sequence[int]:
    """The operand's frame for each of the result's."""
    picks = meeting(operand.grid.axes, longest.grid.axes)
    if picks is None:
        raise mismatch("frames", longest, operand, "project pools frames, and --frame picks some")
    own, due = ({axis.name for axis in each.grid.axes if axis.length > 1} - {""} for each in (operand, longest))
    if own and due and not own <= due:
        context.note(f"the frames of {operand.name} run along {min(own)}, and were paired with frames along {min(due)}")
    return picks


def _op(operands: Sequence[Named], specs: Sequence[Spec], plan: Plan) -> RowOp:
    rows, cols = max(spec.rows for spec in specs), max(spec.cols for spec in specs)
    for axis, length in enumerate((rows, cols)):
        longest = next(each for each, spec in zip(operands, specs, strict=True) if spec.shape[axis] == length)
        for operand, spec in zip(operands, specs, strict=True):
            if spec.shape[axis] not in (1, length):
                raise mismatch("sizes", operand, longest, "resize, crop or pad one of them")
    base = next((index for index, spec in enumerate(specs) if spec.shape[:2] == (rows, cols)), 0)
    alpha = next((index for index in (base, 0) if specs[index].alpha), None)
    place = specs[base].place
    down = place.rows._replace(field=max(spec.place.rows.field for spec in specs))
    across = place.cols._replace(field=max(spec.place.cols.field for spec in specs))
    draft = specs[0]._replace(
        rows=rows,
        cols=cols,
        channels=specs[0].colours + (alpha is not None),
        alpha=alpha is not None,
        place=place._replace(rows=down, cols=across),
    )
    result, compute = plan(specs, draft)
    any_alpha = any(spec.alpha for spec in specs)

    def apply(blocks: Sequence[Array], strip: Strip) -> Array:
        height = strip.stop - strip.start
        if strip.frames > 1:
            blocks = [_for_batch(block, spec, height, strip.frames) for block, spec in zip(blocks, specs, strict=True)]
        given = [block[..., : spec.colours] for block, spec in zip(blocks, specs, strict=True)] if any_alpha else blocks
        colours = compute(given, strip.into)
        shape = (height * strip.frames, cols, result.channels)
        if colours.shape == shape:
            return cast(colours, result.dtype)
        block = empty_planes(shape, result.dtype)
        copy_into(block[..., : result.colours], np.broadcast_to(colours, (*shape[:2], result.colours)))
        if alpha is not None:
            opacity = blocks[alpha][..., -1]
            block[..., -1] = opacity if specs[alpha].full == result.full else opacity / specs[alpha].full * result.full
        return block

    return RowOp(result, apply, room=1 if result.dtype == specs[0].dtype else 2, in_place=True)


def _for_batch(block: Array, spec: Spec, height: int, frames: int) -> Array:
    """An operand of one frame, or of one row a frame, repeated to meet a batch."""
    if len(block) in (1, height * frames):
        return block
    return stacked(np.broadcast_to(unstacked(block, len(block) // spec.rows), (frames, height, *block.shape[1:])))


def _metadata(operands: Sequence[Named], result: Spec) -> Meta:
    """The first grid's. The position is that of the full-size grids, which must agree."""
    meta = operands[0].grid.meta
    meta = meta.with_origin(array_axes=max(each.grid.meta.origin.array_axes for each in operands))
    full = [each for each in operands if each.grid.spec.shape[:2] == result.shape[:2]]
    if not full:
        return meta._replace(position=None, pixel_size=None)  # a row met a column, and neither says where cells lie
    base = full[0].grid
    meta = meta._replace(position=base.meta.position, pixel_size=base.meta.pixel_size)
    placed = [(name, grid.meta.position.after(grid.spec)) for name, grid, _ in full if grid.meta.position]
    found = {name: position for name, position in placed if position}
    _check_positions(found, result)
    if found and not meta.position and result.place.located:
        # Meta holds the position before any stage, and this one is the result's, so the strides and shifts are undone.
        position = next(iter(found.values()))
        back = (Track(-track.edge / track.step, 1 / track.step) for track in (result.place.rows, result.place.cols))
        meta = meta._replace(position=position._replace(geo=position.geo.moved(*back)))
    return meta


def _check_positions(found: Mapping[str, Position], result: Spec) -> None:
    for name, position in list(found.items())[1:]:
        from poolconv.formats.sidecars.crs import are_known_to_differ

        first_name, first = next(iter(found.items()))
        one, other = first.geo, position.geo
        cell = min(math.hypot(one.x_col, one.y_col), math.hypot(one.x_row, one.y_row))
        corners = [
            (one.shifted(*corner), other.shifted(*corner)) for corner in ((0, 0), (result.rows, 0), (0, result.cols))
        ]
        apart = max(math.hypot(ours.x0 - theirs.x0, ours.y0 - theirs.y0) for ours, theirs in corners)
        if are_known_to_differ(first, position):
            raise DataError(
                f"{first_name} and {name} are placed in different coordinate systems",
                "bring them onto one grid first, for example with gdalwarp",
            )
        if apart > _SAME_PLACE * cell:
            where = (f"{geo.x0:.10g}, {geo.y0:.10g} with cells of {geo.x_col:.10g}" for geo in (one, other))
            raise DataError(
                f"they lie at different places on the map: {first_name} starts at {next(where)}, "
                f"but {name} at {next(where)}",
                "crop them to one area, or bring them onto one grid with gdalwarp; shift moves cells in place",
            )
