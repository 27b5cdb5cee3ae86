"""Channels or frames as the tiles of one frame."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial

from poolconv.deferred import Array, np
from poolconv.engine.graph import Context, Step, node_of, with_node
from poolconv.engine.nodes import Node
from poolconv.engine.ops import WholeOp
from poolconv.engine.steps.windowed import alike
from poolconv.errors import blame
from poolconv.model.blocks import copy_into, empty_planes
from poolconv.model.frames import Filling, Frame, Rows
from poolconv.model.grid import Grid
from poolconv.model.spec import Change, check_cells
from poolconv.runtime.strips import all_values


def tiled(columns: int | None, gap: int) -> Step:
    def step(grid: Grid, context: Context) -> Grid:
        given, frames = alike(grid, "a montage needs them alike"), len(grid.frames)
        in_colour = frames > 1 and given.colours == 3 and bool(given.white)
        colours, tiles_a_frame = (3, 1) if in_colour else (1, given.colours)
        count = frames * tiles_a_frame
        across = min(
            columns or (tiles_a_frame if min(frames, tiles_a_frame) > 1 else math.ceil(math.sqrt(count))), count
        )
        down, height, width = -(-count // across), given.rows + gap, given.cols + gap
        has_gaps = count < down * across or (gap > 0 and count > 1)
        result = given.including(math.nan) if has_gaps else given
        if colours != given.colours:
            result = result.with_colours(1)
        place = given.place._replace(located=given.place.located and count == 1)
        result = result._replace(rows=down * height - gap, cols=across * width - gap, place=place).changed(
            Change.BLENDED
        )
        check_cells(result.cells, context.max_held, "the result")

        def read(opened: Iterator[Frame]) -> Rows:
            return Filling(partial(lay_out, list(map(all_values, opened))))

        def lay_out(values: Sequence[Array], start: int, stop: int, into: Array | None) -> Array:
            sheet = empty_planes((stop - start, *result.shape[1:]), result.dtype) if into is None else into
            if has_gaps:
                sheet[..., :colours], sheet[..., colours:] = np.nan, 0
            for number in range(start // height * across, min(-(-stop // height) * across, count)):
                (row, column), (frame, channel) = divmod(number, across), divmod(number, tiles_a_frame)
                top = row * height
                rows = values[frame][max(start - top, 0) : stop - top]
                tile = sheet[max(top - start, 0) :, column * width :][: len(rows), : given.cols]
                if len(rows):
                    with blame(context.stage):
                        copy_into(tile[..., :colours], rows[..., channel : channel + colours])
                    tile[..., colours:] = rows[..., given.colours :]
            return sheet

        recipe = WholeOp(result, read), [(0, index) for index in range(frames)]
        node = Node([result], [node_of(grid)], lambda _: recipe, context.stage, framewise=False)
        return with_node(grid, node)._replace(named_axes=())

    return step
