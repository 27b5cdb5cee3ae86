"""Pools: after PyTorch and ONNX."""

from __future__ import annotations

from itertools import accumulate
from typing import Annotated

from poolconv.engine import loops, steps
from poolconv.engine.graph import Context, Step, chain, described
from poolconv.engine.loops.reducers import Extreme, Norm, Total
from poolconv.engine.steps.windowed import windowed
from poolconv.engine.window import Padding, Sizes, Window, along, rows_and_cols, sides_along
from poolconv.errors import UsageError
from poolconv.model.grid import Grid
from poolconv.stages.common import DILATION, PAD, RAMP, STRIDE, Stride
from poolconv.stages.declare import SameAs, stage
from poolconv.stages.parameters import DEEP_SIZE, SIDE, SIZE, sides, sizes
from poolconv.value_kinds import FLAG, POSITIVE, choice, word_or


def _pool_window(
    size: Annotated[Sizes, DEEP_SIZE, "the window"] = (2,),
    *,
    stride: Annotated[Sizes, DEEP_SIZE, STRIDE, SameAs("size")],
    pad: Annotated[Padding, word_or("same", sides(depth=True)), PAD] = (0,),
    dilation: Annotated[Sizes, sizes(SIDE, depth=True), DILATION] = (1,),
    ceil: Annotated[bool, FLAG, "keep a last window that overhangs the edge"] = False,
) -> Window:
    window = Window(size, stride, dilation, pad, "absent", ceil, pools=True)
    for key, value in (("stride", stride), ("pad", pad), ("dilation", dilation)):
        if value != "same" and len(value) > 1 and (len(value) == 3) != (len(size) == 3):
            raise UsageError(
                f"only one of the size and the {key} has a depth", "give both as DEPTHxROWSxCOLS, or neither"
            )
    for axis in window.axes:
        extent = (along(size, axis) - 1) * along(dilation, axis) + 1
        if pad != "same" and (before := sides_along(pad, axis)[0]) >= extent:
            raise UsageError(
                f"with a pad of {before}, the first window would hold only padding",
                f"pad must be below the window's size, {extent}",
            )
    return window


Pool = Annotated[Window, _pool_window]
Cells = Annotated[Sizes, SIZE, "the result's size"]


@stage("maxpool:2", RAMP, "5 7 / 13 15", known_as="pool max")
def maxpool(
    window: Pool, *, indices: Annotated[bool, FLAG, "give where each maximum lies, as PyTorch's return_indices"] = False
) -> Step:
    """The largest value in each window.

    Padding is never a candidate. An index is row x columns + column in the input, from 0; the first wins a tie, and a
    missing cell beats all unless it is skipped.
    """
    return steps.indices.indices_of_maxima(window) if indices else windowed(window, Extreme, largest=True)


@stage("minpool:2", RAMP, "0 2 / 8 10")
def minpool(window: Pool) -> Step:
    """The smallest value in each window.

    Padding is never a candidate.
    """
    return windowed(window, Extreme, largest=False)


@stage("avgpool:2", RAMP, "2.5 4.5 / 10.5 12.5", known_as="bin binning average-pool mean-pool downsample")
def avgpool(window: Pool, *, count_pad: Annotated[bool, FLAG, "count padding as zeros"] = True) -> Step:
    """The mean of each window.

    The overhang that ceil allows never counts.
    """
    return windowed(window, Total, mean=True, count_pad=count_pad)


@stage("sumpool:2", RAMP, "10 18 / 42 50")
def sumpool(window: Pool) -> Step:
    """The sum of each window."""
    return windowed(window, Total)


@stage("medianpool:2", "1 2 / 4 100", "3")
def medianpool(window: Pool) -> Step:
    """The median of each window's real cells.

    Of an even count it is the mean of the middle two, as in NumPy.
    """
    return windowed(window, loops.ranks.Median)


