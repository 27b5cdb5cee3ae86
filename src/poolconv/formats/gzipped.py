"""gzip around another format."""

from __future__ import annotations

import io
from typing import Any, BinaryIO

from poolconv.errors import DataError
from poolconv.formats.decoding import decoding

SIGNATURE = b"\x1f\x8b"
_BYTES_A_CELL = 64  # more than any number needs, with its padding
_ROOM_FOR_HEADERS = 1 << 20


class Unpacked(io.RawIOBase):
    """A gzip stream's content. A small file can unpack to any size, so the limit on cells bounds all of it."""

    def __init__(self, file: BinaryIO, max_cells: int) -> None:
        from zlib_ng import gzip_ng

        self.content = gzip_ng.open(file, "rb")
        self.limit = _BYTES_A_CELL * max_cells + _ROOM_FOR_HEADERS
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with decoding("gzip"):
            count = self.content.readinto(buffer)
        self.count += count
        if self.count > self.limit:
            raise DataError(f"it unpacks to over {self.limit:,} bytes", "raise --max-cells if memory allows")
        return count


def packing(file: BinaryIO, level: int | None) -> Any:
    """Without a name or a time in the header, so that the same result gives the same bytes."""
    from zlib_ng import gzip_ng

    return gzip_ng.GzipFile("", "wb", 2 if level is None else level, file, mtime=0)
