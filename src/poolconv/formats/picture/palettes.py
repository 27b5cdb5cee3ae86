"""Pictures whose pixels are indices into a table of colours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from poolconv.deferred import Array, np
from poolconv.formats.saving import Output
from poolconv.model.blocks import all_whole
from poolconv.model.frames import Frame, Rows
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, Palette
from poolconv.model.spec import Spec
from poolconv.runtime.strips import map_strips
from poolconv.settings import Settings


def index_spec(shape: Sequence[int], bits: int, icc: bytes | None = None) -> Spec:
    """Indices are no brightness, so they have no white level."""
    spec = Spec.of((*shape[:2], 1), np.uint8 if bits <= 8 else np.uint16, icc=icc)
    return spec._replace(bounds=(0, 2**bits - 1))


def grey_table(bits: int = 8) -> Array:
    return np.rint(np.linspace(0, (255, 255, 255), 2**bits)).astype(np.uint8)


def filled_palette(table: Array, bits: int) -> Palette:
    """An index that the table does not reach is opaque black, as viewers show it."""
    filled = np.zeros((2**bits, table.shape[1]), np.uint8)
    filled[:, 3:] = 255
    filled[: len(table)] = table[: len(filled)]
    return Palette(filled, min(len(table), len(filled)))


def coloured(indices: Frame, table: Array) -> Frame:
    byte, channels = np.dtype(np.uint8), table.shape[1]
    spec = indices.spec._replace(
        channels=channels, dtype=byte, depth=byte, white=255, bounds=(0, 255), alpha=channels in (2, 4)
    )

    def open_rows() -> Rows:
        rows = indices.open()
        return lambda start, stop: table.take(rows(start, stop)[..., 0], axis=0)

    return Frame(spec, open_rows, max(indices.row_cost, spec.row_bytes), indices.overlap)


def palette_grid(indices: Sequence[Frame], palette: Palette, meta: Meta, settings: Settings) -> Grid:
    """A palette picture is its colours, with the indices kept beside them unless --palette says which is wanted."""
    if settings.palette == "indices":
        return Grid(indices, meta._replace(palette=palette))
    frames = [coloured(frame, palette.table) for frame in indices]
    meta = meta._replace(palette=palette._replace(applied=True))
    return Grid(frames, meta, indices=None if settings.palette == "rgb" else indices)


def table_for_values(grid: Grid) -> Palette | None:
    """The table of a result whose values are themselves indices, while it holds."""
    palette = grid.meta.palette
    return palette.after(grid.spec) if palette and not palette.applied else None


def with_indices_checked(grid: Grid) -> Grid:
    """A table holds only of whole numbers within it. Where the plan cannot show that, as of an array from Python, the
    values are looked at, and described as indices if they are."""
    palette = table_for_values(grid)
    if not palette or _are_indices(grid.spec, palette) or grid.spec.alpha:
        return grid
    top = len(palette.table) - 1

    def fits(block: Array, start: int) -> bool:
        return all_whole(block) and not ((block < 0) | (block > top)).any()

    if not all(all(map_strips(frame, fits)) for frame in grid.frames):
        return grid
    known: dict[str, Any] = {"bounds": (0, top), "whole": True, "depth": np.min_scalar_type(top)}
    return grid._replace(frames=[frame._replace(spec=frame.spec._replace(**known)) for frame in grid.frames])


def _are_indices(spec: Spec, palette: Palette) -> bool:
    return spec.whole and spec.bounds is not None and spec.bounds[0] >= 0 and spec.bounds[1] < len(palette.table)


def as_shown(grid: Grid, output: Output) -> Grid:
    """The result for a display format: its colours, and their `indices` if those can be stored instead."""
    settings, spec, palette = output.settings, grid.spec, table_for_values(grid)
    plain = settings.depth in (None, "8") and not settings.range
    if not palette:
        return grid if plain else grid._replace(indices=None)
    if not plain or spec.alpha or not _are_indices(spec, palette):
        output.drop("colour table", "the stored values are not its indices")
        return grid
    indices = list(grid.frames)
    if spec.gaps:
        palette, clear = _with_clear_index(palette, grid.meta.nodata.value)
        indices = [_without_gaps(frame, clear) for frame in indices]
    frames = [coloured(frame, palette.table) for frame in indices]
    return grid._replace(frames=frames, indices=indices, meta=grid.meta._replace(palette=palette))


def _with_clear_index(palette: Palette, nodata: float | None) -> tuple[Palette, int]:
    """Missing cells get their no-data value as an index, or else a new one."""
    listed = palette.listed or len(palette.table)
    clear = int(nodata) if nodata is not None and nodata % 1 == 0 and 0 <= nodata < listed else listed
    table = np.full((max(len(palette.table), clear + 1), 4), 255, np.uint8)
    table[: len(palette.table), : palette.table.shape[1]] = palette.table
    table[clear, 3] = 0
    return Palette(table, max(listed, clear + 1)), clear


def _without_gaps(frame: Frame, mark: int) -> Frame:
    dtype = np.min_scalar_type(max(mark, int(frame.spec.bounds[1]) if frame.spec.bounds else 0))

    def open_rows() -> Rows:
        rows = frame.open()
        return lambda start, stop: np.nan_to_num(rows(start, stop), nan=mark).astype(dtype)

    return frame._replace(spec=frame.spec._replace(dtype=dtype, gaps=False), open=open_rows, in_memory=False)


def storable(grid: Grid) -> Palette | None:
    """The palette to store with `grid.indices`, if they fit a byte."""
    palette = grid.meta.palette
    return palette if grid.indices and palette and len(palette.table) <= 256 else None
