"""Colour: stages that change the channels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from poolconv.deferred import Array, cv2, np, preload_opencv
from poolconv.engine.colormaps import COLORMAPS, painted
from poolconv.engine.graph import Context, Step, chain, described, each_frame
from poolconv.engine.ops import RowOp, Strip
from poolconv.engine.statistics import channel_ranges, unit_scaled
from poolconv.engine.steps.pointwise import Compute, measured, pointwise
from poolconv.errors import DataError, counted
from poolconv.model.blocks import cast, has_missing, is_interleaved, laid_over, planar
from poolconv.model.spec import Bounds, Change, Spec
from poolconv.stages.declare import stage
from poolconv.value_kinds import COUNT, RANGE, choice


@stage(
    "gray",
    "100 0 | 100 0 | 100 100",
    "100 11.4",
    known_as="grayscale greyscale grey luma luminance desaturate bw rgb2gray",
)
def gray() -> Step:
    """Colour to grey: 0.299 R + 0.587 G + 0.114 B, unrounded.

    A single channel is left as it is.
    """

    def plan(spec: Spec) -> tuple[Spec, Compute]:
        if spec.colours == 1:
            return spec, lambda values: values
        if spec.colours != 3:
            raise DataError(f"it needs 1 or 3 channels, but there are {spec.colours}", "channel:N picks one")
        result = spec.computed(spec.bounds, change=Change.TONED).with_colours(1)
        # In thousandths, 8-bit colours add up exactly, so a grey keeps its value and white stays white.
        weights, divisor = ((299, 587, 114), 1000) if spec.bounds else ((0.299, 0.587, 0.114), 1)
        exact_type = spec.computed(spec.bounds and (0, 1000 * max(map(abs, spec.bounds))), whole=True).dtype
        preload_opencv(spec.cells)
        matrix = np.array([weights], exact_type)

        def compute(values: Array) -> Array:
            values = cast(values, exact_type)
            total: Array
            if spec.whole and is_interleaved(values):
                total = cv2.transform(values, matrix)
            else:
                total = values[..., 0] * matrix[0, 0] + values[..., 1] * matrix[0, 1] + values[..., 2] * matrix[0, 2]
            total /= divisor
            return total[..., None]

        return result, compute

    return pointwise(plan)


@stage("to-rgb", "1 2", "1 2 | 1 2 | 1 2", known_as="rgb gray2rgb flatten-alpha remove-alpha")
def to_rgb() -> Step:
    """Three channels and no alpha: grey is repeated, and what is transparent gets a white ground."""

    def op(given: Spec, context: Context) -> RowOp:
        if given.colours not in (1, 3):
            raise DataError(f"it needs 1 or 3 channels, but there are {given.colours}", "channel:N picks one")
        if given.colours == 3 and not given.alpha:
            return RowOp(given, None)
        result = (
            given.including(given.full).averaged()._replace(alpha=False, channels=given.colours)
            if given.alpha
            else given
        )
        result = result if given.colours == 3 else result.with_colours(3)

        def apply(blocks: Sequence[Array], strip: Strip) -> Array:
            values = blocks[0]
            if given.alpha:
                values = planar(values, result.dtype)
                values = laid_over(values[..., :-1], (values[..., -1:] / given.full).clip(0, 1), given.full)
            return np.broadcast_to(values, (*values.shape[:2], 3))

        return RowOp(result, apply)

    return each_frame(op)


@stage("channel:2", "1 2 | 3 4 | 5 6", "3 4", known_as="band extract")
def channel(number: Annotated[int, COUNT, "which one, counting from 1"]) -> Step:
    """Keep one channel.

    Alpha stays with it, unless alpha is the one chosen.
    """

    def plan(spec: Spec) -> tuple[Spec, Compute]:
        if number > spec.channels:
            raise DataError(f"there is no channel {number} among {counted(spec.channels, 'channel')}")
        band = (
            spec.bands[number - 1] if spec.bands and number <= len(spec.bands) else None if spec.bands else number - 1
        )
        picked = spec.with_colours(1)._replace(bands=(band,), change=spec.change).changed(Change.BLENDED)
        return picked if spec.colours > 1 else spec, lambda values: values[..., number - 1 : number]

    def alpha_as_colour(spec: Spec) -> Spec:
        if spec.alpha and number == spec.channels:
            # What is known about the colours says nothing about alpha.
            bounds, exact = spec.bounds and (0, spec.full), spec.dtype.kind != "f"
            return spec._replace(alpha=False, bounds=bounds, whole=exact, look="plain")
        return spec

    return chain(described(alpha_as_colour), pointwise(plan))


@stage(
    "colormap:gray", "0 1 5", "0 51 255 | 0 51 255 | 0 51 255", known_as="colorize colourmap lut heatmap false-color"
)
def colormap(
    name: Annotated[str, choice(*COLORMAPS), "the colour map"] = "viridis",
    *,
    range_: Annotated[Bounds | None, RANGE, "the values at its ends; the frame's own if left out"] = None,
) -> Step:
    """Paint one channel as an 8-bit colour picture.

    Without a range, coolwarm puts 0 in the middle.
    """

    def describe(spec: Spec) -> Spec:
        if spec.colours != 1:
            raise DataError(f"it needs 1 channel, but there are {spec.colours}", "put gray or channel:N first")
        byte = np.dtype(np.uint8)
        dtype = np.dtype(np.float32) if spec.gaps else byte
        painting = spec.with_colours(3).changed(Change.COMPUTED)
        return painting._replace(dtype=dtype, white=255, bounds=(0, 255), whole=True, depth=byte, look="plain")

    def paint(ends: Bounds, spec: Spec) -> Compute:
        def compute(values: Array) -> Array:
            colours = painted(unit_scaled(cast(values, spec.work), [ends]), name)
            return np.where(np.isnan(values), np.float32("nan"), colours) if has_missing(values) else colours

        return compute

    def measure(whole: Array, spec: Spec) -> Compute:
        [(low, high)] = channel_ranges(whole[..., :1])
        largest = max(-low, high) or 1
        return paint((-largest, largest) if name == "coolwarm" else (low, high), spec)

    return pointwise(lambda spec: (describe(spec), paint(range_, spec))) if range_ else measured(describe, measure)
