"""Parameters that several families of stage share."""

from __future__ import annotations

from typing import Annotated

from poolconv.engine.span import BORDERS
from poolconv.engine.window import Padding, Sizes
from poolconv.stages.parameters import SIDE, SIZE, sides, sizes
from poolconv.value_kinds import choice, word_or

STRIDE = "the step from one window to the next"
PAD = "cells added at the edges; same makes the result ceil(n / stride) long"
DILATION = "the step between a window's cells"

Stride = Annotated[Sizes, SIZE, STRIDE]
Pad = Annotated[Padding, word_or("same", sides()), PAD]
Dilation = Annotated[Sizes, sizes(SIDE), DILATION]
Border = Annotated[str, choice(*BORDERS), "what lies beyond the edge"]

RAMP = "0 1 2 3 / 4 5 6 7 / 8 9 10 11 / 12 13 14 15"
SPOT = "0 0 0 / 0 9 0 / 0 0 0"
