"""The bilateral filter: a Gaussian mean that also weighs each cell by how near its value is to the centre's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

from poolconv.deferred import Array, np
from poolconv.engine.footprints import footprint
from poolconv.engine.loop import Loop
from poolconv.engine.loops.sliding import LONGEST_CHAIN
from poolconv.engine.window import Fit
from poolconv.model.blocks import empty_planes
from poolconv.model.spec import Spec

_CELLS_AT_ONCE = 1 << 15  # so that the many passes stay in the nearest cache
_NO_WEIGHT = 80  # exp(-80) is still a normal float32; smaller ones are slow


class Bilateral(Loop):
    absent = math.nan
    hides_nan = True

    def __init__(self, spec: Spec, fit: Fit, sigma: float, spreads: Sequence[float]) -> None:
        super().__init__(spec, fit)
        self.result, self.spreads = spec.averaged(), spreads
        self.footprint = disk = footprint("disk", fit)
        assert disk is not None
        self.takes = self.result.dtype if fit.rows.size <= LONGEST_CHAIN // 2 else np.dtype(np.float64)
        self.radius = radius = fit.rows.size // 2
        # Two cells weigh each other alike, so only half of the neighbours need looking at.
        offsets = [(row - radius, col - radius) for row, col in np.argwhere(disk[0]).tolist()]
        self.neighbours = [(*each, (each[0] ** 2 + each[1] ** 2) / sigma**2 / 2) for each in offsets if each > (0, 0)]

    def __call__(self, block: Array) -> Array:
        margin = 2 * self.radius
        rows, cols, channels = len(block) - margin, block.shape[1] - margin, block.shape[2]
        result = empty_planes((rows, cols, channels), block.dtype)
        height = min(rows, max(16 * self.radius, _CELLS_AT_ONCE // block.shape[1], 128))
        width = max(_CELLS_AT_ONCE // height, 8 * margin, 1)
        for channel, top, left in product(range(channels), range(0, rows, height), range(0, cols, width)):
            tile = np.ascontiguousarray(block[top : top + height + margin, left : left + width + margin, channel])
            result[top : top + height, left : left + width, channel] = self._smoothed(tile, self.spreads[channel])
        return result

    def _smoothed(self, tile: Array, spread: float) -> Array:
        """Works on the tile as one long row, in which a neighbour is a fixed number of cells away. The mean is taken of
        differences from the centre, which keeps a constant exact."""
        radius, cells = self.radius, tile.reshape(-1)
        pull, weight = np.zeros_like(cells), np.ones_like(cells)
        gaps, shares = np.empty_like(cells), np.empty_like(cells)
        scale = tile.dtype.type(min(math.sqrt(0.5) / spread, np.finfo(tile.dtype).max))
        odd = not math.isfinite(cells.max() - cells.min())
        for down, right, distance in self.neighbours:
            step = down * tile.shape[1] + right
            gap, share = np.subtract(cells[step:], cells[:-step], out=gaps[step:]), shares[step:]
            np.square(np.multiply(gap, scale, out=share), out=share)
            np.subtract(-distance, np.minimum(share, _NO_WEIGHT - distance, out=share), out=share)
            too_far = ~(share > -_NO_WEIGHT + 1) if odd or not self.spec.bounds else None
            np.exp(share, out=share)
            if too_far is not None:  # a missing or infinite neighbour, or one so unlike that it must have no say
                share[too_far] = gap[too_far] = 0
            weight[:-step] += share
            weight[step:] += share
            gap *= share
            pull[:-step] += gap
            pull[step:] -= gap
        return (cells + pull / weight).reshape(tile.shape)[radius : len(tile) - radius, radius : tile.shape[1] - radius]
