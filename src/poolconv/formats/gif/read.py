"""GIF in. Pillow unpacks each patch. Left to compose them too, it would miss transparency that begins after the first
frame, and take a file that is cut between frames for a shorter animation."""

from __future__ import annotations

import io
import struct
from functools import cache, partial
from typing import BinaryIO

from PIL import GifImagePlugin

from poolconv.deferred import Array, np
from poolconv.formats.decoding import cut_short, decoding
from poolconv.formats.picture.animation import Box, Disposal, Patch, animation_grid
from poolconv.formats.picture.frames import picture_spec
from poolconv.formats.picture.palettes import coloured, filled_palette, grey_table
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, Palette, Timing
from poolconv.model.spec import check_cells
from poolconv.settings import Settings

_CONTROL, _APPLICATION = 0xF9, 0xFF
HAS_TABLE, _INTERLACED = 0x80, 0x40
LOOPS = b"NETSCAPE2.0\3\1"  # the number of repeats follows
_DISPOSALS: dict[int, Disposal] = {2: "clear", 3: "restore"}
GREYS = grey_table().tobytes()


def read(file: BinaryIO, settings: Settings) -> Grid:
    data = file.read()
    try:
        cols, rows = struct.unpack_from("<HH", data, 6)
        check_cells(rows * cols, settings.max_cells, "it")
        patches, timing = _parse(data)
    except (IndexError, struct.error):
        raise cut_short("GIF") from None
    if not patches:
        raise cut_short("GIF")
    rows, cols = max(rows, *(each.box.bottom for each in patches)), max(cols, *(each.box.right for each in patches))
    check_cells(rows * cols, settings.max_cells, "it")
    spec = picture_spec((rows, cols, 3), np.uint8)
    grid = animation_grid(patches, spec, Meta(timing=timing), settings)
    palette = grid.meta.palette
    if (
        len(patches) == 1
        and grid.indices
        and palette
        and GREYS.startswith(palette.table[: palette.listed, :3].tobytes())
    ):
        return Grid([coloured(grid.indices[0], np.ascontiguousarray(palette.table[:, 2:]))])  # a grey picture
    return grid


def _parse(data: bytes) -> tuple[list[Patch], Timing]:
    def table_at(position: int, flags: int) -> bytes:
        return data[position : position + (3 << (flags & 7) + 1)] if flags & HAS_TABLE else b""

    def after_blocks(position: int) -> int:
        while data[position]:
            position += data[position] + 1
        return position + 1

    palette = cache(_palette)
    shared = table_at(13, data[10])
    patches, delays, plays, position = [], [], 1, 13 + len(shared)
    control = delay = clear = 0
    while (block := data[position]) != ord(";"):
        if block == ord("!"):
            if data[position + 1] == _CONTROL:
                control, delay, clear = struct.unpack_from("<BHB", data, position + 3)
            elif data[position + 1] == _APPLICATION and data.startswith(LOOPS, position + 3):
                (repeats,) = struct.unpack_from("<H", data, position + 16)
                plays = repeats and repeats + 1
            position = after_blocks(position + 2)
        elif block == ord(","):
            left, top, cols, rows, flags = struct.unpack_from("<4HB", data, position + 1)
            own = table_at(position + 10, flags)
            start = position + 10 + len(own)
            position = after_blocks(start + 1)
            decode = partial(_indices, memoryview(data)[start:position], rows, cols, flags & _INTERLACED)
            colours = palette(own or shared or GREYS, clear if control & 1 else None)
            disposal = _DISPOSALS.get(control >> 2 & 7, "keep")
            patches.append(Patch(Box(top, left, top + rows, left + cols), decode, colours, True, disposal))
            delays.append(10 * delay)
            control = delay = 0
        else:
            position += 1
    return patches, Timing(delays, plays)


def _palette(colours: bytes, clear: int | None) -> Palette:
    palette = filled_palette(np.frombuffer(colours, np.uint8).reshape(-1, 3), 8)
    if clear is None:
        return palette
    table = np.insert(palette.table, 3, 255, axis=1)
    table[clear, 3] = 0
    return Palette(table, max(len(colours) // 3, clear + 1))


def _indices(packed: memoryview, rows: int, cols: int, interlaced: int) -> Array:
    """From a GIF of this patch alone, which has no table."""
    if not rows or not cols:
        return np.empty((rows, cols, 1), np.uint8)
    head = struct.pack("<6sHH3xc4HB", b"GIF89a", cols, rows, b",", 0, 0, cols, rows, interlaced)
    with decoding("GIF"):
        return np.asarray(GifImagePlugin.GifImageFile(io.BytesIO(head + packed + b";")))[..., None]
