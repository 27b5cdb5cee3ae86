"""Results as a mirrored folder: their names, the checks before any work, and resuming."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from poolconv.batch.inputs import Input
from poolconv.batch.journal import Journal, Made, fingerprint, source_stamp
from poolconv.batch.sidecars import SidecarCheck
from poolconv.batch.suffixes import with_suffix
from poolconv.batch.work import Outcome, Task
from poolconv.errors import DataError, accessing
from poolconv.formats.registry import EXTENSIONS, extension_of, stem_of
from poolconv.formats.sidecars.names import may_hold_sidecars
from poolconv.formats.sidecars.replace import Permission, draft_all
from poolconv.formats.sidecars.write import Sidecars
from poolconv.job import Job
from poolconv.runtime.files import Identity, check_target, discard, folded, identity, is_stream, place_of, publish

DRAFT_PREFIX = ".poolconv-batch-"


def _name_of(owner: Input | str) -> str:
    return owner if isinstance(owner, str) else owner.path


def _is_empty(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return not any(entries)
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError)


class Folder:
    def __init__(self, path: str, to: str | None, job: Job, overwrite: bool, resume: bool, suffix: str = "") -> None:
        self.suffix = suffix
        self.path, self.to, self.job, self.overwrite, self.resume = path, to, job, overwrite, resume
        self.inside = os.path.join(path, "")  # what each result's path begins with
        self.journal = Journal(path, fingerprint(job, to))
        self.made = self.journal.made() if resume and os.path.isdir(path) else {}
        self.real_folder = cache(os.path.realpath)
        self.folders: set[str] = set()
        self.occupied: set[str] = set()  # the folders that held sidecars at the start
        self.permission = Permission(self.may_replace, ())
        self.skipped_of_earlier_versions = 0

    def task(self, item: Input) -> Task:
        name = f"{stem_of(item.relative)}.{self.to}" if self.to else item.relative
        name = with_suffix(name, self.suffix) if self.suffix else name
        return Task(item.path, self.inside + name, self.to)

    def may_replace(self, target: str) -> bool:
        return self.overwrite or self._key(target) in self.made

    def skips(self, item: Input) -> bool:
        """Whether the item is done already. Asked once for each, so that it can keep count."""
        made = self._done(self.task(item)) if self.made else None
        if made and made.by_earlier_version:
            self.skipped_of_earlier_versions += 1
        return made is not None

    def _done(self, task: Task) -> Made | None:
        made = self.made.get(self._key(task.target or ""))
        whole = made and all(sidecar in self.made for sidecar in made.sidecars)
        return made if made and whole and made.source == source_stamp(task.source) else None

    def check(self, items: Sequence[Input], protected: Container[Identity | None], report: str | None) -> None:
        if os.path.lexists(self.path) and not os.path.isdir(self.path):
            raise DataError(
                f"{self.path}: it is not a folder, and there are several results", "--stack gathers them in one file"
            )
        self.permission = Permission(self.may_replace, protected)
        check_target(self.journal.path, True, protected)
        owners: dict[str, Input | str] = {self._place(self.journal.path): "the resume state"}
        if report:
            owners[self._place(report)] = "the report"
        is_empty = cache(_is_empty)  # which spares many small files a look for each
        for item in items:
            source, target = item.path, self.task(item).target
            assert target
            extension, folder = extension_of(target), os.path.dirname(target)
            if extension_of(source) not in EXTENSIONS and os.path.isdir(source):
                continue
            if extension in EXTENSIONS and not EXTENSIONS[extension].writer:
                raise DataError(
                    f"{source}: poolconv reads {extension} but does not write it", "pick a format with --to"
                )
            place = (
                folded(self.real_folder(folder), os.path.basename(target)) if is_empty(folder) else self._place(target)
            )
            if (owner := owners.setdefault(place, item)) is not item:
                raise DataError(
                    f"{_name_of(owner)} and {source} would both be written to {target}",
                    "names that differ only in letter case count as one; rename a file, or run them apart with --glob",
                )
            if not is_empty(folder):
                self._check_free(target, protected)
            self.folders.add(folder)
        for folder in self.folders:
            while len(folder) > len(self.inside):
                if owner := owners.get(self._place(folder), ""):
                    raise DataError(
                        f"{_name_of(owner)} would be written to {folder}, which other results need as a folder"
                    )
                folder = os.path.dirname(folder)
        self.occupied = set(filter(may_hold_sidecars, self.folders))
        SidecarCheck(self.job, self.permission, self._place, self.task, owners, self.occupied).run(self._done)

    def _check_free(self, target: str, protected: Container[Identity | None]) -> None:
        if not os.path.lexists(target):
            return
        if self.suffix and (found := identity(target)) and found in protected:
            raise DataError(
                f"{target}: it is an input, since no run is on record as having made it, and would be overwritten",
                "remove it if it is an old result, or else choose another suffix",
            )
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
        return place_of(path, self.real_folder)

    def _key(self, path: str) -> str:
        return path.removeprefix(self.inside) if path.startswith(self.inside) else os.path.abspath(path)

    @contextmanager
    def receiving(self, own_prefix: str) -> Iterator[None]:
        with accessing(self.path, "make the folder"):
            os.makedirs(self.path, exist_ok=True)
        self.journal.open()
        self.own_prefix = own_prefix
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
            self.publish(outcome.draft, outcome.task.target or "", outcome.source_stamp, outcome.sidecars)

    def publish(self, draft: str, target: str, source: str, sidecars: Sidecars | None = None) -> None:
        drafts: dict[str, str | None] = {}
        try:
            if sidecars and (sidecars.contents or (self.occupied and os.path.dirname(target) in self.occupied)):
                drafts = draft_all(target, sidecars, self.permission, self.own_prefix)
            names = sidecars.contents if sidecars else {}
            for name in names:
                self.journal.record(self._key(name), drafts.get(name) or name, source)
            self.journal.record(self._key(target), draft, source, [self._key(name) for name in names])
            publish(draft, target, self.may_replace(target), drafts)
        except DataError:
            discard(draft, *filter(None, drafts.values()))
            raise
