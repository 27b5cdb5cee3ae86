"""Filters: after scipy.ndimage. All keep the size."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated

from poolconv.deferred import Array, np
from poolconv.engine import loops, steps
from poolconv.engine.graph import Context, Step, after_measuring
from poolconv.engine.statistics import channel_ranges
from poolconv.engine.steps.windowed import windowed
from poolconv.engine.window import MAX_SIDE, Window, rows_and_cols
from poolconv.errors import UsageError
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec
from poolconv.stages.common import SPOT, Border, Shape, Size, noting_colour
from poolconv.stages.declare import stage
from poolconv.stages.parameters import sizes
from poolconv.value_kinds import NUMBER, POSITIVE, choice, number

_LARGEST_SIGMA = (MAX_SIDE - 1) // 8
_SIGMA = number(
    f"a number above 0, up to {_LARGEST_SIGMA} (a kernel's limit is {MAX_SIDE:,} cells a side)",
    lambda value: 0 < value <= _LARGEST_SIGMA,
)
_BILATERAL_SIGMA = number("a number from 0.3 to 50", lambda value: 0.3 <= value <= 50)
_SIGMA_OR_0 = number(f"0, or {_SIGMA.allowed}", lambda value: 0 <= value <= _LARGEST_SIGMA)

Sigma = Annotated[float, _SIGMA, "the Gaussian's standard deviation, in cells"]
Direction = Annotated[str, choice("magnitude", "x", "y"), "x rises to the right and y downward; both are signed"]

_STEP = "0 0 9 9 / 0 0 9 9"


def _bell(sigma: float, curvature: bool = False) -> list[float]:
    """SciPy's Gaussian weights, or those of its second derivative."""
    radius = int(4 * sigma + 0.5)
    squares = [(offset / sigma) ** 2 for offset in range(-radius, radius + 1)]
    weights = [math.exp(-square / 2) for square in squares]
    total = math.fsum(weights)
    if curvature:
        return [weight / total * (square - 1) / sigma / sigma for weight, square in zip(weights, squares, strict=True)]
    return [weight / total for weight in weights]


def _blur(sigma: float, gain: float = 1) -> loops.kernels.Separable:
    return loops.kernels.Separable([gain * weight for weight in _bell(sigma)], _bell(sigma))


def _weighted(border: str, *kernels: Array | loops.kernels.Separable) -> Step:
    rows, cols = (max(kernel.shape[axis] for kernel in kernels) for axis in (0, 1))
    return windowed(Window.centred((rows, cols), border), loops.correlate.Correlation, kernels=kernels)


@stage("box:1x3", "0 0 9 0 0", "0 3 3 3 0", known_as="mean average uniform uniform-filter mean-filter")
def box(size: Size = (3,), *, shape: Shape = "square", border: Border = "reflect") -> Step:
    """The mean of the window around each cell."""
    return windowed(Window.centred(size, border), loops.correlate.box_mean, shape=shape)


@stage(
    "gaussian:0.5",
    "0 0 100 0 0",
    "0.026 10.645 78.657 10.645 0.026",
    known_as="blur smooth gaussian-blur gauss gaussian-filter lowpass",
)
def gaussian(
    sigma: Annotated[tuple[float, ...], sizes(_SIGMA_OR_0, depth=True), "the standard deviation, in cells"] = (1,),
    *,
    border: Border = "reflect",
) -> Step:
    """Gaussian blur.

    The kernel's radius is int(4 sigma + 0.5), as in SciPy. A sigma of 0 leaves its axis alone.
    """
    if not any(sigma):
        raise UsageError("sigma is '0', but must be above 0 along some axis")
    weights = [_bell(each) if each else [1.0] for each in (sigma if len(sigma) == 3 else rows_and_cols(sigma))]
    return windowed(Window.centred(tuple(map(len, weights)), border), loops.correlate.Blur, weights=weights)


@stage("median:1x3", "1 1 9 1 5 5", "1 1 1 5 5 5", known_as="despeckle median-filter")
def median(size: Size = (3,), *, shape: Shape = "square", border: Border = "reflect") -> Step:
    """The median of the window around each cell: removes specks, keeps edges.

    An even window gives the larger of the middle two, as in SciPy.
    """
    return windowed(Window.centred(size, border), loops.ranks.median_filter, shape=shape)


@stage("std:1x2", "1 1 5 5", "0 0 2 0", known_as="variance stddev deviation")
def std(size: Size = (3,), *, shape: Shape = "square", border: Border = "reflect") -> Step:
    """The population standard deviation of the window around each cell."""
    return windowed(Window.centred(size, border), loops.deviation.Deviation, shape=shape)


@stage("bilateral:1:spread=1", "0 1 0 9 9", "0.204 0.553 0.243 9 9", known_as="denoise surface-blur edge-preserving")
def bilateral(
    sigma: Annotated[float, _BILATERAL_SIGMA, "the Gaussian's standard deviation, in cells"] = 1,
    *,
    spread: Annotated[
        float | None, POSITIVE, "that of values; a tenth of white, or else of each channel's range"
    ] = None,
    border: Border = "reflect",
) -> Step:
    """Smooth, but keep edges.

    Within a radius of 3 sigma, each cell is weighed by a Gaussian of its distance and by one of how far its value lies
    from the centre's. A missing centre stays missing.
    """
    window = Window.centred((2 * math.ceil(3 * sigma) + 1,), border)

    def smoothing(spreads: Sequence[float]) -> Step:
        return windowed(window, loops.bilateral.Bilateral, sigma=sigma, spreads=spreads)

    def by_range(values: Array, spec: Spec) -> Step:
        return smoothing([high / 10 - low / 10 or 1 for low, high in channel_ranges(values[..., : spec.colours])])

    def step(grid: Grid, context: Context) -> Grid:
        if not (spread or grid.spec.white):
            return after_measuring(by_range, smoothing([]))(grid, context)
        return smoothing([spread or grid.spec.full / 10] * max(spec.colours for spec in grid.specs))(grid, context)

    return step


