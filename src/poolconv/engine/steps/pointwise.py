"""Steps that change values and move nothing. They leave alpha alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from poolconv.deferred import Array, cv2, np, preload_opencv
from poolconv.engine.graph import Context, Step, each_frame, whole_frame
from poolconv.engine.ops import RowOp, Strip, WholeOp
from poolconv.errors import blame
from poolconv.model.blocks import cast, place_for, planar, stack_channels, stacked, through_opencv, unstacked
from poolconv.model.frames import Rows
from poolconv.model.spec import Spec

Compute = Callable[[Array], Array]

_WORTH_A_TABLE = 1 << 22  # cells, which must pay for OpenCV's import


def pointwise(plan: Callable[[Spec], tuple[Spec, Compute]], takes_out: bool = False) -> Step:
    """`plan` gives the result's description and a function of a block's colour channels. If that `takes_out`, as
    NumPy's functions do, it may write straight into the result, even where `out` is the values themselves."""

    def op(given: Spec, context: Context) -> RowOp:
        result, compute = plan(given)

        def apply(blocks: Sequence[Array], strip: Strip) -> Array:
            if takes_out and not given.alpha and (out := place_for(strip.into, blocks[0], result.dtype)) is not None:
                return compute(blocks[0], out=out)  # type: ignore[call-arg]
            return _apply(compute, blocks[0], given, result)

        return RowOp(result, apply, room=1 if takes_out and result.dtype == given.dtype else 2, in_place=takes_out)

    return each_frame(op)


def tabulated(compute: Compute, given: Spec) -> Compute:
    """For a slow function of each value alone. On a large 8-bit frame, it is worked out once for each of the 256."""
    if given.dtype != np.uint8 or given.cells < _WORTH_A_TABLE:
        return compute
    preload_opencv(given.cells)
    with np.errstate(all="ignore"):
        table = compute(np.arange(256, dtype=np.uint8).reshape(1, -1, 1))
    return lambda values: through_opencv(lambda part: cv2.LUT(part, table), values)


def measured(
    describe: Callable[[Spec], Spec], measure: Callable[[Array, Spec], Compute], by_channel: bool = False
) -> Step:
    """A pointwise step whose function `measure` first derives from all of the frame's values. If it treats
    them each `by_channel`, the frames of a batch can be measured as so many more channels."""

    def op(given: Spec, context: Context) -> WholeOp:
        result = describe(given)

        def then(values: Array) -> Rows:
            compute = measure(values, given)

            def rows(start: int, stop: int) -> Array:
                with blame(context.stage):
                    return _apply(compute, values[start:stop], given, result)

            return rows

        def for_batch(blocks: Sequence[Array], strip: Strip) -> Array:
            def compute(batch: Array) -> Array:
                planes = unstacked(batch, strip.frames).transpose(0, 3, 1, 2)
                channels = planes.reshape(-1, given.rows, given.cols).transpose(1, 2, 0)
                done = measure(channels, given._replace(channels=channels.shape[2], alpha=False))(channels)
                return stacked(done.transpose(2, 0, 1).reshape(planes.shape).transpose(0, 2, 3, 1))

            return _apply(compute, blocks[0], given, result)

        return whole_frame(given, result, context, then, for_batch if by_channel else None)

    return each_frame(op)


def _apply(compute: Compute, block: Array, given: Spec, result: Spec) -> Array:
    if not given.alpha:
        return cast(compute(block), result.dtype)
    alpha = block[..., -1:]
    if result.full != given.full:  # opaque is the white level
        alpha = alpha / given.full * result.full
        alpha = alpha if result.dtype.kind == "f" else alpha.round()
    return stack_channels([compute(planar(block[..., :-1])), alpha], result.dtype)
