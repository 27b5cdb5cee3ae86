"""What a TIFF says about the world: map position, no-data value, pixel size and the facts of a stack."""

from __future__ import annotations

import re
from typing import Any

from poolconv.errors import DataError, excerpt
from poolconv.formats.picture.exif import DESCRIPTIVE_TAGS, kept_exif
from poolconv.formats.saving import Note, Output, placed
from poolconv.model.grid import Grid
from poolconv.model.metadata import Calibration, Meta, NoData, PixelSize, Position, Scale, Stack, Step
from poolconv.model.placement import Geo
from poolconv.settings import Settings
from poolconv.value_kinds import CELL_VALUE

_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION, _GDAL_METADATA, _NODATA = 33550, 33922, 34264, 42112, 42113
_KEYS = 34735
_KEY_TYPES = {_KEYS: "H", 34736: "d", 34737: "s"}
_RASTER_TYPE_KEY, _PIXEL_IS_POINT = 1025, 2
_UNITS = {1: "", 2: "inch", 3: "cm"}
_PER_CENTIMETRE = {
    "nm": 1e7,
    "µm": 1e4,
    "um": 1e4,
    "micron": 1e4,
    "\\u00B5m": 1e4,
    "mm": 10,
    "cm": 1,
    "m": 0.01,
    "inch": 1 / 2.54,
}
_IMAGEJ_FACTS = ("spacing", "finterval", "fps", "tunit", "zunit", "mode")
_OME_FACTS = ("PhysicalSizeZ", "PhysicalSizeZUnit", "TimeIncrement", "TimeIncrementUnit")

Tag = tuple[int, str, int, Any, bool]


def read_meta(tiff: Any, page: Any, settings: Settings) -> Meta:
    value = page.tags.valueof
    keys = tuple((code, value(code)) for code in _KEY_TYPES if code in page.tags)
    geo = _read_geo(page, _centre_shift(keys))
    meta = Meta(nodata=_read_nodata(page), position=geo and Position(geo, keys), pixel_size=_read_pixel_size(page))
    if geo is None and _TIEPOINTS in page.tags:
        meta = meta.assuming("its ground control points are not carried over")
    # Statistics go stale, but the scale and offset that turn stored values into real ones must not be lost.
    items = re.findall(
        r'<Item [^>]*sample="(\d+)" role="(scale|offset|unittype)"[^>]*>([^<]*)<', value(_GDAL_METADATA, "")
    )
    if found := {(int(band), role): text for band, role, text in items}:
        scales = (
            Scale(float(found.get((n, "scale"), 1)), float(found.get((n, "offset"), 0)), found.get((n, "unittype"), ""))
            for n in range(page.samplesperpixel)
        )
        meta = meta._replace(calibration=Calibration(tuple(scales)))
    rgb = page.samplesperpixel > 1
    if tiff.is_imagej:
        facts = tiff.imagej_metadata or {}
        size = [step.size for step in meta.pixel_size] if meta.pixel_size else [1, 1]
        meta = meta._replace(
            pixel_size=PixelSize(*(Step(each, str(facts["unit"])) for each in size))
            if "unit" in facts
            else meta.pixel_size,
            stack=Stack("imagej", rgb, tuple((key, facts[key]) for key in _IMAGEJ_FACTS if key in facts)),
        )
    elif tiff.is_ome:
        pixels = re.search(r"<(?:\w+:)?Pixels\s[^>]*", tiff.ome_metadata)
        facts = dict(re.findall(r"""(\w+)=["']([^"'<&]*)["']""", pixels[0] if pixels else ""))
        if "PhysicalSizeX" in facts and "PhysicalSizeY" in facts:
            unit = facts.get("PhysicalSizeXUnit", "µm")
            meta = meta._replace(
                pixel_size=PixelSize(
                    Step(float(facts["PhysicalSizeY"]), unit), Step(float(facts["PhysicalSizeX"]), unit)
                )
            )
        meta = meta._replace(stack=Stack("ome", rgb, tuple((key, facts[key]) for key in _OME_FACTS if key in facts)))
    if settings.keep_metadata:
        from PIL import Image

        exif = Image.Exif()
        exif.update({code: value(code) for code in DESCRIPTIVE_TAGS[1:] if isinstance(value(code), str)})
        meta = meta._replace(exif=exif.tobytes().removeprefix(b"Exif\0\0"))
    return meta


