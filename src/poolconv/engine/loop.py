"""The contract for inner loops, and what they get for keeping it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from poolconv.deferred import Array, DType
from poolconv.engine.ops import Strip
from poolconv.engine.window import Fit
from poolconv.errors import DataError
from poolconv.model.spec import EXACT_FLOAT64, Change, Spec


class Loop:
    """The arithmetic on each window, set up for one Fit and one Spec. It sees padded blocks without alpha. A result
    must depend on its own window alone, and a loop never writes to a block.

    A loop says how it meets missing cells, and is refused under `--missing skip` and `fill` if it says nothing:

    - `absent` is a value that has no effect on the result, such as 0 in a sum. It stands in for missing cells. A loop
      that leaves out NaN by itself has NaN here.
    - `linear_mean` promises a mean with weights that never depend on the values. The engine then runs the loop on
      weighted values and on the weights alone, and divides. Any other average, such as a geometric mean, would come
      out wrong that way, and must use `absent`.
    - `always_spreads` is for a loop in which leaving a cell out has no meaning, such as a gradient.
    """

    absent: Any = None
    linear_mean = False
    always_spreads = False
    hides_nan = False  # the loop does not spread NaN over its windows by itself, so the engine does
    shrinks_first = False  # its first pass leaves one row a window
    room = 1  # how many times the usual memory it works in, with a window at every cell
    skims = light = False  # see RowOp
    wants_planes = False  # it would put interleaved channels into planes, which costs less before they are widened
    sides: str | None = None  # OpenCV's border, if the loop pads left and right by itself
    footprint: Array | None = None  # which cells count, if not all, indexed (frame, row, column)
    result: Spec  # the type and range that come out
    takes: DType  # the type that goes in

    def __init__(self, spec: Spec, fit: Fit) -> None:
        """A loop may set `fit` to the narrowed one, and then gets blocks that are padded for that."""
        self.spec, self.fit = spec, fit.narrowed() if fit.border == "absent" else fit
        self.result, self.takes = spec.changed(Change.BLENDED), spec.dtype

    def __call__(self, block: Array) -> Array:
        """Reduce each window of a padded block."""
        return self.deep([block])

    def deep(self, blocks: Sequence[Array]) -> Array:
        """The same for a window with depth, from a block for each of its frames. A loop needs only one of the two."""
        raise NotImplementedError

    def finish(self, total: Array, strip: Strip, level: int) -> Array:
        """What is left to do once, such as dividing. `level` is the result's place along the depth."""
        return total

    def with_padding(self, weight: Array, strip: Strip, level: int) -> Array:
        """For a mean that counts absent padding as zeros: the weight of a window's real cells, plus the padding's."""
        return weight


def check_exact_sum(block: Array, gain: float, offset: float = 0) -> None:
    """Refuse wide integers whose sums float64 might round."""
    largest = max(abs(int(block.min())), abs(int(block.max())))
    if largest * int(gain) + int(offset) > EXACT_FLOAT64:
        raise DataError(
            f"sums of whole numbers as large as {largest} could pass 2^53, beyond which float64 rounds them",
            "put cast:float64 first if rounding is acceptable",
        )
