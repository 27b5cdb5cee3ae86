"""Laying pages out as a plain TIFF, an ImageJ stack or an OME-TIFF. tifffile writes the structure."""

from __future__ import annotations

import io
import math
from typing import Any, BinaryIO

import tifffile

from poolconv.deferred import np
from poolconv.errors import DataError
from poolconv.formats.registry import OME
from poolconv.formats.saving import Output
from poolconv.formats.tiff import imagej
from poolconv.formats.tiff.describing import file_options, page_options
from poolconv.formats.tiff.encoding import Encoding, Page
from poolconv.model.axes import Axes
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta
from poolconv.runtime.strips import strip_height

_CLASSIC_LIMIT = 2**32 - 2**26  # bytes, with room for the tags
_MASK_PAGE, _GROUP_4 = 4, 4


def wanted_kind(meta: Meta, output: Output) -> str:
    return "ome" if output.extension.startswith(OME) else meta.stack.kind


def _kind(pages: list[Page], meta: Meta, output: Output) -> str:
    """ImageJ's kind of TIFF holds less than OME's, and that less than a plain one."""
    first, kind, named = pages[0], wanted_kind(meta, output), output.extension.startswith(OME)
    alike = all((page.shape, page.dtype) == (first.shape, first.dtype) for page in pages)
    if named and not alike:
        raise DataError("its frames differ in size or type, and OME needs them alike", "pick one with --frame N")
    if not named and (not alike or first.dtype.kind == "b"):
        return ""
    is_rgba = first.shape[2] == 4 and first.dtype == np.uint8
    suits_imagej = first.dtype.name in imagej.TYPES and (is_rgba or not first.alpha)
    return "ome" if kind and not suits_imagej else kind


def _by_channel(page: Page, meta: Meta, kind: str) -> bool:
    """ImageJ and OME keep each channel on a page of its own, unless the picture is plain colour."""
    spec = page.frame.spec
    is_rgb = spec.colours == 3 and (meta.stack.rgb if meta.stack.kind else bool(spec.white) and not meta.names)
    holds_rgb = kind == "ome" or page.dtype == np.uint8
    return bool(kind) and spec.colours > 1 and not page.alpha and not (is_rgb and holds_rgb)


def write_pages(file: BinaryIO, pages: list[Page], grid: Grid, meta: Meta, output: Output) -> None:
    """`meta` is what holds of the pages as they are stored."""
    first, kind = pages[0], _kind(pages, meta, output)
    by_channel = _by_channel(first, meta, kind)
    encoding = Encoding.like(meta.origin, output.settings.compression, first)
    if kind == "imagej":
        encoding = encoding._replace(tile=None, predicted=False)  # which ImageJ does not, or not always, read
    elif not kind and first.dtype.kind == "b":
        encoding = Encoding(tile=encoding.tile, fax=True)
    if encoding.level:  # zlib's own levels are slow enough to share out
        pages = [page._replace(frame=page.frame._replace(slight=False)) for page in pages]
    shared = file_options(grid, meta, kind, pages, by_channel, output)
    size = sum(math.prod(page.shape) * page.dtype.itemsize for page in pages)
    big = size > _CLASSIC_LIMIT and (kind != "imagej" or encoding.deflate)
    target = io.BytesIO() if encoding.fax else file
    with tifffile.TiffWriter(target, bigtiff=big, imagej=kind == "imagej", ome=kind == "ome") as tiff:
        if kind:
            options = page_options(first, meta, by_channel, shared, output)
            _write_stack(tiff, pages, grid.axes, encoding, by_channel, options)
        else:
            for page in pages:
                _write_page(tiff, page, encoding, page_options(page, meta, False, shared, output))
    if encoding.fax:
        file.write(_labelled_as_fax(target))


def _write_page(tiff: Any, page: Page, encoding: Encoding, options: dict[str, Any]) -> None:
    rows, cols, channels = page.shape
    shape = page.shape if channels > 1 else (rows, cols)
    tiff.write(encoding.segments(page), shape=shape, **encoding.options(page), **options)
    if bits := page.mask:
        mask, encoding = page._replace(dtype=np.dtype(bool)), encoding._replace(deflate=True)
        strips = (np.unpackbits(bits.pop(top), axis=1, count=cols)[..., None] for top in sorted(bits))
        options = {"photometric": "mask", "subfiletype": _MASK_PAGE, "metadata": None, "software": False}
        tiff.write(encoding.cut(strips, mask.dtype), shape=(rows, cols), **encoding.options(mask), **options)


def _write_stack(
    tiff: Any, pages: list[Page], along: Axes, encoding: Encoding, by_channel: bool, options: dict[str, Any]
) -> None:
    (rows, cols, channels), height = pages[0].shape, strip_height(pages[0].frame)
    axes = {axis.name.upper() or "Z": axis.length for axis in along if axis.length > 1}
    if list(axes) == ["Z", "T"]:  # in ImageJ, time always runs slowest
        slices, times = axes.values()
        pages, axes = [pages[z * times + t] for t in range(times) for z in range(slices)], {"T": times, "Z": slices}
    if by_channel:
        axes["C"] = channels
    axes |= {"Y": rows, "X": cols}
    if channels > 1 and not by_channel:
        axes["S"] = channels
    options["metadata"]["axes"] = "".join(axes)
    segments = (segment for page in pages for segment in encoding.segments(page, by_channel, height))
    tiff.write(segments, shape=tuple(axes.values()), **encoding.options(pages[0]), **options)


def _labelled_as_fax(written: BinaryIO) -> bytes:
    """tifffile will not write Group 4, so it was told that the segments are Deflate's."""
    written.seek(0)
    with tifffile.TiffFile(written) as tiff:
        for page in tiff.pages:
            page.tags["Compression"].overwrite(_GROUP_4)
    written.seek(0)
    return written.read()
