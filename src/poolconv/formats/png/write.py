"""PNG out. Each strip is filtered and compressed by the thread that computed it; flushed to a byte boundary, the
pieces join into one zlib stream."""

from __future__ import annotations

import struct

from isal import isal_zlib
from zlib_ng import zlib_ng

from poolconv.deferred import Array, np
from poolconv.formats.picture.exif import kept_exif, profile_for
from poolconv.formats.picture.levels import Levels, check_colours
from poolconv.formats.png.chunks import PAETH_FILTER, SIGNATURE, SUB_FILTER, ZLIB_HEADER, chunk, ending, joined_adler
from poolconv.formats.saving import Output
from poolconv.model.grid import Grid
from poolconv.runtime.strips import map_strips, strip_height

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by channels
_SMALLEST_PIECE = 1 << 16  # bytes; each piece pays for its own code tables and first row


def write(grid: Grid, output: Output) -> None:
    check_colours(grid.frames[0].spec, "png")
    levels = Levels(grid, output)
    [frame] = levels.frames
    spec, channels = frame.spec, levels.channels(frame.spec)
    pixel_bytes = channels * levels.dtype.itemsize

    def encode(block: Array, start: int) -> tuple[bytes, int, int]:
        pixels = levels.pixels(block, spec).astype(levels.dtype.newbyteorder(">"), copy=False)
        lines = _filtered(pixels.reshape(len(pixels), -1).view(np.uint8), pixel_bytes)
        return chunk(b"IDAT", _deflated(lines, output.settings.compression)), isal_zlib.adler32(lines.data), lines.size

    head = struct.pack(">IIBBBBB", spec.cols, spec.rows, 8 * levels.dtype.itemsize, _COLOUR_TYPES[channels], 0, 0, 0)
    lead = SIGNATURE + chunk(b"IHDR", head)
    if profile := profile_for(spec):
        lead += chunk(b"iCCP", b"ICC profile\0\0" + zlib_ng.compress(profile))
    if exif := kept_exif(grid, output.settings):
        lead += chunk(b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))
    lead += chunk(b"IDAT", ZLIB_HEADER)
    checksum = 1
    height = max(strip_height(frame), min(_SMALLEST_PIECE // (spec.cols * pixel_bytes), 4 * strip_height(frame)))
    for piece, adler, length in map_strips(frame, encode, height):
        output.file.write(lead)
        output.file.write(piece)
        lead, checksum = b"", joined_adler(checksum, adler, length)
    output.file.write(ending(checksum))
    levels.report()


def _filtered(rows: Array, step: int) -> Array:
    """Paeth's filter, but for the first row, which must not depend on the strip above."""
    lines = np.empty((len(rows), rows.shape[1] + 1), np.uint8)
    lines[:, 0], lines[0, 0] = PAETH_FILTER, SUB_FILTER
    lines[0, 1 : 1 + step] = rows[0, :step]
    np.subtract(rows[0, step:], rows[0, :-step], out=lines[0, 1 + step :])
    np.subtract(rows[1:, :step], rows[:-1, :step], out=lines[1:, 1 : 1 + step])
    left, above, corner = rows[1:, :-step], rows[:-1, step:], rows[:-1, :-step]
    # The specification's choice of the nearest neighbour, rearranged to stay within bytes: with the corner held
    # between the other two, the prediction is whichever of them is at least twice as far from it as the other is.
    low, high = np.minimum(left, above), np.maximum(left, above)
    corner = np.minimum(np.maximum(corner, low), high)
    to_low, to_high = corner - low, high - corner
    corner += to_high * (to_high >> 1 >= to_low).view(np.uint8)
    corner -= to_low * (to_low >> 1 >= to_high).view(np.uint8)
    np.subtract(rows[1:, step:], corner, out=lines[1:, 1 + step :])
    return lines


def _deflated(lines: Array, level: int | None) -> bytes:
    """By default, the fastest method that keeps a photograph within 15% of zlib's usual size: ISA-L where there is
    detail, and run lengths where the picture is smooth."""
    if level is not None:
        compressor = zlib_ng.compressobj(level, wbits=-15, memLevel=9, strategy=zlib_ng.Z_FILTERED)
    elif np.count_nonzero(lines[::4]) < 0.55 * lines[::4].size:
        compressor = zlib_ng.compressobj(1, wbits=-15, strategy=zlib_ng.Z_RLE)
    else:
        compressor = isal_zlib.compressobj(1, wbits=-15)  # type: ignore[assignment]
    return compressor.compress(lines.data) + compressor.flush(zlib_ng.Z_SYNC_FLUSH)
