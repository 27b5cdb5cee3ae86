"""HEIC in, through the optional pillow-heif. The library itself turns the picture upright."""

from __future__ import annotations

from functools import partial
from typing import Any, BinaryIO

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.decoding import decoding
from poolconv.formats.picture.colour import code_points
from poolconv.formats.picture.exif import EXIF_PREFIX
from poolconv.formats.picture.frames import picture_meta, picture_spec, unmultiplied
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.metadata import Colour
from poolconv.model.spec import Spec
from poolconv.settings import Settings


def read(file: BinaryIO, settings: Settings) -> Grid:
    try:
        import pillow_heif
    except ImportError:
        raise DataError("reading HEIC needs the extra poolconv[heic]", "add it with: pip install pillow-heif") from None
    with decoding("HEIC"):
        container = pillow_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        frames = [_frame(image) for image in container]
        facts = container.info
        exif = (facts.get("exif") or b"").removeprefix(EXIF_PREFIX) or None
        colour = Colour(profiled=any(frame.spec.icc for frame in frames))
        if (tags := facts.get("nclx_profile")) and not colour.profiled:
            colour = Colour(code_points=code_points(tags["color_primaries"], tags["transfer_characteristics"]))
        return Grid(frames, picture_meta(exif, colour))


def _frame(image: Any) -> Frame:
    bits, (cols, rows) = image.info["bit_depth"], image.size
    channels = len(image.mode.partition(";")[0])
    dtype = np.uint8 if bits <= 8 else np.uint16
    spec = picture_spec(
        (rows, cols, channels), dtype, 2**bits - 1, alpha=image.has_alpha, icc=image.info.get("icc_profile")
    )
    return Frame.holding(spec, partial(_load, image, spec))


def _load(image: Any, spec: Spec) -> Array:
    with decoding("HEIC"):
        values = np.array(image).reshape(spec.shape)
    if spec.alpha and image.premultiplied_alpha:
        values[..., :-1] = unmultiplied(values[..., :-1], values[..., -1:], spec.full)
    return values
