"""Geometry: stages that move cells."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from poolconv.deferred import Array, np
from poolconv.engine import steps
from poolconv.engine.graph import Step, chain
from poolconv.engine.span import Pair
from poolconv.engine.steps.moves import View, flipped, rearranged, reframed
from poolconv.engine.window import Sides, Sizes
from poolconv.errors import MisfitError, UsageError
from poolconv.model.blocks import stack_channels
from poolconv.model.spec import Spec
from poolconv.stages.common import RAMP, Border
from poolconv.stages.declare import stage
from poolconv.stages.parameters import sides as padding
from poolconv.value_kinds import COUNT, FLAG, LARGEST_COUNT, NUMBER, POSITIVE, choice, two, whole

Width = Annotated[int | None, COUNT, "the result's columns"]
Height = Annotated[int | None, COUNT, "the result's rows"]

_SIX = "1 2 3 / 4 5 6"
_MOVE = two(whole(-LARGEST_COUNT), "DOWN,RIGHT, two whole numbers")


@stage("shift:0,1", _SIX, "0 1 2 / 0 4 5", known_as="roll translate")
def shift(by: Annotated[Pair, _MOVE, "negative numbers move up and left"], *, border: Border = "zero") -> Step:
    """Move the content, keeping the size.

    On a picture with alpha, what comes in at a zero border is clear.
    """
    down, right = by
    return reframed(lambda _: (down, right, -down, -right), border, relocates=False)


@stage("pad:0x1", "1 2", "0 1 2 0", known_as="border extend")
def pad(
    sides: Annotated[Sizes, padding(), "how many cells to add"],
    *,
    border: Border = "zero",
    value: Annotated[float, NUMBER, "what a zero border holds"] = 0,
) -> Step:
    """Add cells around the edges.

    On a picture with alpha, a border of zeros is clear.
    """
    if value and border != "zero":
        raise UsageError(f"value={value:g} has no use with border={border}", "leave one of them out")
    return reframed(lambda _: sides, border, value)


@stage("crop:width=2:height=2:top=1:left=1", RAMP, "5 6 / 9 10", known_as="center-crop cut trim")
def crop(
    *,
    width: Width = None,
    height: Height = None,
    top: Annotated[int, whole(0), "rows to leave out above"] = 0,
    left: Annotated[int, whole(0), "columns to leave out on the left"] = 0,
    center: Annotated[bool, FLAG, "take the middle, as torchvision's CenterCrop, which pads what is too small"] = False,
) -> Step:
    """Keep a rectangle.

    Without a width or a height, it runs to the edge.
    """

    if center and (top or left or not (width or height)):
        raise UsageError(
            "center needs width=, height= or both, and no top or left", "for example crop:width=224:height=224:center"
        )

    def around_middle(spec: Spec) -> Sides:
        more = [(height or spec.rows) - spec.rows, (width or spec.cols) - spec.cols]
        above, before = (each // 2 if each > 0 else round(each / 2) for each in more)
        return above, before, more[0] - above, more[1] - before

    def sides(spec: Spec) -> Sides:
        bottom, right = top + (height or max(spec.rows - top, 1)), left + (width or max(spec.cols - left, 1))
        if bottom > spec.rows or right > spec.cols:
            raise MisfitError(
                f"the rectangle ends at row {bottom}, column {right}, outside {spec.size_text}",
                "make width, height, top or left smaller",
            )
        return -top, -left, bottom - spec.rows, right - spec.cols

    return reframed(around_middle if center else sides)


@stage("resize:width=2", "0 0 7 7", "1 6", known_as="interpolate zoom shrink enlarge upsample resample rescale")
def resize(
    *,
    width: Width = None,
    height: Height = None,
    fit: Annotated[int | None, COUNT, "the most that the long side may be; never enlarges"] = None,
    short: Annotated[int | None, COUNT, "the short side, as torchvision's Resize"] = None,
    scale: Annotated[float | None, POSITIVE, "a factor for both sides, which are rounded down"] = None,
    method: Annotated[str, choice(*steps.resample.METHODS), "nearest keeps labels as they are"] = "linear",
) -> Step:
    """Change the size, anti-aliased.

    Given one side, it keeps the aspect. linear and cubic are PyTorch's interpolate with antialias=True, and nearest
    is its nearest-exact. A scale only sets the size, as with recompute_scale_factor=True.
    """
    if sum(map(bool, (width or height, fit, short, scale))) != 1:
        raise UsageError(
            "it needs width=, height= or both, or else one of fit=, short= and scale=", "for example resize:width=800"
        )

    def size(spec: Spec) -> Pair:
        if width and height:
            return height, width
        if short:
            return short * spec.rows // min(spec.shape[:2]), short * spec.cols // min(spec.shape[:2])
        if scale:
            return max(int(min(spec.rows * scale, 1e18)), 1), max(int(min(spec.cols * scale, 1e18)), 1)
        return _fitted(fit, spec) if fit else _scaled(spec, width / spec.cols if width else (height or 0) / spec.rows)

    return steps.resample.resampled(size, method)


def _scaled(spec: Spec, factor: float) -> Pair:
    return max(int(spec.rows * factor + 0.5), 1), max(int(spec.cols * factor + 0.5), 1)


def _fitted(side: int, spec: Spec) -> Pair:
    return _scaled(spec, min(side / max(spec.rows, spec.cols), 1))


@stage("thumbnail:2", "8 8 8 8 / 8 8 8 8", "8 8", known_as="thumb preview")
def thumbnail(size: Annotated[int, COUNT, "the most that the long side may be"]) -> Step:
    """Shrink to fit a square, keeping the aspect.

    It is resize:fit=N:method=lanczos to within 40 dB, and much faster as the first stage on a JPEG.
    """
    return steps.resample.resampled_roughly(partial(_fitted, size), "lanczos")


@stage("flip", _SIX, "3 2 1 / 6 5 4", known_as="mirror flop")
def flip(axis: Annotated[str, choice("x", "y", "both"), "x swaps left and right, y top and bottom"] = "x") -> Step:
    """Mirror the grid."""
    return flipped(down=axis != "x", across=axis != "y")


@stage("transpose", _SIX, "1 4 / 2 5 / 3 6")
def transpose() -> Step:
    """Swap rows and columns."""

    def plan(spec: Spec) -> tuple[Spec, View]:
        place = spec.place._replace(rows=spec.place.cols, cols=spec.place.rows, turned=not spec.place.turned)
        return spec._replace(rows=spec.cols, cols=spec.rows, place=place), lambda frames: frames.swapaxes(1, 2)

    return rearranged(plan)


@stage("rotate:90", _SIX, "4 1 / 5 2 / 6 3", known_as="rot90 turn")
def rotate(degrees: Annotated[str, choice("90", "180", "270"), "clockwise"]) -> Step:
    """Turn by quarters."""
    if degrees == "180":
        return flip("both")
    return chain(transpose(), flip("x" if degrees == "90" else "y"))


@stage("montage:columns=2:gap=0", "1 2 | 3 4", "1 2 3 4", known_as="tile mosaic grid make-grid")
def montage(
    *,
    columns: Annotated[int | None, COUNT, "tiles a row; about a square, or a row a frame, if left out"] = None,
    gap: Annotated[int, whole(0), "cells between tiles"] = 1,
) -> Step:
    """All channels, or frames, as the tiles of one picture.

    The frames of a colour picture stay in colour. What lies between tiles is missing, so clear or black in a picture.
    """
    return steps.montage.tiled(columns, gap)


@stage("flatten", "1 2 / 3 4 | 5 6 / 7 8", "1 2 3 4 5 6 7 8")
def flatten() -> Step:
    """All cells in one row, channel after channel, as in PyTorch."""

    def plan(given: Spec) -> tuple[Spec, View]:
        place = given.place._replace(sized=False)
        result = given.with_colours(1)._replace(rows=1, cols=given.rows * given.cols * given.colours, place=place)

        def view(frames: Array) -> Array:
            rows = frames[..., : given.colours].transpose(0, 3, 1, 2).reshape(len(frames), -1, 1)
            if given.alpha:
                alpha = np.tile(frames[..., -1].reshape(len(frames), -1, 1), (1, given.colours, 1))
                rows = stack_channels([rows, alpha], rows.dtype)
            return rows[:, None]

        return result, view

    return rearranged(plan)
