"""TIFF in: a grid from the pages. tifffile parses the file."""

from __future__ import annotations

import logging
from functools import cache
from typing import Any, BinaryIO

import tifffile

from poolconv.errors import DataError
from poolconv.formats.decoding import decoding, size_of
from poolconv.formats.picture.palettes import palette_grid
from poolconv.formats.tiff import geo, ome
from poolconv.formats.tiff.facts import read_meta, shared_palette, with_table
from poolconv.formats.tiff.frames import Pages
from poolconv.formats.tiff.imagej import with_imagej_facts
from poolconv.formats.tiff.samples import Samples, colour_table, has_palette
from poolconv.formats.tiff.stacks import Layout, described_layout
from poolconv.model.grid import Grid
from poolconv.settings import Settings

_OVERVIEW, _MASK = 0b001, 0b100


def read(file: BinaryIO, settings: Settings) -> Grid:
    with decoding("TIFF", "tifffile") as complaints:
        tiff = tifffile.TiffFile(file, name="input.tif", _multifile=False)
        tiff.pages.cache = True  # or else a series would parse them again
        every = list(tiff.pages)
        _check(complaints)
        pages = [page for page in every if not _role(page)] or every[:1]
        if getattr(pages[0], "is_reduced", False) and pages[0].subifds:
            raise DataError("its only page is a preview, as in a camera's raw file", "develop it to a TIFF first")
        series = ome.read_series(tiff, every, str(getattr(file, "name", "")), settings.series) if tiff.is_ome else None
        layout = series.layout if series else None
        if not layout and (tiff.is_imagej or tiff.is_shaped) and not any(_role(page) == _MASK for page in every):
            layout = described_layout(tiff, size_of(file))
            _check(complaints)
        layout = layout or Layout([[(page, 0)] for page in pages])
        source = Pages(file, layout.first_page, _masks(every), settings)
        return _grid(tiff, layout, series, source, settings)


def _check(complaints: list[logging.LogRecord]) -> None:
    """tifffile logs a broken chain of pages, and goes on with those that it has."""
    for complaint in complaints:
        if complaint.levelno >= logging.ERROR or "corrupted" in complaint.getMessage():
            raise ValueError(complaint.getMessage().rpartition("> ")[2])


def _role(page: Any) -> int:
    return getattr(page, "subfiletype", 0) & (_OVERVIEW | _MASK)


def _masks(pages: list[Any]) -> dict[int, Any]:
    """Each mask, by the offset of the picture that it follows."""
    masks, picture = {}, pages[0]
    for page in pages[1:]:
        if not _role(page):
            picture = page
        elif _role(page) == _MASK and page.shaped[2:4] == picture.shaped[2:4]:
            masks[picture.offset] = page
    return masks


def _grid(tiff: Any, layout: Layout, series: ome.Series | None, source: Pages, settings: Settings) -> Grid:
    leaders = [group[0][0].keyframe for group in layout.frames]  # the pages whose tags describe the frames
    pages = list({page.offset: page for page in leaders}.values())
    page, planes, stack = layout.first_page, len(layout.frames[0]), tiff.is_imagej or tiff.is_ome
    measured, palette = stack or geo.is_mapped(page), shared_palette(pages) if planes == 1 else None
    painted = settings.palette == "rgb" and planes == 1 and colour_table(page) is not None
    as_stored = settings.palette == "indices" or (measured and not painted)
    # A palette picture is read as indices and then coloured, unless holes or other samples go with them.
    indexed = bool(palette and has_palette(page) and page.samplesperpixel == 1 and not (as_stored or source.has_holes))

    @cache
    def samples(page: Any) -> Samples:
        return Samples(page, as_stored or indexed, labels=has_palette(page) and (indexed or (as_stored and not stack)))

    frames = [source.frame(group, samples(leader)) for group, leader in zip(layout.frames, leaders, strict=True)]
    meta = source.with_nodata(read_meta(pages, samples(page), measured, settings), samples(page))
    if samples(page).leaves_table and not indexed:
        meta = with_table(meta, page, palette, planes, stack)
    if series:
        meta = ome.with_ome_facts(meta, series)
    elif tiff.is_imagej:
        meta = with_imagej_facts(meta, tiff.imagej_metadata or {}, planes, frames[0].spec.colours)
    elif tiff.is_ome:
        meta = meta.assuming("its OME description places none of its pages, so each was read as a frame")
    grid = palette_grid(frames, palette, meta, settings) if indexed and palette else Grid(frames, meta)
    return grid._replace(streams=True, named_axes=layout.axes)
