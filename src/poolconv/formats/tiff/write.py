"""TIFF out: as a palette's indices, as a picture's levels, or as measurements."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import BinaryIO

from poolconv.deferred import Array, np
from poolconv.formats.picture.bits import with_default_depth
from poolconv.formats.picture.levels import Levels
from poolconv.formats.saving import Note, Output
from poolconv.formats.tiff.container import wanted_kind, write_pages
from poolconv.formats.tiff.describing import result_meta
from poolconv.formats.tiff.encoding import Page
from poolconv.formats.tiff.storage import TakenMarkError, needs_levels, storage_type, stored, stored_with_mask
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, NoData
from poolconv.model.spec import Spec
from poolconv.runtime.files import seekable


def write(grid: Grid, output: Output) -> None:
    if wanted_kind(grid.meta, output):  # a stack is read as it is stored, so indices or bits would become its values
        grid = grid._replace(indices=None)
    else:
        output = with_default_depth(grid, output)
    settings, meta, palette = output.settings, result_meta(grid), grid.meta.palette
    keeps_colours = settings.depth in (None, "8") and not settings.range
    with seekable(output.file) as file:
        if grid.indices and palette and palette.table.shape[1] == 3 and keeps_colours:
            pages = [Page(frame, frame.spec.dtype, False, lambda block, _: block) for frame in grid.indices]
            write_pages(file, pages, grid, meta._replace(palette=palette), output)
        elif _as_levels(grid, meta, output):
            _write_levels(file, grid, meta, output)
        else:
            _write_measurements(file, grid, meta, output)


def _as_levels(grid: Grid, meta: Meta, output: Output) -> bool:
    depth, asked_range = output.settings.depth, output.settings.range
    if not depth and not asked_range:
        return all(needs_levels(spec, grid.meta) and spec.white == grid.spec.white for spec in grid.specs)
    if meta.palette and not asked_range and storage_type(grid.spec, meta.nodata.value, False).name == f"uint{depth}":
        return False  # classes that already have that depth
    return depth != "float"


def _converting(convert: Callable[[Array, Spec], Array], spec: Spec) -> Callable[[Array, int], Array]:
    return lambda block, _: convert(block, spec)


def _write_levels(file: BinaryIO, grid: Grid, meta: Meta, output: Output) -> None:
    levels = Levels(grid, output, any_white=not (grid.spec.alpha or grid.spec.gaps or output.settings.range))
    zero, step = levels.ends[0], (levels.ends[1] - levels.ends[0]) / levels.top
    if (zero, step) != (0, 1):
        calibration = meta.calibration and meta.calibration.rescaled(zero, step)
        if meta.calibration and not calibration:
            output.drop("scale and offset", "the values were scaled")
        if meta.palette and not meta.display:
            output.drop("colour table", "the values were scaled")
        display = meta.display and meta.display._replace(ranges=())
        meta = meta._replace(calibration=calibration, palette=None, display=display)

    def page(frame: Frame) -> Page:
        spec, dtype = frame.spec, np.dtype(bool) if levels.bits == 1 else levels.dtype
        as_stored = frame._replace(spec=spec._replace(white=levels.top, bounds=(0, levels.top), look="plain"))
        return Page(as_stored, dtype, levels.has_alpha(spec), _converting(levels.pixels, spec))

    write_pages(file, [page(frame) for frame in levels.frames], grid, meta._replace(nodata=NoData()), output)
    levels.report()


def _write_measurements(file: BinaryIO, grid: Grid, meta: Meta, output: Output) -> None:
    nodata, kind, depth = meta.nodata.value, wanted_kind(meta, output), output.settings.depth
    # Whole numbers whose holes came without a value to mark them get a mask, so that they need not become floats.
    may_mask = meta.origin.masked and nodata != nodata and not kind and not depth

    def page(frame: Frame) -> Page:
        spec = frame.spec
        dtype = storage_type(spec._replace(gaps=False) if may_mask else spec, nodata, kind == "imagej")
        dtype = spec.work if depth == "float" else dtype
        if may_mask and spec.gaps and dtype.kind != "f":
            mask: dict[int, Array] = {}
            return Page(frame, dtype, spec.alpha, partial(stored_with_mask, dtype, mask, spec), mask)
        return Page(frame, dtype, spec.alpha, _converting(partial(stored, dtype, nodata), spec))

    pages = [page(frame) for frame in grid.frames]
    dtype, given = pages[0].dtype, grid.spec.depth
    markable = dtype.kind == "f" or (nodata is not None and np.iinfo(dtype).min <= nodata <= np.iinfo(dtype).max)
    try:
        write_pages(file, pages, grid, meta if markable else meta._replace(nodata=NoData()), output)
    except TakenMarkError as reason:
        file.seek(0)
        file.truncate()
        output.notes.append(Note("remarked", f"missing cells are now NaN, since {reason}"))
        _write_measurements(file, grid, meta._replace(nodata=NoData(math.nan)).with_origin(masked=False), output)
        return
    if given is not None and dtype != given and not depth:
        text = f"stored as {dtype}, since the input's {given} would not hold the values; --depth picks another type"
        output.notes.append(Note("retyped", text))
