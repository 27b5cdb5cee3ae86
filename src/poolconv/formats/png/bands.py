"""Leaving libpng only the row filters to undo, since ISA-L inflates twice as fast.

A band of rows needs only the row above it for that, or nothing if its first row is filtered along itself. So a large
picture is cut into bands, and each goes to libpng on some thread as an uncompressed PNG of its own.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from threading import Event

import imagecodecs
from isal import isal_zlib

from poolconv.deferred import Array, np
from poolconv.formats.png.chunks import (
    SIGNATURE,
    STREAM_START,
    SUB_FILTER,
    ZLIB_HEADER,
    chunk,
    ending,
    joined_adler,
    stream_end,
)
from poolconv.model.spec import Spec
from poolconv.runtime.threads import in_order

_BAND_BYTES = 1 << 20
WORTH_IT = 1 << 16  # cells
_FEED_BYTES = 1 << 16
_LONGEST_BLOCK = 0xFFFF


def decode(header: bytes, stream: Sequence[memoryview], spec: Spec) -> Array:
    """For pictures that are not interlaced and whose samples are whole bytes."""
    values = np.empty(spec.shape, spec.dtype)
    line = 1 + values[0].nbytes
    done: dict[int, Event] = {}  # by the row after a band's last

    def bands() -> Iterator[tuple[int, bytes]]:
        top = 0
        for band in _bands(_inflated(stream, spec.rows * line), line):
            done[top + len(band) // line] = Event()
            yield top, band
            top += len(band) // line

    def unfilter(item: tuple[int, bytes]) -> None:
        top, band = item
        bottom = top + len(band) // line
        first = top - (top > 0 and band[0] > SUB_FILTER)
        try:
            # All that can be is done before waiting for the row above: zeros stand in for it, and pages are touched.
            head = SIGNATURE + chunk(b"IHDR", header[:4] + struct.pack(">I", bottom - first) + header[8:])
            head += STREAM_START
            lead = _stored(bytes(line * (top - first)))
            picture = bytearray().join([head, lead, _stored(band), ending(0)])
            checksum = isal_zlib.adler32(band)
            values[top:bottom].reshape(-1)[::1024] = 0
            if first < top:
                done[top].wait()
                above = b"\0" + values[first].astype(spec.dtype.newbyteorder(">")).tobytes()
                picture[len(head) : len(head) + len(lead)] = _stored(above)
                checksum = joined_adler(isal_zlib.adler32(above), checksum, len(band))
            picture[-len(ending(0)) :] = ending(checksum)
            imagecodecs.png_decode(
                picture, out=values[first:bottom] if spec.channels > 1 else values[first:bottom, :, 0]
            )
        finally:
            done[bottom].set()

    for _ in in_order(unfilter, bands(), values.nbytes // _BAND_BYTES):
        pass
    return values


def uncompressed(stream: bytes, most: int) -> memoryview:
    """A small picture's whole zlib stream. One that is damaged, or holds over `most` bytes, is left to libpng."""
    inflater = isal_zlib.decompressobj()
    with suppress(isal_zlib.error):  # type: ignore[arg-type]
        lines = inflater.decompress(stream, most)
        if inflater.eof:
            stream = b"".join([ZLIB_HEADER, *_blocks(lines), stream_end(isal_zlib.adler32(lines))])
    return memoryview(stream)


def _blocks(lines: bytes) -> Iterator[bytes | memoryview]:
    """Deflate's stored blocks, each after its length."""
    for start in range(0, len(lines), _LONGEST_BLOCK):
        block = memoryview(lines)[start : start + _LONGEST_BLOCK]
        yield struct.pack("<xHH", len(block), _LONGEST_BLOCK - len(block))
        yield block


def _stored(lines: bytes) -> bytes:
    return chunk(b"IDAT", b"".join(_blocks(lines)))


def _inflated(stream: Sequence[memoryview], size: int) -> Iterator[bytes]:
    inflater = isal_zlib.decompressobj()
    for body in stream:
        for start in range(0, len(body), _FEED_BYTES):
            rest: bytes | memoryview = body[start : start + _FEED_BYTES]
            while not inflater.eof and (piece := inflater.decompress(rest, _BAND_BYTES)):
                size -= len(piece)
                if size < 0:
                    raise ValueError("it has more pixels than its header gives")
                rest = inflater.unconsumed_tail
                yield piece
    if size or not inflater.eof:
        raise ValueError("its pixels end early")


def _bands(pieces: Iterator[bytes], line: int) -> Iterator[bytes]:
    """Runs of whole rows, ending where possible before a row that needs no other."""
    pending = bytearray()
    for piece in pieces:
        pending += piece
        if len(pending) >= max(_BAND_BYTES, 2 * line):
            filters = pending[::line]
            free = max(filters.rfind(kind) for kind in range(SUB_FILTER + 1))
            end = (free if free > 0 else len(pending) // line) * line
            yield bytes(memoryview(pending)[:end])
            del pending[:end]
    if pending:
        yield bytes(pending)
