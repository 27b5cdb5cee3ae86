"""GIF out, a frame at a time. Pillow picks colours and packs indices. Its own writer would change the colours of a
frame with alpha even where there are few, and break the file at a frame that is all clear."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from PIL import GifImagePlugin, Image

from poolconv.deferred import Array, np
from poolconv.formats.gif.read import GREYS, HAS_TABLE, LOOPS
from poolconv.formats.picture.delays import delays_in_ticks
from poolconv.formats.picture.levels import Levels, check_colours
from poolconv.formats.picture.palettes import as_shown, storable
from poolconv.formats.saving import Output
from poolconv.model.grid import Grid
from poolconv.runtime.strips import collect

_MOST = 0xFFFF
_KEEP, _CLEAR = 1, 2  # what becomes of a frame before the next
_METHOD = Image.Quantize.MEDIANCUT  # it keeps colours exact where all fit in the table, and the octree does not

Indexed = tuple[Array, bytes, int | None]  # indices, their colours, and the index that is clear


def write(grid: Grid, output: Output) -> None:
    grid.uniform("gif needs them alike")
    grid = as_shown(grid, output)
    spec, animated, plays = grid.spec, len(grid.frames) > 1, grid.meta.timing.plays
    check_colours(spec, "gif")
    delays = delays_in_ticks(grid, 10, _MOST) if animated else [0]
    disposal = _CLEAR if spec.alpha or spec.gaps else _KEEP
    parts, shared = [], b""
    for (indices, colours, clear), delay in zip(_indexed_frames(grid, output), delays, strict=True):
        size = max((len(colours) // 3 - 1).bit_length(), 1)
        table, flags = colours.ljust(3 << size, b"\0"), HAS_TABLE | size - 1
        if not shared:
            shared = table
            parts.append(struct.pack("<6sHHBBx", b"GIF89a", spec.cols, spec.rows, flags | 0x70, clear or 0) + table)
            if animated and plays != 1:  # a GIF counts the plays after the first
                parts.append(b"!\xff\x0b" + LOOPS + struct.pack("<Hx", min(max(plays - 1, 0), _MOST)))
        if animated or clear is not None:
            parts.append(struct.pack("<3sBHBx", b"!\xf9\4", disposal << 2 | (clear is not None), delay, clear or 0))
        own = table != shared
        parts.append(struct.pack("<c4HB", b",", 0, 0, spec.cols, spec.rows, flags if own else 0))
        parts += [table if own else b"", _packed(indices)]
    output.file.writelines([*parts, b";"])


def _packed(indices: Array) -> bytes:
    return b"".join(GifImagePlugin.getdata(Image.fromarray(indices)))[10:]  # less Pillow's own frame header


def _indexed_frames(grid: Grid, output: Output) -> Iterator[Indexed]:
    palette = storable(grid)
    if palette and grid.indices:
        clear = np.flatnonzero(palette.table[:, 3:] < 255).tolist()
        if len(clear) < 2 and not palette.table[clear, 3:].any():  # a GIF has one clear colour at most
            for frame in grid.indices:
                indices = collect(frame)[..., 0].astype(np.uint8, copy=False)
                yield indices, palette.rgb_for(indices), clear[0] if clear else None
            return
    levels = Levels(grid, output)
    for frame in levels.frames:
        pixels = levels.whole_frame(frame)
        if pixels.shape[2] == 1:
            yield pixels[..., 0], GREYS if levels.bits > 1 else GREYS[:3] + GREYS[-3:], None
        else:
            yield _quantised(pixels, output)
    levels.report()


def _quantised(pixels: Array, output: Output) -> Indexed:
    colours = pixels[..., [0, 0, 0]] if pixels.shape[2] == 2 else pixels[..., :3]
    alpha = pixels[..., -1] if pixels.shape[2] in (2, 4) else np.full((1, 1), 255)
    if (alpha % 255).any():
        output.drop("partial transparency", "a gif's pixel is either clear or opaque")
    hidden = alpha < 128
    if not hidden.any():
        image = Image.fromarray(colours).quantize(256, _METHOD)
        return np.asarray(image), bytes(image.getpalette() or ()), None
    if hidden.all():
        return np.zeros(hidden.shape, np.uint8), bytes(3), 0
    image = Image.fromarray(colours[~hidden][None]).quantize(255, _METHOD)
    table = bytes(image.getpalette() or ())[: 3 * 255]
    indices = np.full(hidden.shape, len(table) // 3, np.uint8)
    indices[~hidden] = np.asarray(image)[0]
    return indices, table + bytes(3), len(table) // 3
