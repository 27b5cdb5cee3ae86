"""JPEG out."""

from __future__ import annotations

import struct

from imagecodecs import jpeg8_encode  # by name, which loads it now, while a decoder may still be at work

from poolconv.deferred import Array
from poolconv.errors import DataError
from poolconv.formats.jpeg.read import APP1, APP2, DENSITY_UNITS, ICC, JFIF
from poolconv.formats.jpeg.scans import APP0, END, FRAME_MARKERS, START, Segment, segments
from poolconv.formats.picture.colour import colour_of, profile_for
from poolconv.formats.picture.density import whole_density
from poolconv.formats.picture.exif import kept_exif
from poolconv.formats.picture.levels import Levels, check_colours
from poolconv.formats.picture.palettes import as_shown
from poolconv.formats.saving import Output
from poolconv.model.grid import Grid
from poolconv.runtime.strips import map_strips, strip_height

_RESTART_INTERVAL = 0xDD
_LONGEST_SEGMENT = 65533
_FULL_COLOUR_QUALITY = 95  # below it, colour has half the rows and columns


def _segment(marker: int, body: bytes) -> bytes:
    if len(body) > _LONGEST_SEGMENT:
        raise DataError("its EXIF is too large for a JPEG", "leave out --keep-metadata")
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def write(grid: Grid, output: Output) -> None:
    """Strips are encoded side by side as pictures of their own. They share the standard tables, so with restart
    markers between them their scans make one ordinary baseline JPEG, with the pixels of a single pass."""
    grid = as_shown(grid, output)
    check_colours(grid.spec, "jpeg")
    levels = Levels(grid, output)
    [frame] = levels.frames
    spec = frame.spec
    quality = output.settings.quality
    subsampling = None if spec.colours == 1 else "420" if quality < _FULL_COLOUR_QUALITY else "444"
    unit = 16 if subsampling == "420" else 8  # pixels a side
    units_across = -(-spec.cols // unit)
    units_down = min(-(-strip_height(frame) // unit), 0xFFFF // units_across)

    def encode(block: Array, start: int) -> bytes:
        # simplejpeg's encoder uses the inexact, fast DCT whatever it is told.
        pixels = levels.pixels(block, spec)
        plain = pixels[..., 0] if spec.colours == 1 else pixels
        return bytes(jpeg8_encode(plain, quality, subsampling=subsampling, optimize=False))

    for index, picture in enumerate(map_strips(frame, encode, units_down * unit)):
        head = list(segments(picture))
        if index:
            output.file.write(bytes([0xFF, 0xD0 + (index - 1) % 8]))
        else:
            output.file.write(_header(picture, head, grid, output, units_down * units_across))
        output.file.write(picture[head[-1][2] : -2])
    output.file.write(END)
    levels.report()


def _header(picture: bytes, head: list[Segment], grid: Grid, output: Output, interval: int) -> bytes:
    """The first strip's header, made into the whole picture's."""
    spec = grid.spec
    parts = [picture[start - 4 : end] for _, start, end in head]
    parts = [part[:5] + struct.pack(">H", spec.rows) + part[7:] if part[1] in FRAME_MARKERS else part for part in parts]
    across, down, unit = whole_density(grid, output, DENSITY_UNITS, 0xFFFF) or (1, 1, "")
    extras = [_segment(APP0, JFIF + struct.pack(">3B2H2x", 1, 1, DENSITY_UNITS.index(unit), across, down))]
    if exif := kept_exif(grid, output.settings):
        extras.append(_segment(APP1, exif.tobytes()))
    profile, room = profile_for(spec, colour_of(grid), spec.colours, output) or b"", _LONGEST_SEGMENT - len(ICC) - 2
    pieces = [profile[start : start + room] for start in range(0, len(profile), room)]
    extras += [_segment(APP2, ICC + bytes([n, len(pieces)]) + piece) for n, piece in enumerate(pieces[:255], 1)]
    restart = _segment(_RESTART_INTERVAL, struct.pack(">H", interval))
    return b"".join([START, *extras, *parts[1:-1], restart, parts[-1]])
