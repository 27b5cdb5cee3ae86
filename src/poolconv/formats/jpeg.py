"""JPEG. Only the first picture is read: a phone's further ones are gain maps and previews."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs
import simplejpeg

from poolconv.deferred import Array
from poolconv.errors import DataError
from poolconv.formats.decoding import cut_short, decoding
from poolconv.formats.picture.exif import kept_exif, profile_for
from poolconv.formats.picture.frames import exif_orientation, picture_spec, rgb_from_inks, upright
from poolconv.formats.picture.levels import Levels, check_colours
from poolconv.formats.saving import Output
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta
from poolconv.runtime.strips import map_strips, strip_height
from poolconv.settings import Settings

_SCAN, _RESTART_INTERVAL, _APP1, _APP2 = 0xDA, 0xDD, 0xE1, 0xE2
_FRAME_MARKERS = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_EXIF, _ICC = b"Exif\0\0", b"ICC_PROFILE\0"
_LONGEST_SEGMENT = 65533
_LOST_PIXELS = "(?i)premature end|bad huffman|bad arithmetic|instead of RST"


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker of each segment up to the first scan, and where its body starts and ends."""
    position, marker = 2, 0
    while marker != _SCAN:
        position = data.find(b"\xff", position)
        if position < 0 or position + 4 > len(data):
            raise cut_short("JPEG")
        marker, length = struct.unpack_from(">BH", data, position + 1)
        if marker in (0x00, 0xFF):
            position += 1
        else:
            yield marker, position + 4, position + 2 + length
            position += 2 + length


def read(file: BinaryIO, settings: Settings) -> Grid:
    data = file.read()
    header, exif, profile_parts = b"", None, []
    for marker, start, end in _segments(data):
        body = data[start:end]
        if marker in _FRAME_MARKERS:
            header = body
        elif marker == _APP1 and body.startswith(_EXIF):
            exif = exif or body[len(_EXIF) :]
        elif marker == _APP2 and body.startswith(_ICC):
            profile_parts.append(body[len(_ICC) :])
    with decoding("JPEG"):
        bits, rows, cols, components = struct.unpack_from(">BHHB", header)
        colours = {1: "GRAY", 3: "RGB", 4: "CMYK"}[components]
    icc = b"".join(part[2:] for part in sorted(profile_parts)) or None
    spec = picture_spec((rows, cols, min(components, 3)), "uint8" if bits <= 8 else "uint16", 2**bits - 1, icc=icc)

    def load() -> Array:
        if data.rfind(b"\xff\xd9") < end:
            raise cut_short("JPEG")
        with decoding("JPEG"):
            values = _decode(data, colours)
            return rgb_from_inks(values, 2**bits - 1) if components == 4 else values.reshape(spec.shape)

    return Grid([upright(spec, load, exif_orientation(exif))], Meta(exif=exif))


def _decode(data: bytes, colours: str) -> Array:
    """libjpeg paints over what it cannot decode; only simplejpeg tells. It also refuses harmless oddities, 12-bit
    samples and rare subsampling, which imagecodecs takes."""
    try:
        return simplejpeg.decode_jpeg(data, colours)
    except ValueError as error:
        if re.search(_LOST_PIXELS, str(error)):
            raise
    return imagecodecs.jpeg8_decode(data, outcolorspace="GRAYSCALE" if colours == "GRAY" else colours)


def _segment(marker: int, body: bytes) -> bytes:
    if len(body) > _LONGEST_SEGMENT:
        raise DataError("its EXIF is too large for a JPEG", "leave out --keep-metadata")
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def write(grid: Grid, output: Output) -> None:
    """Strips are encoded side by side as pictures of their own. They share the standard tables, so with restart
    markers between them their scans make one ordinary baseline JPEG, with the pixels of a single pass."""
    check_colours(grid.frames[0].spec, "jpeg")
    levels = Levels(grid, output)
    [frame] = levels.frames
    spec = frame.spec
    unit = 8 if spec.colours == 1 else 16  # pixels a side; colour is subsampled 4:2:0
    units_across = -(-spec.cols // unit)
    units_down = min(-(-strip_height(frame) // unit), 0xFFFF // units_across)

    def encode(block: Array, start: int) -> bytes:
        # simplejpeg's encoder uses the inexact, fast DCT whatever it is told.
        pixels = levels.pixels(block, spec)
        plain = pixels[..., 0] if spec.colours == 1 else pixels
        return bytes(imagecodecs.jpeg8_encode(plain, output.settings.quality, optimize=False))

    for index, picture in enumerate(map_strips(frame, encode, units_down * unit)):
        segments = list(_segments(picture))
        if index:
            output.file.write(bytes([0xFF, 0xD0 + (index - 1) % 8]))
        else:
            output.file.write(_header(picture, segments, grid, output, units_down * units_across))
        output.file.write(picture[segments[-1][2] : -2])
    output.file.write(b"\xff\xd9")
    levels.report()


def _header(picture: bytes, segments: list[tuple[int, int, int]], grid: Grid, output: Output, interval: int) -> bytes:
    """The first strip's header, made into the whole picture's."""
    spec = grid.frames[0].spec
    parts = [picture[start - 4 : end] for _, start, end in segments]
    parts = [
        part[:5] + struct.pack(">H", spec.rows) + part[7:] if part[1] in _FRAME_MARKERS else part for part in parts
    ]
    extras = []
    if exif := kept_exif(grid, output.settings):
        extras.append(_segment(_APP1, exif.tobytes()))
    profile, room = profile_for(spec) or b"", _LONGEST_SEGMENT - len(_ICC) - 2
    pieces = [profile[start : start + room] for start in range(0, len(profile), room)]
    extras += [_segment(_APP2, _ICC + bytes([n, len(pieces)]) + piece) for n, piece in enumerate(pieces[:255], 1)]
    restart = _segment(_RESTART_INTERVAL, struct.pack(">H", interval))
    return b"".join([b"\xff\xd8", parts[0], *extras, *parts[1:-1], restart, parts[-1]])
