"""The PNG container."""

from __future__ import annotations

import struct

from isal import isal_zlib

from poolconv.errors import DataError
from poolconv.formats.decoding import cut_short

SIGNATURE = b"\x89PNG\r\n\x1a\n"
SUB_FILTER, PAETH_FILTER = 1, 4
ZLIB_HEADER = b"\x78\x01"
_EMPTY_LAST_BLOCK = b"\x03\x00"
_ADLER_BASE = 65521


def chunk(kind: bytes, body: bytes) -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(body)), kind, body, struct.pack(">I", checksum)])


def ending(checksum: int) -> bytes:
    """What follows pixels that were compressed in pieces, each flushed to a byte boundary."""
    return chunk(b"IDAT", _EMPTY_LAST_BLOCK + struct.pack(">I", checksum)) + chunk(b"IEND", b"")


def joined_adler(first: int, second: int, second_length: int) -> int:
    """The checksum of two pieces, from that of each."""
    total = (first & 0xFFFF) + (second & 0xFFFF) - 1
    running = (first >> 16) + (second >> 16) + second_length * ((first & 0xFFFF) - 1)
    return running % _ADLER_BASE << 16 | total % _ADLER_BASE


def chunks_of(data: bytes) -> dict[bytes, list[memoryview]]:
    """The bodies of a file's chunks, by kind. The pixels have a checksum of their own."""
    chunks: dict[bytes, list[memoryview]] = {}
    position, view = len(SIGNATURE), memoryview(data)
    while b"IEND" not in chunks:
        if position + 12 > len(data):
            raise cut_short("PNG")
        length, kind = struct.unpack_from(">I4s", data, position)
        body = view[position + 8 : position + 8 + length]
        if kind == b"IHDR" and not data.startswith(chunk(kind, bytes(body)), position):
            raise DataError("the PNG file's header is damaged or truncated", "copy or export it again")
        chunks.setdefault(kind, []).append(body)
        position += length + 12
    return chunks
