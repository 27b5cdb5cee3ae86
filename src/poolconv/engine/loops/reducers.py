"""Inner loops that merge cells in pairs: extremes, sums and norms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import chain
from typing import Any

from poolconv.deferred import Array, DType, cv2, np
from poolconv.engine.footprints import footprint
from poolconv.engine.loop import Loop, check_exact_sum
from poolconv.engine.loops.kernels import added_up, opencv_term, side_border
from poolconv.engine.loops.sliding import LONGEST_CHAIN, runs_under, slide_block, slide_extreme
from poolconv.engine.ops import Strip
from poolconv.engine.window import Fit
from poolconv.model.blocks import cast, copy_into, place_for, valid_part
from poolconv.model.spec import Spec


def beaten_by_all(dtype: DType, largest: bool) -> Any:
    """The value that never wins a max (`largest`) or a min."""
    if dtype.kind == "f":
        return -math.inf if largest else math.inf
    return np.iinfo(dtype).min if largest else np.iinfo(dtype).max


def summed(spec: Spec, count: int) -> Spec:
    """The sums of up to `count` cells."""
    bounds = spec.bounds and (min(spec.bounds[0], spec.bounds[0] * count), max(spec.bounds[1], spec.bounds[1] * count))
    return spec.computed(bounds, whole=True)


def is_wide_integer(spec: Spec) -> bool:
    return spec.dtype.kind != "f" and spec.dtype.itemsize >= 4


class Extreme(Loop):
    shrinks_first = light = True

    def __init__(self, spec: Spec, fit: Fit, largest: bool, shape: str = "square") -> None:
        super().__init__(spec, fit)
        self.merge = np.maximum if largest else np.minimum
        self.absent = beaten_by_all(spec.dtype, largest)
        self.fit = fit.narrowed()
        self.footprint = footprint(shape, fit, self.fit, mirrored=largest)  # dilation mirrors its shape
        self.room = 2 if spec.dtype.kind == "f" else 1
        # OpenCV is faster at small windows, but loses NaN and infinity and has no wide integers.
        size, self.morph = self.fit.size, None
        if self.footprint is None and self.fit.dense and max(size) < 40 and spec.dtype in ("u1", "u2", "i2"):
            self.sides, square = side_border(self.fit), np.ones(size, np.uint8)
            self.morph = opencv_term("dilate" if largest else "erode", size, self.sides, kernel=square)

    def deep(self, blocks: Sequence[Array]) -> Array:
        if self.morph:
            return self.morph(reduce(self.merge, blocks))
        return slide_extreme(blocks, self.fit, self.footprint, self.merge)


class Total(Loop):
    """Sums, or means."""

    absent = 0
    shrinks_first = light = True

    def __init__(self, spec: Spec, fit: Fit, mean: bool = False, count_pad: bool = False) -> None:
        """With `count_pad`, absent padding counts as zeros, though what `ceil` adds beyond it never does."""
        super().__init__(spec, fit)
        self.linear_mean, self.asked = mean, fit
        self.counts_padding = count_pad or fit.border != "absent"
        spec = spec.including(0) if count_pad and fit.pads else spec
        sums = summed(spec, self.fit.area)
        self.result = spec.averaged() if mean else sums
        self.sum_type = sums.dtype
        self.narrow = None  # an integer type that holds every sum
        if spec.dtype.kind != "f" and spec.dtype.itemsize <= 2 and sums.bounds and max(map(abs, sums.bounds)) < 2**31:
            self.narrow = np.dtype(np.uint16 if sums.bounds[0] >= 0 and sums.bounds[1] < 2**16 else np.int32)
        self.must_check = is_wide_integer(spec) and not mean
        self.takes = spec.dtype if self.narrow else sums.dtype
        self.room = 1 if self.narrow else 2

    def deep(self, blocks: Sequence[Array]) -> Array:
        for block in blocks if self.must_check else ():
            check_exact_sum(block, self.fit.area)
        block, *others = blocks
        dtype = None if block.dtype.kind == "f" else self.narrow
        if others:
            block = added_up([np.add(block, others[0], dtype=dtype, casting="unsafe"), *others[1:]])
        elif dtype and self.fit.dense and block.dtype != np.int8:
            # OpenCV's running sums are exact in integers, and cost the same at any size.
            depth, size = cv2.CV_32F if self.sum_type == np.float32 else cv2.CV_32S, self.fit.size
            return valid_part(lambda part: cv2.boxFilter(part, depth, size[::-1], normalize=False), size, block)
        return slide_block(block, self.fit, np.add, dtype)

    def finish(self, total: Array, strip: Strip, level: int) -> Array:
        total = cast(total, self.sum_type)
        if not self.linear_mean:
            return total
        out = place_for(strip.into, total, self.result.dtype)
        if out is not None and total.strides[1] > out.strides[1]:  # dividing cells with gaps would be slower
            total = copy_into(out, total)
        if out is None and self.fit.area > 1 and self.fit.dense:  # else it is the input, or a view with gaps
            out = total
        counts = self._counts if self.asked.pads else None
        return np.divide(total, self.asked.area if counts is None else _product(counts, strip, level), out=out)

    def with_padding(self, weight: Array, strip: Strip, level: int) -> Array:
        if not (self.counts_padding and self.fit.border == "absent" and self.asked.pads):
            return weight
        counted, real = (_product(self._taps(padding, np.float64), strip, level) for padding in (True, False))
        return weight + (counted - real).astype(weight.dtype)

    @cached_property
    def _counts(self) -> list[Array] | None:
        """How many cells count in each window along each axis, unless all do."""
        counts, sizes = self._taps(self.counts_padding, self.sum_type), (self.asked.depth.size, *self.asked.size)
        return None if all((count == size).all() for count, size in zip(counts, sizes, strict=True)) else counts

    def _taps(self, padding: bool, dtype: Any) -> list[Array]:
        spans = (self.asked.depth, *self.asked.spans)
        ends = ((-span.before, span.length + span.after) if padding else (0, span.length) for span in spans)
        return [span.taps_within(*end).astype(dtype) for span, end in zip(spans, ends, strict=True)]


def _product(counts: Sequence[Array], strip: Strip, level: int) -> Array:
    depth, rows, cols = counts
    return np.tile(rows[strip.start : strip.stop] * depth[level], strip.frames)[:, None, None] * cols[:, None]


class ShapedMean(Loop):
    """The mean under a disk or a cross."""

    absent = 0
    linear_mean = True

    def __init__(self, spec: Spec, fit: Fit, shape: str) -> None:
        super().__init__(spec, fit)
        self.footprint = footprint(shape, fit)
        self.result = spec.averaged()
        self.takes = (
            summed(spec, fit.area).dtype if fit.rows.size * fit.depth.size <= LONGEST_CHAIN else np.dtype(float)
        )

    def deep(self, blocks: Sequence[Array]) -> Array:
        assert self.footprint is not None
        runs = runs_under(blocks, blocks[0].shape, self.footprint, np.add)
        return added_up(chain([next(runs) + 0], runs))

    def finish(self, total: Array, strip: Strip, level: int) -> Array:
        assert self.footprint is not None
        return np.divide(total, int(self.footprint.sum()), out=total)


class Norm(Loop):
    """(sum of |x|^power)^(1/power)"""

    absent = 0

    def __init__(self, spec: Spec, fit: Fit, power: float) -> None:
        super().__init__(spec, fit)
        self.power = power
        gain = math.exp(min(math.log(self.fit.area) / power, 700)) if power != 1 else self.fit.area
        self.result = spec.computed(spec.bounds and (0, max(map(abs, spec.bounds)) * gain), whole=power == 1).unsigned()
        self.takes = self.result.dtype if power in (1, 2) else np.dtype(np.float64)

    def deep(self, blocks: Sequence[Array]) -> Array:
        troubles: list[str] = []
        with np.errstate(over="call", under="call", call=lambda kind, _: troubles.append(kind)):
            powers = added_up(np.abs(block) ** self.power for block in blocks)
            result = slide_block(powers, self.fit, np.add) ** (1 / self.power)
        if not troubles:
            return result
        # Only the cells whose powers left the float range take the slow, safe formula.
        limits = np.finfo(result.dtype)
        sound = np.isfinite(result) & (result > (limits.tiny / limits.eps) ** (1 / self.power))
        return np.where(sound, result, slide_block(reduce(self._merge, map(np.abs, blocks)), self.fit, self._merge))

    def _merge(self, one: Array, other: Array) -> Array:
        large, small = np.maximum(one, other), np.minimum(one, other)
        return large * (1 + np.nan_to_num(small / large) ** self.power) ** (1 / self.power)
