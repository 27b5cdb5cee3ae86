"""The one window geometry, for convolution, pooling, filters, padding and cropping alike: what shape comes out,
which input cells each result cell needs, and what lies beyond the edge."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Literal, NamedTuple

from poolconv.deferred import Array, np
from poolconv.errors import MisfitError
from poolconv.model.blocks import cast, copy_into, empty_like
from poolconv.model.spec import Spec

MAX_SIDE = 4096

Pair = tuple[int, int]
Sides = tuple[int, int, int, int]  # top, left, bottom, right
Padding = Sides | Literal["same"]

# Besides these, "absent" padding holds no cells at all, as in a max pool.
BORDERS = ("reflect", "mirror", "nearest", "wrap", "zero")


class Span(NamedTuple):
    """A window along one axis of a known length. Negative padding crops."""

    length: int
    results: int
    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def reach(self, start: int, stop: int) -> Pair:
        """The cells under results start..stop; those outside 0..length are padding."""
        return start * self.stride - self.before, (stop - 1) * self.stride - self.before + self.extent

    @property
    def full_reach(self) -> Pair:
        return self.reach(0, self.results)

    def taps_within(self, low: int, high: int) -> Array:
        """How many cells of each window lie in low..high."""
        starts = np.arange(self.results) * self.stride - self.before
        first = np.maximum(-((starts - low) // self.dilation), 0)
        last = np.minimum((high - 1 - starts) // self.dilation, self.size - 1)
        return np.maximum(last - first + 1, 0)


class Fit(NamedTuple):
    """A window laid on a frame."""

    rows: Span
    cols: Span
    border: str

    @property
    def size(self) -> Pair:
        return self.rows.size, self.cols.size

    @property
    def area(self) -> int:
        return self.rows.size * self.cols.size

    @property
    def pads(self) -> bool:
        return any(span.full_reach[0] < 0 or span.full_reach[1] > span.length for span in self.spans)

    @property
    def spans(self) -> tuple[Span, Span]:
        return self.rows, self.cols

    @property
    def dense(self) -> bool:
        """A solid window at every cell, as OpenCV's filters have it."""
        return all(span.stride == span.dilation == 1 for span in self.spans)

    @property
    def keeps_size(self) -> bool:
        return all(span.results == span.length and span.stride == 1 for span in self.spans)

    def resized(self, spec: Spec) -> Spec:
        rows, cols = (
            track.then((span.extent - span.stride) / 2 - span.before, span.stride, span.extent)
            for track, span in ((spec.place.rows, self.rows), (spec.place.cols, self.cols))
        )
        place = spec.place._replace(rows=rows, cols=cols)
        return spec._replace(rows=self.rows.results, cols=self.cols.results, place=place)

    def needs(self, start: int, stop: int) -> Pair:
        """The real rows that result rows start..stop are made from: always at least one."""
        low, high = self.rows.reach(start, stop)
        length = self.rows.length
        if (low >= 0 and high <= length) or self.border in ("zero", "absent"):
            return min(max(low, 0), length - 1), max(min(high, length), 1)
        sources = _fold(low, high, length, self.border)
        return int(sources.min()), int(sources.max()) + 1

    def padded(self, block: Array, start: int, stop: int, fill: Any, dtype: Any, columns: bool = True) -> Array:
        """From the rows that `needs` named, exactly the cells under result rows start..stop."""
        first = self.needs(start, stop)[0]
        block = self._extend(block, 0, first, self.rows.reach(start, stop), fill, dtype)
        return cast(self._extend(block, 1, 0, self.cols.full_reach, fill, dtype) if columns else block, dtype)

    def _extend(self, block: Array, axis: int, first: int, reach: Pair, fill: Any, dtype: Any) -> Array:
        def along(index: Any) -> tuple[Any, ...]:
            return (slice(None),) * axis + (index,)

        low, high = reach
        length = self.spans[axis].length
        if low >= 0 and high <= length:
            return block[along(slice(low - first, high - first))]
        shape = list(block.shape)
        shape[axis] = high - low
        result = empty_like(block, shape, dtype)
        begin, end = min(max(low, 0), high), max(min(high, length), low)
        if begin < end:
            copy_into(result[along(slice(begin - low, end - low))], block[along(slice(begin - first, end - first))])
        for edge_low, edge_high in ((low, begin), (end, high)):
            if edge_low < edge_high:
                edge = along(slice(edge_low - low, edge_high - low))
                if self.border in ("zero", "absent"):
                    result[edge] = fill
                else:
                    result[edge] = block[along(_fold(edge_low, edge_high, length, self.border) - first)]
        return result


class Window(NamedTuple):
    size: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    pad: Padding = (0, 0, 0, 0)
    border: str = "zero"
    ceil: bool = False
    pools: bool = False  # every window must hold a real cell

    @classmethod
    def centred(cls, size: Pair, border: str, mirrored: bool = False) -> Window:
        """A filter's window. As in SciPy, an even one has its extra cell first, or last once mirrored."""
        larger, smaller = (size[0] // 2, size[1] // 2), ((size[0] - 1) // 2, (size[1] - 1) // 2)
        return cls(size, pad=smaller + larger if mirrored else larger + smaller, border=border)

    def fit(self, spec: Spec) -> Fit:
        fit = Fit(self._span(0, spec.rows), self._span(1, spec.cols), self.border)
        if min(fit.rows.results, fit.cols.results) < 1:
            spread = f", dilated to {fit.rows.extent}x{fit.cols.extent}," if self.dilation != (1, 1) else ""
            raise MisfitError(
                f"the {self.size[0]}x{self.size[1]} window{spread} does not fit {spec.size_text}",
                f"use a smaller window, or add {':ceil or ' if self.pools and not self.ceil else ''}:pad",
            )
        return fit

    def _span(self, axis: int, length: int) -> Span:
        span = Span(length, 0, self.size[axis], self.stride[axis], self.dilation[axis])
        stride = span.stride
        if self.pad == "same":
            total = max((-(-length // stride) - 1) * stride + span.extent - length, 0)
            before, after = total // 2, total - total // 2
        else:
            before, after = self.pad[axis], self.pad[axis + 2]
        room = length + before + after - span.extent
        results = (room + (stride - 1 if self.ceil else 0)) // stride + 1
        if self.ceil and (results - 1) * stride >= length + before:
            results -= 1  # PyTorch's rule: no window starts beyond the last real cell
        if results == 1 and room < 0:  # the overhang counts for nothing, so a huge window need not cost anything
            span = span._replace(size=(length + before + after - 1) // span.dilation + 1)
        return span._replace(results=results, before=before, after=after)


@lru_cache(16)
def _fold(low: int, high: int, length: int, border: str) -> Array:
    """The real cell that each position in low..high stands for, however far outside it lies."""
    positions = np.arange(low, high)
    if border == "nearest" or length == 1:
        return positions.clip(0, length - 1)
    if border == "wrap":
        return positions % length
    period = 2 * length if border == "reflect" else 2 * length - 2
    positions = positions % period
    return np.where(positions < length, positions, period - positions - (border == "reflect"))
