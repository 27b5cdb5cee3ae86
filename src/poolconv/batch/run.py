"""One batch, from its inputs to its last result."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import BinaryIO, Protocol

from poolconv.batch.folder import DRAFT_PREFIX, Folder
from poolconv.batch.inputs import Input
from poolconv.batch.journal import source_stamp
from poolconv.batch.references import References
from poolconv.batch.scheduling import Pool, outcomes
from poolconv.batch.work import Outcome, Task, Work
from poolconv.batch.workers import Inline, Processes
from poolconv.errors import DataError
from poolconv.job import Job
from poolconv.records import NamedTuple
from poolconv.report.inspection import Inspection
from poolconv.runtime.files import drafting, is_stream, streaming, temporary_beside, writing
from poolconv.runtime.threads import core_count


class Destination(Protocol):
    def task(self, item: Input) -> Task: ...
    def receiving(self, own_prefix: str) -> AbstractContextManager[None]: ...
    def take(self, outcome: Outcome) -> None: ...


class Batch(NamedTuple):
    job: Job
    items: Sequence[Input]
    destination: Destination
    workers: int | None = None
    scheduler: str | None = None
    report: str | None = None
    overwrite: bool = False
    inspection: Inspection | None = None
    references: References | None = None

    def run(self, tell: Callable[[str, Outcome], None]) -> None:
        """Calls `tell` with "skipped", "done" or "failed" for each input."""
        destination, prefix = self.destination, f"{DRAFT_PREFIX}{os.urandom(4).hex()}-"
        folder = destination if isinstance(destination, Folder) else None
        operands = {path: source_stamp(path) for path in self.job.operand_paths if os.path.isfile(path)}
        done = [bool(folder and folder.skips(item)) for item in self.items]
        due = (self._task(item) for item, skip in zip(self.items, done, strict=True) if not skip)
        work = Work(self.job, prefix, self.inspection, replaces=self.overwrite or bool(folder and folder.made))
        with closing(self._pool(work, done.count(False))) as pool, ExitStack() as stack:
            stack.enter_context(destination.receiving(prefix))
            report = stack.enter_context(self._reporting(folder, prefix))
            stack.callback(pool.close)  # the workers stop before their drafts are swept up
            results = outcomes(pool, due, done.count(False))
            for item, skip in zip(self.items, done, strict=True):
                outcome = Outcome(destination.task(item)) if skip else self._taken(next(results), operands)
                status = "skipped" if skip else "failed" if outcome.error else "done"
                if report:
                    with suppress(BrokenPipeError):  # its reader has had enough, but the results are still due
                        report.write(_report_line(status, outcome))
                tell(status, outcome)

    def _task(self, item: Input) -> Task:
        task = self.destination.task(item)
        return task._replace(reference=self.references.of(item.relative)) if self.references else task

    def _taken(self, outcome: Outcome, operand_stamps: dict[str, str]) -> Outcome:
        for path, stamp in operand_stamps.items():
            if source_stamp(path) != stamp:  # later results would not go with earlier ones
                raise DataError(f"{path}: it changed during the run", "run again once nothing is writing to it")
        try:
            self.destination.take(outcome)
        except DataError as error:
            return outcome._replace(error=error)
        return outcome

    def _pool(self, work: Work, count: int) -> Pool:
        if self.scheduler:
            from poolconv.batch.cluster import Cluster

            return Cluster(work, self.scheduler)
        cores = self.workers or core_count()
        return Processes(work, min(cores, count), cores) if min(cores, count) > 1 else Inline(work, cores)

    @contextmanager
    def _reporting(self, folder: Folder | None, prefix: str) -> Iterator[BinaryIO | None]:
        if not self.report:
            yield None
        elif is_stream(self.report):
            with streaming(self.report) as stream:
                try:
                    yield stream
                finally:
                    with suppress(BrokenPipeError):
                        stream.close()
        elif not folder:
            with writing(self.report, self.overwrite) as file:
                yield file
        else:  # entered in the journal, so that --resume may replace it
            draft = temporary_beside(self.report, prefix)
            with drafting(draft, self.report) as file:
                yield file
            folder.publish(draft, self.report, "report")


def _report_line(status: str, outcome: Outcome) -> bytes:
    entry: dict[str, object] = {"input": outcome.task.source, "output": outcome.task.target, "status": status}
    if outcome.error:
        entry["error"] = outcome.error.message
    elif status == "done":
        entry |= {
            "shape": outcome.shape,
            "seconds": round(outcome.seconds, 4),
            "notes": [note.text for note in dict.fromkeys([*outcome.notes, *outcome.finding.notes])],
        }
        if outcome.task.reference:
            entry["differs"] = outcome.finding.differs
    return json.dumps(entry).encode() + b"\n"
