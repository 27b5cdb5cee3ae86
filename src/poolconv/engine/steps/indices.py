"""Where each window's maximum lies, as PyTorch counts it: cells from the start of the input's channel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from poolconv.deferred import Array, np
from poolconv.engine.graph import Context, Step
from poolconv.engine.loops.reducers import Extreme
from poolconv.engine.ops import RowOp, Strip
from poolconv.engine.sliding_window import Sliding
from poolconv.engine.span import Span
from poolconv.engine.steps.windowed import sliding_step
from poolconv.engine.window import Window
from poolconv.model.blocks import planar, stack_channels, stacked, unstacked
from poolconv.model.spec import Change, Spec

Found = tuple[Array, Array]  # the largest values, and their places


def indices_of_maxima(window: Window) -> Step:
    return sliding_step(window, partial(_Locating, window))


class _Locating(Sliding):
    def __init__(self, window: Window, given: Spec, context: Context, frames: int = 1) -> None:
        super().__init__(window, partial(Extreme, largest=True), given, context, frames)
        last, wide = given.rows * given.cols * frames - 1, np.dtype(np.int64)
        places = self.result._replace(dtype=wide, depth=wide, bounds=(0, last), whole=True, gaps=False)
        self.result, self.slab = places._replace(change=Change.COMPUTED, look="off-scale"), None

    def op(self, level: int = 0) -> RowOp:
        return super().op(level)._replace(room=2)

    def apply(self, places: Sequence[int], level: int, blocks: Sequence[Array], strip: Strip) -> Array:
        given, (rows, cols) = self.given, self.fit.spans
        first = self.fit.needs(strip.start, strip.stop)[0] if strip.frames == 1 else 0
        best: Found | None = None
        for frame, block in zip(self.real_frames(level), blocks, strict=True):
            values = unstacked(planar(block), strip.frames)
            starts = (frame * given.rows + first + np.arange(values.shape[1])) * given.cols
            values, columns = self._along(2, cols, range(cols.results), 0, (values, np.arange(given.cols)[:, None]))
            found = self._along(
                1, rows, range(strip.start, strip.stop), first, (values, columns + starts[:, None, None])
            )
            best = found if best is None else self._better(best, found)
        assert best
        values, indices = map(stacked, best)
        return (
            stack_channels([indices[..., :-1], np.nan_to_num(values[..., -1:])], np.int64) if given.alpha else indices
        )

    def _along(self, axis: int, span: Span, results: range, first: int, found: Found) -> Found:
        """A tap on padding takes the window's nearest real cell instead, which cannot beat itself."""
        starts = np.array(results) * span.stride - span.before
        lowest = starts + np.maximum(-(starts // span.dilation), 0) * span.dilation
        highest = starts + np.minimum((span.length - 1 - starts) // span.dilation, span.size - 1) * span.dilation
        values, places = found[0], np.broadcast_to(found[1], found[0].shape)

        def tap(number: int) -> Found:
            cells = starts + number * span.dilation
            chosen = cells.clip(lowest, highest) - first
            plain = slice(chosen[0], chosen[-1] + 1, span.stride)
            index = (slice(None),) * axis + (plain if (chosen == cells - first).all() else chosen,)
            return values[index], places[index]

        best = tap(0)
        for number in range(1, span.size):
            best = self._better(best, tap(number))
        return best

    def _better(self, best: Found, other: Found) -> Found:
        """The earlier wins a tie. As in PyTorch a missing cell beats all, unless such cells are skipped."""
        wins = other[0] > best[0]
        if self.given.gaps:
            wins |= np.isnan(other[0] if self.missing == "spread" else best[0])
        larger = np.maximum if self.missing == "spread" else np.fmax
        return larger(best[0], other[0]), best[1] + (other[1] - best[1]) * wins
