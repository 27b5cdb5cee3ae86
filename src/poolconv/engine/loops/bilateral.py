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

_CELLS_AT_ONCE = 1 << 16  # so that the many passes stay in the core's own cache
_NO_WEIGHT = 75  # exp(-75) is nothing, but leaves room above float32's tiniest numbers, which are slow


class Bilateral(Loop):
    absent = math.nan
    hides_nan = True

    def __init__(self, spec: Spec, fit: Fit, sigma: float, spreads: Sequence[float]) -> None:
        super().__init__(spec, fit)
        self.result, self.spreads = spec.averaged(), spreads
        disk = footprint("disk", fit)
        assert disk is not None
        self.takes = self.result.dtype if fit.rows.size <= LONGEST_CHAIN // 2 else np.dtype(np.float64)
        bell = np.exp(-(((np.arange(fit.rows.size) - fit.rows.before) / sigma) ** 2) / 2)
        nearness = fit.fold(disk[0] * np.outer(bell, bell))
        nearness = (nearness + nearness[::-1]) / 2  # folding may favour one of two ends that meet the same cell
        nearness = (nearness + nearness[:, ::-1]) / 2
        self.fit, self.footprint = fit.narrowed(), nearness[None] > 0
        self.radii = down, across = self.fit.rows.before, self.fit.cols.before
        self.own_weight = nearness[down, across]
        # Two cells weigh each other alike, so only half of the neighbours need looking at.
        places = [(row, col) for row, col in np.argwhere(nearness).tolist() if (row, col) > self.radii]
        self.neighbours = [(row - down, col - across, math.log(nearness[row, col])) for row, col in places]

    def __call__(self, block: Array) -> Array:
        down, across = self.radii
        rows, cols, channels = len(block) - 2 * down, block.shape[1] - 2 * across, block.shape[2]
        result = empty_planes((rows, cols, channels), block.dtype)
        height = min(rows, max(16 * down, _CELLS_AT_ONCE // block.shape[1], 128))
        width = max(_CELLS_AT_ONCE // height, 16 * across, 1)
        for channel, top, left in product(range(channels), range(0, rows, height), range(0, cols, width)):
            tile = block[top : top + height + 2 * down, left : left + width + 2 * across, channel]
            smooth = self._smoothed(np.ascontiguousarray(tile), self.spreads[channel])
            result[top : top + height, left : left + width, channel] = smooth[down:-down, across:-across]
        return result

    def _smoothed(self, tile: Array, spread: float) -> Array:
        """Works on the tile as one long row, in which a neighbour is a fixed number of cells away. The mean is taken of
        differences from the centre, which keeps a constant exact."""
        cells = tile.reshape(-1)
        pull, weight = np.zeros_like(cells), np.full_like(cells, self.own_weight)
        differences, shares = np.empty_like(cells), np.empty_like(cells)
        scale = tile.dtype.type(min(math.sqrt(0.5) / spread, np.finfo(tile.dtype).max))
        may_be_wild, (low, high) = self.spec.gaps or not self.spec.bounds, self.spec.bounds or (0, 0)
        may_be_far = may_be_wild or (high - low) / spread >= math.sqrt(2 * _NO_WEIGHT)
        for down, right, log_nearness in self.neighbours:
            step = down * tile.shape[1] + right
            difference, share = np.subtract(cells[step:], cells[:-step], out=differences[step:]), shares[step:]
            np.square(np.multiply(difference, scale, out=share), out=share)
            too_far = ~(share < _NO_WEIGHT) if may_be_wild else None
            if may_be_far:
                share.clip(0, _NO_WEIGHT, out=share)
            np.exp(np.subtract(log_nearness, share, out=share), out=share)
            if too_far is not None:  # a missing or infinite neighbour, or one so unlike that it must have no say
                share[too_far] = difference[too_far] = 0
            weight[:-step] += share
            weight[step:] += share
            difference *= share
            pull[:-step] += difference
            pull[step:] -= difference
        return (cells + pull / weight).reshape(tile.shape)
