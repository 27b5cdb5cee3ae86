"""The step that slides a window over a frame or a stack. It pads, and deals with NaN, so loops see clean blocks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from poolconv.deferred import Array, np, preload_opencv
from poolconv.engine.graph import Context, Step, checked, each_frame, node_of, with_node
from poolconv.engine.loop import Loop
from poolconv.engine.loops.sliding import slide_extreme
from poolconv.engine.missing_and_alpha import Gather, Layer, combine
from poolconv.engine.nodes import Node, Recipe
from poolconv.engine.ops import RowOp, Strip
from poolconv.engine.window import AS_FRAMES, DEPTH, MAX_SIDE, Fit, Window
from poolconv.errors import DataError, MisfitError, UsageError
from poolconv.model.axes import Axes, Axis
from poolconv.model.blocks import has_missing, stacked, unstacked
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec, check_cells

MakeLoop = Callable[[Spec, Fit], Loop]


def windowed(window: Window, loop_type: Any, **options: Any) -> Step:
    """Run loop_type(spec, fit, **options) over every window."""
    make_loop = partial(loop_type, **options)

    def flat(given: Spec, context: Context) -> RowOp:
        return Sliding(window, make_loop, given, context).op()

    def deep(grid: Grid, context: Context) -> Grid:
        if len(grid.frames) == 1 and grid.spec.colours > 1 and window.size[DEPTH] > 1:
            context.note(f"its window has depth, but there is one frame; {AS_FRAMES}")
        names = [axis.name for axis in grid.axes]
        return along_frames(grid, grid.axes, names.index("z") if "z" in names else 0, window, make_loop, context)

    return deep if DEPTH in window.axes else each_frame(flat)


def along_frames(grid: Grid, axes: Axes, position: int, window: Window, make_loop: MakeLoop, context: Context) -> Grid:
    """Slide a window whose depth runs along axes[position]."""
    axis, given = axes[position], alike(grid, "a window with depth needs them alike")
    sliding = Sliding(window, make_loop, given, context, axis.length)
    depth = sliding.fit.depth
    if depth.size > max(axis.length, MAX_SIDE):
        raise UsageError(f"the window is {depth.size:,} frames deep, over the limit of {MAX_SIDE:,}")
    check_cells(min(depth.size, axis.length) * given.cells, context.max_passing, "what lies under the window")
    inner = math.prod(each.length for each in axes[position + 1 :])
    result = checked(sliding.op(), context).spec

    def recipe(index: int) -> Recipe:
        outer, offset = divmod(index, inner)
        outer, level = divmod(outer, depth.results)
        places = _real(sliding.fit.frames_under(level), axis.length)
        return sliding.op(level), [(0, (outer * axis.length + place) * inner + offset) for place in places]

    count = len(grid.frames) // axis.length * depth.results
    node = Node([result] * count, [node_of(grid)], recipe, context.stage, framewise=False)
    moved = Axis(axis.name, depth.results, depth.moved(axis.track))
    return with_node(grid, node)._replace(named_axes=(*axes[:position], moved, *axes[position + 1 :]))


def _real(places: Sequence[int], length: int) -> list[int]:
    return sorted({place for place in places if 0 <= place < length})


def alike(grid: Grid, reason: str) -> Spec:
    """A description that holds for every frame."""
    first = grid.uniform(reason)
    for other in grid.specs[1:]:
        first = first.beside(other)
    return first


def check_padding(given: Spec, fit: Fit, context: Context) -> bool:
    """Checks that the padded frame fits the limit. Returns whether it must be held whole, as a wrap border needs."""
    rows, cols = (high - low for low, high in (fit.rows.full_reach, fit.cols.full_reach))
    check_cells(rows * cols * given.channels, context.max_passing, "with its padding, the frame")
    wraps = fit.border == "wrap" and fit.rows.pads
    if wraps:
        check_cells(given.cells, context.max_held, "the frame, which this stage needs whole,")
    return wraps


class Sliding:
    """A window and its loop, set up for one kind of frame."""

    def __init__(self, window: Window, make_loop: MakeLoop, given: Spec, context: Context, frames: int = 1) -> None:
        self.given, self.fit = given, window.fit(given, frames)
        fit = self.fit
        self.holds_input = check_padding(given, fit, context)
        spans = (span for span in (*fit.spans, fit.depth) if span.pads)
        if window.pools and not all(span.taps_within(0, span.length).all() for span in spans):
            raise MisfitError(
                f"on {given.size_text}, some window would hold only padding", "use less padding or dilation"
            )
        self.loop = make_loop(given.including(0) if fit.pads and fit.border == "zero" else given, fit)
        self.result = fit.resized(self.loop.result)
        self.missing = "fill" if window.pools and context.missing == "skip" else context.missing
        if given.gaps and self.missing != "spread" and self.loop.absent is None and not self.loop.always_spreads:
            raise DataError(
                f"it cannot obey --missing {context.missing}", "fill the holes in a command of its own first"
            )
        if fit.dense:  # the windows that OpenCV takes
            preload_opencv(given.cells)

    def op(self, level: int = 0) -> RowOp:
        fit, loop = self.fit, self.loop
        copies = fit.pads or self.given.alpha or loop.takes != self.given.dtype
        room = 2 if not loop.shrinks_first else 1 if copies else 1 / min(fit.rows.stride, 4)
        apply = partial(self.apply, self.fit.frames_under(level), level)
        stride, extent = fit.rows.stride, fit.rows.extent
        return RowOp(self.result, apply, fit.needs, stride, extent, room, self.holds_input, fit.takes_batches)

    def apply(self, places: Sequence[int], level: int, blocks: Sequence[Array], strip: Strip) -> Array:
        real = _real(places, self.fit.depth.length)
        windows = _Windows(self.loop, dict(zip(real, blocks, strict=True)), places, level, strip)
        return combine(windows, self.given, self.result, self.missing)


class _Windows(Gather):
    def __init__(self, loop: Loop, blocks: dict[int, Array], places: Sequence[int], level: int, strip: Strip) -> None:
        """`blocks` has the real frames among the `places` that lie under the window."""
        self.loop, self.fit, self.blocks, self.places = loop, loop.fit, blocks, places
        self.level, self.strip = level, strip
        self.linear_mean, self.absent = loop.linear_mean, loop.absent

    def reduce(self, layer: Layer, weights: bool = False) -> Array:
        loop, values = self.loop, self._derived(layer)
        spoiled = None
        if loop.hides_nan and loop.spec.gaps and not self.skipping and any(map(has_missing, values)):
            holes = [np.isnan(each) for each in values]
            spoiled = self._largest(holes)
            values = [np.where(hole, 0, each) for hole, each in zip(holes, values, strict=True)]
        fill = loop.absent if self.fit.border == "absent" else int(weights)
        takes = values[0].dtype if values[0].dtype.kind == "f" and loop.takes.kind != "f" else loop.takes
        padded = self._padded(values, fill, takes, columns=loop.sides is None)
        if weights and self.fit.border == "zero":
            padded = self._without_overhang(padded)
        result = self.fit.within_frames(loop(padded[0]) if len(padded) == 1 else loop.deep(padded), self.strip)
        return result if spoiled is None else np.where(spoiled, np.nan, result)

    def finish(self, total: Array) -> Array:
        return self.loop.finish(total, self.strip, self.level)

    def largest(self, layer: Layer, empty: float = 0) -> Array:
        values = self._derived(layer)
        result = self._largest(values)
        if empty and self.fit.pads:
            real = self._largest([np.ones_like(each, bool) for each in values])
            result = np.where(real, result, result.dtype.type(empty))
        return result

    def in_place(self, layer: Layer) -> Array | None:
        start, stop, frames = self.strip
        first, last = self.fit.needs(start, stop)
        if not (self.fit.keeps_size and first <= start and stop <= last and self.level in self.blocks):
            return None
        block = self.blocks[self.level]
        return layer(block if frames > 1 else block[start - first : stop - first])

    def _derived(self, layer: Layer) -> list[Array]:
        return [layer(block) for block in self.blocks.values()]

    def _padded(self, values: Sequence[Array], fill: Any, dtype: Any, columns: bool = True) -> list[Array]:
        """A block for each frame under the window."""
        padded = [self.fit.padded(each, self.strip, fill, dtype, columns) for each in values]
        found = dict(zip(self.blocks, padded, strict=True))
        beyond = np.full_like(padded[0], fill) if self.fit.depth.pads and self.fit.fills else padded[0]
        return [found.get(place, beyond) for place in self.places]

    def _largest(self, values: Sequence[Array]) -> Array:
        padded = self._padded(values, 0, values[0].dtype)
        return self.fit.within_frames(slide_extreme(padded, self.fit, self.loop.footprint, np.maximum), self.strip)

    def _without_overhang(self, weights: Sequence[Array]) -> list[Array]:
        """What `ceil` lets a window reach beyond the padding has no weight."""
        rows, cols, depth = *self.fit.spans, self.fit.depth
        height = rows.length + rows.after - rows.reach(self.strip.start, self.strip.stop)[0]
        cleared = []
        for place, block in zip(self.places, weights, strict=True):
            frames = unstacked(block, self.strip.frames)
            frames[:, height:] = frames[:, :, cols.before + cols.length + cols.after :] = 0
            cleared.append(stacked(frames) if place < depth.length + depth.after else np.zeros_like(block))
        return cleared
