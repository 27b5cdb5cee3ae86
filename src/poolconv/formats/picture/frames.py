"""What picture readers share: the description of a picture, its orientation, and premultiplied alpha."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from poolconv.deferred import Array, np, preload_opencv
from poolconv.formats.picture.exif import exif_density, exif_orientation
from poolconv.model.blocks import packed, planar
from poolconv.model.frames import Frame, Rows
from poolconv.model.metadata import Colour, Meta, PixelSize
from poolconv.model.spec import Spec


@lru_cache(8)  # the files in a folder are mostly of one shape
def picture_spec(shape: tuple[int, ...], dtype: Any, white: float | None = None, **known: Any) -> Spec:
    """Only unsigned samples of up to 16 bits have a white level; others are measurements."""
    dtype = np.dtype(dtype)
    if dtype.kind == "u" and dtype.itemsize <= 2:
        return Spec.of(shape, dtype, white=white or np.iinfo(dtype).max, **known)
    return Spec.of(shape, dtype, **known)


def picture_meta(exif: bytes | None, colour: Colour, density: PixelSize | None = None) -> Meta:
    """A format's own `density` comes before that in EXIF. Both describe the picture before it is turned."""
    size = density or exif_density(exif)
    turned, _, _ = turns(exif_orientation(exif))
    return Meta(pixel_size=size.turned() if size and turned else size, colour=colour, exif=exif)


def turns(orientation: int) -> tuple[bool, bool, bool]:
    """What an EXIF orientation asks for: to swap rows and columns, then to reverse the rows, and the columns."""
    return 5 <= orientation <= 8, orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)


def upright(spec: Spec, load: Callable[[], Array], orientation: int) -> Frame:
    """A frame for stored pixels, turned as their EXIF orientation says: a strip at a time, on the strips' threads."""
    swapped, down, across = turns(orientation)
    frame = Frame.holding(spec, load)
    if not (swapped or down or across):
        return frame

    def open_turned() -> Rows:
        preload_opencv(spec.cells)
        values = load().reshape(spec.shape)
        view = (values.swapaxes(0, 1) if swapped else values)[:: -1 if down else 1, :: -1 if across else 1]
        return lambda start, stop: packed(view[start:stop])

    turned = spec._replace(rows=spec.cols, cols=spec.rows, place=spec.place._replace(source_rows=spec.cols))
    return frame._replace(spec=turned if swapped else spec, open=open_turned, in_memory=False)


def unmultiplied(colours: Array, alpha: Array, opaque: float) -> Array:
    """Colours that were stored times their alpha."""
    values = planar(colours) / np.where(alpha > 0, alpha / opaque, np.inf)
    return values if colours.dtype.kind == "f" else np.rint(values.clip(None, opaque))
