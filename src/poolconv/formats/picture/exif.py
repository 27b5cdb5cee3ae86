"""EXIF: the little that reading a picture needs, and what may go into a result."""

from __future__ import annotations

import struct
from contextlib import suppress
from typing import Any

from poolconv.formats.decoding import decoding
from poolconv.model.grid import Grid
from poolconv.model.metadata import PixelSize
from poolconv.settings import Settings

EXIF_PREFIX = b"Exif\0\0"  # in a JPEG, and as Pillow gives it
ORIENTATION_TAG = 274
RESOLUTION_TAGS = (282, 283, 296)  # across, down and their unit
RESOLUTION_UNITS = {1: "", 2: "inch", 3: "cm"}
_LONG, _RATIONAL = 4, 5
# Tags of the main directory that describe the photograph, not the layout of its pixels. The rest can be stale or, as
# with XMP, repeat the GPS position.
DESCRIPTIVE_TAGS = (270, 271, 272, 305, 306, 315, 33432)
_EXIF_DIRECTORY = 0x8769
# The maker's notes can hold the position too. The others are a pointer and the picture's old size.
_DROPPED_TAGS = (0x927C, 0x8825, 0xA005, 0xA002, 0xA003)


class _Text(str):
    """Pillow reads text as Latin-1 and writes it as ASCII, with ? for the rest. This gives the bytes back."""

    def encode(self, encoding: str = "", errors: str = "") -> bytes:
        return str.encode(self, "latin-1", "replace")


def _numbers(exif: bytes | None) -> dict[int, float]:
    """The main directory's numbers. Importing Pillow for them would take a tenth of a photograph's whole job."""
    numbers: dict[int, float] = {}
    if not exif:
        return numbers
    order = "<" if exif[:2] == b"II" else ">"
    with suppress(struct.error):  # viewers, too, show a picture with broken EXIF as it is stored
        (start,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, start)
        for position in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, position)
            (value,) = struct.unpack_from(order + ("I" if kind in (_LONG, _RATIONAL) else "H"), exif, position + 8)
            if kind == _RATIONAL:
                above, below = struct.unpack_from(order + "II", exif, value) if value + 8 <= len(exif) else (0, 0)
                value = below and above / below
            numbers.setdefault(tag, value)
    return numbers


def exif_orientation(exif: bytes | None) -> int:
    return int(_numbers(exif).get(ORIENTATION_TAG, 1))


def exif_density(exif: bytes | None) -> PixelSize | None:
    numbers = _numbers(exif)
    across, down, unit = (numbers.get(tag, default) for tag, default in zip(RESOLUTION_TAGS, (0, 0, 2), strict=True))
    return PixelSize.of_density(across, down, RESOLUTION_UNITS.get(int(unit), ""))


def kept_exif(grid: Grid, settings: Settings) -> Any:
    """The EXIF that may be copied, as Pillow's mapping, or None."""
    if not (settings.keep_metadata and grid.meta.exif):
        return None
    from PIL import Image

    given, kept = Image.Exif(), Image.Exif()
    with decoding("EXIF part of the"):
        given.load(grid.meta.exif)
        kept.update(_verbatim({tag: given[tag] for tag in DESCRIPTIVE_TAGS if tag in given}))
        if details := {tag: value for tag, value in given.get_ifd(_EXIF_DIRECTORY).items() if tag not in _DROPPED_TAGS}:
            kept[_EXIF_DIRECTORY] = _verbatim(details)
        kept.tobytes()
    return kept if len(kept) else None


def exif_of_texts(texts: dict[int, str]) -> bytes | None:
    from PIL import Image

    exif = Image.Exif()
    exif.update(_verbatim({tag: text.encode().decode("latin-1") for tag, text in texts.items()}))
    return exif.tobytes().removeprefix(EXIF_PREFIX) if texts else None


def _verbatim(tags: dict[int, Any]) -> dict[int, Any]:
    return {tag: _Text(value) if isinstance(value, str) else value for tag, value in tags.items()}
