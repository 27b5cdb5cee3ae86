"""Morphology: the extremes around each cell, after scipy.ndimage. All keep the size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from poolconv.deferred import Array, np
from poolconv.engine.graph import Step, chain
from poolconv.engine.loops.reducers import Extreme
from poolconv.engine.steps.joining import Compute, beside_input
from poolconv.engine.steps.windowed import windowed
from poolconv.engine.window import Window
from poolconv.model.blocks import cast, place_for
from poolconv.model.spec import Change, Spec
from poolconv.stages.common import SPOT, Border, Shape, Size
from poolconv.stages.declare import stage
from poolconv.value_kinds import FLAG


@stage("erode:1x3", "0 9 9 9 0", "0 0 9 0 0", known_as="minimum")
def erode(size: Size = (3,), *, shape: Shape = "square", border: Border = "reflect") -> Step:
    """The smallest value around each cell: bright areas shrink."""
    return windowed(Window.centred(size, border), Extreme, largest=False, shape=shape)


@stage("dilate:3:shape=cross", SPOT, "0 9 0 / 9 9 9 / 0 9 0", known_as="maximum grow")
def dilate(size: Size = (3,), *, shape: Shape = "square", border: Border = "reflect") -> Step:
    """The largest value around each cell: bright areas grow."""
    return windowed(Window.centred(size, border, mirrored=True), Extreme, largest=True, shape=shape)


@stage("open:1x2", "0 9 0 9 9 0", "0 0 0 9 9 0")
def open_(size: Size = (3,), *, shape: Shape = "square", border: Border = "reflect") -> Step:
    """Erode, then dilate: removes bright specks."""
    return chain(erode(size, shape=shape, border=border), dilate(size, shape=shape, border=border))


@stage("close:1x2", "9 0 9 0 0 9", "9 9 9 0 0 9")
def close(size: Size = (3,), *, shape: Shape = "square", border: Border = "reflect") -> Step:
    """Dilate, then erode: fills dark specks."""
    return chain(dilate(size, shape=shape, border=border), erode(size, shape=shape, border=border))


@stage("tophat:1x3", "1 1 9 1 1", "0 0 8 0 0", known_as="background rolling-ball blackhat white-tophat black-tophat")
def tophat(
    size: Size = (3,),
    *,
    dark: Annotated[bool, FLAG, "the closing less the input, for dark details"] = False,
    shape: Shape = "square",
    border: Border = "reflect",
) -> Step:
    """The input less its opening: bright details that are smaller than the window, without their background."""
    # An even window, or a border of zeros, can put the background on the wrong side of a cell at the edge.
    never_negative = border != "zero" and all(side % 2 for side in size)

    def plan(specs: Sequence[Spec], draft: Spec) -> tuple[Spec, Compute]:
        ends = specs[0].beside(specs[1]).bounds
        bounds = ends and (0 if never_negative else ends[0] - ends[1], ends[1] - ends[0])
        result = draft.computed(bounds, whole=True).unsigned()
        if never_negative and draft.dtype.kind == "u":
            result = draft._replace(bounds=bounds).changed(Change.COMPUTED)

        def compute(blocks: Sequence[Array], into: Array | None) -> Array:
            values, background = (cast(block, result.dtype) for block in blocks)
            out = place_for(into, values, result.dtype)
            return np.subtract(background, values, out) if dark else np.subtract(values, background, out)

        return result, compute

    return beside_input((close if dark else open_)(size, shape=shape, border=border), plan)
