"""Results as a mirrored folder: their names, the checks before any work, and resuming."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from poolconv.batch.inputs import Input
from poolconv.batch.journal import NAME, Journal, fingerprint, source_stamp
from poolconv.batch.work import Outcome, Task
from poolconv.errors import DataError, accessing
from poolconv.formats.registry import EXTENSIONS, extension_of, stem_of
from poolconv.job import Job
from poolconv.runtime.files import Identity, check_target, discard, is_stream, publish

DRAFT_PREFIX = ".poolconv-batch-"


class Folder:
    def __init__(self, path: str, to: str | None, job: Job, overwrite: bool, resume: bool) -> None:
        self.path, self.to, self.overwrite, self.resume = path, to, overwrite, resume
        self.start = len(os.path.join(path, ""))
        self.journal = Journal(path, fingerprint(job, to))
        self.made = self.journal.made() if resume and os.path.isdir(path) else {}
        self.real_folder = cache(os.path.realpath)
        self.folders: set[str] = set()

    def task(self, item: Input) -> Task:
        name = f"{stem_of(item.relative)}.{self.to}" if self.to else item.relative
        return Task(item.path, os.path.join(self.path, name), self.to)

    def may_replace(self, target: str) -> bool:
        return self.overwrite or self._key(target) in self.made

    def is_done(self, task: Task) -> bool:
        source = self.made.get(self._key(task.target or ""))
        return source is not None and source == source_stamp(task.source)

    def check(self, items: Sequence[Input], protected: Container[Identity | None], report: str | None) -> None:
        if os.path.lexists(self.path) and not os.path.isdir(self.path):
            raise DataError(
                f"{self.path}: it is not a folder, and there are several results", "--stack gathers them in one file"
            )
        check_target(self.journal.path, True, protected)
        owners = {self._place(os.path.join(self.path, NAME)): "the resume state"}
        if report:
            owners[self._place(report)] = "the report"
        for item in items:
            source, target, _ = self.task(item)
            assert target
            extension = extension_of(target)
            if os.path.isdir(source):
                continue
            if extension in EXTENSIONS and not EXTENSIONS[extension].writer:
                raise DataError(
                    f"{source}: poolconv reads {extension} but does not write it", "pick a format with --to"
                )
            place = self._place(target)
            if (owner := owners.setdefault(place, source)) is not source:
                raise DataError(
                    f"{owner} and {source} would both be written to {target}",
                    "names that differ only in letter case count as one; rename a file, or run them apart with --glob",
                )
            self._check_free(target, protected)
            self.folders.add(os.path.dirname(target))
        for folder in self.folders:
            while len(folder) > self.start:
                if owner := owners.get(self._place(folder), ""):
                    raise DataError(f"{owner} would be written to {folder}, which other results need as a folder")
                folder = os.path.dirname(folder)

    def _check_free(self, target: str, protected: Container[Identity | None]) -> None:
        if not os.path.lexists(target):
            return
        check_target(target, True, protected)
        if is_stream(target):
            raise DataError(f"{target}: it exists, and is not a regular file")
        if not self.may_replace(target):
            if self.resume:
                raise DataError(
                    f"{target}: it exists, but this command did not make it",
                    "replace such files with -f, or choose another folder",
                )
            raise DataError(
                f"{target}: it already exists", "go on from an earlier run with --resume, or replace files with -f"
            )

    def _place(self, path: str) -> str:
        """The same for any two paths that some file system would take for one."""
        folder, name = os.path.split(os.path.realpath(path) if os.path.islink(path) else path)
        return unicodedata.normalize("NFD", os.path.join(self.real_folder(folder), name)).casefold()

    def _key(self, path: str) -> str:
        return path[self.start :] if path.startswith(os.path.join(self.path, "")) else os.path.abspath(path)

    @contextmanager
    def receiving(self, own_prefix: str) -> Iterator[None]:
        with accessing(self.path, "make the folder"):
            os.makedirs(self.path, exist_ok=True)
        self.journal.open()
        try:
            yield
        finally:
            alone = self.journal.is_alone()
            self._sweep(DRAFT_PREFIX if alone else own_prefix)
            if alone:
                self.journal.compact()
            self.journal.close()

    def _sweep(self, prefix: str) -> None:
        for folder in self.folders | {self.path}:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name.startswith(prefix) and entry.name.endswith(".tmp"):
                        discard(entry.path)

    def take(self, outcome: Outcome) -> None:
        if not outcome.error:
            self.publish(outcome.draft, outcome.task.target or "", outcome.source_stamp)

    def publish(self, draft: str, target: str, source: str) -> None:
        try:
            self.journal.record(self._key(target), draft, source)
            publish(draft, target, self.may_replace(target))
        except DataError:
            discard(draft)
            raise
