"""Pooling across a stack's frames, or across channels."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from threading import Lock
from typing import Any

from poolconv.deferred import Array, np
from poolconv.engine.accumulation import Accumulation, Request, merged_type
from poolconv.engine.graph import Context, Step, each_frame, node_of, with_node
from poolconv.engine.loop import check_exact_sum
from poolconv.engine.loops.deviation import Deviation, Moments, deviations
from poolconv.engine.loops.ranks import Median
from poolconv.engine.loops.reducers import Extreme, Total, is_wide_integer, summed
from poolconv.engine.nodes import Node
from poolconv.engine.ops import RowOp, Strip, WholeOp
from poolconv.engine.sliding_window import MakeLoop, Sliding
from poolconv.engine.steps.windowed import alike, along_frames
from poolconv.engine.window import AS_FRAMES, Window
from poolconv.errors import DataError, blame
from poolconv.model.axes import Axes, Axis, crossed, lines_along
from poolconv.model.blocks import cast, empty_like, planar, stack_channels
from poolconv.model.frames import Frame, Rows, rows_of
from poolconv.model.grid import Grid
from poolconv.model.spec import Change, Spec, check_cells
from poolconv.runtime.strips import map_strips

LOOPS: dict[str, MakeLoop] = {
    "max": partial(Extreme, largest=True),
    "min": partial(Extreme, largest=False),
    "mean": partial(Total, mean=True),
    "sum": Total,
    "median": Median,
    "std": Deviation,
}


def _through(count: int) -> Window:
    return Window((count, 1, 1), border="absent", pools=True)


def across_channels(how: str) -> Step:
    def op(given: Spec, context: Context) -> RowOp:
        count = given.colours
        sliding = Sliding(_through(count), LOOPS[how], given._replace(channels=1, alpha=False), context, count)
        result = sliding.result._replace(alpha=given.alpha).with_colours(1)

        def apply(blocks: Sequence[Array], strip: Strip) -> Array:
            planes = np.split(planar(blocks[0]), given.channels, axis=2)
            values = sliding.apply(range(count), 0, planes[:count], strip)
            return stack_channels([values, planes[-1]], result.dtype) if given.alpha else values

        return RowOp(result, apply)

    return each_frame(op)


def across_frames(how: str, name: str | None) -> Step:
    def step(grid: Grid, context: Context) -> Grid:
        axes, position = _chosen(grid, name)
        length = axes[position].length
        if len(grid.frames) == 1:
            context.note(f"there is only one frame; {AS_FRAMES}, and axis=c pools across channels")
        if length == 1 and how != "std":
            return grid
        if how == "median":  # the one that needs all frames at once
            result = along_frames(grid, axes, position, partial(Sliding, _through(length), Median), context)
        else:
            result = with_node(grid, _accumulated(grid, lines_along(axes, position), how, context))
        return result._replace(named_axes=axes[:position] + axes[position + 1 :])

    return step


def _chosen(grid: Grid, name: str | None) -> tuple[Axes, int]:
    """The grid's axes, and the place of the one to pool. An axis without a name answers to any."""
    names = [axis.name for axis in grid.axes]
    long = [axis.name for axis in grid.axes if axis.length > 1]
    if name in names:
        return grid.axes, names.index(name)
    if name is None and crossed(grid.axes):
        raise DataError(
            f"the frames run along {' and '.join(f'{axis.name} ({axis.length})' for axis in grid.axes)}",
            "say which to pool with axis=z or axis=t, or both with axis=all",
        )
    if name not in (None, "all") and any(long):
        raise DataError(f"there is no {name} axis; the frames run along {long[0]}", f"use axis={long[0]}")
    return (Axis("", len(grid.frames)),), 0


def _accumulated(grid: Grid, lines: Sequence[range], how: str, context: Context) -> Node:
    given, count = alike(grid, "a projection needs them alike"), len(lines[0])
    describe: Any = {"mean": Spec.averaged, "sum": partial(summed, count=count), "std": deviations}
    result = describe.get(how, lambda spec: spec)(given).changed(Change.BLENDED)
    check_cells(result.cells, context.max_held, "the result")

    def read(frames: Iterator[Frame]) -> Rows:
        return rows_of(_Stack(given, how, frames, count, context).computed(result, context.missing))

    op = WholeOp(result, read)
    specs = [result] * len(lines)
    return Node(specs, [node_of(grid)], lambda index: (op, [(0, at) for at in lines[index]]), context.stage, False)


class _Stack(Accumulation):
    def __init__(self, given: Spec, how: str, frames: Iterator[Frame], count: int, context: Context) -> None:
        super().__init__(given, how)
        self.frames, self.count, self.stage = frames, count, context.stage
        self.turn = Lock()
        if how == "std":
            self.merge, self.absent = Moments.merge, math.nan

    def sweep(self, requests: Sequence[Request]) -> list[Any]:
        totals: list[Any] = [None] * len(requests)
        for number, frame in enumerate(self.frames):

            def add(block: Array, start: int, before: int = number) -> None:
                for index, (layer, merge) in enumerate(requests):
                    values = self._widened(layer(block), merge)
                    with self.turn:
                        if totals[index] is None:
                            totals[index] = self._empty(values, merge)
                    self._add(totals[index][start : start + len(block)], values, merge, before)

            for _ in map_strips(frame, add):
                pass
        return totals

    def _widened(self, values: Array, merge: Any) -> Array:
        with blame(self.stage):
            if self.how == "sum" and merge is np.add and is_wide_integer(self.given):
                check_exact_sum(values, self.count)
            return cast(values, merged_type(values, merge))

    def _empty(self, values: Array, merge: Any) -> Any:
        def empty() -> Array:
            return empty_like(values, (self.given.rows, *values.shape[1:]), values.dtype)

        if merge is Moments.merge:
            return Moments(empty() if self.skipping else np.float64(self.count), empty(), empty())
        return empty()

    def _add(self, total: Any, values: Array, merge: Any, before: int) -> None:
        """`total` holds so many frames `before` these values."""
        if merge is Moments.merge and self.skipping:
            merged = total.merge(Moments.of(values)) if before else Moments.of(values)
            total.count[...], total.mean[...], total.squares[...] = merged.count, merged.mean, merged.squares
        elif merge is Moments.merge:  # every cell has the same count, and NaN spoils the mean like any other value
            merged = Moments(np.float64(1), values, np.float64(0))
            merged = Moments(np.float64(before), total.mean, total.squares).merge(merged) if before else merged
            total.mean[...], total.squares[...] = merged.mean, merged.squares
        elif before:
            merge(total, values, out=total)
        else:
            total[...] = values

    def complete(self, total: Any) -> Array:
        if self.how == "std":
            return total.deviation()
        return total / self.count if self.linear_mean else total
