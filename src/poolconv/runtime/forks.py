"""Sharing out work that holds the GIL, among forked copies of this process."""

from __future__ import annotations

import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import Any, Generic, TypeVar

from poolconv.runtime.threads import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_PROCESSES = 4  # the first feeds all the others, so more would gain little
_PIPE_BYTES = 1 << 20
_ROOM = _PIPE_BYTES * 7 // 8  # a pipe's pages are not all full
_MOST_OWED = 3  # items, by one copy


class Forks(ExitStack, Generic[Item, Result]):
    """A context in which `map` has help with `compute`, where forking is safe."""

    def __init__(self, compute: Callable[[Item], Result], worthwhile: bool) -> None:
        super().__init__()
        self._compute = compute
        self._copies: list[_Copy] = []
        for _ in range(min(thread_count(), _MOST_PROCESSES) - 1 if worthwhile and _may_fork() else 0):
            with suppress(OSError):  # this process can do it all
                self._copies.append(_Copy(compute, self))

    def map(self, items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
        """Each item with its result, in order. This process takes the items that no copy has room for."""
        tasks: deque[_Task] = deque()
        for item in items:
            tasks.append(task := _Task(item))
            if not any(copy.takes(task) for copy in self._copies):
                task.results.append(self._compute(item))
            while tasks and (tasks[0].results or len(tasks) > _MOST_OWED * (len(self._copies) + 1)):
                yield self._finished(tasks.popleft())
        yield from map(self._finished, tasks)

    def _finished(self, task: _Task) -> tuple[Item, Result]:
        for copy in self._copies:
            while task in copy.owed:
                copy.receive()
        return task.item, task.results[0] if task.results else self._compute(task.item)


def _may_fork() -> bool:
    """Another thread could hold a lock that the copy needs."""
    return sys.platform == "linux" and os.path.isdir("/proc/self/task") and len(os.listdir("/proc/self/task")) == 1


class _Task:
    size = 0  # in the pipe

    def __init__(self, item: Any) -> None:
        self.item = item
        self.results: list[Any] = []  # one, once it is done


class _Copy:
    """If it fails, its tasks are left without results, and the first process meets whatever went wrong."""

    def __init__(self, compute: Callable[[Any], object], stack: ExitStack) -> None:
        import fcntl
        import select

        self.owed: deque[_Task] = deque()
        self.failed = False
        with ExitStack() as far_ends:
            (inbox, sender), (receiver, outbox) = os.pipe(), os.pipe()
            self.sender = stack.enter_context(open(sender, "wb", 0))
            # A buffer that could hold a whole result would hide it from `poll`.
            self.receiver = stack.enter_context(open(receiver, "rb", 2))
            given, results = far_ends.enter_context(open(inbox, "rb")), far_ends.enter_context(open(outbox, "wb"))
            for pipe in (sender, receiver):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            if not (process := os.fork()):
                try:
                    self.sender.close()
                    self.receiver.close()
                    while True:
                        pickle.dump(compute(pickle.load(given)), results, pickle.HIGHEST_PROTOCOL)
                        results.flush()
                finally:
                    os._exit(0)
        stack.callback(_stop, process)
        self.answers = select.poll()
        self.answers.register(receiver, select.POLLIN)

    def takes(self, task: _Task) -> bool:
        """Only what fits in the pipe, since waiting to write to a copy that waits to write back would never end."""
        while self.owed and self.answers.poll(0):
            self.receive()
        if self.failed or len(self.owed) == _MOST_OWED:
            return False
        message = pickle.dumps(task.item, pickle.HIGHEST_PROTOCOL)
        task.size = len(message)
        if task.size + sum(each.size for each in self.owed) > _ROOM:
            return False
        self.owed.append(task)
        with suppress(BrokenPipeError):  # `receive` finds that out too
            self.sender.write(message)
        return True

    def receive(self) -> None:
        try:
            result = pickle.load(self.receiver)
        except (EOFError, pickle.UnpicklingError):
            self.failed = True
            self.owed.clear()
        else:
            self.owed.popleft().results.append(result)


def _stop(process: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)
