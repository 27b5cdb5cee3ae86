"""The step that slides a window over a frame. It pads, and deals with NaN, so that inner loops see clean blocks."""

from __future__ import annotations

from typing import Any, NamedTuple

from poolconv.deferred import Array, DType, np, preload_opencv
from poolconv.engine.graph import Context, RowOp, Step, fuse, held
from poolconv.engine.loops.sliding import slide_block, slide_footprint
from poolconv.engine.missing_and_alpha import Gather, Layer, combine
from poolconv.engine.window import Fit, Window
from poolconv.errors import DataError, MisfitError
from poolconv.model.blocks import has_missing
from poolconv.model.grid import Frame
from poolconv.model.spec import EXACT_FLOAT64, Spec, check_cells


class Loop:
    """An inner loop, set up for one window and one kind of frame."""

    averages = False
    absent: Any = None  # see Gather
    hides_nan = False  # the loop does not spread NaN over its windows by itself
    shrinks_first = False  # its first pass leaves one row a window
    sides: int | None = None  # OpenCV's border, if the loop pads left and right by itself
    footprint: Array | None = None  # which cells of the window count, if not all
    result: Spec  # the type and range that come out
    takes: DType  # the type that goes in

    def __init__(self, spec: Spec, fit: Fit) -> None:
        self.spec, self.fit = spec, fit
        self.result, self.takes = spec, spec.dtype

    def __call__(self, block: Array) -> Array:
        """Reduce each window of a padded block."""
        raise NotImplementedError

    def finish(self, total: Array, start: int, stop: int) -> Array:
        return total


def windowed(window: Window, loop_type: Any, **options: Any) -> Step:
    """Run loop_type(spec, fit, **options) over every window."""

    def step(frame: Frame, context: Context) -> Frame:
        given = frame.spec
        fit = window.fit(given)
        frame = prepared(frame, context, fit)
        if window.pools and fit.pads and not all(span.taps_within(0, span.length).all() for span in fit.spans):
            raise MisfitError(
                f"on {given.size_text}, some window would hold only padding", "use less padding or dilation"
            )
        loop = loop_type(given.including(0) if fit.pads and fit.border == "zero" else given, fit, **options)
        result = fit.resized(loop.result)
        if fit.dense:  # the windows that OpenCV takes
            preload_opencv(given.cells)
        missing = "fill" if window.pools and context.missing == "skip" else context.missing

        def apply(block: Array, start: int, stop: int) -> Array:
            return combine(_Windows(loop, _Strip(block, start, stop)), given, result, missing)

        copies = fit.pads or given.alpha or loop.takes != given.dtype
        room = 2 if not loop.shrinks_first else 1 if copies else 1 / min(fit.rows.stride, 4)
        return fuse(frame, context, result, RowOp(apply, fit.needs, fit.rows.stride, fit.rows.extent, room))

    return step


def prepared(frame: Frame, context: Context, fit: Fit) -> Frame:
    """The frame, once it is known that it can be padded this way."""
    rows, cols = (high - low for low, high in (fit.rows.full_reach, fit.cols.full_reach))
    check_cells(rows * cols * frame.spec.channels, context.max_passing, "with its padding, the frame")
    return held(frame, context) if fit.border == "wrap" and fit.pads else frame


def check_exact_sum(block: Array, gain: float, offset: float = 0) -> None:
    """Refuse wide integers whose sums float64 might round."""
    largest = max(abs(int(block.min())), abs(int(block.max())))
    if largest * int(gain) + int(offset) > EXACT_FLOAT64:
        raise DataError(
            f"sums of whole numbers as large as {largest} could pass 2^53, beyond which float64 rounds them",
            "convert the data to float64 first if rounding is acceptable",
        )


class _Strip(NamedTuple):
    block: Array
    start: int
    stop: int


class _Windows(Gather):
    def __init__(self, loop: Loop, strip: _Strip) -> None:
        self.loop, self.fit, self.strip = loop, loop.fit, strip
        self.averages, self.absent = loop.averages, loop.absent

    def reduce(self, layer: Layer, weights: bool = False) -> Array:
        loop, (block, start, stop) = self.loop, self.strip
        values = layer(block)
        spoiled = None
        if loop.hides_nan and loop.spec.gaps and not self.skipping and has_missing(values):
            holes = np.isnan(values)
            spoiled, values = self._largest(holes), np.where(holes, 0, values)
        fill = loop.absent if self.fit.border == "absent" else int(weights)
        takes = values.dtype if values.dtype.kind == "f" and loop.takes.kind != "f" else loop.takes
        padded = self.fit.padded(values, start, stop, fill, takes, columns=loop.sides is None)
        if weights and self.fit.border == "zero":
            self._clear_overhang(padded)
        result = loop(padded)
        return result if spoiled is None else np.where(spoiled, np.nan, result)

    def finish(self, total: Array) -> Array:
        return self.loop.finish(total, self.strip.start, self.strip.stop)

    def largest(self, layer: Layer, empty: float = 0) -> Array:
        values = layer(self.strip.block)
        result = self._largest(values)
        if empty and self.fit.pads:
            result = np.where(self._largest(np.ones_like(values, bool)), result, result.dtype.type(empty))
        return result

    def in_place(self, layer: Layer) -> Array | None:
        block, start, stop = self.strip
        first, last = self.fit.needs(start, stop)
        if self.fit.keeps_size and first <= start and stop <= last:
            return layer(block[start - first : stop - first])
        return None

    def _largest(self, values: Array) -> Array:
        padded = self.fit.padded(values, self.strip.start, self.strip.stop, 0, values.dtype)
        if self.loop.footprint is None:
            return slide_block(padded, self.fit, np.maximum)
        return slide_footprint(padded, self.loop.footprint, np.maximum)

    def _clear_overhang(self, padded: Array) -> None:
        rows, cols = self.fit.spans
        overhang_rows = rows.reach(self.strip.start, self.strip.stop)[1] - rows.length - rows.after
        overhang_cols = cols.full_reach[1] - cols.length - cols.after
        if overhang_rows > 0:
            padded[-overhang_rows:] = 0
        if overhang_cols > 0:
            padded[:, -overhang_cols:] = 0
