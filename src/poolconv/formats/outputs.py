"""Writing results to paths, with their sidecars."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from poolconv.formats.saving import Note
from poolconv.formats.sidecars.replace import Permission, changes, draft_all
from poolconv.formats.sidecars.write import Sidecars, split_off
from poolconv.model.grid import Grid
from poolconv.runtime.files import (
    DRAFT_PREFIX,
    Identity,
    discard,
    drafting,
    is_stream,
    publish,
    streaming,
    temporary_beside,
)

Save = Callable[[Grid, BinaryIO, str], list[Note]]  # writes a grid to a file, in the format of an extension


class Outputs:
    """Files that get their names when the `with` block ends, and only if it ends well."""

    def __init__(self, overwrite: bool, inputs: Container[Identity | None] = ()) -> None:
        self.overwrite, self.inputs = overwrite, inputs
        self._permission = Permission(lambda _: overwrite, inputs)
        self._drafts: list[tuple[str, str, Sidecars | None]] = []

    def __enter__(self) -> Outputs:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            for draft, path, sidecars in [] if error_type else self._drafts:
                beside = draft_all(path, sidecars, self._permission, DRAFT_PREFIX) if sidecars else {}
                publish(draft, path, self.overwrite, beside)
        finally:
            discard(*(draft for draft, _, _ in self._drafts))

    def write_grid(self, grid: Grid, path: str, extension: str, save: Save) -> list[Note]:
        """Writes the grid and the sidecars that it needs, and removes those that an older file left."""
        if grid.meta.palette:
            from poolconv.formats.picture.palettes import with_indices_checked

            grid = with_indices_checked(grid)
        if is_stream(path):
            with streaming(path) as stream:
                return save(grid, stream, extension)
        grid, sidecars = split_off(grid, path, extension)
        changes(path, sidecars, self._permission)  # so that a refusal comes before the work
        with self.writing(path, sidecars) as file:
            return [*save(grid, file, extension), *sidecars.notes]

    @contextmanager
    def writing(self, path: str, sidecars: Sidecars | None = None) -> Iterator[BinaryIO]:
        if is_stream(path):
            opened = streaming(path)
        else:
            draft = temporary_beside(path)
            self._drafts.append((draft, path, sidecars))
            opened = drafting(draft, path)
        with opened as file:
            yield file
