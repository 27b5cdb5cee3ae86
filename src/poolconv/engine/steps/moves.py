"""Steps that move cells, alpha included, and compute nothing."""

from __future__ import annotations

from collections.abc import Callable

from poolconv.deferred import Array, np
from poolconv.engine.graph import Context, RowOp, Step, fuse, whole_frame
from poolconv.engine.steps.windowed import prepared
from poolconv.engine.window import Sides, Window
from poolconv.model.grid import Frame, rows_of
from poolconv.model.spec import Spec


def reframed(sides: Callable[[Spec], Sides], border: str = "zero", value: float = 0, relocates: bool = True) -> Step:
    """Add cells on each side, or take them off where the number is negative."""

    def step(frame: Frame, context: Context) -> Frame:
        given = frame.spec
        fit = Window((1, 1), pad=sides(given), border=border).fit(given)
        result = given.including(value) if fit.pads and border == "zero" else given
        result = fit.resized(result) if relocates else result
        fill = np.array([value] * given.colours + [given.full] * given.alpha, float)

        def apply(block: Array, start: int, stop: int) -> Array:
            return fit.padded(block, start, stop, fill, result.dtype)

        return fuse(prepared(frame, context, fit), context, result, RowOp(apply, fit.needs))

    return step


def rearranged(describe: Callable[[Spec], Spec], view: Callable[[Array], Array]) -> Step:
    """The whole frame, seen in another order."""

    def step(frame: Frame, context: Context) -> Frame:
        result = describe(frame.spec)
        return whole_frame(
            frame,
            context,
            result._replace(place=result.place._replace(located=False)),
            lambda values: rows_of(view(values)),
        )

    return step
