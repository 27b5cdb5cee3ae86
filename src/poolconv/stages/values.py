"""Values: stages that change values and move nothing."""

from __future__ import annotations

import math
from typing import Annotated

from poolconv.deferred import Array, np
from poolconv.engine.graph import Step
from poolconv.engine.loop import check_exact_sum
from poolconv.engine.loops.reducers import is_wide_integer
from poolconv.engine.statistics import channel_ranges, percentiles, unit_scaled
from poolconv.engine.steps.pointwise import Compute, measured, pointwise, tabulated
from poolconv.errors import DataError
from poolconv.model.blocks import cast
from poolconv.model.spec import Bounds, Change, Spec
from poolconv.stages.declare import stage
from poolconv.value_kinds import NUMBER, POSITIVE, RANGE, number, two

_LIMITS = two(
    number("", lambda value: not math.isnan(value)),
    "LO,HI with LO at most HI; -inf and inf are allowed",
    lambda low, high: low <= high and low < math.inf and high > -math.inf,
)


@stage("relu", "-2 0 3", "0 0 3")
def relu() -> Step:
    """Negative values become 0."""
    return clip((0, math.inf))


@stage("abs", "-2 0 3", "2 0 3")
def abs_() -> Step:
    """The absolute value."""

    def plan(spec: Spec) -> tuple[Spec, Compute]:
        bounds = spec.bounds and (0, max(map(abs, spec.bounds)))
        result = spec if spec.dtype.kind == "u" else spec.computed(bounds, whole=True).unsigned()
        return result, lambda values, out=None: np.abs(cast(values, result.dtype), out=out)

    return pointwise(plan, takes_out=True)


@stage("scale:2:offset=1", "0 1 2", "1 3 5", known_as="brightness gain")
def scale(
    factor: Annotated[float, NUMBER, "what values are multiplied by"] = 1,
    *,
    offset: Annotated[float, NUMBER, "what is then added"] = 0,
) -> Step:
    """Multiply, then add."""
    whole = float(factor).is_integer() and float(offset).is_integer()

    def plan(spec: Spec) -> tuple[Spec, Compute]:
        products = [end * factor for end in spec.bounds or ()]
        result = spec.computed((min(products) + offset, max(products) + offset) if products else None, whole)
        result = result.unsigned() if offset else result
        widest = np.result_type(
            result.dtype, spec.computed((0, max(map(abs, [*products, factor, offset]))), whole).dtype
        )

        def compute(values: Array, out: Array | None = None) -> Array:
            if whole and is_wide_integer(spec):
                check_exact_sum(values, abs(factor), abs(offset))
            scaled = np.multiply(cast(values, widest), factor, out=out if widest == result.dtype else None)
            return np.add(scaled, offset, out=scaled if out is None else out) if offset else scaled

        return result, compute

    return pointwise(plan, takes_out=True)


@stage("clip:0,5", "-2 3 9", "0 3 5", known_as="clamp")
def clip(limits: Annotated[Bounds, _LIMITS, "the least and greatest value to keep"]) -> Step:
    """Bring values inside limits."""

    def plan(spec: Spec) -> tuple[Spec, Compute]:
        result, (low, high) = spec, limits
        if spec.bounds:
            low, high = (min(max(end, low), high) for end in spec.bounds)
            result = spec._replace(bounds=(low, high)).including(low).including(high)
        if result.dtype.kind != "f":
            low, high = int(low), int(high)
        result = result.changed(Change.BLENDED)
        if spec.look == "two-level" or (spec.look == "signed" and limits[0] >= 0):
            result = result._replace(look="plain")
        return result, lambda values, out=None: cast(values, result.dtype).clip(low, high, out=out)

    return pointwise(plan, takes_out=True)


def _within_white(values: Array, spec: Spec) -> Array:
    """Data without a white level is taken to run from 0 to 1, and must then do so."""
    noise = 1e-6
    if spec.white is None and (outside := (values < -noise) | (values > 1 + noise)).any():
        raise DataError(
            f"the value {values[outside][0]:g} is outside 0..1, and this data has no white level",
            "say what white is with --white N, or put normalize first",
        )
    return values


