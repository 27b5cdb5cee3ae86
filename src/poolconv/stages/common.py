"""Parameters that several families of stage share."""

from __future__ import annotations

from typing import Annotated

from poolconv.engine.window import BORDERS, Padding, Pair
from poolconv.stages.parameters import FILTER_SIZE, SIDES, SIZE
from poolconv.value_kinds import choice, word_or

Stride = Annotated[Pair, SIZE, "the step from one window to the next"]
Pad = Annotated[
    Padding, word_or("same", SIDES), "cells added at the edges; same makes the result ceil(n / stride) long"
]
Dilation = Annotated[Pair, FILTER_SIZE, "the step between a window's cells"]
Border = Annotated[str, choice(*BORDERS), "what lies beyond the edge"]

NO_PAD = (0, 0, 0, 0)

RAMP = "0 1 2 3 / 4 5 6 7 / 8 9 10 11 / 12 13 14 15"
SPOT = "0 0 0 / 0 9 0 / 0 0 0"
