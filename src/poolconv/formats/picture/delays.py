"""An animation's delays, for formats that count them in whole ticks."""

from __future__ import annotations

from itertools import accumulate, pairwise

from poolconv.model.grid import Grid
from poolconv.model.placement import Track


def delays_in_ticks(grid: Grid, tick: int, most: int) -> list[int]:
    """`tick` is in milliseconds. The moments at which frames change are rounded, so that errors do not add up."""
    timing = grid.meta.timing
    durations = timing.after(grid.axes[0].track if timing.durations else Track(), len(grid.frames)).durations
    moments = (round(moment / tick) for moment in accumulate(durations, initial=0))
    return [min(end - start, most) for start, end in pairwise(moments)]
