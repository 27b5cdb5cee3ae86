"""The data model. A Grid is frames; a Frame is a description and a way to get rows, and holds no values itself.

A block is some rows of a frame, indexed (row, column, channel), in any memory order. Nobody writes to a block that
they were given.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from poolconv.deferred import Array
from poolconv.errors import DataError
from poolconv.model.axes import Axes, Axis
from poolconv.model.metadata import Meta
from poolconv.model.spec import Spec

Rows = Callable[[int, int], Array]  # (start, stop) -> block; safe to call from several threads


class Frame(NamedTuple):
    """One picture or table. `open` does whatever must precede the first row, such as decoding."""

    spec: Spec
    open: Callable[[], Rows]
    row_cost: float = 0  # bytes in the widest step on the way to one row
    overlap: float = 0  # rows' worth of work that neighbouring strips both do
    in_memory: bool = False  # once it is open, any rows are a view that costs nothing

    def reading(self, rows: Rows) -> Frame:
        """This frame, already open."""
        return self._replace(open=lambda: rows)

    @classmethod
    def viewing(cls, spec: Spec, values: Array) -> Frame:
        return cls(spec, lambda: rows_of(values), in_memory=True)

    @classmethod
    def holding(cls, spec: Spec, load: Callable[[], Array]) -> Frame:
        """A frame that is decoded whole, and is in memory while it is open."""
        return cls(spec, lambda: rows_of(load().reshape(spec.shape)), in_memory=True)


def rows_of(values: Array) -> Rows:
    return lambda start, stop: values[start:stop]


class Grid(NamedTuple):
    frames: Sequence[Frame]
    meta: Meta = Meta()
    streams: bool = False  # rows come from the file on demand, so its size is no burden
    largest: int = 0  # cells in the largest frame that may be held on the way to this grid
    named_axes: Axes = ()
    indices: Sequence[Frame] | None = None  # if the frames are the colours of `meta.palette`: the indices behind them

    @property
    def axes(self) -> Axes:
        """What the frames run along: the file's named axes, or else one without a name."""
        return self.named_axes or (Axis("", len(self.frames)),)

    def uniform(self, reason: str) -> Spec:
        """The description that all frames share."""
        first = self.frames[0].spec
        for number, frame in enumerate(self.frames, 1):
            if (frame.spec.shape, frame.spec.dtype) != (first.shape, first.dtype):
                raise DataError(
                    f"frames 1 and {number} differ in size or type, and {reason}", "pick one with --frame N"
                )
        return first
