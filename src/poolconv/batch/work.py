"""The job on one file, as a worker runs it. A worker only drafts; the main process gives a draft its name."""

from __future__ import annotations

import io
import os
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from poolconv.batch.journal import source_stamp
from poolconv.deferred import np
from poolconv.errors import DataError, PoolconvError, accessing
from poolconv.formats.arrays import result_shape, to_array
from poolconv.formats.registry import EXTENSIONS, extension_of, format_for, format_named
from poolconv.formats.saving import Note
from poolconv.formats.sidecars.write import Sidecars, split_off
from poolconv.job import Job
from poolconv.model.axes import Axes
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple
from poolconv.replanning import computed_together, may_go_together
from poolconv.report.inspection import Finding, Inspection, formats_read, remarks
from poolconv.runtime.files import discard, drafting, temporary_beside, temporary_in
from poolconv.runtime.threads import prepare_heap, running

# In place of a task's extension: no result is wanted, or its values and facts are, for a frame of another file.
UNSAVED, LAYER = "unsaved", "layer"
_OPEN_AT_ONCE = 22  # each takes three descriptors, and a cluster's worker runs many groups in one process


class Task(NamedTuple):
    source: str
    target: str | None  # without one, the result comes back as bytes
    extension: str | None  # without one, the result is in the input's format
    reference: str | None = None


class Form(NamedTuple):
    """What a result that comes back as bytes is."""

    frames: int
    spec: Spec
    meta: Meta | None = None
    axes: Axes = ()


class Outcome(NamedTuple):
    task: Task
    error: PoolconvError | None = None
    draft: str = ""
    sidecars: Sidecars = Sidecars()
    payload: bytes = b""
    form: Form | None = None
    finding: Finding = Finding()
    read: tuple[str, ...] = ()  # the formats, as extensions
    written: str = ""
    notes: Sequence[Note] = ()
    shape: tuple[int, ...] = ()
    source_stamp: str = ""
    seconds: float = 0


class Work(NamedTuple):
    job: Job
    draft_prefix: str
    inspection: Inspection | None = None
    replaces: bool = True  # otherwise no draft is to take the place of a file, and none need be looked for


# Decides, from a file's plan, when and on how many threads it runs.
Admission = Callable[[Grid], AbstractContextManager[Any]]


def run_tasks(work: Work, tasks: Sequence[Task], admit: Admission = lambda _: running(1)) -> list[Outcome]:
    """Small inputs wait, open, until the rest of their group is, and are then computed together. They go on in step,
    since the same code many times in a row runs faster than different code by turns."""
    prepare_heap()
    outcomes: list[Outcome] = []
    for start in range(0, len(tasks), _OPEN_AT_ONCE):
        runs = [_Run(work, task, admit) for task in tasks[start : start + _OPEN_AT_ONCE]]
        waiting = {run: source for run in runs if (source := run.go_on(None))}
        with running(1):
            began = time.perf_counter()
            results = computed_together(work.job, list(waiting.values()))
            seconds = time.perf_counter() - began
            for run in waiting:
                run.seconds += seconds / len(waiting)
            paused = [run for run, result in zip(waiting, results, strict=True) if run.go_on(result)]
            while paused:
                paused = [run for run in paused if run.go_on(None)]
        outcomes += [run.outcome._replace(seconds=run.seconds) for run in runs]
    return outcomes


class _Run:
    outcome: Outcome
    seconds = 0.0

    def __init__(self, work: Work, task: Task, admit: Admission) -> None:
        self.task, self.steps = task, _steps(work, task, admit)

    def go_on(self, result: Grid | None) -> Grid | None:
        """Runs to its end, or else to its next pause, where it returns its input."""
        began, task = time.perf_counter(), self.task
        try:
            return self.steps.send(result)
        except StopIteration as end:
            self.outcome = end.value
        except PoolconvError as error:
            self.outcome = Outcome(task, DataError(error.message, error.hint))
        except Exception as error:  # one file's surprise must not cost the others
            self.outcome = Outcome(task, DataError(f"{task.source}: unexpected {type(error).__name__}: {error}"))
        finally:
            self.seconds += time.perf_counter() - began
        return None


def _steps(work: Work, task: Task, admit: Admission) -> Generator[Grid, Grid | None, Outcome]:
    source = os.path.join(work.job.folder, task.source)
    stamp = source_stamp(source)  # before reading, so that a change during the run is seen by the next
    with ExitStack() as unless_done:
        with work.job.open(source) as given, ExitStack() as turn:
            result = (yield given.source) if may_go_together(given) and not work.inspection else None
            pause = [given.source] if result else []
            if not result:
                turn.enter_context(admit(result := work.job.result(given)))
            shape = result_shape(result, result.spec, work.job.settings.layout)
            finding = Finding()
            if work.inspection:
                reference = task.reference and os.path.join(work.job.folder, task.reference)
                finding = work.inspection.run(work.job, given, result, task.source, reference)
            extension = extension_for(task, result)
            done = Outcome(task, finding=finding, read=formats_read(given), shape=shape, source_stamp=stamp)
            if task.target is None:
                return done if extension == UNSAVED else _with_payload(done, work.job, result, extension)
            target = os.path.join(work.job.folder, task.target)
            if not os.path.isdir(folder := os.path.dirname(target)):
                with accessing(folder, "make the folder"):
                    os.makedirs(folder, exist_ok=True)
            replaced = target if work.replaces else ""
            draft = temporary_beside(target, work.draft_prefix) if replaced else temporary_in(folder, work.draft_prefix)
            unless_done.callback(discard, draft)  # closing the input may yet show that it changed
            result, sidecars = split_off(result, task.target, extension)
            yield from pause
            with drafting(draft, replaced, task.target) as file:
                yield from pause
                notes = [*work.job.save(result, file, extension), *sidecars.notes]
                yield from pause
            yield from pause
        unless_done.pop_all()
    return done._replace(draft=draft, sidecars=sidecars, written=extension, notes=notes)


def _with_payload(done: Outcome, job: Job, result: Grid, extension: str) -> Outcome:
    buffer, form = io.BytesIO(), Form(len(result.frames), result.spec)
    if extension == LAYER:
        np.save(buffer, to_array(result, job.settings._replace(layout="hwc")))
        form, notes = form._replace(meta=result.meta, axes=result.named_axes), remarks(result)
    else:
        notes = job.save(result, buffer, extension, input=done.task.source)
    return done._replace(payload=buffer.getvalue(), form=form, written=extension, notes=notes)


def extension_for(task: Task, grid: Grid) -> str:
    """What was asked, or what the input's name says, or else its content. A point list stays one under any name."""
    if task.extension:
        return task.extension
    named, found = extension_of(task.source), grid.meta.origin.extension
    if named not in EXTENSIONS or found == "xyz":
        return format_for(task.source, found)
    return format_named(named)
