"""Feeding tasks to a pool of workers, in order and with little in flight."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol

from poolconv.batch.work import Outcome, Task
from poolconv.errors import DataError

_CHUNK_BYTES = 1 << 19
_CHUNK_FILES = 64


class CrashError(Exception):
    """A worker died."""


class Pool(Protocol):
    width: int

    def submit(self, tasks: Sequence[Task]) -> Any: ...
    def result(self, future: Any) -> list[Outcome]: ...
    def restart(self) -> None: ...
    def close(self) -> None: ...


def outcomes(pool: Pool, tasks: Iterable[Task], count: int) -> Iterator[Outcome]:
    chunks = _chunks(tasks, max(min(_CHUNK_FILES, count // (4 * pool.width)), 1))
    pending: deque[tuple[list[Task], Any]] = deque()
    while True:
        while len(pending) < 4 * pool.width and (chunk := next(chunks, None)):
            pending.append((chunk, pool.submit(chunk)))
        if not pending:
            return
        try:
            yield from pool.result(pending[0][1])
            pending.popleft()
        except CrashError:
            pool.restart()
            yield from (_alone(pool, task) for chunk, _ in pending for task in chunk)
            pending.clear()


def _alone(pool: Pool, task: Task) -> Outcome:
    try:
        return pool.result(pool.submit([task]))[0]
    except CrashError:
        pool.restart()
        return Outcome(
            task, DataError(f"{task.source}: the worker died on it", "it may be damaged, or too large for memory")
        )


def _chunks(tasks: Iterable[Task], longest: int) -> Iterator[list[Task]]:
    """Small files travel together, since a message costs more than one of them does."""
    chunk, size = [], 0
    for task in tasks:
        chunk.append(task)
        with suppress(OSError, ValueError):
            size += os.path.getsize(task.source)
        if size >= _CHUNK_BYTES or len(chunk) == longest:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
