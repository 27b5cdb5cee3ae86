"""What picture readers share: the description of a picture, its orientation, and CMYK."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any

from poolconv.deferred import Array, np
from poolconv.model.blocks import planar
from poolconv.model.grid import Frame
from poolconv.model.spec import Spec

ORIENTATION_TAG = 274


def picture_spec(shape: Sequence[int], dtype: Any, white: float | None = None, **known: Any) -> Spec:
    """Only unsigned samples of up to 16 bits have a white level; others are measurements."""
    dtype = np.dtype(dtype)
    if dtype.kind == "u" and dtype.itemsize <= 2:
        return Spec.of(shape, dtype, white=white or np.iinfo(dtype).max, **known)
    return Spec.of(shape, dtype, **known)


def upright(spec: Spec, load: Callable[[], Array], orientation: int) -> Frame:
    """A frame for stored pixels, turned as their EXIF orientation says."""
    swapped = 5 <= orientation <= 8
    down, across = (-1 if orientation in (3, 4, 7, 8) else 1), (-1 if orientation in (2, 3, 6, 7) else 1)

    def turned() -> Array:
        values = load().reshape(spec.shape)
        if not 2 <= orientation <= 8:
            return values
        pixels = np.ascontiguousarray(values).view(f"V{spec.channels * values.itemsize}")
        return _copy_in_tiles((pixels.swapaxes(0, 1) if swapped else pixels)[::down, ::across]).view(values.dtype)

    if not swapped:
        return Frame.holding(spec, turned)
    place = spec.place._replace(source_rows=spec.cols)
    return Frame.holding(spec._replace(rows=spec.cols, cols=spec.rows, place=place), turned)


def _copy_in_tiles(view: Array) -> Array:
    """A transposing copy that stays in cache."""
    result = np.empty(view.shape, view.dtype)
    for left in range(0, view.shape[1], 256):
        result[:, left : left + 256] = view[:, left : left + 256]
    return result


def exif_orientation(exif: bytes | None) -> int:
    """Read here because importing Pillow for one tag takes a tenth of a photograph's whole job."""
    if not exif:
        return 1
    order = "<" if exif[:2] == b"II" else ">"
    try:
        (start,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, start)
        for position in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, position)
            if tag == ORIENTATION_TAG:
                return struct.unpack_from(order + ("I" if kind == 4 else "H"), exif, position + 8)[0]
    except struct.error:
        pass  # viewers, too, show a picture with broken EXIF as it is stored
    return 1


def rgb_from_inks(clear: Array, white: int) -> Array:
    """RGB from CMYK that is stored as white less the ink."""
    wide = planar(clear).astype(np.uint32)
    return ((wide[..., :3] * wide[..., 3:4] + white // 2) // white).astype(clear.dtype)
