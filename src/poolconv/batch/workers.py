"""This machine's workers. They are processes: parsing text holds the GIL, and a codec that crashes then costs one
file."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from poolconv.batch.scheduling import CrashError
from poolconv.batch.work import Outcome, Task, Work, run_tasks
from poolconv.model.grid import Grid
from poolconv.runtime.threads import running

_BYTES_A_CELL = 12  # the input, and room for a float copy or two
_MOST_WORKERS_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more


class Inline:
    """No workers: one file at a time, on threads."""

    width = 1

    def __init__(self, work: Work, threads: int) -> None:
        self.work, self.threads = work, threads

    def submit(self, tasks: Sequence[Task]) -> Any:
        return tasks

    def result(self, future: Any) -> list[Outcome]:
        return run_tasks(self.work, future, lambda _: running(self.threads))

    def restart(self) -> None:
        pass

    close = restart


class Processes:
    def __init__(self, work: Work, width: int, cores: int) -> None:
        self.work, self.cores = work, cores
        self.width = min(width, _MOST_WORKERS_ON_WINDOWS) if sys.platform == "win32" else width
        self._start()

    def _start(self) -> None:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        import numpy  # noqa: F401  # once, for all the forks

        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        worker = _Worker(self.work, context.Lock(), self.width, self.cores, _memory() // (2 * self.width))
        self.executor = ProcessPoolExecutor(self.width, context, worker.install)

    def submit(self, tasks: Sequence[Task]) -> Any:
        from concurrent.futures import BrokenExecutor

        try:
            return self.executor.submit(_Worker.run, tasks)
        except BrokenExecutor:
            return None

    def result(self, future: Any) -> list[Outcome]:
        from concurrent.futures import BrokenExecutor

        if future is None or isinstance(future.exception(), BrokenExecutor):
            raise CrashError
        return future.result()

    def restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        import multiprocessing

        children = multiprocessing.active_children()
        for child in children:
            child.kill()
        for child in children:
            child.join()
        self.executor.shutdown(wait=False)


class _Worker:
    current: _Worker

    def __init__(self, work: Work, large_turn: Any, width: int, cores: int, share: int) -> None:
        self.work, self.large_turn, self.threads, self.cores, self.share = (
            work,
            large_turn,
            max(cores // width, 1),
            cores,
            share,
        )

    def install(self) -> None:
        import multiprocessing
        from threading import Thread

        def die_with_parent() -> None:
            parent = multiprocessing.parent_process()
            assert parent
            parent.join()
            os._exit(1)

        for name in ("SIGINT", "SIGHUP", "SIGBREAK"):  # what the terminal sends is the main process's business
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        Thread(target=die_with_parent, daemon=True).start()
        _Worker.current = self

    @staticmethod
    def run(tasks: Sequence[Task]) -> list[Outcome]:
        return run_tasks(_Worker.current.work, tasks, _Worker.current.admit)

    @contextmanager
    def admit(self, result: Grid) -> Iterator[None]:
        """Files that need more than a worker's share of memory take turns, each on all cores."""
        if result.largest * _BYTES_A_CELL > self.share:
            with self.large_turn, running(self.cores):
                yield
        else:
            with running(self.threads):
                yield


def _memory() -> int:
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 8 << 30
    with suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as limit:
        total = min(total, int(limit.read()))
    return total
