"""A command, parsed and checked."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from poolconv.formats.sidecars.names import sidecars_of
from poolconv.job import Job
from poolconv.runtime.files import Identity, identity


class Request(NamedTuple):
    job: Job
    inputs: list[str]
    pipeline: tuple[str, ...]
    output: str | None
    to: str | None
    overwrite: bool
    quiet: bool
    jobs: int | None
    explain: bool
    stability: bool
    sheet: str | None
    recursive: bool
    glob: tuple[str, ...]
    files_from: str | None
    resume: bool
    report: str | None
    stack: bool
    scheduler: str | None

    def protected(self, inputs: Iterable[str]) -> set[Identity | None]:
        """Every file that the command reads."""
        grids = [*inputs, *self.job.kernel_paths, *self.job.operand_paths]
        paths = [*grids, *(sidecar for path in grids for sidecar in sidecars_of(path)), *self.pipeline, self.files_from]
        return {identity(0 if path == "-" else path) for path in paths if path}
