"""An ordered map over threads. The caller's thread works too: waking a thread costs about as much as a strip does, so
an executor that only hands work out and waits gains little on two cores."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Lock, Thread, local
from typing import Any, TypeVar

from poolconv.deferred import np

Item = TypeVar("Item")
Result = TypeVar("Result")
Watcher = Callable[[int, int], None]

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_idle: list[Any] = []  # the inbox of each thread that waits for work
_own = local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    return _threads.get() or core_count()


@contextmanager
def running(threads: int | None, progress: Watcher | None = None) -> Iterator[None]:
    """Use this many threads (by default one a core), and tell `progress` the rows done and due."""
    tokens = _threads.set(threads), watcher.set(progress)
    try:
        yield
    finally:
        _threads.reset(tokens[0])
        watcher.reset(tokens[1])


def in_order(compute: Callable[[Item], Result], items: Iterable[Item], count: int) -> Iterator[Result]:
    """map(compute, items), for about `count` items, of which only a few are under way or waiting at a time."""
    if count > 1:
        prepare_heap()
    threads = min(thread_count(), count)
    return _on_threads(compute, iter(items), threads) if threads > 1 else map(compute, items)


def prepare_heap() -> None:
    """Spares strips their page faults, with two buffers that are never touched. glibc keeps freed memory for reuse only
    up to the size of the largest buffer that it has seen freed. The second buffer then comes from this thread's heap,
    for which NumPy asks for huge pages."""
    if not hasattr(_own, "prepared"):
        _own.prepared = True
        np.empty(30 << 20, np.uint8)
        np.empty(24 << 20, np.uint8)


def _in_background(work: Callable[[], None]) -> None:
    """Threads are kept for further work, since starting one takes as long as a light strip does."""
    from queue import SimpleQueue

    def serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
        prepare_heap()
        while True:
            inbox.get()()
            _idle.append(inbox)

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        Thread(target=serve, args=[inbox], daemon=True).start()
    inbox.put(work)


def _on_threads(compute: Callable[[Item], Result], items: Iterator[Item], threads: int) -> Iterator[Result]:
    from queue import Empty, SimpleQueue

    room: SimpleQueue[bool] = SimpleQueue()  # a token for each item that may be begun; a Semaphore is much slower
    turn = Lock()
    finished: SimpleQueue[tuple[int, Any, Exception | None]] = SimpleQueue()
    taken, stopped = 0, False
    with running(1):  # only one level runs in parallel
        alone = copy_context()

    def make_room(count: int) -> None:
        for _ in range(count):
            room.put(True)

    def has_room() -> bool:
        try:
            return room.get_nowait()
        except Empty:
            return False

    def work_once() -> None:
        nonlocal taken, stopped
        try:
            with turn:
                index, taken = taken, taken + 1
                item = next(items)
            finished.put((index, alone.copy().run(compute, item), None))
        except Exception as error:
            stopped = True
            # The end of the items travels this way too, without a traceback that would keep the strips' source alive.
            finished.put((index, None, StopIteration() if isinstance(error, StopIteration) else error))

    def help_out() -> None:
        while room.get() and not stopped:
            work_once()

    make_room(2 * threads + 1)
    for _ in range(threads - 1):
        _in_background(help_out)
    waiting: dict[int, tuple[Any, Exception | None]] = {}
    due = 0
    try:
        while True:
            while due not in waiting:
                if finished.empty() and not stopped and has_room():
                    work_once()
                index, *outcome = finished.get()
                waiting[index] = outcome[0], outcome[1]
            result, error = waiting.pop(due)
            if isinstance(error, StopIteration):
                return
            if error:
                raise error
            due += 1
            make_room(1)
            yield result
    finally:
        stopped = True
        make_room(threads)
