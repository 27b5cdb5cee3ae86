"""PNG out. Each strip is filtered and compressed by the thread that computed it; flushed to a byte boundary, the
pieces join into one zlib stream."""

from __future__ import annotations

import struct
from collections.abc import Callable

from isal import isal_zlib
from zlib_ng import zlib_ng

from poolconv.deferred import Array, np
from poolconv.formats.picture.bits import packed_bits, with_default_depth
from poolconv.formats.picture.levels import Levels, check_colours
from poolconv.formats.picture.palettes import as_shown, storable
from poolconv.formats.png.chunks import (
    PAETH_FILTER,
    SIGNATURE,
    STREAM_START,
    SUB_FILTER,
    UP_FILTER,
    chunk,
    ending,
    joined_adler,
)
from poolconv.formats.png.tags import meta_chunks
from poolconv.formats.saving import Output
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.metadata import Palette
from poolconv.model.spec import Spec
from poolconv.runtime.strips import map_strips, strip_height

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by channels
_PALETTE = 3
_FILTER_ROOM = 3  # the copies of a strip that filtering it takes
_SMALLEST_PIECE = 1 << 16  # bytes; each piece pays for its own code tables and first row


def write(grid: Grid, output: Output) -> None:
    grid = as_shown(grid, output)
    check_colours(grid.spec, "png")
    if (palette := storable(grid)) and grid.indices:
        bits = next(bits for bits in (1, 2, 4, 8) if len(palette.table) <= 2**bits)
        lead = _header(grid.spec, bits, _PALETTE) + meta_chunks(grid, 3, output) + _palette_chunks(palette)
        _write_pixels(grid.indices[0], lead, lambda block: _unfiltered(block, bits), grid.spec.cols, output)
        return
    levels = Levels(grid, with_default_depth(grid, output))
    [frame] = levels.frames
    spec, channels = frame.spec, levels.channels(frame.spec)
    pixel_bytes = channels * levels.dtype.itemsize

    def lines(block: Array) -> Array:
        pixels = levels.pixels(block, spec).astype(levels.dtype.newbyteorder(">"), copy=False)
        if levels.bits == 1:
            return _unfiltered(pixels, 1)
        return _filtered(pixels.reshape(len(pixels), -1).view(np.uint8), pixel_bytes, spec.look == "two-level")

    lead = _header(spec, levels.bits, _COLOUR_TYPES[channels]) + meta_chunks(grid, spec.colours, output)
    _write_pixels(frame, lead, lines, spec.cols * pixel_bytes, output)
    levels.report()


def _header(spec: Spec, bits: int, colour_type: int) -> bytes:
    return SIGNATURE + chunk(b"IHDR", struct.pack(">IIBB3x", spec.cols, spec.rows, bits, colour_type))


def _palette_chunks(palette: Palette) -> bytes:
    table = palette.table[: palette.listed]
    alpha = table[:, 3:].tobytes()
    return chunk(b"PLTE", table[:, :3].tobytes()) + (chunk(b"tRNS", alpha.rstrip(b"\xff") or b"\xff") if alpha else b"")


def _write_pixels(
    frame: Frame, lead: bytes, lines_of: Callable[[Array], Array], row_bytes: int, output: Output
) -> None:
    """`lead` is held back until the first strip is ready, so that an early failure sends nothing down a pipe."""

    def encode(block: Array, start: int) -> tuple[bytes, int, int]:
        lines = lines_of(block)
        return chunk(b"IDAT", _deflated(lines, output.settings.compression)), isal_zlib.adler32(lines.data), lines.size

    lead += STREAM_START
    checksum = 1
    slight = frame.slight and not output.settings.compression  # zlib's own levels are slow enough to share out
    frame = frame._replace(row_cost=max(frame.row_cost, _FILTER_ROOM * row_bytes), slight=slight)
    height = max(strip_height(frame), min(_SMALLEST_PIECE // row_bytes, 4 * strip_height(frame)))
    for piece, adler, length in map_strips(frame, encode, height):
        output.file.writelines((lead, piece))
        lead, checksum = b"", joined_adler(checksum, adler, length)
    output.file.write(ending(checksum))


def _unfiltered(samples: Array, bits: int) -> Array:
    """Differences between indices, or between bytes of several pixels, would only be noise."""
    rows = samples[..., 0].astype(np.uint8, copy=False)
    return np.ascontiguousarray(np.insert(rows if bits == 8 else packed_bits(rows, bits), 0, 0, axis=1))


def _filtered(rows: Array, step: int, two_level: bool) -> Array:
    """Paeth's filter or, for black and white, the plain difference from above, which packs as well. The first row must
    not depend on the strip above."""
    lines = np.empty((len(rows), rows.shape[1] + 1), np.uint8)
    lines[:, 0], lines[0, 0] = UP_FILTER if two_level else PAETH_FILTER, SUB_FILTER
    lines[0, 1 : 1 + step] = rows[0, :step]
    np.subtract(rows[0, step:], rows[0, :-step], out=lines[0, 1 + step :])
    from_above = rows.shape[1] if two_level else step
    np.subtract(rows[1:, :from_above], rows[:-1, :from_above], out=lines[1:, 1 : 1 + from_above])
    if not two_level:
        predicted = _paeth(rows[1:, :-step], rows[:-1, step:], rows[:-1, :-step])
        np.subtract(rows[1:, step:], predicted, out=lines[1:, 1 + step :])
    return lines


def _paeth(left: Array, above: Array, corner: Array) -> Array:
    """The specification's choice, rearranged to stay within bytes. Split the range between the left and the upper
    neighbour in thirds: a corner in the middle one is itself the prediction, and otherwise the far end is."""
    low, high = np.minimum(left, above), np.maximum(left, above)
    third = high - low
    third //= 3
    highs, corners = (corner <= low + third).view(np.uint8), (corner < high - third).view(np.uint8)
    highs *= high
    corners *= corner
    return np.maximum(np.maximum(low, highs, out=low), corners, out=low)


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
