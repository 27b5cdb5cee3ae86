"""What picture readers share: the description of a picture, its orientation, and premultiplied alpha."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from poolconv.deferred import Array, np
from poolconv.formats.picture.exif import exif_density, exif_orientation
from poolconv.model.blocks import planar
from poolconv.model.grid import Frame
from poolconv.model.metadata import Colour, Meta, PixelSize
from poolconv.model.spec import Spec


def picture_spec(shape: Sequence[int], dtype: Any, white: float | None = None, **known: Any) -> Spec:
    """Only unsigned samples of up to 16 bits have a white level; others are measurements."""
    dtype = np.dtype(dtype)
    if dtype.kind == "u" and dtype.itemsize <= 2:
        return Spec.of(shape, dtype, white=white or np.iinfo(dtype).max, **known)
    return Spec.of(shape, dtype, **known)


def picture_meta(exif: bytes | None, colour: Colour, density: PixelSize | None = None) -> Meta:
    """A format's own `density` comes before that in EXIF. Both describe the picture before it is turned."""
    size = density or exif_density(exif)
    turned = 5 <= exif_orientation(exif) <= 8
    return Meta(pixel_size=size.turned() if size and turned else size, colour=colour, exif=exif)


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


def unmultiplied(colours: Array, alpha: Array, opaque: float) -> Array:
    """Colours that were stored times their alpha."""
    values = planar(colours) / np.where(alpha > 0, alpha / opaque, np.inf)
    return values if colours.dtype.kind == "f" else np.rint(values.clip(None, opaque))
