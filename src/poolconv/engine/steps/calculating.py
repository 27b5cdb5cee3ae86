"""Cell-by-cell arithmetic between grids, and joining their channels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

from poolconv.deferred import Array, np
from poolconv.engine.arithmetic import Arithmetic
from poolconv.engine.formula import CURRENT, Formula, channel_number
from poolconv.engine.graph import Context, Numbers
from poolconv.engine.steps.joining import Compute, Named, joined, mismatch
from poolconv.errors import DataError, counted
from poolconv.model.blocks import cast, is_interleaved, planar, stack_channels
from poolconv.model.grid import Grid
from poolconv.model.metadata import Names
from poolconv.model.spec import Look, Spec

_SO_FAR = "the result so far"


def calculated(
    grid: Grid, formula: Formula, bound: Mapping[str, Named | Numbers], context: Context, look: Callable[..., Look]
) -> Grid:
    """`bound` has the formula's names. `look` gets the specs of the grids that it reads."""
    grids = {name: each for name, each in bound.items() if isinstance(each, Named)}
    lists = {name: each for name, each in bound.items() if not isinstance(each, Named)}
    channels = {
        term: number for term in formula.terms if isinstance(term, str) and (number := channel_number(term)) is not None
    }
    if CURRENT in formula.terms or channels or not grids:
        grids = {CURRENT: Named(_SO_FAR, grid)} | grids

    def plan(specs: Sequence[Spec], draft: Spec) -> tuple[Spec, Compute]:
        given = dict(zip(grids, specs, strict=True))
        for name, number in channels.items():
            if not 1 <= number <= specs[0].colours:
                hint = "c1 is the first; alpha is one only with --alpha data"
                raise DataError(f"there is no {name} among {counted(specs[0].colours, 'channel')}", hint)
        if channels and CURRENT not in formula.terms:
            del given[CURRENT]
        colours = _colours({name: (grids[name], spec) for name, spec in given.items()}, lists)
        arithmetic = Arithmetic(formula, given | lists | dict.fromkeys(channels, specs[0]))
        result = arithmetic.described(draft if colours == draft.colours else draft.with_colours(colours))
        # Where channels are broadcast, planes keep NumPy's inner loop from running along an axis of three.
        alike = (
            not channels
            and all(spec.colours == colours for spec in specs)
            and all(len(each) == 1 for each in lists.values())
        )

        # The block that each name is read from, and the channels.
        sources = {name: (index, slice(None)) for index, name in enumerate(grids) if name in formula.terms}
        sources |= {name: (0, slice(number - 1, number)) for name, number in channels.items()}

        def compute(blocks: Sequence[Array], into: Array | None) -> Array:
            ready = cast if alike and all(map(is_interleaved, blocks)) else planar
            named = {name: ready(blocks[at][..., part], arithmetic.dtype) for name, (at, part) in sources.items()}
            return arithmetic(named, into)

        return result._replace(look=look(*specs)), compute

    return joined(list(grids.values()), context, plan)


def _colours(grids: Mapping[str, tuple[Named, Spec]], lists: Mapping[str, Numbers]) -> int:
    widest, colours = None, 1
    for operand, spec in grids.values():
        if widest and spec.colours not in (1, colours):
            raise mismatch("channels", widest, operand, "gray or channel:N leaves one")
        if spec.colours > 1:
            widest, colours = operand, spec.colours
    for numbers in lists.values():
        if len(numbers) not in (1, colours) and colours > 1:
            raise DataError(
                f"there are {len(numbers)} numbers for {counted(colours, 'channel')}",
                "give one number, or one for each channel; alpha is one only with --alpha data",
            )
        colours = max(colours, len(numbers))
    return colours


def concatenated(grid: Grid, operand: Named | Numbers, context: Context) -> Grid:
    numbers = () if isinstance(operand, Named) else operand
    # The new channels count as further bands of the input, beyond any that its metadata describes and beyond RGB.
    meta, bands = grid.meta, grid.spec.bands or range(grid.spec.colours)
    lists = (
        meta.names and meta.names.channels,
        meta.calibration and meta.calibration.scales,
        meta.display and meta.display.tints,
    )
    first_new = max(3, *(len(each or ()) for each in lists), *(band + 1 for band in bands if band is not None))

    def plan(specs: Sequence[Spec], draft: Spec) -> tuple[Spec, Compute]:
        result = reduce(Spec.including, numbers, reduce(Spec.beside, specs[1:], draft))
        if result.dtype.kind != "f" and result.alpha:
            result = result.including(result.full)
        added = len(numbers) or specs[1].colours
        bands = (*(draft.bands or range(draft.colours)), *range(first_new, first_new + added))
        result = result.with_colours(draft.colours + added)._replace(bands=bands)
        if any(spec.look != draft.look for spec in specs) or (numbers and draft.look == "two-level"):
            result = result._replace(look="plain")

        def compute(blocks: Sequence[Array], into: Array | None) -> Array:
            parts = [*blocks, np.array([[numbers]], result.dtype)] if numbers else blocks
            size = np.broadcast_shapes(*(part.shape[:2] for part in parts))
            return stack_channels(
                [np.broadcast_to(part, (*size, part.shape[2])) for part in parts],
                result.dtype,
                None if result.alpha else into,
            )

        return result, compute

    others = [operand] if isinstance(operand, Named) else []
    result = joined([Named(_SO_FAR, grid), *others], context, plan)
    for _, other, _ in others:
        if more := other.meta.names and other.meta.names.after(other.spec):
            own = meta.names.channels if meta.names else ()
            names = Names((*own, *[""] * (first_new - len(own)), *more.channels))
            result = result._replace(meta=result.meta._replace(names=names))
    return result
