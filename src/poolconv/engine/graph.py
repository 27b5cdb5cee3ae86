"""Steps and their fusion. A step turns one lazy frame into another; steps that work on rows join a single run, so
that a strip passes through all of them while it is still in cache."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from poolconv.deferred import Array, np
from poolconv.errors import blame
from poolconv.model.grid import Frame, Rows, rows_of
from poolconv.model.spec import MAX_CELLS, Spec, check_cells
from poolconv.runtime.strips import collect

# A long pipeline's overlaps add up. Past this many rows, it is cheaper to hold a frame and start a new run.
_LONGEST_OVERLAP = 48
_LARGEST_HELD_BY_CHOICE = 128 << 20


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
    room: float = 1  # the room that it works in, relative to a plain copy of its input


Link = Callable[[Frame], Rows]  # from an open frame to the rows of the next


class _Run:
    """Opens a frame's steps in a loop: by recursion, a long pipeline would overflow the stack."""

    def __init__(self, source: Frame, links: tuple[tuple[Frame, Link], ...]) -> None:
        self.source, self.links = source, links

    def __call__(self) -> Rows:
        rows = self.source.open()
        for given, link in self.links:
            rows = link(given.reading(rows))
        return rows


def derived(frame: Frame, spec: Spec, link: Link) -> Frame:
    run = frame.open if isinstance(frame.open, _Run) else _Run(frame, ())
    return Frame(spec, _Run(run.source, (*run.links, (frame, link))))


def fuse(frame: Frame, context: Context, spec: Spec, op: RowOp) -> Frame:
    check_cells(spec.cells, context.max_passing, "the result")
    given = frame.spec
    overlap = max(0, op.extent - op.step)
    if overlap and frame.overlap > _LONGEST_OVERLAP and given.rows * given.row_bytes < _LARGEST_HELD_BY_CHOICE:
        frame = held(frame, context._replace(max_held=given.cells))

    def link(opened: Frame) -> Rows:
        given_rows = opened.open()

        def rows(start: int, stop: int) -> Array:
            block = given_rows(*op.needs(start, stop))
            with blame(context.stage):
                return op.apply(block, start, stop)

        return rows

    row_bytes = given.cols * given.channels * max(given.dtype.itemsize, spec.dtype.itemsize)
    row_cost = max(frame.row_cost, row_bytes * op.room) * op.step
    return derived(frame, spec, link)._replace(row_cost=row_cost, overlap=(frame.overlap + overlap) / op.step)


def whole_frame(frame: Frame, context: Context, spec: Spec, then: Callable[[Array], Rows]) -> Frame:
    """End the run: `then` sees all of the frame's values, and gives the rows of the result."""
    check_cells(frame.spec.cells, context.max_held, "the frame, which this stage needs whole,")

    def link(opened: Frame) -> Rows:
        values = opened.open()(0, opened.spec.rows) if opened.in_memory else collect(opened)
        with blame(context.stage), np.errstate(all="ignore"):
            return then(values)

    return derived(frame, spec, link)


def held(frame: Frame, context: Context) -> Frame:
    return whole_frame(frame, context, frame.spec, rows_of)._replace(in_memory=True)


def chain(*steps: Step) -> Step:
    def step(frame: Frame, context: Context) -> Frame:
        for each in steps:
            frame = each(frame, context)
        return frame

    return step
