"""A window and its loop on one strip. This pads, and deals with NaN, so that loops see clean blocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from poolconv.deferred import Array, np, preload_opencv
from poolconv.engine.graph import Context
from poolconv.engine.loop import Loop
from poolconv.engine.loops.sliding import slide_extreme
from poolconv.engine.missing_and_alpha import Gather, Layer, combine
from poolconv.engine.ops import RowOp, Strip
from poolconv.engine.window import Fit, Window
from poolconv.errors import DataError, MisfitError
from poolconv.model.blocks import copy_into, empty_like, has_missing, planar
from poolconv.model.spec import Spec, check_cells
from poolconv.runtime.threads import in_order

MakeLoop = Callable[[Spec, Fit], Loop]

_SLAB_CELLS = 1 << 19
_LONGEST_LIGHT = 17  # cells a side
_WIDE = 1 << 16  # columns


def check_padding(given: Spec, fit: Fit, context: Context) -> bool:
    """Checks that the padded frame fits the limit. Returns whether it must be held whole, as a wrap border needs."""
    rows, cols = (high - low for low, high in (fit.rows.full_reach, fit.cols.full_reach))
    check_cells(rows * cols * given.channels, context.max_passing, "with its padding, the frame")
    wraps = fit.border == "wrap" and fit.rows.pads
    if wraps:
        context.check_held(given)
    return wraps


class Sliding:
    """A window and its loop, set up for one kind of frame."""

    def __init__(self, window: Window, make_loop: MakeLoop, given: Spec, context: Context, frames: int = 1) -> None:
        self.given = given
        self.asked = asked = window.fit(given, frames)
        check_cells(
            asked.depth.results * asked.rows.results * asked.cols.results, context.max_passing * frames, "the result"
        )
        spans = (span for span in (*asked.spans, asked.depth) if span.pads)
        if window.pools and not all(span.taps_within(0, span.length).all() for span in spans):
            raise MisfitError(
                f"on {given.size_text}, some window would hold only padding", "use less padding or dilation"
            )
        self.loop = make_loop(given.including(0) if asked.pads and asked.border == "zero" else given, asked)
        self.fit, self.result = self.loop.fit, asked.resized(self.loop.result)
        self.holds_input = check_padding(given, self.fit, context)
        self.missing = "fill" if window.pools and context.missing == "skip" else context.missing
        if given.gaps and self.missing != "spread" and self.loop.absent is None and not self.loop.always_spreads:
            raise DataError(
                f"it cannot obey --missing {context.missing}", "fill the holes in a command of its own first"
            )
        if self.fit.dense:  # the windows that OpenCV takes
            preload_opencv(given.cells)
        self.slab: Sliding | None = None
        if width := self._slab_width():
            self.slab = Sliding(window, make_loop, given._replace(cols=width), context, frames)

    def _slab_width(self) -> int:
        """A strip of a very wide frame is too large for any cache, so it is cut again, into slabs that overlap."""
        rows, cols = self.asked.spans
        if cols.length < _WIDE or self.fit.border == "wrap":
            return 0
        width = max(_SLAB_CELLS // (self.fit.rows.extent * self.given.channels), 16 * (cols.extent + cols.stride))
        width = min(width, _WIDE // 4) if rows.extent > 1 else width
        width += (cols.length - width) % cols.stride  # so that its windows end as the frame's do
        return width if 8 * (cols.extent + cols.stride + cols.before + cols.after) <= width <= cols.length // 4 else 0

    def real_frames(self, level: int) -> list[int]:
        return sorted({place for place in self.fit.frames_under(level) if 0 <= place < self.fit.depth.length})

    def op(self, level: int = 0) -> RowOp:
        fit, loop = self.fit, self.loop
        copies = fit.pads or self.given.alpha or loop.takes != self.given.dtype
        room = 2 if not loop.shrinks_first else 1 if copies else 1 / min(fit.rows.stride, 4)
        room *= loop.room if fit.dense else 1
        room *= max((fit.cols.full_reach[1] - fit.cols.full_reach[0]) // fit.cols.length, 1)
        apply = partial(self._in_slabs if self.slab else self.apply, fit.frames_under(level), level)
        stride, extent = fit.rows.stride, fit.rows.extent
        op = RowOp(self.result, apply, fit.needs, stride, extent, room, self.holds_input, fit.takes_batches)
        return op._replace(skims=loop.skims, light=loop.light and max(fit.size) <= _LONGEST_LIGHT)

    def apply(self, places: Sequence[int], level: int, blocks: Sequence[Array], strip: Strip) -> Array:
        """`blocks` has each real frame among the `places` under the window, in order."""
        real = sorted({place for place in places if 0 <= place < self.fit.depth.length})
        windows = _Windows(self.loop, dict(zip(real, blocks, strict=True)), places, level, strip, self.asked.keeps_size)
        return combine(windows, self.given, self.result, self.missing)

    def _in_slabs(self, places: Sequence[int], level: int, blocks: Sequence[Array], strip: Strip) -> Array:
        """Each slab is treated as a frame of its own, and the results that its false edges spoil are left out."""
        slab, cols = self.slab, self.asked.cols
        assert slab
        width, results = slab.given.cols, slab.result.cols
        margin = (cols.extent + max(cols.before, cols.after)) // cols.stride + 1
        last = cols.results - results
        firsts = [*range(0, last, results - 2 * margin), last]
        result = empty_like(
            blocks[0], ((strip.stop - strip.start) * strip.frames, *self.result.shape[1:]), self.result.dtype
        )

        def compute(first: int) -> tuple[int, Array]:
            left = first * cols.stride
            with np.errstate(all="ignore"):
                return first, slab.apply(places, level, [block[:, left : left + width] for block in blocks], strip)

        for first, values in in_order(compute, firsts, len(firsts)):
            spoiled = margin if first else 0
            copy_into(result[:, first + spoiled : first + results], values[:, spoiled:])
        return result


class _Windows(Gather):
    def __init__(
        self, loop: Loop, blocks: dict[int, Array], places: Sequence[int], level: int, strip: Strip, keeps_size: bool
    ) -> None:
        """`blocks` has the real frames among the `places` that lie under the window."""
        self.loop, self.fit, self.blocks, self.places = loop, loop.fit, blocks, places
        self.level, self.strip, self.keeps_size = level, strip, keeps_size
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
        values = [planar(each) for each in values] if loop.wants_planes else values
        padded = self._padded(values, fill, takes, columns=loop.sides is None)
        result = self.fit.within_frames(loop(padded[0]) if len(padded) == 1 else loop.deep(padded), self.strip)
        result = loop.with_padding(result, self.strip, self.level) if weights else result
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
        start, stop, frames, _ = self.strip
        first, last = self.fit.needs(start, stop)
        if not (self.keeps_size and first <= start and stop <= last and self.level in self.blocks):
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
