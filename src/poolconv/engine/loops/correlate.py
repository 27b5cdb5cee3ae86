"""Inner loops that weigh cells: cross-correlation within each channel, and across channels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

from poolconv.deferred import Array, cv2, np
from poolconv.engine.footprints import footprint, repeats
from poolconv.engine.loop import Loop, check_exact_sum
from poolconv.engine.loops.kernels import (
    DIRECT_AREA,
    PRODUCTS_FROM,
    TWO_PASSES_FROM,
    Separable,
    Term,
    added_up,
    as_products,
    direct,
    has_no_zero,
    opencv_term,
    side_border,
    signed_sums,
)
from poolconv.engine.loops.reducers import ShapedMean, Total, is_wide_integer
from poolconv.engine.ops import Strip
from poolconv.engine.span import Pair
from poolconv.engine.window import Fit
from poolconv.errors import DataError, counted
from poolconv.model.blocks import place_for, planar, through_opencv
from poolconv.model.spec import Change, Spec
from poolconv.runtime.blas import serial_matrix_products
from poolconv.runtime.strips import ONE_STRIP_BYTES, STRIP_BYTES

_PATCH_BYTES = 1 << 20  # for one product
_PATCH_ROWS = 4  # so many of that size are made together
# OpenCV has a routine of its own for these two kernels, which is a third faster.
_SOBEL_ORDERS: dict[tuple[float, ...], Pair] = {(1, 2, 1, -1, 0, 1): (1, 0), (-1, 0, 1, 1, 2, 1): (0, 1)}


class _Linear(Loop):
    """What all weighted sums share: their range, their exactness, `divide` and `bias`."""

    always_spreads = True  # unless it turns out to be a mean

    def plan(self, positive: float, negative: float, whole: bool, divide: float, bias: Sequence[float]) -> None:
        spec = self.spec
        self.divide, self.bias = divide, bias
        whole_result = whole and abs(divide) == 1 and all(float(each).is_integer() for each in bias)
        sums = result = spec.computed(None)
        if spec.bounds:
            low, high = spec.bounds
            ends = (positive * low + negative * high, positive * high + negative * low)
            partial_sums = (positive - negative) * max(abs(low), abs(high))
            sums = spec.computed((-partial_sums, partial_sums), whole)
            low, high = sorted(end / divide for end in ends)
            result = spec.computed((low + min(bias), high + max(bias)), whole_result)
        self.takes = np.result_type(sums.dtype, result.dtype)
        self.result = result
        self.gain = positive - negative if whole_result and is_wide_integer(spec) else 0

    def finish(self, total: Array, strip: Strip, level: int) -> Array:
        if self.divide != 1:
            total = np.divide(total, self.divide, out=place_for(strip.into, total, total.dtype))
        return total + np.array(self.bias, total.dtype) if any(self.bias) else total


class Correlation(_Linear):
    """Each channel under the sum of some kernels, which share a centre."""

    widening_terms = 0  # those that begin with products down the rows, which take small whole numbers as they are

    def __init__(
        self,
        spec: Spec,
        fit: Fit,
        kernels: Sequence[Array | Separable],
        divide: float = 1,
        bias: Sequence[float] = (0,),
        layer: bool = False,
    ) -> None:
        """A `layer` is PyTorch's: never an average, and an infinity under a zero weight makes NaN."""
        super().__init__(spec, fit)
        positive, negative, whole = zip(*map(signed_sums, kernels), strict=True)
        self.plan(sum(positive), sum(negative), all(whole), divide, bias)
        if len(bias) not in (1, spec.colours):
            raise DataError(f"bias has {len(bias)} values for {counted(spec.colours, 'channel')}")
        if not layer and not any(negative) and not any(bias) and math.isclose(sum(positive), divide):
            self.linear_mean, self.absent = True, 0
            self.result = spec.averaged()
        elif not any(bias):
            gain = (sum(positive) + sum(negative)) / divide
            # A sampled Laplacian of Gaussian sums to zero only roughly.
            if abs(gain) <= 0.01 * abs(sum(positive) / divide):
                self.result = self.result._replace(look="signed")
            elif not layer and math.isclose(gain, 1):  # it sharpens
                self.result = self.result._replace(change=spec.change).changed(Change.TONED)
        else:
            self.result = self.result.unsigned()
        if not layer and fit.narrowed() != fit:
            kernels = [_folded(kernel, fit) for kernel in kernels]
            self.fit = fit = fit.narrowed()
        # OpenCV is slow on rows of a few cells, so a tall, thin frame lies on its side meanwhile.
        self.turned = fit.cols.length < 16 and fit.rows.length > 1 << 16
        self.lying = fit._replace(rows=fit.cols, cols=fit.rows) if self.turned else fit
        self.sides = None if self.turned else side_border(fit)
        # A matrix product's last bit depends on its shape, so frames that may run in batches keep to direct sums.
        self.is_large = spec.rows * spec.row_bytes > ONE_STRIP_BYTES
        self.light = all(isinstance(kernel, Separable) or kernel.size <= DIRECT_AREA for kernel in kernels)
        # OpenCV passes over zero weights, and the NaN or infinity under them.
        self.hides_nan = not any(kernel.shape == fit.size and has_no_zero(kernel, self.takes) for kernel in kernels)
        self.terms = [self._term(kernel) for kernel in kernels]
        if self.widening_terms == len(kernels) and spec.dtype.itemsize <= 2 and fit.depth.size == 1:
            self.takes = spec.dtype
        self.zeros = None
        if layer and not spec.bounds and self.hides_nan:
            self.zeros = self._term((np.asarray(kernels[0]) == 0).astype(float))

    def __call__(self, block: Array) -> Array:
        if self.gain:
            check_exact_sum(block, self.gain)
        total = added_up(term(block) for term in self.terms)
        if self.zeros and (np.isinf(block.max()) or np.isinf(block.min())):
            total = np.where(self.zeros(np.isinf(block).astype(block.dtype)) > 0, np.nan, total)
        return total

    def _term(self, kernel: Array | Separable) -> Term:
        kernel = kernel.T if self.turned else kernel
        rows, cols = self.lying.spans
        top, left = (rows.size - kernel.shape[0]) // 2, (cols.size - kernel.shape[1]) // 2 * (self.sides is None)
        term = self._separable(kernel) if isinstance(kernel, Separable) else self._dense(kernel)

        def upright(block: Array) -> Array:
            return term(block[top : block.shape[0] - top, left : block.shape[1] - left])

        return (lambda block: upright(planar(block.swapaxes(0, 1))).swapaxes(0, 1)) if self.turned else upright

    def _separable(self, kernel: Separable) -> Term:
        down, across = (np.asarray(part, self.takes) for part in kernel)
        if self.fit.dense and kernel.shape == (3, 3) and (order := _SOBEL_ORDERS.get((*down, *across))):
            return opencv_term("Sobel", kernel.shape, self.sides, ddepth=-1, dx=order[0], dy=order[1])
        if self.fit.dense and max(kernel.shape) < TWO_PASSES_FROM:
            return opencv_term("sepFilter2D", kernel.shape, self.sides, ddepth=-1, kernelX=across, kernelY=down)
        # Two passes, so that the second works only on the rows that are kept.
        first, second = (self._one_pass(weights, axis) for axis, weights in enumerate((down, across)))
        return lambda block: second(first(block))

    def _one_pass(self, weights: Array, axis: int) -> Term:
        stride = self.lying.spans[axis].stride
        # OpenCV also filters the rows that strips share, and those are many where one window's rows fill a strip.
        window_bytes = len(weights) * self.lying.cols.length * self.spec.channels * self.takes.itemsize
        if self.is_large and (len(weights) >= PRODUCTS_FROM or (axis == 0 and window_bytes > STRIP_BYTES // 2)):
            self.hides_nan = True
            self.widening_terms += axis == 0
            self.skims, self.wants_planes = self.skims or axis == 0, self.wants_planes or axis == 1
            return as_products(weights, axis, stride, finite=self.spec.bounds is not None)
        if axis:
            return direct(weights[None], (1, stride), self.sides)
        return direct(weights[:, None], (stride, 1), self.sides)

    def _dense(self, kernel: Array) -> Term:
        rows, cols = self.lying.spans
        shape = (len(kernel) - 1) * rows.dilation + 1, (kernel.shape[1] - 1) * cols.dilation + 1
        spread = np.zeros(shape, self.takes)
        spread[:: rows.dilation, :: cols.dilation] = kernel
        return direct(spread, (rows.stride, cols.stride), self.sides)


def _folded(kernel: Array | Separable, fit: Fit) -> Array | Separable:
    if isinstance(kernel, Separable):
        return Separable(
            *(span.fold(np.asarray(part), fit.border) for span, part in zip(fit.spans, kernel, strict=True))
        )
    return fit.fold(kernel)


class Blur(Correlation):
    """A mean whose weights are a product of one list for each axis."""

    def __init__(self, spec: Spec, fit: Fit, weights: Sequence[Sequence[float]], divide: float = 1) -> None:
        super().__init__(spec, fit, [Separable(*weights[-2:])], divide)
        self.through = fit.depth.fold(np.array(weights[0]), fit.border).tolist() if len(weights) == 3 else [1]
        self.hides_nan |= not all(self.through)

    def deep(self, blocks: Sequence[Array]) -> Array:
        return self(added_up(block * weight for block, weight in zip(blocks, self.through, strict=True) if weight))


def box_mean(spec: Spec, fit: Fit, shape: str = "square") -> Loop:
    """A small disk or cross is quicker as a few weights, and so is a window that is far larger than the grid."""
    if shape == "square":
        weights: list[list[float]] = [[1 / fit.depth.size] * fit.depth.size, *([1.0] * size for size in fit.size)]
        return (
            Total(spec, fit, mean=True)
            if fit.narrowed() == fit
            else Blur(spec, fit, weights, divide=math.prod(fit.size))
        )
    counts = repeats(shape, fit)
    if counts is None and (fit.area > DIRECT_AREA or fit.depth.size > 1 or fit.narrowed() != fit):
        return ShapedMean(spec, fit, shape)
    counts = np.asarray(footprint(shape, fit))[0] if counts is None else counts
    loop = Correlation(spec, fit.narrowed(), [counts.astype(float)], divide=float(counts.sum()))
    loop.footprint = counts[None] > 0
    return loop


class Magnitude(Correlation):
    """The length of the vector whose parts are two kernels' results."""

    def __init__(self, spec: Spec, fit: Fit, kernels: Sequence[Separable]) -> None:
        super().__init__(spec, fit, kernels)
        largest = spec.bounds and (spec.bounds[1] - spec.bounds[0]) * signed_sums(kernels[0])[0] * math.sqrt(2)
        self.result, self.gain = spec.computed(None if largest is None else (0, largest)).unsigned(), 0

    def __call__(self, block: Array) -> Array:
        return length(self.terms[0](block), self.terms[1](block), bounded=self.result.bounds is not None)


def length(one: Array, other: Array, bounded: bool = False) -> Array:
    """hypot, by way of squares. Unless the values are `bounded`, those may leave the float range."""
    # With Intel's IPP library, OpenCV's last bit depends on a row's address, so it is turned off for this thread.
    uses_ipp = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    try:
        result = through_opencv(cv2.magnitude, one, other)
    finally:
        cv2.ipp.setUseIPP(uses_ipp)
    if not bounded:
        limits = np.finfo(result.dtype)
        tiny = result <= math.sqrt(limits.tiny / limits.eps)
        if one[tiny].any() or other[tiny].any() or not result.max() < math.inf:
            np.hypot(one, other, out=result, where=tiny | (result == math.inf))
    return result


class Mixing(_Linear):
    """A convolution layer's weights, (out, in / groups, rows, columns), as matrix products."""

    def __init__(self, spec: Spec, fit: Fit, weights: Array, groups: int, divide: float, bias: Sequence[float]) -> None:
        super().__init__(spec, fit)
        if weights.shape[1] * groups != spec.colours:
            raise DataError(
                f"the weights take {counted(weights.shape[1] * groups, 'channel')}, but there are {spec.colours}",
                "weights are (out, in / groups, rows, columns); check :groups and --layout",
            )
        positive, negative, whole = zip(*map(signed_sums, weights), strict=True)
        self.plan(max(positive), min(negative), all(whole), divide, bias)
        self.result = self.result.with_colours(len(weights))._replace(look="off-scale")
        self.matrices = weights.swapaxes(1, 2).reshape(groups, len(weights) // groups, -1).astype(self.takes)

    def __call__(self, block: Array) -> Array:
        if self.gain:
            check_exact_sum(block, self.gain)
        rows, cols = self.fit.spans
        groups, outputs, taps = self.matrices.shape
        lines = cols.windows(planar(block), 1).transpose(0, 2, 3, 1)
        lines = lines.reshape(len(block), groups, -1, *lines.shape[2:]).swapaxes(0, 1)
        count, across = (len(block) - rows.extent) // rows.stride + 1, lines.shape[-1]
        result = np.empty((count, groups, outputs, across), self.takes)
        at_once = max(_PATCH_BYTES // (groups * taps * block.itemsize), 64)
        width = min(at_once, across)
        height = _PATCH_ROWS * at_once // width
        with serial_matrix_products():
            for top, left in product(range(0, count, height), range(0, across, width)):
                under = slice(top * rows.stride, (top + height - 1) * rows.stride + rows.extent)
                patches = self._patches(lines[:, under, ..., left : left + width])
                # One product a row, so that a row's result does not depend on the strip that it is in.
                np.matmul(self.matrices, patches, out=result[top : top + height, ..., left : left + width])
        return result.reshape(count, -1, across).transpose(0, 2, 1)

    def _patches(self, lines: Array) -> Array:
        """From cells indexed (group, row, channel, window column, column), a matrix for each result row and group.
        Where windows share rows, their matrices overlap in memory, so that each row is copied once."""
        rows = self.fit.rows
        share_rows = rows.dilation == 1 and rows.stride < rows.size
        windows = rows.windows(np.ascontiguousarray(lines) if share_rows else lines, 1).transpose(1, 0, 5, 2, 3, 4)
        return (windows if share_rows else np.ascontiguousarray(windows)).reshape(
            *windows.shape[:2], -1, lines.shape[-1]
        )
