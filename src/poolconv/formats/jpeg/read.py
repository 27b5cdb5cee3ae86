"""JPEG in. Only the first picture is read: a phone's further ones are gain maps and previews."""

from __future__ import annotations

import struct
from functools import partial
from typing import BinaryIO

from poolconv.deferred import Array, np
from poolconv.formats.decoding import cut_short, decoding
from poolconv.formats.jpeg.scans import APP0, END, FRAME_MARKERS, checked_pixels, segments
from poolconv.formats.jpeg.shrinking import shrunk_size
from poolconv.formats.picture.colour import describes, rgb_from_inks
from poolconv.formats.picture.exif import EXIF_PREFIX, exif_orientation
from poolconv.formats.picture.frames import picture_meta, picture_spec, turns, upright
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.metadata import Colour, PixelSize
from poolconv.model.placement import Placement, Track
from poolconv.model.spec import Spec
from poolconv.settings import Settings

APP1, APP2 = 0xE1, 0xE2
JFIF, ICC = b"JFIF\0", b"ICC_PROFILE\0"
DENSITY_UNITS = ("", "inch", "cm")


def read(file: BinaryIO, settings: Settings) -> Grid:
    data = file.read()
    header, exif, density, profile_parts, end = b"", None, None, [], 0
    for marker, start, end in segments(data):
        body = data[start:end]
        if marker in FRAME_MARKERS:
            header = body
        elif marker == APP0 and body.startswith(JFIF) and len(body) >= 12 and body[7] < len(DENSITY_UNITS):
            across, down = struct.unpack_from(">HH", body, 8)
            density = PixelSize.of_density(across, down, DENSITY_UNITS[body[7]])
        elif marker == APP1 and body.startswith(EXIF_PREFIX):
            exif = exif or body[len(EXIF_PREFIX) :]
        elif marker == APP2 and body.startswith(ICC):
            profile_parts.append(body[len(ICC) :])
    with decoding("JPEG"):
        bits, rows, cols, components = struct.unpack_from(">BHHB", header)
        colours = {1: "GRAY", 3: "RGB", 4: "CMYK"}[components]
    profile = b"".join(part[2:] for part in sorted(profile_parts)) or None
    icc = None if components == 4 and describes(profile, 4) else profile
    spec = picture_spec((rows, cols, min(components, 3)), "uint8" if bits <= 8 else "uint16", 2**bits - 1, icc=icc)
    findings: list[str] = []
    orientation = exif_orientation(exif)

    def load(small: Spec, factor: int) -> Array:
        if data.rfind(END) < end:
            raise cut_short("JPEG")
        with decoding("JPEG"):
            values = checked_pixels(data, colours, findings, small.shape[:2] if factor > 1 else (0, 0))
            if values is None:
                import imagecodecs

                values = imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE" if colours == "GRAY" else colours)
                values = _block_means(values.reshape(rows, cols, -1), factor)
            return rgb_from_inks(values, 2**bits - 1, profile) if components == 4 else values.reshape(small.shape)

    def shrunk(ratio: float) -> Frame | None:
        factor, size = shrunk_size(rows, cols, ratio)
        if factor == 1:
            return None
        small = spec._replace(rows=size[0], cols=size[1])  # which can reach past the large one
        frame = upright(small, partial(load, small, factor), orientation)
        spare = (small.rows * factor - rows, small.cols * factor - cols)
        swapped, *flipped = turns(orientation)
        ends = zip(spare[::-1] if swapped else spare, flipped, strict=True)
        down, across = (Track(-extra if comes_first else 0, factor) for extra, comes_first in ends)
        return frame._replace(spec=frame.spec._replace(place=Placement(down, across)))

    meta = picture_meta(exif, Colour(profiled=bool(icc)), density).with_origin(findings=findings)
    frame = upright(spec, partial(load, spec, 1), orientation)
    return Grid([frame._replace(shrunk=shrunk)], meta)


def _block_means(values: Array, factor: int) -> Array:
    """What libjpeg's shrinking comes to, for the decoder that does not offer it."""
    if factor == 1:
        return values
    for axis in (0, 1):
        starts = np.arange(0, values.shape[axis], factor)
        counts = np.diff(starts, append=values.shape[axis]).reshape(-1, *[1] * (2 - axis))
        values = np.rint(np.add.reduceat(values, starts, axis, np.uint32) / counts).astype(values.dtype)
    return values
