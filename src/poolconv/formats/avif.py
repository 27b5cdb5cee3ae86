"""AVIF in. Pillow cuts 10 and 12 bits to 8, so it only describes those, and imagecodecs decodes them."""

from __future__ import annotations

from functools import partial
from typing import BinaryIO

from poolconv.deferred import Array, np
from poolconv.formats import pillow_read
from poolconv.formats.decoding import decoding
from poolconv.formats.picture.frames import exif_orientation, picture_spec, upright
from poolconv.model.grid import Grid
from poolconv.settings import Settings


def read(file: BinaryIO, settings: Settings) -> Grid:
    grid = pillow_read.read(file, settings)
    file.seek(0)
    data = file.read()
    flags = data[data.find(b"av1C") + 6]  # the codec's configuration: high_bitdepth and twelve_bit
    if not flags & 0x40:
        return grid
    import imagecodecs

    orientation, shown = exif_orientation(grid.meta.exif), grid.frames[0].spec
    size = (shown.cols, shown.rows) if orientation >= 5 else (shown.rows, shown.cols)
    grey = bool(flags & 0x10)
    channels = (1 if grey else 3) + shown.alpha
    spec = picture_spec((*size, channels), np.uint16, 4095 if flags & 0x20 else 1023, alpha=shown.alpha, icc=shown.icc)

    def load(index: int) -> Array:
        with decoding("AVIF"):
            return imagecodecs.avif_decode(data, index if len(grid.frames) > 1 else None).reshape(spec.shape)

    return grid._replace(frames=[upright(spec, partial(load, index), orientation) for index in range(len(grid.frames))])
