"""Handing a grid to its format's writer."""

from __future__ import annotations

from importlib import import_module
from typing import BinaryIO, NamedTuple

from poolconv.errors import DataError, UsageError
from poolconv.formats.registry import EXTENSIONS, Format
from poolconv.model.grid import Grid, check_cells
from poolconv.model.placement import Geo, Placement
from poolconv.settings import Settings


class Note(NamedTuple):
    """Something that the user should know about a file that was nonetheless written."""

    kind: str  # clipped, stretched, scaled, dropped or assumed
    text: str


class Output(NamedTuple):
    file: BinaryIO
    extension: str
    settings: Settings
    facts: dict[str, object]  # for formats that record how the result was made
    notes: list[Note]

    @property
    def format(self) -> Format:
        return EXTENSIONS[self.extension]


def check_options(extension: str, settings: Settings) -> None:
    format = EXTENSIONS[extension]
    if settings.depth and settings.depth not in format.depths:
        holds = f"it holds --depth {' or '.join(format.depths)}" if format.depths else "it holds the values as they are"
        raise UsageError(f"{format.name} has no depth {settings.depth}", holds)


def save_grid(grid: Grid, file: BinaryIO, extension: str, settings: Settings, **facts: object) -> list[Note]:
    check_options(extension, settings)
    output = Output(file, extension, settings, facts, [Note("assumed", text) for text in grid.meta.assumptions])
    format = output.format
    if format.depths and not format.frames:
        single_frame(grid, format.name)
    for spec in (frame.spec for frame in grid.frames):
        if not format.streams:
            check_cells(spec.cells, settings.max_cells, f"the result, which {format.name} needs whole,")
        if format.longest_side and max(spec.rows, spec.cols) > format.longest_side:
            raise DataError(
                f"{spec.size_text} is over {format.name}'s limit of {format.longest_side:,} a side", "write a TIFF"
            )
    import_module(f"poolconv.formats.{format.writer}").write(grid, output)
    return output.notes


def single_frame(grid: Grid, format_name: str) -> None:
    if len(grid.frames) > 1:
        raise DataError(
            f"there are {len(grid.frames)} frames, and {format_name} holds one",
            "pick one with --frame N, pool them with project, or write a TIFF",
        )


def placed(geo: Geo | None, place: Placement, notes: list[Note]) -> Geo | None:
    """The result's position on the map, if it still has one."""
    if geo and not place.located:
        notes.append(Note("dropped", "the map position was dropped, since a stage rearranged the cells"))
    return geo.moved(place.rows, place.cols) if geo and place.located else None
