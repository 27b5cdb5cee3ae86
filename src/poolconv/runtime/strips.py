"""Getting a frame's values: cache-sized strips of rows, on threads, delivered in order."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TypeVar

from poolconv.deferred import Array, np
from poolconv.model.blocks import copy_into, empty_planes, unstacked
from poolconv.model.frames import Filling, Frame, Frames
from poolconv.runtime.threads import in_order, prepare_heap, watcher

T = TypeVar("T")

STRIP_BYTES = 2 << 20
ONE_STRIP_BYTES = STRIP_BYTES // 4  # a frame up to this size is never divided
_LARGEST_STRIP_BYTES = 8 << 20  # past this, repeating work costs less than the memory does
_ROWS_PER_OVERLAP = 8
_FEW_CELLS = 1 << 14  # as floats, they come from memory that the allocator keeps anyway


def strip_height(frame: Frame) -> int:
    """Depends on the plan alone, never on the number of threads, so that they cannot change a bit."""
    spec = frame.spec
    row_cost = max(frame.row_cost, spec.row_bytes)
    for_overlap = min(_ROWS_PER_OVERLAP * frame.overlap, max(_LARGEST_STRIP_BYTES / row_cost, 2 * frame.overlap))
    # Threads wait less for the GIL in taller strips, whose memory matters little beside that of a whole frame.
    budget = 2 * STRIP_BYTES if frame.from_memory or frame.in_memory else STRIP_BYTES
    for_cache = min(budget / row_cost, math.inf if frame.slight else max(spec.rows / 8, ONE_STRIP_BYTES / row_cost))
    height = max(for_cache, for_overlap, 1)
    count = math.ceil(spec.rows / height)
    return math.ceil(spec.rows / (count + count % 2 if count > 1 else 1))  # an even count keeps two cores level


def map_strips(frame: Frame, work: Callable[[Array, int], T], height: int | None = None) -> Iterator[T]:
    """Yield work(block, first row) for each strip. Only a few strips are in memory at a time."""
    rows, total = frame.open(), frame.spec.rows
    step = height or strip_height(frame)

    def compute(start: int) -> T:
        with np.errstate(all="ignore"):  # NaN and infinity are ordinary values here
            return work(rows(start, min(start + step, total)), start)

    if frame.spec.cells > _FEW_CELLS:
        prepare_heap()
    starts = range(0, total, step)
    progress = watcher.get()
    for start, result in zip(starts, in_order(compute, starts, len(starts)), strict=True):
        if progress:
            progress(min(start + step, total), total)
        yield result


def collect(frame: Frame, into: Array | None = None) -> Array:
    """All of a frame's values, in a new array or the one given."""
    target = empty_planes(frame.spec.shape, frame.spec.dtype) if into is None else into
    rows = frame.open()

    def fill(start: int, stop: int) -> Array:
        part = target[start:stop]
        return copy_into(part, rows.make(start, stop, part) if isinstance(rows, Filling) else rows(start, stop))

    for _ in map_strips(frame.reading(fill), lambda *_: None):
        pass
    return target


def all_values(frame: Frame) -> Array:
    """As `collect`, but a frame that is in memory already is not copied, and must not be written to."""
    return frame.open()(0, frame.spec.rows) if frame.in_memory else collect(frame)


def collect_frames(frames: Frames, into: Array) -> None:
    """Fill an array that is indexed (frame, row, column, channel)."""

    def fill(batch: tuple[range, Frame]) -> None:
        span, frame = batch
        if len(span) == 1:
            collect(frame, into[span.start])
        else:
            copy_into(into[span.start : span.stop], unstacked(all_rows(frame), len(span)))

    for _ in map_batches(frames, fill):
        pass


def map_batches(frames: Frames, work: Callable[[tuple[range, Frame]], T]) -> Iterator[T]:
    """Yield work(batch) for each batch: side by side if the frames allow it, else each with all the threads."""
    if len(frames) == 1:
        return map(work, frames.batches())
    batches = frames.batches()
    first = next(batches)
    count = math.ceil(len(frames) / len(first[0])) if frames.any_order else 1
    return in_order(work, chain([first], batches), count)


def all_rows(frame: Frame) -> Array:
    """A small frame's values in one go. They may be a view, and must not be written to."""
    with np.errstate(all="ignore"):
        return frame.open()(0, frame.spec.rows)
