"""Which of a picture's metadata goes into a result."""

from __future__ import annotations

from typing import Any

from poolconv.formats.decoding import decoding
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec
from poolconv.settings import Settings

# Tags of the main directory that describe the photograph, not the layout of its pixels. The rest can be stale or, as
# with XMP, repeat the GPS position.
DESCRIPTIVE_TAGS = (270, 271, 272, 305, 306, 315, 33432)
_EXIF_DIRECTORY = 0x8769
# The maker's notes can hold the position too. The others are a pointer and the picture's old size.
_DROPPED_TAGS = (0x927C, 0x8825, 0xA005, 0xA002, 0xA003)


def profile_for(spec: Spec) -> bytes | None:
    """The ICC profile, if it is one for these channels."""
    space = {1: b"GRAY", 3: b"RGB "}.get(spec.colours)
    return spec.icc if spec.icc and spec.icc[16:20] == space else None


def kept_exif(grid: Grid, settings: Settings) -> Any:
    """The EXIF that may be copied, as Pillow's mapping, or None."""
    if not (settings.keep_metadata and grid.meta.exif):
        return None
    from PIL import Image

    given, kept = Image.Exif(), Image.Exif()
    with decoding("EXIF part of the"):
        given.load(grid.meta.exif)
        kept.update({tag: given[tag] for tag in DESCRIPTIVE_TAGS if tag in given})
        if details := {tag: value for tag, value in given.get_ifd(_EXIF_DIRECTORY).items() if tag not in _DROPPED_TAGS}:
            kept[_EXIF_DIRECTORY] = details
        kept.tobytes()
    return kept if len(kept) else None
