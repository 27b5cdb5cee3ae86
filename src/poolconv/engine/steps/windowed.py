"""The step that slides a window over each frame, or through a stack."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from poolconv.engine.graph import Context, Step, checked, each_frame, node_of, with_node
from poolconv.engine.nodes import Node, Recipe
from poolconv.engine.ops import RowOp
from poolconv.engine.sliding_window import Sliding
from poolconv.engine.window import AS_FRAMES, DEPTH, MAX_SIDE, Window
from poolconv.errors import UsageError
from poolconv.model.axes import Axes, Axis
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec, check_cells

SetUp = Callable[[Spec, Context, int], Sliding]  # the number is how many frames lie along the depth


def windowed(window: Window, loop_type: Any, **options: Any) -> Step:
    """Run loop_type(spec, fit, **options) over every window."""
    return sliding_step(window, partial(Sliding, window, partial(loop_type, **options)))


def sliding_step(window: Window, set_up: SetUp) -> Step:
    @lru_cache(4)  # the files in a folder are mostly of one shape
    def planned(given: Spec, missing: str, max_held: int, max_passing: int) -> RowOp:
        return set_up(given, Context("", missing, max_held, max_passing, {}, []), 1).op()

    def flat(given: Spec, context: Context) -> RowOp:
        return planned(given, context.missing, context.max_held, context.max_passing)

    def deep(grid: Grid, context: Context) -> Grid:
        if len(grid.frames) == 1 and grid.spec.colours > 1 and window.size[DEPTH] > 1:
            context.note(f"its window has depth, but there is one frame; {AS_FRAMES}")
        names = [axis.name for axis in grid.axes]
        return along_frames(grid, grid.axes, names.index("z") if "z" in names else 0, set_up, context)

    return deep if DEPTH in window.axes else each_frame(flat)


def along_frames(grid: Grid, axes: Axes, position: int, set_up: SetUp, context: Context) -> Grid:
    """Slide a window whose depth runs along axes[position]."""
    axis, given = axes[position], alike(grid, "a window with depth needs them alike")
    sliding = set_up(given, context, axis.length)
    depth = sliding.asked.depth
    if sliding.fit.depth.size > max(axis.length, MAX_SIDE):
        raise UsageError(f"the window is {depth.size:,} frames deep, over the limit of {MAX_SIDE:,}")
    check_cells(min(depth.size, axis.length) * given.cells, context.max_passing, "what lies under the window")
    inner = math.prod(each.length for each in axes[position + 1 :])
    result = checked(sliding.op(), context).spec

    def recipe(index: int) -> Recipe:
        outer, offset = divmod(index, inner)
        outer, level = divmod(outer, depth.results)
        places = sliding.real_frames(level)
        return sliding.op(level), [(0, (outer * axis.length + place) * inner + offset) for place in places]

    count = len(grid.frames) // axis.length * depth.results
    node = Node([result] * count, [node_of(grid)], recipe, context.stage, framewise=False)
    moved = Axis(axis.name, depth.results, depth.moved(axis.track))
    return with_node(grid, node)._replace(named_axes=(*axes[:position], moved, *axes[position + 1 :]))


def alike(grid: Grid, reason: str) -> Spec:
    """A description that holds for every frame."""
    first = grid.uniform(reason)
    for other in grid.specs[1:]:
        first = first.beside(other)
    return first
