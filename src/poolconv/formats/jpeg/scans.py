"""A JPEG stream's segments, and decoding that notices damage.

libjpeg paints over what it cannot decode, and warns. Only simplejpeg passes a warning on, and only the first, so
whatever is harmless has to be taken out of the stream before the rest can be heard.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator

from poolconv.deferred import Array
from poolconv.formats.decoding import cut_short
from poolconv.formats.jpeg.ahead import Size, decode

START, END = b"\xff\xd8", b"\xff\xd9"
SCAN, APP0, ADOBE = 0xDA, 0xE0, 0xEE
FRAME_MARKERS = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL = (0xC0, 0xC1, 0xC9)
_LOST_PIXELS = "(?i)premature end|bad huffman|bad arithmetic|instead of RST"
_LEFT_OVER = r"(\d+) extraneous bytes before marker 0x(\w\w)"

Segment = tuple[int, int, int]  # its marker, and where its body starts and ends


def segments(data: bytes, position: int = 2) -> Iterator[Segment]:
    """Those up to the next scan's header, or to the end marker."""
    marker = 0
    while marker != SCAN:
        position = data.find(b"\xff", position)
        if data.startswith(END, position) and position > 0:
            return
        if position < 0 or position + 4 > len(data):
            raise cut_short("JPEG")
        marker, length = struct.unpack_from(">BH", data, position + 1)
        if marker in (0x00, 0xFF):
            position += 1
        else:
            yield marker, position + 4, position + 2 + length
            position += 2 + length


def checked_pixels(data: bytes, colours: str, findings: list[str] | None = None, size: Size = (0, 0)) -> Array | None:
    """None for a stream that is left to another decoder: one of 12 bits, with rare subsampling, or with bytes to
    spare. What may be either harmless or damage goes into `findings`, or without those is an error.
    A `size` in rows and columns must be one that libjpeg can shrink to."""
    pixels, warning = _decoded(data, colours, size)
    if warning:
        data = _tidied(data)
        pixels, warning = _decoded(data, colours, size)
    if (spare := re.search(_LEFT_OVER, warning)) and spare[2] != "d9":
        pixels, later = _decoded(_tidied(data, unpad=True), colours, size, damage=warning)
        if (spare := re.search(_LEFT_OVER, later)) and spare[2] != "d9":
            raise ValueError(warning)
        warning = later
    if spare:
        tail = data[: -len(END)].rstrip(b"\xff")[-int(spare[1]) :]
        if len(set(tail)) == 1 and (tail[0] == 0 or len(tail) >= 8):
            return None
        warning = f"{spare[1]} extraneous bytes after its last pixel: a camera's padding, or a sign of damaged pixels"
    elif "Inconsistent progression" not in warning:
        return pixels
    if findings is None:
        raise ValueError(warning)
    findings[:] = [f"the JPEG decoder found {warning}"]
    return None


def _decoded(data: bytes, colours: str, size: Size, damage: str = "") -> tuple[Array | None, str]:
    try:
        return decode(data, colours, size), ""
    except ValueError as error:
        if re.search(_LOST_PIXELS, str(error)):
            raise ValueError(damage or error) from None
        return None, str(error)


def _tidied(data: bytes, unpad: bool = False) -> bytes:
    """The stream without stray bytes between its segments, and with usual values in the fields that libjpeg warns of
    and then ignores. `unpad` also removes the zeros that some cameras put before markers within the scans."""
    parts, position, sequential, components = [START], 2, False, 0
    while True:
        marker = 0
        for marker, start, end in segments(data, position):
            part = bytearray(data[start - 4 : end])
            if marker in FRAME_MARKERS:
                sequential, components = marker in _SEQUENTIAL, part[9]
            elif marker == SCAN and sequential:
                part[-3:] = b"\0\x3f\0"  # all coefficients, at once
            elif marker == APP0 and part[4:9] == b"JFIF\0":
                part[9] = 1  # the major version
            elif marker > APP0 and marker != ADOBE:
                continue
            parts.append(bytes(part))
        if marker != SCAN:
            return b"".join([*(_known_transform(part, components) for part in parts), END])
        after = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]").search(data, end)
        if not after:
            raise cut_short("JPEG")
        position = after.start()
        scan = data[end:position]
        if unpad:
            scan = _unpadded(scan, last=data.startswith(END, position))
        parts.append(scan)


def _known_transform(part: bytes, components: int) -> bytes:
    """Adobe's segment says whether the colours are coded as luma and chroma; libjpeg takes any odd value for yes."""
    if part[:2] == bytes([0xFF, ADOBE]) and part[4:9] == b"Adobe" and part[15:16] not in (b"", b"\0"):
        return part[:15] + (b"\2" if components == 4 else b"\1") + part[16:]
    return part


def _unpadded(scan: bytes, last: bool) -> bytes:
    pieces = re.split(rb"(\xff[\xd0-\xd7])", scan)
    for index in range(0, len(pieces) - last, 2):
        kept = len(pieces[index].rstrip(b"\0"))
        pieces[index] = pieces[index][: kept + (pieces[index][kept - 1 : kept] == b"\xff")]  # FF 00 stands for FF
    return b"".join(pieces)
