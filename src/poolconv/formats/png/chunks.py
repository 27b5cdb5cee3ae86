"""The PNG container."""

from __future__ import annotations

import struct

from isal import isal_zlib

from poolconv.errors import DataError
from poolconv.formats.decoding import cut_short
from poolconv.records import NamedTuple

SIGNATURE = b"\x89PNG\r\n\x1a\n"
SUB_FILTER, UP_FILTER, PAETH_FILTER = 1, 2, 4
ZLIB_HEADER = b"\x78\x01"
_EMPTY_LAST_BLOCK = b"\x03\x00"
_ADLER_BASE = 65521
_USED = set(b"IHDR PLTE tRNS IDAT iCCP gAMA cHRM cICP sRGB pHYs eXIf acTL fcTL fdAT".split())


def chunk(kind: bytes, body: bytes | memoryview) -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(body)), kind, body, struct.pack(">I", checksum)])


END = chunk(b"IEND", b"")
STREAM_START = chunk(b"IDAT", ZLIB_HEADER)


def stream_end(checksum: int) -> bytes:
    """What follows pixels that were compressed in pieces, each flushed to a byte boundary."""
    return _EMPTY_LAST_BLOCK + checksum.to_bytes(4)


def ending(checksum: int) -> bytes:
    return chunk(b"IDAT", stream_end(checksum)) + END


def joined_adler(first: int, second: int, second_length: int) -> int:
    """The checksum of two pieces, from that of each."""
    total = (first & 0xFFFF) + (second & 0xFFFF) - 1
    running = (first >> 16) + (second >> 16) + second_length * ((first & 0xFFFF) - 1)
    return running % _ADLER_BASE << 16 | total % _ADLER_BASE


class Chunk(NamedTuple):
    kind: bytes
    stored: memoryview  # its kind, body and checksum

    def body(self) -> memoryview:
        if isal_zlib.crc32(self.stored[:-4]) != int.from_bytes(self.stored[-4:]):
            raise DataError(
                f"the PNG file is damaged (its {self.kind.decode()} chunk has a wrong checksum)",
                "copy or export it again",
            )
        return self.stored[4:-4]


def chunks_of(data: memoryview) -> list[Chunk]:
    """Those that poolconv acts on."""
    chunks: list[Chunk] = []
    position, kind = len(SIGNATURE), b""
    while kind != b"IEND":
        length, kind = struct.unpack(">I4s", bytes(data[position : position + 8]).ljust(8))
        end = position + 12 + length
        if end > len(data):
            raise cut_short("PNG")
        if kind in _USED:
            chunks.append(Chunk(kind, data[position + 4 : end]))
        position = end
    return chunks
