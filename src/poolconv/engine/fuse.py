"""Steps and their fusion. A step turns one lazy frame into another; steps that work on rows join a single run, so
that a strip passes through all of them while it is still in cache."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from poolconv.errors import blame
from poolconv.grid import MAX_CELLS, Frame, Rows, Spec, check_cells, rows_of
from poolconv.lazy import Array
from poolconv.strips import collect

# A long pipeline's overlaps add up. Past this many rows, it is cheaper to hold a frame and start a new run.
_LONGEST_OVERLAP = 48
_LARGEST_HELD_BY_CHOICE = 128 << 20
_LARGEST_SHRINK = 4


class Context(NamedTuple):
    """What a step may know besides its frame."""

    stage: str = ""  # names the stage in errors that arise while it runs
    missing: str = "spread"
    max_held: int = MAX_CELLS
    max_passing: int = MAX_CELLS  # for frames that only pass through in strips


Step = Callable[[Frame, Context], Frame]


class RowOp(NamedTuple):
    """Makes rows start..stop of its result from the rows of its input that `needs` names."""

    apply: Callable[[Array, int, int], Array]
    needs: Callable[[int, int], tuple[int, int]] = lambda start, stop: (start, stop)
    step: float = 1  # input rows a result row
    extent: float = 1  # input rows under one result row
    copies: bool = True  # false if it shrinks its input without first making anything as large


class _Run:
    def __init__(self, source: Frame, ops: tuple[tuple[str, RowOp], ...]) -> None:
        self.source, self.ops = source, ops

    def __call__(self) -> Rows:
        source_rows = self.source.open()

        def rows(start: int, stop: int) -> Array:
            spans = [(start, stop)]
            for _, op in reversed(self.ops):
                spans.append(op.needs(*spans[-1]))
            block = source_rows(*spans.pop())
            for stage, op in self.ops:
                with blame(stage):
                    block = op.apply(block, *spans.pop())
            return block

        return rows


def fuse(frame: Frame, context: Context, spec: Spec, op: RowOp) -> Frame:
    check_cells(spec.cells, context.max_passing, "the result")
    given = frame.spec
    overlap = max(0, op.extent - op.step)
    if overlap and frame.overlap > _LONGEST_OVERLAP and given.cells * given.dtype.itemsize < _LARGEST_HELD_BY_CHOICE:
        frame = held(frame, context._replace(max_held=given.cells))
    run = frame.open if isinstance(frame.open, _Run) else _Run(frame, ())
    row_bytes = given.cols * given.channels * max(given.dtype.itemsize, spec.dtype.itemsize)
    row_cost = max(frame.row_cost, row_bytes / (1 if op.copies else min(op.step, _LARGEST_SHRINK)))
    ops = (*run.ops, (context.stage, op))
    return Frame(spec, _Run(run.source, ops), row_cost * op.step, (frame.overlap + overlap) / op.step)


def whole_frame(frame: Frame, context: Context, spec: Spec, then: Callable[[Array], Rows]) -> Frame:
    """End the run: `then` sees all of the frame's values, and gives the rows of the result."""
    check_cells(frame.spec.cells, context.max_held, "the frame, which this stage needs whole,")

    def open_rows() -> Rows:
        values = collect(frame)
        with blame(context.stage):
            return then(values)

    return Frame(spec, open_rows)


def held(frame: Frame, context: Context) -> Frame:
    return whole_frame(frame, context, frame.spec, rows_of)


def chain(*steps: Step) -> Step:
    def step(frame: Frame, context: Context) -> Frame:
        for each in steps:
            frame = each(frame, context)
        return frame

    return step
