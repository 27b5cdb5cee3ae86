"""TIFF out, in strips."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO

import tifffile
from zlib_ng import zlib_ng

from poolconv.deferred import Array, DType, np
from poolconv.formats.picture.exif import profile_for
from poolconv.formats.picture.levels import Levels
from poolconv.formats.saving import Note, Output
from poolconv.formats.tiff.storage import TakenMarkError, storage_type, stored
from poolconv.formats.tiff.tags import pixel_size, resolution, world_tags
from poolconv.model.blocks import packed
from poolconv.model.grid import Frame, Grid
from poolconv.model.spec import Spec
from poolconv.runtime.files import seekable
from poolconv.runtime.strips import map_strips, strip_height

_CLASSIC_LIMIT = 2**32 - 2**26  # bytes, with room for the tags
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")

Convert = Callable[[Array, Spec], Array]


def write(grid: Grid, output: Output) -> None:
    settings = output.settings
    with seekable(output.file) as file:
        if settings.depth in ("8", "16") or (settings.range and not settings.depth):
            levels = Levels(grid, output)
            described = [
                _Page(frame, levels.dtype, levels.has_alpha(frame.spec), levels.pixels) for frame in levels.frames
            ]
            _write_pages(file, described, grid, None, output)
            levels.report()
            return
        try:
            _write_measurements(file, grid, grid.meta.nodata.value, output)
        except TakenMarkError:
            file.seek(0)
            file.truncate()
            output.notes[:] = [note for note in output.notes if note.kind == "assumed"]
            output.notes.append(
                Note("dropped", f"missing cells are now NaN, since {grid.meta.nodata.value:g} became a real value")
            )
            _write_measurements(file, grid, math.nan, output)


def _write_measurements(file: BinaryIO, grid: Grid, nodata: float | None, output: Output) -> None:
    def page(frame: Frame) -> _Page:
        spec, imagej = frame.spec, grid.meta.stack.kind == "imagej"
        dtype = spec.work if output.settings.depth == "float" else storage_type(spec, nodata, imagej)
        return _Page(frame, dtype, spec.alpha, partial(stored, dtype, nodata))

    _write_pages(file, [page(frame) for frame in grid.frames], grid, nodata, output)


class _Page:
    def __init__(self, frame: Frame, dtype: DType, alpha: bool, convert: Convert) -> None:
        self.frame, self.dtype, self.alpha, self.convert = frame, dtype, alpha, convert
        self.shape = (frame.spec.rows, frame.spec.cols, frame.spec.colours + alpha)

    def strips(self, height: int, level: int | None) -> Iterator[bytes]:
        return map_strips(self.frame, lambda block, _: _encoded(self.convert(block, self.frame.spec), level), height)

    def planes(self, height: int, level: int | None) -> Iterator[bytes]:
        """The strips of one channel after another."""
        blocks = list(map_strips(self.frame, lambda block, _: self.convert(block, self.frame.spec), height))
        return (_encoded(block[..., [channel]], level) for channel in range(self.shape[2]) for block in blocks)

    def colour_options(self) -> dict[str, Any]:
        colours = self.frame.spec.colours
        extras = ["unspecified"] * (0 if colours == 3 else colours - 1) + ["unassalpha"] * self.alpha
        return {
            "photometric": "rgb" if colours == 3 else "minisblack",
            "extrasamples": extras or None,
            "planarconfig": "contig" if self.shape[2] > 1 else None,
            "iccprofile": profile_for(self.frame.spec),
        }


def _encoded(block: Array, level: int | None) -> bytes:
    return zlib_ng.compress(packed(block).data, level) if level else packed(block).tobytes()


def _write_pages(file: BinaryIO, pages: Sequence[_Page], grid: Grid, nodata: float | None, output: Output) -> None:
    first, meta, level = pages[0], grid.meta, output.settings.compression
    size = pixel_size(grid, output.notes)
    kind = meta.stack.kind if all((page.shape, page.dtype) == (first.shape, first.dtype) for page in pages) else ""
    colour = first.frame.spec.colours == 3 and first.dtype == np.uint8 and meta.stack.rgb
    if kind == "imagej" and first.dtype.name not in _IMAGEJ_TYPES:
        kind = "ome"
    options = {
        "software": "poolconv",
        "extratags": world_tags(grid, nodata, output),
        "compression": "zlib" if level else None,
        **resolution(size, own_unit=kind == "imagej"),
    }
    big = sum(math.prod(page.shape) * page.dtype.itemsize for page in pages) > _CLASSIC_LIMIT
    with tifffile.TiffWriter(
        file, bigtiff=big and (kind != "imagej" or bool(level)), imagej=kind == "imagej", ome=kind == "ome"
    ) as tiff:
        if kind:
            _write_stack(
                tiff,
                pages,
                options | {"metadata": _stack_facts(grid, kind, size)},
                [(axis.name.upper() or "Z", axis.length) for axis in grid.axes if axis.length > 1],
                colour or first.alpha,
                level,
            )
            return
        for page in pages:
            height = strip_height(page.frame)
            tiff.write(
                page.strips(height, level),
                shape=page.shape if page.shape[2] > 1 else page.shape[:2],
                dtype=page.dtype,
                rowsperstrip=height,
                metadata=None,
                **page.colour_options(),
                **options,
            )


def _write_stack(
    tiff: Any,
    pages: Sequence[_Page],
    options: dict[str, Any],
    stack: Sequence[tuple[str, int]],
    interleaved: bool,
    level: int | None,
) -> None:
    """ImageJ and OME keep each channel on a page of its own, unless the picture is plain colour."""
    first = pages[0]
    rows, cols, channels = first.shape
    if math.prod(size for _, size in stack) != len(pages) or any(name not in "TZ" for name, _ in stack):
        stack = [("Z", len(pages))] * (len(pages) > 1)
    axes = [
        *stack,
        *[("C", channels)] * (channels > 1 and not interleaved),
        ("Y", rows),
        ("X", cols),
        *[("S", channels)] * interleaved,
    ]
    height = strip_height(first.frame)
    options["metadata"]["axes"] = "".join(name for name, _ in axes)
    each = _Page.strips if interleaved or channels == 1 else _Page.planes
    strips = (strip for page in pages for strip in each(page, height, level))
    colours = first.colour_options() if interleaved else {"photometric": "minisblack"}
    tiff.write(strips, shape=[size for _, size in axes], dtype=first.dtype, rowsperstrip=height, **colours, **options)


def _stack_facts(grid: Grid, kind: str, size: tuple[float, float, str] | None) -> dict[str, Any]:
    facts = dict(grid.meta.stack.facts) if kind == grid.meta.stack.kind else {}
    if size and size[2] and kind == "imagej":
        facts["unit"] = size[2].encode("ascii", "backslashreplace").decode().replace("\\xb5", "\\u00B5")
    elif size and size[2]:
        unit = "µm" if size[2] in ("um", "micron", "\\u00B5m") else "in" if size[2] == "inch" else size[2]
        facts |= {
            "PhysicalSizeY": size[0],
            "PhysicalSizeX": size[1],
            "PhysicalSizeYUnit": unit,
            "PhysicalSizeXUnit": unit,
        }
    return facts
