"""Handing a grid to its format's writer."""

from __future__ import annotations

from importlib import import_module
from typing import BinaryIO

from poolconv.errors import DataError, UsageError
from poolconv.formats.gzipped import packing
from poolconv.formats.losses import Loss, losses, told
from poolconv.formats.registry import EXTENSIONS, GZIP, Format
from poolconv.model.grid import Grid
from poolconv.model.metadata import Position
from poolconv.model.spec import check_cells
from poolconv.records import NamedTuple
from poolconv.settings import Settings


class Note(NamedTuple):
    """Something that the user should know about a file that was nonetheless written."""

    kind: str  # clipped, overshot, stretched, scaled, retyped, remarked, dropped or assumed
    text: str


class Output(NamedTuple):
    file: BinaryIO
    extension: str
    settings: Settings
    facts: dict[str, object]  # for formats that record how the result was made
    notes: list[Note]
    losses: list[Loss]

    @property
    def format(self) -> Format:
        return EXTENSIONS[self.extension]

    def drop(self, what: str, why: str = "") -> None:
        """For a fact of a kind that the format holds, but not in this case."""
        self.losses.append(Loss(what, why or f"this {self.format.name} cannot hold {{it}}"))

    def drop_transparency(self) -> None:
        self.drop("transparency", f"this {self.format.name} has no alpha (the ground is white)")


def check_options(extension: str, settings: Settings) -> None:
    format = EXTENSIONS[extension]
    if settings.depth and settings.depth not in format.depths:
        holds = f"it holds --depth {' or '.join(format.depths)}" if format.depths else "it holds the values as they are"
        raise UsageError(f"{format.name} has no depth {settings.depth}", holds)


def save_grid(grid: Grid, file: BinaryIO, extension: str, settings: Settings, **facts: object) -> list[Note]:
    if extension.endswith(GZIP):
        with packing(file, settings.compression) as content:
            return save_grid(grid, content, extension.removesuffix(GZIP), settings, **facts)
    check_options(extension, settings)
    format, origin = EXTENSIONS[extension], grid.meta.origin
    output = Output(file, extension, settings, facts, [], losses(grid, format, settings.keep_metadata))
    if len(grid.frames) > 1 and not format.frames:
        raise DataError(
            f"there are {len(grid.frames)} frames, and {format.name} holds one",
            "pick one with --frame N, pool them with project, or write a TIFF",
        )
    for spec in grid.specs:
        if not format.streams:
            check_cells(spec.cells, settings.max_cells, f"the result, which {format.name} needs whole,")
        if format.longest_side and max(spec.rows, spec.cols) > format.longest_side:
            raise DataError(
                f"{spec.size_text} is over {format.name}'s limit of {format.longest_side:,} a side", "write a TIFF"
            )
    import_module(f"poolconv.formats.{format.writer}").write(grid, output)
    if output.losses:
        output.notes.append(Note("dropped", told(output.losses)))
    return [Note("assumed", text) for text in (*origin.assumptions, *origin.findings)] + output.notes


def placed(grid: Grid) -> Position | None:
    """The result's position on the map, if it still has one."""
    return grid.meta.position and grid.meta.position.after(grid.spec)
