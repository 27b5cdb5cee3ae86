"""A window along one axis: the cells that it reaches, and what those beyond the edge stand for."""

from __future__ import annotations

from functools import lru_cache

from poolconv.deferred import Array, np
from poolconv.model.placement import Track
from poolconv.records import NamedTuple

Pair = tuple[int, int]

# Besides these, "absent" padding holds no cells at all, as in a max pool.
BORDERS = ("reflect", "mirror", "nearest", "wrap", "zero")
_WORTH_FOLDING = 4  # cells of padding


class Span(NamedTuple):
    """A window along one axis of a known length. Negative padding crops."""

    length: int
    results: int
    size: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def windows(self, padded: Array, axis: int) -> Array:
        """A view of every window along that axis, with its cells along a new last one."""
        view = np.lib.stride_tricks.sliding_window_view(padded, self.extent, axis)
        return view[(slice(None),) * axis + (slice(None, None, self.stride), ..., slice(None, None, self.dilation))]

    def reach(self, start: int, stop: int) -> Pair:
        """The cells under results start..stop; those outside 0..length are padding."""
        return start * self.stride - self.before, (stop - 1) * self.stride - self.before + self.extent

    @property
    def full_reach(self) -> Pair:
        return self.reach(0, self.results)

    @property
    def pads(self) -> bool:
        low, high = self.full_reach
        return low < 0 or high > self.length

    @property
    def keeps_size(self) -> bool:
        return self.results == self.length and self.stride == 1

    def moved(self, track: Track) -> Track:
        """Where the results lie, if the cells lie along `track`."""
        return track.then((self.extent - self.stride) / 2 - self.before, self.stride, self.extent)

    def taps_within(self, low: int, high: int) -> Array:
        """How many cells of each window lie in low..high."""
        starts = np.arange(self.results) * self.stride - self.before
        first = np.maximum(-((starts - low) // self.dilation), 0)
        last = np.minimum((high - 1 - starts) // self.dilation, self.size - 1)
        return np.maximum(last - first + 1, 0)

    def trimmed(self) -> Span:
        """For absent padding: the same real cells in each window, with as little of it as can be."""
        last_start = (self.results - 1) * self.stride - self.before
        lead = max(-last_start // self.dilation, 0)
        size = min(self.size, (self.length - 1 + self.before) // self.dilation + 1) - lead
        span = self._replace(size=size, before=self.before - lead * self.dilation)
        if span.results == 2 and span.dilation == 1:  # only where the first ends and the second begins matters
            spare = max(min(span.before, span.size - span.length, span.stride - span.length), 0)
            span = span._replace(size=span.size - spare, stride=span.stride - spare, before=span.before - spare)
        return span

    def folded(self) -> Span:
        """A filter's window, cut to reach no further than the axis is long. Beyond that it meets no new cell."""
        centred = self.dilation == 1 and self.before + self.after + 1 == self.size
        if not centred or min(self.before, self.after) <= max(self.length, _WORTH_FOLDING):
            return self
        return self._replace(size=2 * self.length + 1, before=self.length, after=self.length)

    def fold(self, weights: Array, border: str, axis: int = 0) -> Array:
        """Weights around this window's centre, for `folded`: those that always meet the same cell are added up."""
        if self.folded() is self:
            return weights
        count, length = weights.shape[axis], self.length
        offsets = np.arange(count) - self.before + (self.size - count) // 2
        period = _period(length, border)
        offsets = (offsets + period // 2) % period - period // 2 if period else offsets.clip(-length, length)
        return np.stack(
            [weights.compress(offsets == each, axis).sum(axis) for each in range(-length, length + 1)], axis
        )


def _period(length: int, border: str) -> int:
    """After how many cells a border repeats, if it does."""
    return {"reflect": 2 * length, "mirror": max(2 * length - 2, 1), "wrap": length}.get(border, 0)


@lru_cache(16)
def real_cells(low: int, high: int, length: int, border: str) -> Array:
    """The real cell that each position in low..high stands for, however far outside it lies."""
    positions, period = np.arange(low, high), _period(length, border)
    if not period:
        return positions.clip(0, length - 1)
    positions = positions % period
    return np.where(positions < length, positions, period - positions - (border == "reflect"))
