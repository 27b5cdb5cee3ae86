"""Values: the stage that changes their type."""

from __future__ import annotations

from typing import Annotated

from poolconv.deferred import Array, DType, np
from poolconv.engine.graph import Context, Step
from poolconv.engine.steps.pointwise import Compute, pointwise
from poolconv.errors import DataError
from poolconv.model.grid import Grid
from poolconv.model.spec import Bounds, Change, Spec
from poolconv.stages.declare import stage
from poolconv.value_kinds import choice

_TYPES = (*(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)), "float16", "float32", "float64")


@stage("cast:int8", "-200 2.5 3.5 200", "-128 2 4 127", known_as="astype dtype type quantize round saturate")
def cast(type_: Annotated[str, choice(*_TYPES), "NumPy's name for it"]) -> Step:
    """Change the type, rounding half to even and saturating, as fixed-point hardware does.

    Values are not rescaled. Missing cells stay missing if the input's no-data value fits the type, and the values
    then stay floats until a TIFF stores them; otherwise an integer type refuses them.
    """

    def step(grid: Grid, context: Context) -> Grid:
        dtype, nodata = np.dtype(type_), grid.meta.nodata.value
        low, high = _limits(dtype)
        marks_holes = nodata is not None and nodata % 1 == 0 and low <= nodata <= high

        def plan(spec: Spec) -> tuple[Spec, Compute]:
            result = _described(spec, dtype)
            if dtype.kind != "f" and spec.gaps and marks_holes:
                result = result.including(np.nan)
                context.note(f"to hold missing cells, values stay {result.dtype}, though rounded to {dtype}'s")
            return result, lambda values, out=None: _converted(values, dtype, result, context, out)

        return pointwise(plan, takes_out=True)(grid, context)

    return step


def _limits(dtype: DType) -> Bounds:
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _described(spec: Spec, dtype: DType) -> Spec:
    low, high = _limits(dtype)
    ends = [min(max(end, low), high) for end in spec.bounds or (low, high)]
    # White must fit the type. A picture that has outgrown its own, and is cast to 16 bits, is a 16-bit picture.
    white = spec.white and (high if dtype == np.uint16 and ends[1] > spec.white * 1.001 else min(spec.white, high))
    result = spec._replace(dtype=dtype, white=white).changed(Change.BLENDED)
    if dtype.kind == "f":  # from here on, rounding is accepted
        bounds = spec.bounds and (float(dtype.type(ends[0])), float(dtype.type(ends[1])))
        return result._replace(depth=None, bounds=bounds, whole=False)
    # A bound may lie a rounding error from a half.
    bounds = (ends[0], ends[1]) if spec.whole else (max(round(ends[0] - 0.01), low), min(round(ends[1] + 0.01), high))
    return result._replace(depth=dtype, bounds=bounds, whole=True, gaps=False)


def _converted(values: Array, dtype: DType, result: Spec, context: Context, out: Array | None) -> Array:
    low, high = _limits(dtype)
    rounds = dtype.kind != "f" and values.dtype.kind == "f"
    least, greatest = 0 if values.dtype.kind == "u" else values.min(), values.max()
    if greatest != greatest:
        if rounds and not result.gaps:
            raise DataError(
                f"{dtype} cannot hold missing cells", "give them a value first, as in 'calc:where(isnan(x),0,x)'"
            )
        least, greatest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    least, greatest = (np.asarray(np.rint(end) if rounds else end).item() for end in (least, greatest))
    converted = np.empty_like(values, result.dtype) if out is None else out
    saturates = least < low or greatest > high
    if saturates and dtype.kind == "f":
        kept, wide = np.isinf(values), values.astype(float)
        saturates = bool(((abs(wide) > high) & ~kept).any())
        np.copyto(converted, np.where(kept, values, wide.clip(low, high)), "unsafe")
    elif saturates:
        own_low, own_high = _limits(values.dtype)
        floor, ceiling = map(values.dtype.type, (max(own_low, low), min(own_high, high)))
        past = values >= high if rounds and ceiling.item() > high else None  # the float is one past the limit
        np.clip(np.rint(values) if rounds else values, floor, ceiling, converted, casting="unsafe")
        if past is not None:
            converted[past] = high
    elif rounds:
        np.rint(values, out=converted, casting="unsafe")
    else:
        converted[...] = values
    if saturates:
        context.note(f"values outside {low:g}..{high:g} were saturated")
    return converted