@stage("invert", "0 0.25 1", "1 0.75 0", known_as="negate negative")
def invert() -> Step:
    """The negative: white less each value."""

    def plan(spec: Spec) -> tuple[Spec, Compute]:
        known = spec.bounds if spec.white else spec.bounds and (0, 1)
        bounds = known and (spec.full - known[1], spec.full - known[0])
        result = spec._replace(bounds=bounds)
        for value in (spec.full, *(bounds or ())):
            result = result.including(value)
        result = result._replace(bounds=bounds).changed(Change.TONED).unsigned()
        white = result.dtype.type(spec.full)
        return result, lambda values, out=None: np.subtract(
            white, cast(_within_white(values, spec), result.dtype), out=out
        )

    return pointwise(plan, takes_out=True)


@stage("gamma:2", "0 0.5 1", "0 0.25 1")
def gamma(power: Annotated[float, POSITIVE, "below 1 brightens, above 1 darkens"]) -> Step:
    """A power curve: white (x / white)^power.

    Negative values keep their sign.
    """

    def plan(spec: Spec) -> tuple[Spec, Compute]:
        inside = spec.bounds and spec.bounds[0] >= 0 and spec.bounds[1] <= spec.full * (1 + 1e-6)
        result = spec.computed((0, spec.full) if inside else None, change=Change.TONED)

        def compute(values: Array) -> Array:
            values = cast(_within_white(values, spec), result.dtype)
            curved = np.abs(values) / spec.full
            curved **= power
            curved *= spec.full
            return np.copysign(curved, values) if not values.min() >= 0 else curved

        return result, tabulated(compute, spec) if spec.white else compute

    return pointwise(plan)


@stage("normalize:0,10", "2 3 6", "0 2.5 10")
def normalize(
    range_: Annotated[Bounds | None, RANGE, "the new least and greatest; 0 and white if left out"] = None,
) -> Step:
    """Stretch each channel to fill a range.

    Missing and infinite cells are not measured. A constant channel becomes LO.
    """

    def describe(spec: Spec) -> Spec:
        fills_scale = range_ in (None, (0, spec.full))
        result = spec.computed(range_ or (0, spec.full), change=Change.TONED if fills_scale else Change.COMPUTED)
        result = result._replace(look="plain" if fills_scale else "off-scale")
        return result if spec.bounds else result._replace(bounds=None)  # infinities stay infinite

    def measure(whole: Array, spec: Spec) -> Compute:
        low, high = range_ or (0, spec.full)
        ranges = channel_ranges(whole[..., : spec.colours])
        return lambda values: unit_scaled(cast(values, spec.work), ranges) * (high - low) + low

    return measured(describe, measure, by_channel=True)


@stage(
    "contrast:25", "0 10 20 30 99", "0 0 0.5 1 1", known_as="auto-level autocontrast contrast-stretch stretch levels"
)
def contrast(
    percent: Annotated[
        float, number("a number from 0 to below 50", lambda value: 0 <= value < 50), "what may clip at each end"
    ] = 0.5,
) -> Step:
    """Stretch to 0..white with one scale for all channels, which keeps hues.

    The ends are NumPy's percentiles of all colour channels together. Missing cells and clear pixels are not measured,
    and a frame of one value is only clipped.
    """

    def describe(spec: Spec) -> Spec:
        return spec.computed((0, spec.full), change=Change.TONED)._replace(look="plain")

    def measure(whole: Array, spec: Spec) -> Compute:
        seen = whole[whole[..., -1] > 0][..., :-1] if spec.alpha else whole
        low, high = percentiles(seen, (percent, 100 - percent))
        if low == high:  # nearly all of one value, as a page with a word on it
            low, high = percentiles(seen, (0, 100))
        ends = (low, high) if low < high else (0, spec.full)

        def compute(values: Array) -> Array:
            scaled = unit_scaled(cast(values, spec.work), [ends])
            scaled *= spec.full
            return np.clip(scaled, 0, spec.full, out=scaled)

        return compute

    return measured(describe, measure)
