"""TIFF out."""

from __future__ import annotations

import io
import math
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

import tifffile

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.picture.levels import Levels, with_default_depth
from poolconv.formats.registry import OME
from poolconv.formats.saving import Note, Output
from poolconv.formats.tiff import imagej
from poolconv.formats.tiff.describing import colour_options, file_options, result_meta
from poolconv.formats.tiff.encoding import Encoding, Page
from poolconv.formats.tiff.storage import TakenMarkError, looks_like_a_picture, storage_type, stored, stored_with_mask
from poolconv.formats.tiff.tags import signature
from poolconv.model.grid import Frame, Grid
from poolconv.model.metadata import Meta, NoData
from poolconv.model.spec import Spec
from poolconv.runtime.files import seekable
from poolconv.runtime.strips import strip_height

_CLASSIC_LIMIT = 2**32 - 2**26  # bytes, with room for the tags
_MASK_PAGE, _GROUP_4 = 4, 4

Masks = dict[int, Array]  # rows of bits, by their first row


def write(grid: Grid, output: Output) -> None:
    output = with_default_depth(grid, output)
    settings, meta = output.settings, result_meta(grid)
    plain = not (settings.depth or settings.range)
    with seekable(output.file) as file:
        palette = grid.meta.palette
        if grid.indices and palette and palette.table.shape[1] == 3 and (plain or settings.depth == "8"):
            pages = [Page(frame, frame.spec.dtype, False, lambda block, _: block) for frame in grid.indices]
            _write_pages(file, pages, grid, meta._replace(palette=palette), output)
        elif settings.depth == "float" or (plain and not _shown(grid)) or _keeps_indices(grid, meta, output):
            _write_measurements(file, grid, meta, output)
        else:
            _write_levels(file, grid, meta, output)


def _shown(grid: Grid) -> bool:
    specs = [frame.spec for frame in grid.frames]
    return all(looks_like_a_picture(spec, grid.meta) and spec.white == specs[0].white for spec in specs)


def _keeps_indices(grid: Grid, meta: Meta, output: Output) -> bool:
    """Classes that already have the depth that is asked for are not scaled to it."""
    depth = storage_type(grid.spec, meta.nodata.value, imagej=False).name
    return bool(meta.palette) and not output.settings.range and depth == f"uint{output.settings.depth}"


def _ignoring_row(convert: Callable[[Array, Spec], Array], frame: Frame) -> Callable[[Array, int], Array]:
    return lambda block, _: convert(block, frame.spec)


def _write_levels(file: BinaryIO, grid: Grid, meta: Meta, output: Output) -> None:
    spec = grid.spec
    levels = Levels(grid, output, any_white=not (spec.alpha or spec.gaps or output.settings.range))
    zero, step = levels.ends[0], (levels.ends[1] - levels.ends[0]) / levels.top
    if (zero, step) != (0, 1):
        calibration = meta.calibration and meta.calibration.rescaled(zero, step)
        for name, lost in (("scale and offset", meta.calibration and not calibration), ("colour table", meta.palette)):
            if lost and not (name == "colour table" and meta.display):
                output.drop(name, "the values were scaled")
        meta = meta._replace(
            calibration=calibration, palette=None, display=meta.display and meta.display._replace(ranges=())
        )
    shown = {"white": levels.top if levels.bits > 1 else None, "bounds": (0, levels.top), "look": "plain"}
    pages = [
        Page(
            frame._replace(spec=frame.spec._replace(**shown)),  # type: ignore[arg-type]
            np.dtype(bool) if levels.bits == 1 else levels.dtype,
            levels.has_alpha(frame.spec),
            _ignoring_row(levels.pixels, frame),
        )
        for frame in levels.frames
    ]
    _write_pages(file, pages, grid, meta._replace(nodata=NoData()), output)
    levels.report()


def _write_measurements(file: BinaryIO, grid: Grid, meta: Meta, output: Output) -> None:
    pages: list[Page] = []
    masks: list[Masks] = []
    nodata, is_imagej = meta.nodata.value, _wanted_kind(meta, output) == "imagej"
    may_mask = meta.origin.masked and nodata != nodata and not (_wanted_kind(meta, output) or output.settings.depth)
    for frame in grid.frames:
        spec = frame.spec
        dtype = storage_type(spec._replace(gaps=False) if may_mask else spec, nodata, is_imagej)
        dtype = spec.work if output.settings.depth == "float" else dtype
        masks.append({})
        if may_mask and spec.gaps and dtype.kind != "f":
            pages.append(Page(frame, dtype, spec.alpha, partial(stored_with_mask, dtype, masks[-1], spec)))
        else:
            pages.append(Page(frame, dtype, spec.alpha, _ignoring_row(partial(stored, dtype, nodata), frame)))
    first, given = pages[0].dtype, pages[0].frame.spec.depth
    try:
        marked = meta._replace(nodata=NoData()) if may_mask and first.kind != "f" else meta
        _write_pages(file, pages, grid, marked, output, masks)
    except TakenMarkError as reason:
        file.seek(0)
        file.truncate()
        output.notes.append(Note("remarked", f"missing cells are now NaN, since {reason}"))
        _write_measurements(file, grid, meta._replace(nodata=NoData(math.nan)).with_origin(masked=False), output)
        return
    if given is not None and first != given and not output.settings.depth:
        text = f"stored as {first}, since the input's {given} would not hold the values; --depth picks another type"
        output.notes.append(Note("retyped", text))


