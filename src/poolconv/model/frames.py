"""Frames. A Frame is a description and a way to get rows, and holds no values itself.

A block is some rows of a frame, indexed (row, column, channel), in any memory order. Nobody writes to a block that
they were given. A batch is a block that holds several whole frames, one above another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from poolconv.deferred import Array
from poolconv.model.blocks import joined_rows, stacked
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple

Rows = Callable[[int, int], Array]  # (start, stop) -> block; safe to call from several threads


class Filling:
    """Rows that can be told where they are going, and may then be made right there."""

    def __init__(self, make: Callable[[int, int, Array | None], Array]) -> None:
        self.make = make

    def __call__(self, start: int, stop: int) -> Array:
        return self.make(start, stop, None)


class Frame(NamedTuple):
    """One picture or table. `open` does whatever must precede the first row, such as decoding."""

    spec: Spec
    open: Callable[[], Rows]
    row_cost: float = 0  # bytes in the widest step on the way to one row
    overlap: float = 0  # rows' worth of work that neighbouring strips both do
    from_memory: bool = False  # all that it is computed from is in memory
    light: bool = False  # and only a few light steps lead from there to it
    slight: bool = False  # and all is so small that sharing the work among threads would gain nothing
    in_memory: bool = False  # once it is open, any rows are a view that costs nothing
    decodes: bool = False  # opening it takes the memory for all of its values
    # For a thumbnail that is so many times smaller, a decoder may offer a smaller frame, placed on this one.
    shrunk: Callable[[float], Frame | None] | None = None

    def reading(self, rows: Rows) -> Frame:
        """This frame, already open."""
        return self._replace(open=lambda: rows)

    @classmethod
    def viewing(cls, spec: Spec, values: Array) -> Frame:
        return cls(spec, lambda: rows_of(values), in_memory=True)

    @classmethod
    def holding(cls, spec: Spec, load: Callable[[], Array]) -> Frame:
        """A frame that is decoded whole, and is in memory while it is open."""
        return cls(spec, lambda: rows_of(load().reshape(spec.shape)), in_memory=True, decodes=True)


def rows_of(values: Array) -> Rows:
    return lambda start, stop: values[start:stop]


class Frames(Sequence[Frame]):
    """Frames that are made on demand, since an array may have a million."""

    specs: Sequence[Spec]
    any_order = False  # several threads may open them at once; a decoder that keeps its place forbids that

    def frame(self, index: int) -> Frame:
        raise NotImplementedError

    def batch(self, span: range) -> Array:
        """These frames, which must be alike, in one block."""
        return joined_rows([frame.open()(0, frame.spec.rows) for frame in map(self.frame, span)])

    def batches(self) -> Iterator[tuple[range, Frame]]:
        """All frames in order, several at a time where that is quicker."""
        return ((range(index, index + 1), self.frame(index)) for index in range(len(self)))

    def __len__(self) -> int:
        return len(self.specs)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return self.frame(chosen) if isinstance(chosen, int) else [self.frame(each) for each in chosen]


class _Listed(Frames):
    def __init__(self, frames: Sequence[Frame]) -> None:
        self.frames, self.specs = frames, [frame.spec for frame in frames]

    def frame(self, index: int) -> Frame:
        return self.frames[index]


def as_frames(frames: Sequence[Frame]) -> Frames:
    return frames if isinstance(frames, Frames) else _Listed(frames)


class ArrayFrames(Frames):
    """The frames of an array that is indexed (frame, row, column, channel)."""

    any_order = True

    def __init__(self, spec: Spec, values: Array) -> None:
        self.specs, self.values = [spec] * len(values), values

    def frame(self, index: int) -> Frame:
        return Frame.viewing(self.specs[0], self.values[index])

    def batch(self, span: range) -> Array:
        return stacked(self.values[span.start : span.stop])


def distinct(specs: Sequence[Spec]) -> list[Spec]:
    """Counting is quick where all are one object, as they usually are."""
    return [specs[0]] if specs.count(specs[0]) == len(specs) else list(dict.fromkeys(specs))