def _read_nodata(page: Any) -> NoData:
    text = page.tags.valueof(_NODATA, "").replace(",", ".").strip()
    try:
        return NoData(CELL_VALUE.parse(text) if text else None)
    except ValueError:
        raise DataError(f"its no-data tag is '{excerpt(text)}', which is not a number") from None


def _centre_shift(keys: tuple[tuple[int, Any], ...]) -> float:
    """How far, in cells, the point that the file places lies from its cell's corner."""
    directory = tuple(dict(keys).get(_KEYS, ()))
    entries = zip(directory[4::4], directory[7::4], strict=False)
    return 0.5 if (_RASTER_TYPE_KEY, _PIXEL_IS_POINT) in entries else 0


def _read_geo(page: Any, shift: float) -> Geo | None:
    matrix, scale, tiepoints = map(page.tags.valueof, (_TRANSFORMATION, _PIXEL_SCALE, _TIEPOINTS))
    if matrix is not None:
        return Geo(matrix[3], matrix[0], matrix[1], matrix[7], matrix[4], matrix[5]).shifted(-shift, -shift)
    if scale is None or tiepoints is None:
        return None
    col, row, _, x, y = tiepoints[:5]
    return Geo(x, scale[0], 0, y, 0, -scale[1]).shifted(-row - shift, -col - shift)


def _read_pixel_size(page: Any) -> PixelSize | None:
    across, down, unit = page.tags.valueof(282), page.tags.valueof(283), page.tags.valueof(296, 2)
    if (
        not (across and down and all(across) and all(down))
        or unit not in _UNITS
        or (unit == 1 and across == down == (1, 1))
    ):
        return None
    return PixelSize(Step(down[1] / down[0], _UNITS[unit]), Step(across[1] / across[0], _UNITS[unit]))


def world_tags(grid: Grid, nodata: float | None, output: Output) -> list[Tag]:
    meta = grid.meta
    tags: list[tuple[int, str, Any]] = []
    if position := placed(grid, output.notes):
        shift = _centre_shift(position.keys)
        geo = position.geo.shifted(shift, shift)
        if geo.x_row or geo.y_col or geo.x_col < 0 or geo.y_row > 0:
            matrix = (geo.x_col, geo.x_row, 0, geo.x0, geo.y_col, geo.y_row, 0, geo.y0, *[0] * 7, 1)
            tags.append((_TRANSFORMATION, "d", matrix))
        else:
            tags += [(_PIXEL_SCALE, "d", (geo.x_col, -geo.y_row, 0)), (_TIEPOINTS, "d", (0, 0, 0, geo.x0, geo.y0, 0))]
        tags += [(code, _KEY_TYPES[code], value) for code, value in position.keys]
    if nodata is not None:
        tags.append((_NODATA, "s", repr(nodata).removesuffix(".0")))
    if calibration := meta.calibration and meta.calibration.after(grid.frames[0].spec):
        items = (
            f'<Item name="{role.upper()}" sample="{band}" role="{role}">{value}</Item>'
            for band, scale in enumerate(calibration.scales)
            for role, value in zip(("scale", "offset", "unittype"), scale, strict=True)
            if value
        )
        tags.append((_GDAL_METADATA, "s", f"<GDALMetadata>{''.join(items)}</GDALMetadata>"))
    if exif := kept_exif(grid, output.settings):
        tags += [
            (code, "s", exif[code]) for code in DESCRIPTIVE_TAGS[1:] if isinstance(exif.get(code), str) and code != 305
        ]
    return [_tag(*tag) for tag in tags]


def _tag(code: int, kind: str, value: Any) -> Tag:
    if kind == "s":
        return code, kind, 0, value.encode() if isinstance(value, str) else value, False
    values = tuple(value) if hasattr(value, "__len__") else (value,)
    return code, kind, len(values), values, False


def pixel_size(grid: Grid, notes: list[Note]) -> tuple[float, float, str] | None:
    size = grid.meta.pixel_size and grid.meta.pixel_size.after(grid.frames[0].spec)
    return size and (size.height.size, size.width.size, size.width.unit)


def resolution(size: tuple[float, float, str] | None, own_unit: bool) -> dict[str, Any]:
    """tifffile's arguments for a pixel size. ImageJ names its `own_unit` elsewhere; TIFF knows two."""
    if not size:
        return {}
    height, width, unit = size
    code, factor = (2, 1.0) if unit == "inch" else (3, _PER_CENTIMETRE[unit]) if unit in _PER_CENTIMETRE else (1, 1.0)
    code, factor = (1, 1.0) if own_unit else (code, factor)
    return {"resolution": (factor / width, factor / height), "resolutionunit": code}
