"""Sharing out work that holds the GIL, among forked copies of this process."""

from __future__ import annotations

import os
import pickle
import signal
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, suppress
from itertools import cycle, islice
from typing import Any, BinaryIO, TypeVar

from poolconv.runtime.threads import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_PROCESSES = 4  # each reads the whole file, so more would gain little
_PIPE_BYTES = 1 << 20


def with_help(
    compute: Callable[[Item], Result], items: Iterator[Item], descriptor: int
) -> Generator[tuple[Item, Result | None], None, None]:
    """Each item, with its result if another process has computed it. The items are read from a regular file, and each
    copy reads them for itself, so that only results have to travel."""
    count = min(thread_count(), _MOST_PROCESSES) if _may_fork() else 1
    with ExitStack() as stack:
        pipes: list[BinaryIO | None] = [None] * count
        for turn in range(1, count):
            with suppress(OSError):  # this process can do it all
                pipes[turn] = _start(map(compute, islice(items, turn, None, count)), descriptor, stack)
        for item, pipe in zip(items, cycle(pipes)):
            yield item, _received(pipe) if pipe else None


def _may_fork() -> bool:
    """Another thread could hold a lock that the copy needs."""
    return sys.platform == "linux" and os.path.isdir("/proc/self/task") and len(os.listdir("/proc/self/task")) == 1


def _start(results: Iterator[object], descriptor: int, stack: ExitStack) -> BinaryIO:
    import fcntl

    reader, writer = os.pipe()
    pipe = stack.enter_context(open(reader, "rb"))  # noqa: SIM115
    with open(writer, "wb") as far_end, open(f"/proc/self/fd/{descriptor}", "rb", 0) as own_file:
        own_file.seek(os.lseek(descriptor, 0, os.SEEK_CUR))  # a forked descriptor would share its position
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        if not (process := os.fork()):
            try:
                pipe.close()
                os.dup2(own_file.fileno(), descriptor)
                for result in results:
                    pickle.dump(result, far_end, pickle.HIGHEST_PROTOCOL)
                    far_end.flush()
            finally:
                os._exit(0)  # whatever went wrong, the first process will meet it too
    stack.callback(_stop, process)
    return pipe


def _received(pipe: BinaryIO) -> Any:
    with suppress(EOFError, pickle.UnpicklingError):
        return pickle.load(pipe)
    return None


def _stop(process: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)
