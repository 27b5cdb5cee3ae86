"""TIFF in: which pages are frames, and what their samples mean. tifffile parses and decompresses."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, BinaryIO

import tifffile

from poolconv.blocks import planar, stack_channels
from poolconv.errors import DataError
from poolconv.formats.arrays import usable_type
from poolconv.formats.decoding import byte_reader, decoding, size_of
from poolconv.formats.pictures import ORIENTATION_TAG, picture_spec, rgb_from_inks, upright
from poolconv.formats.tiff_segments import Segments
from poolconv.formats.tiff_tags import read_meta
from poolconv.grid import Frame, Grid, Rows, Spec, check_cells
from poolconv.lazy import Array, np
from poolconv.settings import Settings
from poolconv.strips import collect

_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR, _CFA, _LINEAR_RAW = 0, 1, 2, 3, 5, 6, 32803, 34892
_PREMULTIPLIED, _STRAIGHT_ALPHA = 1, 2
_PHOTOMETRIC_TAG = 262
_OVERVIEW_OR_MASK = 0b101
_JPEG_COMPRESSIONS = (6, 7, 33007, 34892)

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
        meta = read_meta(tiff, groups[0][0][0].keyframe, settings)._replace(stack=stack)
        # tifffile logs a broken chain of pages, and goes on with those that it has.
        for complaint in complaints:
            if complaint.levelno >= logging.ERROR or "corrupted" in complaint.getMessage():
                raise ValueError(complaint.getMessage().rpartition("> ")[2])
        frames = []
        for group in groups:
            sources = [partial(Segments, page, read_bytes, meta.nodata, shift) for page, shift in group]
            for source in sources:
                source().check(size, settings.max_cells)
            frames.append(_frame(group[0][0].keyframe, sources, settings, labels=meta.stack_kind == "imagej"))
    return Grid(frames, meta, streams=True)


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
    spec, interpret = _meaning(page, display_only=labels and (len(sources) > 1 or page.bitspersample > 8))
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


def _meaning(page: Any, display_only: bool) -> tuple[Spec, Callable[[Array], Array]]:
    """A page's description, and the function that turns its samples into values. With `display_only`, a palette is
    merely how a viewer tints the measurements."""
    kind = page.tags.valueof(_PHOTOMETRIC_TAG, _MIN_IS_BLACK)
    kind = _RGB if kind == _YCBCR and page.compression in _JPEG_COMPRESSIONS else kind
    kind = _MIN_IS_BLACK if kind == _PALETTE and display_only else kind
    bits = page.bitspersample
    if page.dtype is None or page.imagedepth > 1 or not isinstance(bits, int):
        raise DataError("its samples are of a kind that poolconv does not read")
    if kind not in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR, _CFA, _LINEAR_RAW) or (
        kind == _YCBCR and (page.is_subsampled or bits != 8)
    ):
        raise DataError(
            f"its colours are {getattr(kind, 'name', kind)}, which poolconv does not read", "save it as RGB"
        )
    stored, top = usable_type(page.dtype), 2**bits - 1
    colours = {_RGB: 3, _YCBCR: 3, _CMYK: 4}.get(kind, 1)
    extras = page.samplesperpixel - colours
    alpha = extras > 0 and tuple(page.extrasamples[-1:]) in ((_PREMULTIPLIED,), (_STRAIGHT_ALPHA,))
    premultiplied = alpha and page.extrasamples[-1] == _PREMULTIPLIED
    palette = None
    if kind == _PALETTE:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    widened = bits < 8 and stored.kind == "u"
    dtype, white = (np.dtype(np.uint8), 255) if widened or kind == _PALETTE else (stored, top)
    channels = (3 if kind in (_PALETTE, _CMYK) else colours) + extras
    spec = picture_spec((page.imagelength, page.imagewidth, channels), dtype, white, alpha=alpha, icc=page.iccprofile)

    def interpret(block: Array) -> Array:
        block = block.astype(stored, copy=False)
        if kind in (_MIN_IS_BLACK, _RGB, _CFA, _LINEAR_RAW) and not widened and not premultiplied:
            return block
        scaled = np.rint(block * (255 / top)).astype(np.uint8) if widened or (palette is not None and extras) else block
        values, rest = scaled[..., :colours], scaled[..., colours:]
        if palette is not None:
            values = palette.take(block[..., 0], axis=0, mode="clip")
        elif kind == _MIN_IS_WHITE and dtype.kind == "u":
            values = dtype.type(white) - values
        elif kind == _CMYK:
            values = rgb_from_inks(dtype.type(white) - values, white)
        elif kind == _YCBCR:
            values = _rgb_from_luma(values)
        if premultiplied:
            coverage = rest[..., -1:] / spec.full
            values = planar(values) / np.where(coverage > 0, coverage, np.inf)
            values = values if dtype.kind == "f" else np.rint(values.clip(None, white))
        return stack_channels([values, rest], dtype) if extras else values

    return spec, interpret


def _rgb_from_luma(values: Array) -> Array:
    weights = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
    return np.rint((values - np.array([0, 128, 128], np.float32)) @ weights).clip(0, 255).astype(np.uint8)
