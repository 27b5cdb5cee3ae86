"""Steps that change values and move nothing. They leave alpha alone."""

from __future__ import annotations

from collections.abc import Callable

from poolconv.deferred import Array
from poolconv.engine.graph import Context, RowOp, Step, fuse, whole_frame
from poolconv.model.blocks import cast, planar, stack_channels
from poolconv.model.grid import Frame, Rows
from poolconv.model.spec import Spec

Compute = Callable[[Array], Array]


def pointwise(plan: Callable[[Spec], tuple[Spec, Compute]]) -> Step:
    """`plan` gives the result's description and a function of a block's colour channels."""

    def step(frame: Frame, context: Context) -> Frame:
        result, compute = plan(frame.spec)
        return fuse(frame, context, result, RowOp(lambda block, *_: _apply(compute, block, frame.spec, result)))

    return step


def measured(describe: Callable[[Spec], Spec], measure: Callable[[Array, Spec], Compute]) -> Step:
    """A pointwise step whose function `measure` first derives from all of the frame's colour channels."""

    def step(frame: Frame, context: Context) -> Frame:
        given, result = frame.spec, describe(frame.spec)

        def then(values: Array) -> Rows:
            compute = measure(values[..., : given.colours], given)
            return lambda start, stop: _apply(compute, values[start:stop], given, result)

        return whole_frame(frame, context, result, then)

    return step


def _apply(compute: Compute, block: Array, given: Spec, result: Spec) -> Array:
    if not given.alpha:
        return cast(compute(block), result.dtype)
    alpha = block[..., -1:]
    if result.full != given.full:  # opaque is the white level
        alpha = alpha / given.full * result.full
        alpha = alpha if result.dtype.kind == "f" else alpha.round()
    return stack_channels([compute(planar(block[..., :-1])), alpha], result.dtype)
