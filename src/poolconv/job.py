"""What is done to each input, whether there is one or a folder of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from poolconv.formats import Note, open_grid, save_grid
from poolconv.model.grid import Grid
from poolconv.pipeline import plan
from poolconv.settings import Settings
from poolconv.stages import Call


class Job(NamedTuple):
    calls: tuple[Call, ...]
    settings: Settings

    @property
    def kernel_paths(self) -> list[str]:
        return [weights.path for call in self.calls for weights in call.weights if weights.path]

    @property
    def operand_paths(self) -> list[str]:
        """The files that stages read as second inputs."""
        return []

    @contextmanager
    def open(self, path: str) -> Iterator[Grid]:
        """The input, and whatever else the stages read. Errors that arise while it is open name the file."""
        with open_grid(path, self.settings) as source:
            yield source

    def result(self, source: Grid) -> Grid:
        """Checked, but not yet computed."""
        *_, result = plan(source, self.calls, self.settings)
        return result

    def save(self, result: Grid, file: BinaryIO, extension: str, **facts: object) -> list[Note]:
        return save_grid(result, file, extension, self.settings, **facts, pipeline=[call.word for call in self.calls])
