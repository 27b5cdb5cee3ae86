"""Parameters that several families of stage share."""

from __future__ import annotations

from typing import Annotated

from poolconv.engine.footprints import SHAPES
from poolconv.engine.graph import Context, Step
from poolconv.engine.span import BORDERS
from poolconv.engine.window import Padding, Sizes
from poolconv.model.grid import Grid
from poolconv.stages.parameters import SIDE, SIZE, sides, sizes
from poolconv.value_kinds import choice, word_or

STRIDE = "the step from one window to the next"
PAD = "cells added at the edges; same makes the result ceil(n / stride) long"
DILATION = "the step between a window's cells"

Stride = Annotated[Sizes, SIZE, STRIDE]
Pad = Annotated[Padding, word_or("same", sides()), PAD]
Dilation = Annotated[Sizes, sizes(SIDE), DILATION]
Size = Annotated[Sizes, sizes(SIDE, depth=True), "the window"]
Shape = Annotated[str, choice(*SHAPES), "which cells of the window count"]
Border = Annotated[str, choice(*BORDERS), "what lies beyond the edge"]

RAMP = "0 1 2 3 / 4 5 6 7 / 8 9 10 11 / 12 13 14 15"
SPOT = "0 0 0 / 0 9 0 / 0 0 0"


def noting_colour(step: Step) -> Step:
    """For a stage that gives black and white, which channel by channel makes blocks of colour."""

    def noting(grid: Grid, context: Context) -> Grid:
        if grid.spec.white and grid.spec.colours == 3:
            context.note("each colour channel is treated alone; put gray first for black and white")
        return step(grid, context)

    return noting