@stage("modepool:2", "7 7 4 3 / 7 1 3 4", "7 3")
def modepool(window: Pool) -> Step:
    """The commonest value in each window, for labels.

    On a tie the smallest wins. On a colour picture whole pixels vote, so no new colour comes out.
    """

    def step(grid: Grid, context: Context) -> Grid:
        spec, stack = grid.spec, grid.meta.stack
        if not (
            spec.white and (spec.colours == 3 or spec.alpha) and spec.channels <= 4 and (stack.rgb or not stack.kind)
        ):
            return windowed(window, loops.ranks.Mode)(grid, context)
        alphas = {each.channels: each.alpha for each in grid.specs}
        return chain(
            described(lambda each: each._replace(alpha=False)),
            windowed(window, loops.ranks.PixelMode),
            described(lambda each: each._replace(alpha=alphas[each.channels])),
        )(grid, context)

    return step


@stage("stdpool:2", "1 1 0 4 / 1 1 0 4", "0 2")
def stdpool(window: Pool) -> Step:
    """The population standard deviation of each window's real cells."""
    return windowed(window, loops.deviation.Deviation)


@stage("lppool:2", "3 0 / 0 -4", "5")
def lppool(window: Pool, *, p: Annotated[float, POSITIVE, "the power"] = 2) -> Step:
    """The p-norm of each window.

    This is (sum of abs(x)^p)^(1/p), as in ONNX; PyTorch leaves out the abs.
    """
    return windowed(window, Norm, power=p)


@stage("adaptive-maxpool:1x3", "10 20 30 40 50", "20 40 50")
def adaptive_maxpool(size: Cells) -> Step:
    """Max pooling to a given size.

    The bins are PyTorch's, and overlap where the sizes do not divide.
    """
    return steps.adaptive.adaptive(rows_and_cols(size), "max")


@stage("adaptive-avgpool:1x3", "10 20 30 40 50", "15 30 45")
def adaptive_avgpool(size: Cells) -> Step:
    """Average pooling to a given size.

    The bins are PyTorch's, and overlap where the sizes do not divide.
    """
    return steps.adaptive.adaptive(rows_and_cols(size), "mean")


@stage("global-maxpool", RAMP, "15")
def global_maxpool() -> Step:
    """The largest value of each channel."""
    return steps.adaptive.adaptive((1, 1), "max")


@stage("global-minpool", RAMP, "0")
def global_minpool() -> Step:
    """The smallest value of each channel."""
    return steps.adaptive.adaptive((1, 1), "min")


@stage("global-avgpool", RAMP, "7.5")
def global_avgpool() -> Step:
    """The mean of each channel."""
    return steps.adaptive.adaptive((1, 1), "mean")


@stage("project:max", "1 5 / 3 0 || 4 2 / 1 6", "4 5 / 3 6", known_as="zproject mip projection")
def project(
    how: Annotated[str, choice(*steps.projection.LOOPS), "what to take"] = "max",
    *,
    axis: Annotated[str | None, choice("z", "t", "c", "all"), "c is the channels, and all is all frames"] = None,
) -> Step:
    """Pool across the frames of a stack, or across channels.

    A stack with both t and z needs an axis. std is the population's, and the median of an even count is the mean of the
    middle two.
    """
    return steps.projection.across_channels(how) if axis == "c" else steps.projection.across_frames(how, axis)


@stage("blurpool:3", "0 8 0 0 / 0 8 0 0", "4 2")
def blurpool(size: Annotated[Sizes, sizes(SIDE), "the kernel"] = (3,), *, stride: Stride = (2,)) -> Step:
    """Anti-aliased subsampling, which small shifts disturb less.

    After Zhang (2019): a binomial kernel and a mirror border, padded by (N-1)//2 before and the rest after.
    """
    down, across = map(_binomial, rows_and_cols(size))
    window = Window.centred(size, "mirror", mirrored=True)._replace(stride=stride)
    return windowed(window, loops.correlate.Correlation, kernels=[loops.kernels.Separable(down, across)])


def _binomial(size: int) -> list[float]:
    counts = accumulate(range(1, size), lambda count, k: count * (size - k) // k, initial=1)
    return [count / (1 << size - 1) for count in counts]
