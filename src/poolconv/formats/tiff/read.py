"""TIFF in: which pages make which frames. tifffile parses and decompresses."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, BinaryIO

import tifffile

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.decoding import byte_reader, decoding, size_of
from poolconv.formats.picture.frames import ORIENTATION_TAG, upright
from poolconv.formats.tiff.samples import meaning
from poolconv.formats.tiff.segments import Segments
from poolconv.formats.tiff.tags import read_meta
from poolconv.model.axes import Axis
from poolconv.model.blocks import stack_channels
from poolconv.model.grid import Frame, Grid, Rows
from poolconv.model.spec import check_cells
from poolconv.runtime.strips import collect
from poolconv.settings import Settings

_OVERVIEW_OR_MASK = 0b101

Plane = tuple[Any, int]  # a page, and a shift of its offsets


def read(file: BinaryIO, settings: Settings) -> Grid:
    size, read_bytes = size_of(file), byte_reader(file, "TIFF")
    with decoding("TIFF", "tifffile") as complaints:
        tiff = tifffile.TiffFile(file, name="input.tif", _multifile=False)
        pages = [page for page in tiff.pages if not getattr(page, "subfiletype", 0) & _OVERVIEW_OR_MASK] or [
            tiff.pages.first
        ]
        if getattr(pages[0], "is_reduced", False) and pages[0].subifds:
            raise DataError("its only page is a preview, as in a camera's raw file", "develop it to a TIFF first")
        groups, stack = _stacked(tiff) or ([[(page, 0)] for page in pages], ())
        meta = read_meta(tiff, groups[0][0][0].keyframe, settings)
        # tifffile logs a broken chain of pages, and goes on with those that it has.
        for complaint in complaints:
            if complaint.levelno >= logging.ERROR or "corrupted" in complaint.getMessage():
                raise ValueError(complaint.getMessage().rpartition("> ")[2])
        frames = []
        for group in groups:
            sources = [partial(Segments, page, read_bytes, meta.nodata.value, shift) for page, shift in group]
            for source in sources:
                source().check(size, settings.max_cells)
            frames.append(_frame(group[0][0].keyframe, sources, settings, labels=meta.stack.kind == "imagej"))
    named = all(name in "TZ" for name, _ in stack) and math.prod(length for _, length in stack) == len(frames)
    axes = tuple(Axis(name.lower(), length) for name, length in stack) if named else ()
    return Grid(frames, meta, streams=True, named_axes=axes)


def _stacked(tiff: Any) -> tuple[list[list[Plane]], tuple[tuple[str, int], ...]] | None:
    """For a file that names its axes: each frame's planes, one a channel, and the axes that the frames run along."""
    if not (tiff.is_imagej or tiff.is_ome or tiff.is_shaped):
        return None
    groups, stack = [], ()
    for series in tiff.series:
        page = series.keyframe
        count = series.size // max(page.size, 1)
        if len(series) == count:
            planes = [(each, 0) for each in series]
        elif series.dataoffset is not None:  # ImageJ describes only the first page of a large stack
            planes = [(page, index * page.nbytes) for index in range(count)]
        else:
            return None
        if any(each is None for each, _ in planes):  # the rest is in other files
            return None
        axes: list[tuple[str, int]] = []
        for name, length in zip(series.axes, series.shape, strict=True):
            if math.prod(size for _, size in axes) < count:
                axes.append((name, length))
        if math.prod(size for _, size in axes) != count:
            axes = [("Q", count)]
        names = [name for name, _ in axes]
        order = np.arange(count).reshape([size for _, size in axes])
        order = np.moveaxis(order, names.index("C"), -1) if "C" in names else order[..., None]
        groups += [[planes[index] for index in order[place]] for place in product(*map(range, order.shape[:-1]))]
        stack = tuple(axis for axis in axes if axis[0] != "C")  # type: ignore[assignment]
    return (groups, stack) if groups else None


def _frame(page: Any, sources: Sequence[Callable[[], Segments]], settings: Settings, labels: bool) -> Frame:
    spec, interpret = meaning(page, display_only=labels and (len(sources) > 1 or page.bitspersample > 8))
    if len(sources) > 1:
        spec = spec._replace(channels=spec.channels * len(sources), alpha=False, icc=None)

    def open_rows() -> Rows:
        readers = [source() for source in sources]

        def rows(start: int, stop: int) -> Array:
            parts = [interpret(reader(start, stop)) for reader in readers]
            return parts[0] if len(parts) == 1 else stack_channels(parts, spec.dtype)

        return rows

    frame = Frame(spec, open_rows, spec.row_bytes)
    orientation = int(page.tags.valueof(ORIENTATION_TAG, 1))
    if not 2 <= orientation <= 8:
        return frame
    check_cells(spec.cells, settings.max_cells, "this turned picture, which is read whole,")
    return upright(spec, lambda: collect(frame, np.empty(spec.shape, spec.dtype)), orientation)
