"""Getting a frame's values: cache-sized strips of rows, on threads, delivered in order."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from poolconv.blocks import copy_into, empty_planes
from poolconv.grid import Frame
from poolconv.lazy import Array, np

T = TypeVar("T")

STRIP_BYTES = 1 << 20
_LARGEST_STRIP_BYTES = 8 << 20  # past this, repeating work costs less than the memory does
_ROWS_PER_OVERLAP = 6

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_watcher: ContextVar[Callable[[int, int], None] | None] = ContextVar("watcher", default=None)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def running(threads: int | None, watcher: Callable[[int, int], None] | None = None) -> Iterator[None]:
    """Use this many threads (by default one a core), and tell `watcher` the rows done and due."""
    tokens = _threads.set(threads), _watcher.set(watcher)
    try:
        yield
    finally:
        _threads.reset(tokens[0])
        _watcher.reset(tokens[1])


def strip_height(frame: Frame) -> int:
    """Depends on the plan alone, never on the number of threads, so that they cannot change a bit."""
    spec = frame.spec
    row_cost = max(frame.row_cost, spec.cols * spec.channels * spec.dtype.itemsize)
    for_overlap = min(_ROWS_PER_OVERLAP * frame.overlap, max(_LARGEST_STRIP_BYTES / row_cost, 2 * frame.overlap))
    height = max(STRIP_BYTES / row_cost, for_overlap, 1)
    count = math.ceil(spec.rows / height)
    return math.ceil(spec.rows / (count + count % 2 if count > 1 else 1))  # an even count keeps two cores level


def map_strips(frame: Frame, work: Callable[[Array, int], T], height: int | None = None) -> Iterator[T]:
    """Yield work(block, first row) for each strip. Only a few strips are in memory at a time."""
    rows, total = frame.open(), frame.spec.rows
    step = height or strip_height(frame)

    def compute(start: int) -> T:
        with np.errstate(all="ignore"):  # NaN and infinity are ordinary values here
            return work(rows(start, min(start + step, total)), start)

    starts = range(0, total, step)
    threads = min(_threads.get() or core_count(), len(starts))
    watcher = _watcher.get()
    if len(starts) > 1:
        _keep_strip_memory()
    results = _in_order(compute, starts, threads) if threads > 1 else map(compute, starts)
    for start, result in zip(starts, results, strict=True):
        if watcher:
            watcher(min(start + step, total), total)
        yield result


def collect(frame: Frame, into: Array | None = None) -> Array:
    """All of a frame's values, in a new array or the one given."""
    target = empty_planes(frame.spec.shape, frame.spec.dtype) if into is None else into
    for _ in map_strips(frame, lambda block, start: copy_into(target[start : start + len(block)], block)):
        pass
    return target


def collect_all(frames: Sequence[Frame], into: Array) -> None:
    for frame, target in zip(frames, into, strict=True):
        collect(frame, target)


def _in_order(compute: Callable[[int], T], starts: range, threads: int) -> Iterator[T]:
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[T]] = deque()
    try:
        for start in starts:
            pending.append(pool.submit(compute, start))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _keep_strip_memory() -> None:
    """glibc keeps freed buffers for reuse only up to the size of the largest that it has seen freed. Showing it one
    large, untouched buffer spares every strip a round of page faults."""
    np.empty(30 << 20, np.uint8)