def _wanted_kind(meta: Meta, output: Output) -> str:
    return "ome" if output.extension.startswith(OME) else meta.stack.kind


def _kind(pages: list[Page], meta: Meta, output: Output) -> str:
    """ImageJ's kind of TIFF holds less than OME's, and that less than a plain one."""
    first, kind = pages[0], _wanted_kind(meta, output)
    named = output.extension.startswith(OME)
    if any((page.shape, page.dtype) != (first.shape, first.dtype) for page in pages):
        if named:
            raise DataError("its frames differ in size or type, and OME needs them alike", "pick one with --frame N")
        return ""
    if first.dtype.kind == "b" and not named:
        return ""
    if kind == "imagej" and (
        first.dtype.name not in imagej.TYPES or (first.alpha and (first.shape[2], first.dtype.name) != (4, "uint8"))
    ):
        return "ome"
    return kind


def _write_pages(
    file: BinaryIO, pages: list[Page], grid: Grid, meta: Meta, output: Output, masks: list[Masks] | None = None
) -> None:
    first, kind = pages[0], _kind(pages, meta, output)
    encoding = Encoding.like(meta.origin, output.settings.compression)
    if first.dtype.kind == "b" and not kind:
        _write_fax(file, pages, grid, meta, output)
        return
    if kind == "imagej":
        encoding = encoding._replace(tile=None, predicted=False)  # ImageJ reads neither tiles nor predicted floats
    # ImageJ and OME keep each channel on a page of its own, unless the picture is plain colour.
    spec = first.frame.spec
    rgb = spec.colours == 3 and (meta.stack.rgb if meta.stack.kind else bool(spec.white) and not meta.names)
    by_channel = (
        bool(kind)
        and first.shape[2] > 1
        and not first.alpha
        and not (rgb and (kind == "ome" or first.dtype == np.uint8))
    )
    options = file_options(grid, meta, kind, pages, by_channel, output)
    big = sum(math.prod(page.shape) * page.dtype.itemsize for page in pages) > _CLASSIC_LIMIT
    big = big and (kind != "imagej" or encoding.deflate)
    with tifffile.TiffWriter(file, bigtiff=big, imagej=kind == "imagej", ome=kind == "ome") as tiff:
        if kind:
            _write_stack(
                tiff, pages, grid, encoding, by_channel, _page_options(first, meta, by_channel, options, output)
            )
            return
        for index, page in enumerate(pages):
            _write_page(tiff, page, encoding, _page_options(page, meta, False, options, output))
            if masks and masks[index]:
                _write_mask(tiff, page, masks[index], encoding)


def _page_options(page: Page, meta: Meta, by_channel: bool, options: dict[str, Any], output: Output) -> dict[str, Any]:
    colours = {"photometric": "minisblack"} if by_channel else colour_options(page, meta, "colormap" in options, output)
    return colours | options | {"software": signature(page.frame.spec, page.dtype)}


def _write_page(tiff: Any, page: Page, encoding: Encoding, options: dict[str, Any]) -> None:
    shape = page.shape if page.shape[2] > 1 else page.shape[:2]
    tiff.write(encoding.segments(page), shape=shape, **encoding.options(page), **options)


def _write_mask(tiff: Any, page: Page, rows: Masks, encoding: Encoding) -> None:
    mask, encoding = page._replace(dtype=np.dtype(bool)), encoding._replace(deflate=True)
    strips = (np.unpackbits(rows.pop(start), axis=1, count=page.shape[1])[..., None] for start in sorted(rows))
    options = {"photometric": "mask", "subfiletype": _MASK_PAGE, "metadata": None, "software": False}
    tiff.write(encoding.cut(strips, mask.dtype), shape=page.shape[:2], **encoding.options(mask), **options)


def _write_stack(
    tiff: Any, pages: list[Page], grid: Grid, encoding: Encoding, by_channel: bool, options: dict[str, Any]
) -> None:
    rows, cols, channels = pages[0].shape
    axes = [(axis.name.upper() or "Z", axis.length) for axis in grid.axes if axis.length > 1]
    if [name for name, _ in axes] == ["Z", "T"]:  # ImageJ's time always runs slowest
        (_, slices), (_, times) = axes
        pages, axes = [pages[z * times + t] for t in range(times) for z in range(slices)], axes[::-1]
    plane = [("Y", rows), ("X", cols)]
    axes += [("C", channels), *plane] if by_channel else [*plane, ("S", channels)] if channels > 1 else plane
    options["metadata"]["axes"] = "".join(name for name, _ in axes)
    segments = (
        segment for page in pages for segment in encoding.segments(page, by_channel, strip_height(pages[0].frame))
    )
    tiff.write(segments, shape=[size for _, size in axes], **encoding.options(pages[0]), **options)


def _write_fax(file: BinaryIO, pages: list[Page], grid: Grid, meta: Meta, output: Output) -> None:
    """tifffile will not write Group 4, so it lays the strips out as Deflate's, and the tag is corrected afterwards."""
    encoding = Encoding(fax=True, tile=Encoding.like(meta.origin, None).tile)
    options = file_options(grid, meta, "", pages, False, output)
    packed = io.BytesIO()
    with tifffile.TiffWriter(packed) as writer:
        for page in pages:
            _write_page(writer, page, encoding, _page_options(page, meta, False, options, output))
    packed.seek(0)
    with tifffile.TiffFile(packed) as tiff:
        for written in tiff.pages:
            written.tags["Compression"].overwrite(_GROUP_4)
    file.write(packed.getbuffer())
