"""The two kinds of operation on one frame. Steps plan them, and `fusion` runs them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from poolconv.deferred import Array
from poolconv.model.frames import Frame, Rows
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple


class Strip(NamedTuple):
    """Which rows of the result are wanted."""

    start: int
    stop: int
    frames: int = 1  # if more, each block is a batch of so many whole frames, and so is the result
    into: Array | None = None  # where the result is going; an operation may save a copy by making it there


Apply = Callable[[Sequence[Array], Strip], Array]


def same_rows(start: int, stop: int) -> tuple[int, int]:
    return start, stop


class RowOp(NamedTuple):
    """Makes a strip of its result from a block of each input: the rows that `needs` names. An input of one row serves
    every row. A cell's value must not depend on the batch that it is in, nor on the strip beyond a matrix product's
    last bit."""

    spec: Spec
    apply: Apply | None  # None passes the input on, under a new description
    needs: Callable[[int, int], tuple[int, int]] = same_rows
    step: float = 1  # input rows a result row
    extent: float = 1  # input rows under one result row
    room: float = 1  # the memory that it works in, relative to a plain copy of its inputs
    holds_input: bool = False  # a strip may need rows from both ends of the frame
    takes_batches: bool = True
    skims: bool = False  # it does little to the rows that it shares with the next strip
    light: bool = True  # doing it twice takes about as long as holding its result would
    in_place: bool = False  # it works cell by cell, and `into` may be its first input's very block


class WholeOp(NamedTuple):
    """Reads all of its inputs, one after another, before it gives any row."""

    spec: Spec
    read: Callable[[Iterator[Frame]], Rows]
    apply: Apply | None = None  # for a batch, where that is quicker than frame by frame


Op = RowOp | WholeOp
