"""Values: the stage that tests them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Annotated

from poolconv.deferred import Array, np
from poolconv.engine.graph import Context, Step
from poolconv.engine.statistics import otsu_level
from poolconv.engine.steps import joining
from poolconv.engine.steps.pointwise import Compute, measured, pointwise
from poolconv.engine.window import Sizes
from poolconv.errors import UsageError
from poolconv.model.blocks import has_missing, place_for, planar
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple
from poolconv.stages.common import noting_colour
from poolconv.stages.declare import stage
from poolconv.stages.filters import box
from poolconv.stages.parameters import SIDE, sizes
from poolconv.value_kinds import NUMBER, Kind, choice, either, show_number

_LOCAL_SIZE = 31
_LOCAL_OFFSET = 4  # percent of white


class _Level(NamedTuple):
    number: float
    percent: bool

    def on(self, spec: Spec) -> float:
        return self.number * spec.full / 100 if self.percent else self.number


_LEVEL = Kind(
    lambda text: _Level(NUMBER.parse(text.removesuffix("%")), text.endswith("%")),
    "a finite number, or a percentage of white such as 50%",
    lambda level: show_number(level.number) + ("%" if level.percent else ""),
)


@stage("threshold:4", "1 4 5 9", "0 0 1 1", known_as="binarize binarise otsu adaptive-threshold lat monochrome")
def threshold(
    level: Annotated[_Level | str, either(choice("otsu", "local"), _LEVEL), "what a value must be above"] = "otsu",
    *,
    size: Annotated[Sizes | None, sizes(SIDE, depth=True), f"local's window; {_LOCAL_SIZE} if left out"] = None,
    offset: Annotated[_Level | None, _LEVEL, f"taken off local's mean; {_LOCAL_OFFSET}% of white, or else 0"] = None,
) -> Step:
    """White where a value is above the level, and 0 elsewhere.

    otsu finds the best split of each channel. local takes the mean of the window around each cell, less the offset,
    and so copes with uneven light.
    """
    if level == "local":
        return noting_colour(_local(size or (_LOCAL_SIZE,), offset))
    if size or offset:
        raise UsageError("size and offset have a use only with local", "write threshold:local")
    return noting_colour(
        _fixed(level) if isinstance(level, _Level) else measured(Spec.two_level, _otsu, by_channel=True)
    )


def _above(values: Array, levels: float | Array, result: Spec, out: Array | None = None) -> Array:
    arrays = (each for each in (values, levels) if isinstance(each, np.ndarray))
    holes = [np.isnan(each) for each in arrays if result.gaps and has_missing(each)]
    tested = np.multiply((values > levels).view(np.uint8), result.dtype.type(result.full), out=out)
    return np.where(reduce(np.logical_or, holes), np.nan, tested) if holes else tested


def _fixed(level: _Level) -> Step:
    def plan(spec: Spec) -> tuple[Spec, Compute]:
        result, value = spec.two_level(), level.on(spec) if spec.dtype.kind == "f" else math.floor(level.on(spec))
        return result, lambda values, out=None: _above(values, value, result, out)

    def step(grid: Grid, context: Context) -> Grid:
        if 0 < level.number < 1 < grid.spec.full and not level.percent and grid.spec.look == "plain":
            context.note(f"white is {grid.spec.full:g} here; that share of it is threshold:{100 * level.number:g}%")
        return pointwise(plan, takes_out=True)(grid, context)

    return step


def _otsu(values: Array, spec: Spec) -> Compute:
    levels, result = np.array([otsu_level(values[..., index]) for index in range(spec.colours)]), spec.two_level()
    return lambda block: _above(planar(block), levels, result)


def _local(size: Sizes, offset: _Level | None) -> Step:
    def plan(specs: Sequence[Spec], draft: Spec) -> tuple[Spec, joining.Compute]:
        result, less = draft.two_level(), (offset or _Level(_LOCAL_OFFSET if draft.white else 0, True)).on(draft)
        # The mean of equal cells may round to just below them. Means of whole numbers are exact.
        noise = 0 if draft.whole and not draft.alpha else 32 * float(np.finfo(specs[1].dtype).eps)

        def levels(means: Array) -> Array:
            return means - less + abs(means) * noise if noise and not less else means - less

        return result, lambda blocks, into: _above(
            blocks[0], levels(blocks[1]), result, place_for(into, blocks[0], result.dtype)
        )

    return joining.beside_input(box(size), plan)
