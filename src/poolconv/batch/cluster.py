"""The same tasks on a Dask cluster whose workers see the same files."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from poolconv.batch.scheduling import CrashError
from poolconv.batch.work import Outcome, Task, Work, run_tasks
from poolconv.errors import DataError, UsageError

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 30


class Cluster:
    def __init__(self, work: Work, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError(
                "--scheduler needs the extra poolconv[cluster]", "add it with: pip install distributed"
            ) from None
        logging.disable(logging.CRITICAL)  # Dask and its event loop log tracebacks for what we report in one line
        self.distributed, self.address = distributed, address
        self.work = work._replace(job=work.job._replace(folder=os.getcwd()))
        try:
            self.client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise DataError(
                f"cannot reach a Dask scheduler at {address}",
                "start one with `dask scheduler`, and give the address that it prints",
            ) from error
        with self._failures():
            self._await_workers()
            self.width = max(sum(self.client.nthreads().values()), 1)

    def _await_workers(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise DataError(
                f"the scheduler at {self.address} has no workers", f"start some with `dask worker {self.address}`"
            ) from None

    def submit(self, tasks: Sequence[Task]) -> Any:
        # A closure, so that Dask does not look for keys of its own among the file names.
        work = self.work
        with self._failures():
            return self.client.submit(lambda: run_tasks(work, tasks), pure=False)

    def result(self, future: Any) -> list[Outcome]:
        with self._failures():
            while True:
                with suppress(TimeoutError):
                    return future.result(timeout=_WORKER_SECONDS)
                self._await_workers()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except self.distributed.KilledWorker:
            raise CrashError from None
        except DataError:
            raise
        except Exception as error:
            if self.client.status != "running" or isinstance(error, (CancelledError, OSError)):
                raise DataError(
                    f"the connection to the scheduler at {self.address} was lost",
                    "once it is running again, --resume goes on from here",
                ) from error
            raise DataError(
                f"the cluster at {self.address} failed ({type(error).__name__}: {error})",
                "every worker needs this version of poolconv; --resume goes on from here",
            ) from error

    def restart(self) -> None:
        """The scheduler gives a dead worker's tasks to the others by itself."""

    def close(self) -> None:
        with suppress(Exception):
            self.client.close(timeout=2)
