"""Your own kernels: stages that take their weights from the user."""

from __future__ import annotations

import math
from typing import Annotated

from poolconv.deferred import Array, np
from poolconv.engine import loops
from poolconv.engine.graph import Step
from poolconv.engine.steps.windowed import windowed
from poolconv.engine.window import MAX_SIDE, Sizes, Window, rows_and_cols
from poolconv.errors import UsageError
from poolconv.records import NamedTuple
from poolconv.stages.common import Border, Dilation, Pad, Stride
from poolconv.stages.declare import stage
from poolconv.stages.parameters import KERNEL, Weights
from poolconv.value_kinds import COUNT, FLAG, number, word_or

_DIVISOR = word_or("sum", number("a number other than 0", lambda value: 0 < abs(value) < math.inf))
_BIAS = KERNEL._replace(allowed="a number, one number a channel as in 1,0,2, or @PATH")


class _Weighing(NamedTuple):
    weights: Array
    divide: float
    bias: list[float]
    flip: bool


def _weighing(
    kernel: Annotated[Weights, KERNEL, "the weights"],
    *,
    divide: Annotated[float | str, _DIVISOR, "what the result is divided by"] = 1,
    bias: Annotated[Weights | None, _BIAS, "added after dividing"] = None,
    flip: Annotated[bool, FLAG, "turn the kernel by 180 degrees, for a true convolution"] = False,
) -> _Weighing:
    weights = kernel.values
    if isinstance(divide, str):
        divide = math.fsum(weights.flat)
        # A kernel that was stored as float32 cancels only to that precision.
        stored = np.float32 if (weights == weights.astype(np.float32)).all() and kernel.path else np.float64
        if abs(divide) <= np.finfo(stored).eps * np.abs(weights).sum():
            raise UsageError("divide=sum, but the kernel's sum is zero", "leave divide out, or give a number")
    offsets = [0.0] if bias is None else bias.values.reshape(-1).tolist()
    return _Weighing(weights[..., ::-1, ::-1] if flip else weights, divide, offsets, flip)


Weighing = Annotated[_Weighing, _weighing]


def _checked_size(weights: Array, dilation: Sizes = (1,)) -> tuple[int, int]:
    size = weights.shape[-2], weights.shape[-1]
    side = max((cells - 1) * step + 1 for cells, step in zip(size, rows_and_cols(dilation), strict=True))
    if side > MAX_SIDE:
        raise UsageError(f"the kernel spans {side:,} cells, over the limit of {MAX_SIDE:,} a side")
    return size


@stage("conv:1,-1", "1 1 0 0 / 0 0 1 1", "0 1 0 / 0 -1 0", known_as="convolve convolution kernel")
def conv(
    weighing: Weighing,
    *,
    stride: Stride = (1,),
    pad: Pad = (0,),
    dilation: Dilation = (1,),
    border: Border = "zero",
    groups: Annotated[int, COUNT, "how many sets the channels are mixed in, for 4-D weights"] = 1,
) -> Step:
    """A convolution layer, as PyTorch's conv2d.

    It is a cross-correlation: the kernel is not flipped. A 2-D kernel runs on each channel. Weights from a file that
    are shaped (out, in / groups, rows, columns) mix the channels; 3-D weights make one channel.
    """
    weights, divide, bias, _ = weighing
    window = Window(_checked_size(weights, dilation), stride, dilation, pad, border)
    if weights.ndim == 2:
        if groups != 1:
            raise UsageError(f"groups={groups} needs 4-D weights; a 2-D kernel already runs on each channel")
        return windowed(window, loops.correlate.Correlation, kernels=[weights], divide=divide, bias=bias, layer=True)
    weights = weights.reshape(-1, *weights.shape[-3:])
    if len(weights) % groups:
        raise UsageError(f"groups={groups} must divide the weights' {len(weights)} output channels")
    if len(bias) not in (1, len(weights)):
        raise UsageError(f"bias has {len(bias)} values, but must have 1 or {len(weights)}, one an output channel")
    return windowed(window, loops.correlate.Mixing, weights=weights, groups=groups, divide=divide, bias=bias)


@stage("filter:1,2,1:divide=sum", "0 0 8 0 0", "0 2 4 2 0", known_as="correlate")
def filter_(weighing: Weighing, *, border: Border = "reflect") -> Step:
    """Your own kernel, keeping the size, as SciPy's ndimage.correlate.

    With flip it is ndimage.convolve. Weights that are never negative and, once divided, add up to 1 make it an
    averaging stage.
    """
    weights, divide, bias, flip = weighing
    if weights.ndim != 2:
        raise UsageError(f"the kernel has {weights.ndim} axes, but must have 2", "conv takes weights that mix channels")
    window = Window.centred(_checked_size(weights), border, mirrored=flip)
    return windowed(window, loops.correlate.Correlation, kernels=[weights], divide=divide, bias=bias)