def _gradient(smoothing: Sequence[float], direction: str, border: str) -> Step:
    kernels = {"x": loops.kernels.Separable(smoothing, (-1, 0, 1)), "y": loops.kernels.Separable((-1, 0, 1), smoothing)}
    if direction in kernels:
        return _weighted(border, kernels[direction])
    return windowed(Window.centred((3, 3), border), loops.correlate.Magnitude, kernels=list(kernels.values()))


@stage("sobel:x", _STEP, "0 36 36 0 / 0 36 36 0", known_as="edges edge gradient")
def sobel(direction: Direction = "magnitude", *, border: Border = "reflect") -> Step:
    """The gradient, with Sobel's unscaled kernels (1 2 1)."""
    return _gradient((1, 2, 1), direction, border)


@stage("scharr", _STEP, "0 144 144 0 / 0 144 144 0")
def scharr(direction: Direction = "magnitude", *, border: Border = "reflect") -> Step:
    """The gradient, with Scharr's unscaled kernels (3 10 3)."""
    return _gradient((3, 10, 3), direction, border)


@stage("prewitt", _STEP, "0 27 27 0 / 0 27 27 0")
def prewitt(direction: Direction = "magnitude", *, border: Border = "reflect") -> Step:
    """The gradient, with Prewitt's unscaled kernels (1 1 1)."""
    return _gradient((1, 1, 1), direction, border)


@stage("laplacian", SPOT, "0 9 0 / 9 -36 9 / 0 9 0", known_as="laplace")
def laplacian(
    sigma: Annotated[float | None, _SIGMA, "blur by this first"] = None, *, border: Border = "reflect"
) -> Step:
    """The 4-neighbour Laplacian or, with sigma, the Laplacian of Gaussian."""
    if sigma is None:
        return _weighted(border, np.array([[0.0, 1, 0], [1, -4, 1], [0, 1, 0]]))
    bell, curved = _bell(sigma), _bell(sigma, curvature=True)
    return _weighted(border, loops.kernels.Separable(curved, bell), loops.kernels.Separable(bell, curved))


@stage("dog:0.5:ratio=2", "0 0 0 100 0 0 0", "-0.457 -5.373 -13.552 38.763 -13.552 -5.373 -0.457")
def dog(
    sigma: Sigma = 1,
    *,
    ratio: Annotated[float, POSITIVE, "the second sigma over the first"] = 1.6,
    border: Border = "reflect",
) -> Step:
    """Difference of Gaussians: the blur by sigma less the blur by sigma times ratio."""
    if not 0 < sigma * ratio <= _LARGEST_SIGMA:
        raise UsageError(f"sigma times ratio is {sigma * ratio:g}, but must be {_SIGMA.allowed}")
    return _weighted(border, _blur(sigma), _blur(sigma * ratio, -1))


@stage("unsharp:0.5", "0 0 100 100", "-0.026 -10.671 110.671 100.026")
def unsharp(
    sigma: Sigma = 1, *, amount: Annotated[float, NUMBER, "how much to add"] = 1, border: Border = "reflect"
) -> Step:
    """Unsharp mask: x + amount (x - gaussian(x))."""
    return _weighted(border, np.array([[1.0 + amount]]), _blur(sigma, -amount))


@stage("sharpen", SPOT, "0 -9 0 / -9 45 -9 / 0 -9 0")
def sharpen(*, border: Border = "reflect") -> Step:
    """Sharpen with the kernel 0,-1,0/-1,5,-1/0,-1,0."""
    return _weighted(border, np.array([[0.0, -1, 0], [-1, 5, -1], [0, -1, 0]]))


@stage("emboss", SPOT, "18 9 0 / 9 9 -9 / 0 -9 -18")
def emboss(*, border: Border = "reflect") -> Step:
    """A relief, from the kernel -2,-1,0/-1,1,1/0,1,2."""
    return _weighted(border, np.array([[-2.0, -1, 0], [-1, 1, 1], [0, 1, 2]]))


@stage("canny", "0 0 0 5 9 9 9 / 0 0 0 5 9 9 9", "0 0 0 1 0 0 0 / 0 0 0 1 0 0 0")
def canny(
    sigma: Sigma = 1,
    *,
    low: Annotated[float | None, POSITIVE, "an edge goes on while the gradient is above this"] = None,
    high: Annotated[float | None, POSITIVE, "an edge starts where the gradient is above this"] = None,
    border: Border = "reflect",
) -> Step:
    """Thin edges, as white on 0.

    The thresholds apply to what gaussian and sobel give. By default they are 10% and 20% of each channel's range of
    values; given one, the other is half or twice as large.
    """
    if low and high and low > high:
        raise UsageError(f"low is {low:g}, but must not be above high, {high:g}")
    return noting_colour(steps.canny.canny_edges(_weighted(border, _blur(sigma)), border, low, high))
