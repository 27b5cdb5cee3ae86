"""Missing cells and alpha, handled once for every stage that makes one cell out of many."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from poolconv.deferred import Array, np
from poolconv.model.blocks import cast, planar, stack_channels
from poolconv.model.spec import Spec

Layer = Callable[[Array], Array]  # derives what is to be gathered from a block of the input


class Gather:
    """A way to make each result cell from a set of input cells: a window, a bin, or the frames of a stack."""

    linear_mean = False  # see Loop
    absent: Any = None
    skipping = False  # layers hold `absent` in place of missing cells

    def reduce(self, layer: Layer, weights: bool = False) -> Array:
        """The stage's own operation. With `weights`, padding that counts has the value 1."""
        raise NotImplementedError

    def finish(self, total: Array) -> Array:
        """Whatever follows `reduce`, such as dividing by the count."""
        return total

    def largest(self, layer: Layer, empty: float = 0) -> Array:
        """The largest real cell of each set, or `empty` if the set is all padding."""
        raise NotImplementedError

    def in_place(self, layer: Layer) -> Array | None:
        """The input cells at the result's positions, if the size is kept."""
        return None


def combine(gather: Gather, given: Spec, result: Spec, missing: str) -> Array:
    skip = gather.skipping = given.gaps and missing != "spread" and gather.absent is not None

    def colour(block: Array) -> Array:
        return planar(block[..., :-1]) if given.alpha else block

    def present(block: Array) -> Array:
        return ~np.isnan(colour(block))

    def coverage(block: Array) -> Array:
        return cast(block[..., -1:], result.work) / given.full

    def weight(block: Array) -> Array:
        if not skip:
            return coverage(block)
        return present(block) * coverage(block) if given.alpha else present(block).astype(result.work)

    def filled(block: Array) -> Array:
        values = colour(block)
        return np.where(np.isnan(values), gather.absent, values) if skip else values

    alpha = None
    if gather.linear_mean and (skip or given.alpha):
        total = gather.reduce(lambda block: filled(block) * coverage(block) if given.alpha else filled(block))
        share = gather.reduce(weight, weights=True)
        # Where nothing has weight, a clear pixel is black, and anything else is missing.
        values = total / np.where(share > 0, share, np.inf if given.alpha else np.nan)
        if given.alpha:
            # As a ratio, so that opaque stays exactly opaque and clear exactly clear, whatever the rounding.
            covered = gather.reduce(coverage, weights=True) if skip else share
            clear = gather.reduce(lambda block: 1 - coverage(block))
            alpha = (covered / (covered + clear)).clip(0, 1) * given.full
    else:
        values = gather.finish(gather.reduce(filled))
        if given.alpha:
            alpha = gather.in_place(lambda block: block[..., -1:])
            if alpha is None:
                alpha = gather.largest(lambda block: block[..., -1:], empty=given.full)
    if skip:
        kept = gather.in_place(present) if missing == "skip" else None
        values = np.where(gather.largest(present) if kept is None else kept, values, np.nan)
    return cast(values, result.dtype) if alpha is None else stack_channels([values, alpha], result.dtype)
