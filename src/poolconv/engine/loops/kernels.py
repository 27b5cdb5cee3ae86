"""Kernels, and applying one to a padded block as a direct sum."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import product

from poolconv.deferred import Array, DType, cv2, np
from poolconv.engine import loops
from poolconv.engine.loops.sliding import LONGEST_CHAIN
from poolconv.engine.span import Pair
from poolconv.engine.window import Fit
from poolconv.model.blocks import cast, every_nth_column, valid_part
from poolconv.records import NamedTuple

# From 50 cells, cv2.filter2D may turn to an FFT, which is neither local nor exact.
DIRECT_AREA = 49
TWO_PASSES_FROM = 9
PRODUCTS_FROM = 41  # weights, from which matrix products are faster

Term = Callable[[Array], Array]


class Separable(NamedTuple):
    """A kernel that is the outer product of two lists of weights."""

    down: Sequence[float] | Array
    across: Sequence[float] | Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.down), len(self.across)

    @property
    def T(self) -> Separable:
        return Separable(self.across, self.down)


def signed_sums(kernel: Array | Separable) -> tuple[float, float, bool]:
    """The sum of the positive weights, that of the negative ones, and whether all are whole."""
    if isinstance(kernel, Separable):
        (up, down, whole), (right, left, also) = (signed_sums(np.asarray(part, float)) for part in kernel)
        return up * right + down * left, up * left + down * right, whole and also
    return float(kernel.clip(0).sum()), float(kernel.clip(None, 0).sum()), bool((kernel == kernel.round()).all())


def has_no_zero(kernel: Array | Separable, dtype: DType) -> bool:
    return all(np.asarray(part, dtype).all() for part in (kernel if isinstance(kernel, Separable) else [kernel]))


def side_border(fit: Fit) -> str | None:
    """OpenCV's name for the border, if OpenCV can supply it left and right. That spares a padded copy of each strip."""
    cols = fit.cols
    centred = fit.dense and cols.size % 2 and cols.before == cols.after == cols.size // 2
    name = {"reflect": "REFLECT", "mirror": "REFLECT_101", "nearest": "REPLICATE"}.get(fit.border)
    return name if centred and cols.size < PRODUCTS_FROM else None


def opencv_term(name: str, shape: Sequence[int], sides: str | None, **arguments: object) -> Term:
    """The filter is looked up late, so that planning does not wait for OpenCV's import. With a border for its `sides`,
    a term takes and gives rows of the frame's own width."""

    def call(block: Array) -> Array:
        border = getattr(cv2, f"BORDER_{sides or 'CONSTANT'}")
        return getattr(cv2, name)(block, borderType=border, **arguments)

    return partial(valid_part, call, shape if sides is None else (shape[0], 1))


def direct(kernel: Array, stride: Pair, sides: str | None) -> Term:
    """Splits the kernel into pieces that are small enough for a direct sum and that each see one phase of the
    stride, so that only the cells which the stride keeps are computed."""
    down, across = stride
    width = min(-(-kernel.shape[1] // across), DIRECT_AREA)
    height = DIRECT_AREA // width
    tops = [top for top in range(kernel.shape[0]) if top // down % height == 0]
    lefts = [left for left in range(kernel.shape[1]) if left // across % width == 0]
    pieces = [(top, left, kernel[top::down, left::across][:height, :width]) for top, left in product(tops, lefts)]
    pieces = [piece for piece in pieces if piece[2].any()] or pieces[:1]

    def partial_sum(block: Array, top: int, left: int, weights: Array) -> Array:
        rows, cols = ((block.shape[k] - kernel.shape[k]) // stride[k] + weights.shape[k] for k in (0, 1))
        phase = every_nth_column(block[top::down, left:][:rows], across)[:, :cols]
        return opencv_term("filter2D", weights.shape, sides, ddepth=-1, kernel=weights)(phase)

    return lambda block: added_up(partial_sum(block, *piece) for piece in pieces)


def as_products(weights: Array, axis: int, stride: int, finite: bool) -> Term:
    """One pass of a long kernel, down (axis 0) or across."""
    dtype = np.dtype(np.float64) if len(weights) > 8 * LONGEST_CHAIN else weights.dtype
    along = loops.banded.across_block if axis else loops.banded.down_block

    @lru_cache(4)
    def band(length: int) -> loops.banded.Band:
        return loops.banded.Band(np.arange(0, length - len(weights) + 1, stride), weights[None], dtype)

    def term(block: Array) -> Array:
        return cast(along(band(block.shape[axis]), block[None], finite)[0], np.result_type(weights, block))

    return term


def added_up(parts: Iterable[Array]) -> Array:
    """The sum of new blocks of one shape, in the first. A long one goes on in float64, before float32 would drift."""
    rest = iter(parts)
    total = first = next(rest)
    for count, part in enumerate(rest, 1):
        if count == LONGEST_CHAIN and total.dtype == np.float32:
            total = total.astype(np.float64)
        np.add(total, part, out=total, casting="unsafe")
    return total.astype(first.dtype, copy=False)
