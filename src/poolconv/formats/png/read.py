"""PNG in. libpng expands palettes, tRNS and small depths, and leaves gamma and background alone."""

from __future__ import annotations

import struct
from contextlib import suppress
from typing import BinaryIO

import imagecodecs
from isal import isal_zlib

from poolconv.deferred import Array
from poolconv.errors import DataError
from poolconv.formats.decoding import decoding
from poolconv.formats.picture.frames import exif_orientation, picture_spec, upright
from poolconv.formats.png import bands
from poolconv.formats.png.chunks import chunks_of
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta
from poolconv.model.spec import check_cells
from poolconv.settings import Settings

_PALETTE = 3
_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # by colour type
_LARGEST_PROFILE = 1 << 24


def read(file: BinaryIO, settings: Settings) -> Grid:
    data = file.read()
    if len(data) >= 24:
        cols, rows = struct.unpack_from(">II", data, 16)
        check_cells(rows * cols, settings.max_cells, "it")
    chunks = chunks_of(data)
    with decoding("PNG"):
        cols, rows, bits, colour_type, interlaced = struct.unpack_from(">IIBBxxB", chunks[b"IHDR"][0])
        channels = _CHANNELS[colour_type] + (b"tRNS" in chunks and colour_type < 4)
        if b"acTL" in chunks and struct.unpack_from(">I", chunks[b"acTL"][0])[0] > 1:
            if bits == 16:
                raise DataError("it is an animated PNG of 16 bits, which poolconv cannot read at full depth")
            from poolconv.formats import pillow_read

            file.seek(0)
            return pillow_read.read(file, settings)
    exif = bytes(chunks[b"eXIf"][0]) if b"eXIf" in chunks else None
    icc = _profile(bytes(chunks[b"iCCP"][0])) if b"iCCP" in chunks else None
    spec = picture_spec((rows, cols, channels), "uint16" if bits == 16 else "uint8", alpha=channels in (2, 4), icc=icc)

    def load() -> Array:
        if bits >= 8 and colour_type != _PALETTE and b"tRNS" not in chunks and not interlaced:
            with decoding("PNG"):
                return bands.decode(bytes(chunks[b"IHDR"][0]), chunks[b"IDAT"], spec)
        with decoding("PNG", "imagecodecs"):
            return imagecodecs.png_decode(data).reshape(spec.shape)

    return Grid([upright(spec, load, exif_orientation(exif))], Meta(exif=exif))


def _profile(chunk: bytes) -> bytes | None:
    with suppress(DataError), decoding("PNG"):
        return isal_zlib.decompressobj().decompress(chunk.partition(b"\0")[2][1:], _LARGEST_PROFILE)
    return None  # the pixels are sound without it
