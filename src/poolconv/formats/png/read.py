"""PNG in, still or animated. libpng expands tRNS and small depths, and leaves gamma and background alone."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import BinaryIO

import imagecodecs

from poolconv.deferred import Array, np
from poolconv.errors import DataError, counted
from poolconv.formats.decoding import byte_reader, decoding, size_of
from poolconv.formats.picture.exif import exif_orientation
from poolconv.formats.picture.frames import picture_spec, upright
from poolconv.formats.picture.palettes import filled_palette, index_spec, palette_grid
from poolconv.formats.png import bands
from poolconv.formats.png.chunks import END, SIGNATURE, Chunk, chunk, chunks_of
from poolconv.formats.png.tags import read_meta
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, Palette, Timing
from poolconv.model.spec import Spec, check_cells
from poolconv.records import NamedTuple
from poolconv.settings import Settings

_GREY, _RGB, _PALETTE = 0, 2, 3
_PIXELS = (b"IDAT", b"fdAT")
_CHANNELS = {_GREY: 1, _RGB: 3, _PALETTE: 1, 4: 2, 6: 4}  # by colour type


class _Coding(NamedTuple):
    """How the pixels of the picture, or of each of its frames, are stored."""

    bits: int
    colour_type: int
    methods: bytes  # of compression, filtering and interlacing
    clear: bytes  # the one colour that is transparent

    def spec(self, rows: int, cols: int) -> Spec:
        channels = _CHANNELS[self.colour_type] + bool(self.clear)
        return picture_spec((rows, cols, channels), "uint16" if self.bits == 16 else "uint8", alpha=channels in (2, 4))

    def decode(self, rows: int, cols: int, chunks: Sequence[Chunk]) -> Array:
        """Indices are decoded as if they were greys."""
        stream = [each.body()[4:] if each.kind == b"fdAT" else each.body() for each in chunks]  # less their numbers
        indexed, spec = self.colour_type == _PALETTE, self.spec(rows, cols)
        header = struct.pack(">IIBB", cols, rows, self.bits, _GREY if indexed else self.colour_type) + self.methods
        if self.bits >= 8 and not self.clear and not any(self.methods) and spec.cells >= bands.WORTH_IT:
            with decoding("PNG"):
                return bands.decode(header, stream, spec)
        parts = [SIGNATURE, chunk(b"IHDR", header), chunk(b"tRNS", self.clear) if self.clear else b""]
        if spec.cells < bands.WORTH_IT:
            stream = [bands.uncompressed(b"".join(stream), 4 * spec.rows * spec.row_bytes)]
        parts += [*(chunk(b"IDAT", body) for body in stream), END]
        with decoding("PNG", "imagecodecs"):
            values = imagecodecs.png_decode(b"".join(parts)).reshape(spec.shape)
        return values >> 8 - self.bits if indexed else values


def read(file: BinaryIO, settings: Settings) -> Grid:
    data = byte_reader(file, "PNG")(0, size_of(file)).data  # into NumPy's huge pages, which fill faster
    if len(data) >= 24:
        cols, rows = struct.unpack_from(">II", data, 16)
        check_cells(rows * cols, settings.max_cells, "it")
    chunks = chunks_of(data)
    bodies = {each.kind: bytes(each.body()) for each in reversed(chunks) if each.kind not in _PIXELS}
    with decoding("PNG"):
        coding, spec, meta = _described(*bodies.items())
        palette = _palette(bodies, coding.bits) if coding.colour_type == _PALETTE else None
        if b"acTL" in bodies:
            return _animation(chunks, bodies[b"acTL"], coding, palette, spec, meta, settings)
    load = partial(coding.decode, spec.rows, spec.cols, [each for each in chunks if each.kind == b"IDAT"])
    stored = index_spec(spec.shape, coding.bits, spec.icc) if palette else spec
    frames = [upright(stored, load, exif_orientation(meta.exif))]
    return palette_grid(frames, palette, meta, settings) if palette else Grid(frames, meta)


@lru_cache(1)  # the files in a folder mostly differ in their pixels alone
def _described(*chunks: tuple[bytes, bytes]) -> tuple[_Coding, Spec, Meta]:
    """From the kind and body of each chunk that holds no pixels."""
    bodies = dict(chunks)
    cols, rows, bits, colour_type, methods = struct.unpack(">IIBB3s", bodies[b"IHDR"])
    if bits not in (8, 16) and not (bits in (1, 2, 4) and colour_type in (_GREY, _PALETTE)):
        raise ValueError(f"its samples have {bits} bits")
    clear = bodies.get(b"tRNS", b"") if colour_type in (_GREY, _RGB) else b""
    coding = _Coding(bits, colour_type, methods, clear)
    meta, icc = read_meta(bodies)
    return coding, coding.spec(rows, cols)._replace(icc=icc), meta.with_origin(one_bit=bits == 1)


def _palette(bodies: dict[bytes, bytes], bits: int) -> Palette:
    if bits > 8 or not bodies.get(b"PLTE"):
        raise ValueError("its colour table is missing")
    table = np.frombuffer(bodies[b"PLTE"], np.uint8).reshape(-1, 3)
    if b"tRNS" in bodies:
        alpha = bodies[b"tRNS"][: len(table)].ljust(len(table), b"\xff")
        table = np.column_stack([table, np.frombuffer(alpha, np.uint8)])
    return filled_palette(table, bits)


def _animation(
    chunks: list[Chunk],
    control: bytes,
    coding: _Coding,
    palette: Palette | None,
    spec: Spec,
    meta: Meta,
    settings: Settings,
) -> Grid:
    """Pixels that come before the first frame's control are a stand-in for viewers that cannot animate."""
    from poolconv.formats.picture.animation import Box, Patch, animation_grid

    declared, plays = struct.unpack(">II", control)
    patches: list[Patch] = []
    delays, whole = [], Box(0, 0, spec.rows, spec.cols)
    stream: list[Chunk] = []
    for each in chunks:
        if each.kind == b"fcTL":
            cols, rows, left, top, ticks, per_second, disposal, over = struct.unpack(">4x4I2H2B", each.body())
            box, stream = Box(top, left, top + rows, left + cols), []
            if not whole.covers(box):
                raise ValueError(f"frame {len(patches) + 1} lies outside the picture")
            decode = partial(coding.decode, rows, cols, stream)
            patches.append(Patch(box, decode, palette, bool(over), ("keep", "clear", "restore")[disposal]))
            delays.append(1000 * ticks / (per_second or 100))
        elif each.kind in _PIXELS:
            stream.append(each)
    if declared != len(patches) or not patches:
        raise DataError(
            f"the PNG file declares {counted(declared, 'frame')}, but holds {len(patches):,}",
            "it may be truncated; copy or export it again",
        )
    spec = spec._replace(channels=palette.table.shape[1], alpha=palette.table.shape[1] == 4) if palette else spec
    return animation_grid(patches, spec, meta._replace(timing=Timing(delays, plays)), settings)
