"""GeoTIFF's and GDAL's tags: the position on a map, the no-data value, and each band's name, scale and offset."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from poolconv.errors import DataError, excerpt
from poolconv.formats.tiff.tags import Tag, tag
from poolconv.model.metadata import (
    KEY_DIRECTORY,
    KEY_DOUBLES,
    KEY_TEXTS,
    Calibration,
    GeoKey,
    Meta,
    Names,
    Position,
    Scale,
)
from poolconv.model.placement import Geo
from poolconv.value_kinds import CELL_VALUE

_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION = 33550, 33922, 34264
_GDAL_METADATA, _NODATA, _RPCS = 42112, 42113, 50844
_KEY_TYPES = {KEY_DIRECTORY: "H", KEY_DOUBLES: "d", KEY_TEXTS: "s"}
_PIXEL_IS_POINT = 2
_SCALE_ROLES = ("scale", "offset", "unittype")


def is_mapped(page: Any) -> bool:
    return any(code in page.tags for code in (_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION, KEY_DIRECTORY, _RPCS))


def read_keys(page: Any) -> tuple[tuple[int, Any], ...]:
    if any(
        (page.tags[code].dataformat[-1] == "s") != (kind == "s")
        for code, kind in _KEY_TYPES.items()
        if code in page.tags
    ):
        raise ValueError("its coordinate system's tags are of the wrong type")
    return tuple((code, page.tags.valueof(code)) for code in _KEY_TYPES if code in page.tags)


def read_position(page: Any) -> Position | None:
    matrix, scale, tiepoints = map(page.tags.valueof, (_TRANSFORMATION, _PIXEL_SCALE, _TIEPOINTS))
    if matrix is not None:
        col, row, geo = 0, 0, Geo(matrix[3], matrix[0], matrix[1], matrix[7], matrix[4], matrix[5])
    elif scale is not None and tiepoints is not None:
        col, row, _, x, y = tiepoints[:5]
        geo = Geo(x, scale[0], 0, y, 0, -scale[1])
    else:
        return None
    position = Position(geo, read_keys(page))
    shift = _centre_shift(position)
    return position._replace(geo=geo.shifted(-row - shift, -col - shift))


def unread_tags(page: Any) -> list[str]:
    names = []
    if read_position(page) is None and _TIEPOINTS in page.tags:
        names.append("ground control points")
    if _RPCS in page.tags:
        names.append("RPCs")
    return names


def _centre_shift(position: Position) -> float:
    """How far, in cells, the point that the file places lies from its cell's corner."""
    return 0.5 if position.numeric_keys.get(GeoKey.RASTER_TYPE) == _PIXEL_IS_POINT else 0


def read_nodata(page: Any) -> float | None:
    text = page.tags.valueof(_NODATA, "").replace(",", ".").strip()
    try:
        return CELL_VALUE.parse(text) if text else None
    except ValueError:
        raise DataError(f"its no-data tag is '{excerpt(text)}', which is not a number") from None


def gdal_items(page: Any) -> dict[tuple[int | None, str], str]:
    """GDAL's entries, by band and by role or else name."""
    if not (xml := page.tags.valueof(_GDAL_METADATA)):
        return {}
    from html import unescape
    from xml.etree import ElementTree

    # GDAL escapes an entry's text twice.
    return {
        (int(item.attrib["sample"]) if "sample" in item.attrib else None, item.get("role") or item.get("name", "")): (
            unescape(item.text or "")
        )
        for item in ElementTree.fromstring(xml).iter("Item")
    }


def with_band_facts(meta: Meta, items: dict[tuple[int | None, str], str], bands: Sequence[int]) -> Meta:
    """Names, scales and offsets of the samples that `bands` lists. Other entries, such as statistics, go stale."""
    names = tuple(items.get((band, "description"), "") for band in bands)
    texts = ([items.get((band, role)) for role in _SCALE_ROLES] for band in bands)
    scales = tuple(Scale(float(factor or 1), float(offset or 0), unit or "") for factor, offset, unit in texts)
    return meta._replace(
        names=Names(names) if any(names) else None,
        calibration=Calibration(scales) if set(scales) - {Scale()} else None,
    )


def position_tags(position: Position) -> list[Tag]:
    shift = _centre_shift(position)
    geo = position.geo.shifted(shift, shift)
    if geo.x_row or geo.y_col or geo.x_col < 0 or geo.y_row > 0:
        matrix = (geo.x_col, geo.x_row, 0, geo.x0, geo.y_col, geo.y_row, 0, geo.y0, *[0] * 7, 1)
        tags = [tag(_TRANSFORMATION, "d", matrix)]
    else:
        tags = [tag(_PIXEL_SCALE, "d", (geo.x_col, -geo.y_row, 0)), tag(_TIEPOINTS, "d", (0, 0, 0, geo.x0, geo.y0, 0))]
    return tags + [tag(code, _KEY_TYPES[code], value) for code, value in position.keys]


def nodata_tag(nodata: float) -> Tag:
    return tag(_NODATA, "s", repr(nodata).removesuffix(".0"))


def band_tags(names: Names | None, calibration: Calibration | None) -> list[Tag]:
    entries = [(band, "description", name) for band, name in enumerate(names.channels if names else ())]
    for band, scale in enumerate(calibration.scales if calibration else ()):
        if scale != Scale():
            entries += [(band, role, str(value)) for role, value in zip(_SCALE_ROLES, scale, strict=True)]
    if not entries:
        return []
    from html import escape

    items = (
        f'<Item name="{role.upper()}" sample="{band}" role="{role}">{escape(escape(text, False), False)}</Item>'
        for band, role, text in entries
        if text
    )
    return [tag(_GDAL_METADATA, "s", f"<GDALMetadata>{''.join(items)}</GDALMetadata>")]
