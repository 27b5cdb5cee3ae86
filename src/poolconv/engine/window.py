"""The one window geometry, for convolution, pooling, filters, padding and cropping alike: what shape comes out,
which input cells each result cell needs, and what lies beyond the edge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from poolconv.deferred import Array, np
from poolconv.engine.ops import Strip
from poolconv.engine.span import Pair, Span, real_cells
from poolconv.errors import MisfitError, counted
from poolconv.model.blocks import cast, copy_into, empty_like, stacked, unstacked
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple

MAX_SIDE = 4096
AS_FRAMES = "--layout nhw reads the first of an array's three axes as frames"

T = TypeVar("T")

Sides = tuple[int, int, int, int]  # top, left, bottom, right
Sizes = tuple[int, ...]  # as they were typed: one for every axis, rows and columns, or depth, rows and columns
Padding = Sizes | Literal["same"]  # with four or six numbers, those before the cells and then those after

DEPTH, ROWS, COLS = -3, -2, -1


class Fit(NamedTuple):
    """A window laid on a frame, or on a stack of them."""

    rows: Span
    cols: Span
    border: str
    depth: Span = Span(1, 1)

    @property
    def size(self) -> Pair:
        return self.rows.size, self.cols.size

    @property
    def area(self) -> int:
        """The cells under one window, in all of its frames."""
        return self.depth.size * self.rows.size * self.cols.size

    @property
    def pads(self) -> bool:
        return self.rows.pads or self.cols.pads or self.depth.pads

    @property
    def spans(self) -> tuple[Span, Span]:
        return self.rows, self.cols

    @property
    def dense(self) -> bool:
        """A solid window at every cell of a frame, as OpenCV's filters have it."""
        return all(span.stride == span.dilation == 1 for span in self.spans)

    @property
    def keeps_size(self) -> bool:
        return self.rows.keeps_size and self.cols.keeps_size and self.depth.keeps_size

    @property
    def fills(self) -> bool:
        """Whether padding is a value, and not cells from elsewhere."""
        return self.border in ("zero", "absent")

    def resized(self, spec: Spec) -> Spec:
        place = spec.place._replace(rows=self.rows.moved(spec.place.rows), cols=self.cols.moved(spec.place.cols))
        return spec._replace(rows=self.rows.results, cols=self.cols.results, place=place)

    def narrowed(self) -> Fit:
        """The smallest window that meets the same cells, for a grid that is smaller than this one."""
        narrow = Span.trimmed if self.border == "absent" else Span.folded
        return Fit(narrow(self.rows), narrow(self.cols), self.border, narrow(self.depth))

    def fold(self, weights: Array) -> Array:
        """A kernel for the narrowed window."""
        return self.cols.fold(self.rows.fold(weights, self.border), self.border, axis=1)

    def frames_under(self, level: int) -> list[int]:
        """The frames under one window, by their place along the depth. Those outside the stack are padding."""
        low, high = self.depth.reach(level, level + 1)
        places = range(low, high) if self.fills else real_cells(low, high, self.depth.length, self.border).tolist()
        return list(places[:: self.depth.dilation])

    def needs(self, start: int, stop: int) -> Pair:
        """The real rows that result rows start..stop are made from: always at least one."""
        low, high = self.rows.reach(start, stop)
        length = self.rows.length
        if (low >= 0 and high <= length) or self.fills:
            return min(max(low, 0), length - 1), max(min(high, length), 1)
        sources = real_cells(low, high, length, self.border)
        return int(sources.min()), int(sources.max()) + 1

    @property
    def pitch(self) -> int:
        """The rows of a padded frame in a batch: whole strides, so that each frame's windows start alike."""
        low, high = self.rows.full_reach
        return -(-(high - low) // self.rows.stride) * self.rows.stride

    @property
    def takes_batches(self) -> bool:
        """Not if padding would make a batch many times as large."""
        low, high = self.cols.full_reach
        return self.pitch * (high - low) <= 16 * self.rows.length * self.cols.length

    def padded(self, block: Array, strip: Strip, fill: Any, dtype: Any, columns: bool = True) -> Array:
        """From the rows that `needs` named, exactly the cells under a strip of the result."""
        low, high = self.rows.reach(strip.start, strip.stop)
        if strip.frames > 1:
            fill = fill if self.pads else 0  # then it only fills out the pitch, and need not suit the type
            block = self._extend(unstacked(block, strip.frames), self.rows, 0, (low, low + self.pitch), fill, dtype)
        else:
            block = self._extend(block, self.rows, self.needs(strip.start, strip.stop)[0], (low, high), fill, dtype)
        if columns:
            block = self._extend(block, self.cols, 0, self.cols.full_reach, fill, dtype, across=True)
        return stacked(cast(block, dtype)) if strip.frames > 1 else cast(block, dtype)

    def within_frames(self, result: Array, strip: Strip) -> Array:
        """The windows of a padded batch, less those that straddle two frames."""
        step = self.pitch // self.rows.stride
        if strip.frames == 1 or step == self.rows.results:
            return result
        runs = np.lib.stride_tricks.sliding_window_view(result, self.rows.results, axis=0)
        return stacked(runs[::step].transpose(0, 3, 1, 2))

    def _extend(
        self, block: Array, span: Span, first: int, reach: Pair, fill: Any, dtype: Any, across: bool = False
    ) -> Array:
        def along(index: Any) -> tuple[Any, ...]:
            return (..., index, slice(None)) if across else (..., index, slice(None), slice(None))

        low, high = reach
        if low >= 0 and high <= span.length:
            return block[along(slice(low - first, high - first))]
        shape = list(block.shape)
        shape[-2 if across else -3] = high - low
        result = empty_like(block, shape, dtype)
        begin, end = min(max(low, 0), high), max(min(high, span.length), low)
        if begin < end:
            copy_into(result[along(slice(begin - low, end - low))], block[along(slice(begin - first, end - first))])
        for edge_low, edge_high in ((low, begin), (end, high)):
            if edge_low < edge_high:
                edge = along(slice(edge_low - low, edge_high - low))
                if self.fills:
                    result[edge] = fill
                else:
                    result[edge] = block[along(real_cells(edge_low, edge_high, span.length, self.border) - first)]
        return result


def along(sizes: Sequence[T], axis: int) -> T:
    return sizes[axis if len(sizes) > 1 else 0]


def rows_and_cols(sizes: Sequence[T]) -> tuple[T, T]:
    return along(sizes, ROWS), along(sizes, COLS)


def sides_along(pad: Sizes, axis: int) -> Pair:
    """The padding before the cells and after them."""
    if len(pad) > 3:
        return pad[: len(pad) // 2][axis], pad[axis]
    return along(pad, axis), along(pad, axis)


class Window(NamedTuple):
    size: Sizes
    stride: Sizes = (1,)
    dilation: Sizes = (1,)
    pad: Padding = (0,)
    border: str = "zero"
    ceil: bool = False
    pools: bool = False  # every window must hold a real cell

    @classmethod
    def centred(cls, size: Sizes, border: str, mirrored: bool = False) -> Window:
        """A filter's window. As in SciPy, an even one has its extra cell first, or last once mirrored."""
        size = size if len(size) == 3 else rows_and_cols(size)
        larger, smaller = tuple(each // 2 for each in size), tuple((each - 1) // 2 for each in size)
        return cls(size, pad=smaller + larger if mirrored else larger + smaller, border=border)

    @property
    def axes(self) -> tuple[int, ...]:
        return (DEPTH, ROWS, COLS) if len(self.size) == 3 else (ROWS, COLS)

    def fit(self, spec: Spec, frames: int = 1) -> Fit:
        """`frames` is how many lie along the depth."""
        fit = Fit(self._span(ROWS, spec.rows), self._span(COLS, spec.cols), self.border)
        deep = DEPTH in self.axes
        fit = fit._replace(depth=self._span(DEPTH, frames)) if deep else fit
        if min(fit.rows.results, fit.cols.results, fit.depth.results) < 1:
            size = "x".join(str(along(self.size, axis)) for axis in self.axes)
            extent = "x".join(str((fit.depth, *fit.spans)[axis].extent) for axis in self.axes)
            spread = f", dilated to {extent}," if extent != size else ""
            room = f"{counted(frames, 'frame')} of {spec.size_text}" if deep else spec.size_text
            hint = f"use a smaller window, or add {':ceil or ' if self.pools and not self.ceil else ''}:pad"
            raise MisfitError(
                f"the {size} window{spread} does not fit {room}", AS_FRAMES if deep and frames == 1 else hint
            )
        return fit

    def _span(self, axis: int, length: int) -> Span:
        span = Span(length, 0, along(self.size, axis), along(self.stride, axis), along(self.dilation, axis))
        stride = span.stride
        if self.pad == "same":
            total = max((-(-length // stride) - 1) * stride + span.extent - length, 0)
            before, after = total // 2, total - total // 2
        else:
            before, after = sides_along(self.pad, axis)
        room = length + before + after - span.extent
        results = (room + (stride - 1 if self.ceil else 0)) // stride + 1
        if self.ceil and (results - 1) * stride >= length + before:
            results -= 1  # PyTorch's rule: no window starts beyond the last real cell
        if results == 1 and room < 0:  # the result lies amid the cells that count, not amid the overhang
            span = span._replace(size=(length + before + after - 1) // span.dilation + 1)
        return span._replace(results=results, before=before, after=after)
