"""JPEG in. Only the first picture is read: a phone's further ones are gain maps and previews."""

from __future__ import annotations

import struct
from typing import BinaryIO

from poolconv.deferred import Array
from poolconv.formats.decoding import cut_short, decoding
from poolconv.formats.jpeg.scans import APP0, END, FRAME_MARKERS, checked_pixels, segments
from poolconv.formats.picture.colour import describes, rgb_from_inks
from poolconv.formats.picture.exif import exif_orientation
from poolconv.formats.picture.frames import picture_meta, picture_spec, upright
from poolconv.model.grid import Grid
from poolconv.model.metadata import Colour, PixelSize
from poolconv.settings import Settings

APP1, APP2 = 0xE1, 0xE2
JFIF, EXIF, ICC = b"JFIF\0", b"Exif\0\0", b"ICC_PROFILE\0"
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
        elif marker == APP1 and body.startswith(EXIF):
            exif = exif or body[len(EXIF) :]
        elif marker == APP2 and body.startswith(ICC):
            profile_parts.append(body[len(ICC) :])
    with decoding("JPEG"):
        bits, rows, cols, components = struct.unpack_from(">BHHB", header)
        colours = {1: "GRAY", 3: "RGB", 4: "CMYK"}[components]
    profile = b"".join(part[2:] for part in sorted(profile_parts)) or None
    icc = None if components == 4 and describes(profile, 4) else profile
    spec = picture_spec((rows, cols, min(components, 3)), "uint8" if bits <= 8 else "uint16", 2**bits - 1, icc=icc)
    findings: list[str] = []

    def load() -> Array:
        if data.rfind(END) < end:
            raise cut_short("JPEG")
        with decoding("JPEG"):
            values = checked_pixels(data, colours, findings)
            if values is None:
                import imagecodecs

                values = imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE" if colours == "GRAY" else colours)
            return rgb_from_inks(values, 2**bits - 1, profile) if components == 4 else values.reshape(spec.shape)

    meta = picture_meta(exif, Colour(profiled=bool(icc)), density).with_origin(findings=findings)
    return Grid([upright(spec, load, exif_orientation(exif))], meta)
