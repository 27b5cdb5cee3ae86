"""AVIF in. Pillow cuts 10 and 12 bits to 8, so it only describes those, and imagecodecs decodes them."""

from __future__ import annotations

from functools import cache, partial
from typing import BinaryIO

from poolconv.deferred import Array, np
from poolconv.formats import isobmff, pillow_read
from poolconv.formats.decoding import decoding
from poolconv.formats.picture.colour import code_points
from poolconv.formats.picture.exif import exif_orientation
from poolconv.formats.picture.frames import picture_spec, turns, upright
from poolconv.model.grid import Grid
from poolconv.model.spec import check_cells
from poolconv.settings import Settings

_DEEP, _TWELVE_BITS, _GREY = 0x40, 0x20, 0x10  # flags in the codec's configuration


def read(file: BinaryIO, settings: Settings) -> Grid:
    grid = pillow_read.read(file, settings)
    file.seek(0)
    data, count, meta = file.read(), len(grid.frames), grid.meta
    with decoding("AVIF"):
        flags = data[isobmff.properties(data, b"av1C")[0] + 2]
        meta = meta._replace(timing=isobmff.read_timing(data, count))
        if not meta.colour.profiled and (points := isobmff.read_code_points(data)):
            meta = meta._replace(colour=meta.colour._replace(code_points=code_points(*points)))
    if not flags & _DEEP:
        return grid._replace(meta=meta)
    import imagecodecs

    orientation, shown = exif_orientation(meta.exif), grid.spec
    size = (shown.cols, shown.rows) if turns(orientation)[0] else (shown.rows, shown.cols)
    channels, white = (1 if flags & _GREY else 3) + shown.alpha, 4095 if flags & _TWELVE_BITS else 1023
    spec = picture_spec((*size, channels), np.uint16, white, alpha=shown.alpha, icc=shown.icc)
    check_cells(count * spec.cells, settings.max_cells, "this deep AVIF, which is decoded whole,")

    def all_frames() -> Array:
        with decoding("AVIF"):  # asked for one frame of a deep animation, some releases write outside their memory
            return imagecodecs.avif_decode(data).reshape(count, *spec.shape)

    decoded = cache(all_frames) if count > 1 else all_frames
    return Grid([upright(spec, partial(lambda n: decoded()[n], index), orientation) for index in range(count)], meta)
