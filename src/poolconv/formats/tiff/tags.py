"""TIFF's own tags: resolution, primaries, descriptive texts, and the white level that poolconv leaves for itself."""

from __future__ import annotations

import re
from typing import Any

from poolconv.deferred import Array, DType, np
from poolconv.formats.picture.exif import DESCRIPTIVE_TAGS, RESOLUTION_TAGS, RESOLUTION_UNITS, exif_of_texts, kept_exif
from poolconv.formats.saving import Output
from poolconv.model.grid import Grid
from poolconv.model.metadata import SRGB_CHROMATICITIES, Colour, PixelSize, Step
from poolconv.model.spec import LARGEST_WHITE, Spec
from poolconv.value_kinds import show_number

TRANSFER_FUNCTION, _SOFTWARE, _WHITE_POINT, _PRIMARIES = 301, 305, 318, 319
_TEXT_TAGS = DESCRIPTIVE_TAGS[1:]  # a TIFF's description is where ImageJ and OME keep their layout
_SIGNED_BY_US = r"poolconv(?: white=(\d+(?:\.\d+)?(?:e[-+]\d+)?))?(?: (signed|off-scale))?"
_LARGEST_RATIONAL = 2**32 - 1

Tag = tuple[int, str, int, Any, bool]  # as tifffile takes it


def tag(code: int, kind: str, value: Any) -> Tag:
    if kind == "s":
        return code, kind, 0, value.encode() if isinstance(value, str) else value, False
    values = tuple(value) if hasattr(value, "__len__") else (value,)
    return code, kind, len(values), values, False


def read_pixel_size(page: Any) -> PixelSize | None:
    across, down, code = map(page.tags.valueof, RESOLUTION_TAGS)
    unit = RESOLUTION_UNITS.get(2 if code is None else code)
    if not (across and down and all(across) and all(down)) or unit is None:
        return None
    if across == down == (1, 1) and unit != "cm":  # what writers put when they know none
        return None
    return PixelSize(Step(down[1] / down[0], unit), Step(across[1] / across[0], unit))


def resolution(size: PixelSize, units_elsewhere: bool) -> dict[str, Any] | None:
    """tifffile's arguments for a pixel size, if the tags can hold it. They know only inches and centimetres."""
    code = 1 if units_elsewhere or not size.width.unit else 2 if size.width.unit in ("inch", "m") else 3
    unit = RESOLUTION_UNITS[code]
    counts = [step.per(unit) if unit else 1 / step.size for step in (size.width, size.height)]
    if all(count and 1 / _LARGEST_RATIONAL < count < _LARGEST_RATIONAL for count in counts):
        return {"resolution": tuple(counts), "resolutionunit": code}
    return None


def rationals(page: Any, code: int, default: tuple[float, ...]) -> Array:
    pairs = np.array(page.tags.valueof(code, ()), float)
    return pairs[::2] / pairs[1::2] if pairs.size == 2 * len(default) and pairs[1::2].all() else np.array(default)


def read_colour(page: Any, profiled: bool) -> Colour:
    white, primaries = SRGB_CHROMATICITIES[:2], SRGB_CHROMATICITIES[2:]
    points = (*rationals(page, _WHITE_POINT, white).tolist(), *rationals(page, _PRIMARIES, primaries).tolist())
    tagged = Colour(chromaticities=points)
    return tagged if tagged.matters and not profiled else Colour(profiled)


def read_texts(page: Any) -> bytes | None:
    """The descriptive tags, as an EXIF block."""
    texts = {code: page.tags.valueof(code) for code in _TEXT_TAGS}
    return exif_of_texts({code: text for code, text in texts.items() if isinstance(text, str)})


def text_tags(grid: Grid, output: Output) -> list[Tag]:
    exif = kept_exif(grid, output.settings) or {}
    return [tag(code, "s", exif[code]) for code in _TEXT_TAGS if isinstance(exif.get(code), str) and code != _SOFTWARE]


def signature(spec: Spec, dtype: DType) -> str:
    """The Software tag. It adds what the type does not say about the values' scale."""
    words = ["poolconv"]
    if spec.white and (
        dtype.kind == "f" or (dtype.kind == "u" and dtype == spec.depth and _is_short_of_type(spec, dtype))
    ):
        words.append(f"white={show_number(spec.white)}")
    if spec.look in ("signed", "off-scale"):
        words.append(spec.look)
    return " ".join(words)


def _is_short_of_type(spec: Spec, dtype: DType) -> bool:
    return spec.bounds is not None and spec.bounds[1] <= spec.full < np.iinfo(dtype).max


def read_signature(page: Any) -> tuple[float | None, Any]:
    """The white level and the look."""
    found = re.fullmatch(_SIGNED_BY_US, str(page.tags.valueof(_SOFTWARE, "")))
    if not found:
        return None, "plain"
    white = float(found[1] or 0)
    return white if 0 < white < LARGEST_WHITE else None, found[2] or "plain"
