"""Steps that move cells, alpha included, and compute nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from poolconv.deferred import Array, np, preload_opencv
from poolconv.engine.graph import Context, Step, each_frame, whole_frame
from poolconv.engine.ops import RowOp, Strip, WholeOp
from poolconv.engine.sliding_window import check_padding
from poolconv.engine.window import Sizes, Window
from poolconv.model.blocks import stacked, unstacked
from poolconv.model.frames import rows_of
from poolconv.model.spec import Change, Spec


def reframed(sides: Callable[[Spec], Sizes], border: str = "zero", value: float = 0, relocates: bool = True) -> Step:
    """Add cells on each side, or take them off where the number is negative. New zeros are clear pixels."""

    def op(given: Spec, context: Context) -> RowOp:
        fit, result = Window((1,), pad=sides(given), border=border).fit(given), given
        if fit.pads and border == "zero":
            result = given.including(value)
            if given.channels > 1:  # a colour that the palette may not have
                result = result.changed(Change.BLENDED)
        result = fit.resized(result) if relocates else result
        fill = np.full(given.channels, value, float)
        if given.alpha and value:
            fill[-1] = given.full

        def apply(blocks: Sequence[Array], strip: Strip) -> Array:
            return fit.padded(blocks[0], strip, fill, result.dtype)

        return RowOp(result, apply, fit.needs, holds_input=check_padding(given, fit, context))

    return each_frame(op)


View = Callable[[Array], Array]  # takes and gives arrays that are indexed (frame, row, column, channel)


def rearranged(plan: Callable[[Spec], tuple[Spec, View]]) -> Step:
    """The whole frame, seen in another order."""

    def op(given: Spec, context: Context) -> WholeOp:
        result, view = plan(given)
        preload_opencv(given.cells)
        return whole_frame(
            given,
            result._replace(place=result.place._replace(located=False)),
            context,
            lambda values: rows_of(view(values[None])[0]),
            lambda blocks, strip: stacked(view(unstacked(blocks[0], strip.frames))),
        )

    return each_frame(op)


def flipped(down: bool, across: bool) -> Step:
    def op(given: Spec, context: Context) -> RowOp:
        def apply(blocks: Sequence[Array], strip: Strip) -> Array:
            frames = unstacked(blocks[0], strip.frames)
            return stacked(frames[:, :: -1 if down else 1, :: -1 if across else 1])

        def needs(start: int, stop: int) -> tuple[int, int]:
            return (given.rows - stop, given.rows - start) if down else (start, stop)

        return RowOp(given._replace(place=given.place._replace(located=False)), apply, needs)

    return each_frame(op)
