"""Adding what an input's sidecars say to what the file itself does."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from poolconv.deferred import np
from poolconv.errors import DataError, accessing, blame, excerpt
from poolconv.formats.decoding import as_text
from poolconv.formats.sidecars.names import present
from poolconv.model.metadata import Calibration, Meta, Names, NoData, Palette, Position, Scale
from poolconv.model.placement import Geo
from poolconv.records import NamedTuple
from poolconv.value_kinds import CELL_VALUE

_LONGEST_TEXT = 1 << 26
_WAY_OUT = "mend that file, or move it away"
# What else an .aux.xml can say about the values, by where it stands.
_NOT_CARRIED = {
    "GCPList": "ground control points",
    "Metadata[@domain='RPC']": "RPCs",
    "PAMRasterBand/CategoryNames": "class names",
    "PAMRasterBand/ColorTable": "colour table",
    "PAMRasterBand/GDALRasterAttributeTable": "attribute table",
}


class Auxiliary(NamedTuple):
    """What an .aux.xml says, apart from statistics."""

    geo: Geo | None = None
    crs: str = ""
    nodata: float | None = None
    names: Names | None = None
    calibration: Calibration | None = None
    rest: tuple[str, ...] = ()


def with_sidecars(meta: Meta, path: str) -> Meta:
    """In GDAL's order: the .aux.xml overrides the file, and a world file only fills in for it."""
    aux_path, world_path, prj_path = present(path)
    if not (aux_path or world_path or prj_path):
        return meta
    from poolconv.formats.sidecars.crs import names_a_system

    aux = read_auxiliary(aux_path) if aux_path else Auxiliary()
    if meta.palette and meta.palette.applied:
        aux = _for_colours(aux, meta.palette)
    if aux.nodata is not None:
        meta = meta._replace(nodata=NoData(aux.nodata))
    meta = meta._replace(names=aux.names or meta.names, calibration=aux.calibration or meta.calibration)
    geo = aux.geo or (meta.position and meta.position.geo) or (world_path and _read_world_file(world_path))
    left_out = aux.rest
    if geo:
        position = meta.position._replace(geo=geo) if meta.position else Position(geo, meta.origin.unplaced_keys)
        if aux.crs:
            position = position._replace(keys=(), wkt=aux.crs)
        elif prj_path and not names_a_system(position):
            position = position._replace(keys=(), wkt=_text_of(prj_path).strip())
        meta = meta._replace(position=position)
    elif aux.crs:
        left_out += ("unplaced grid's coordinate system",)
    return meta.with_unread(*left_out)


def _for_colours(aux: Auxiliary, palette: Palette) -> Auxiliary:
    """What it says of a palette picture's values is about the indices, and would be wrong of the colours."""
    if aux.nodata is not None:
        clear = np.flatnonzero(palette.table[:, 3:] == 0)
        if aux.nodata not in clear and 0 <= aux.nodata < len(palette.table):
            raise DataError(
                f"its .aux.xml makes index {aux.nodata:g} no-data, but it is read as colours", "add --palette indices"
            )
    rest = (*aux.rest, "indices' name and scale") if aux.names or aux.calibration else aux.rest
    return aux._replace(nodata=None, names=None, calibration=None, rest=rest)


def read_auxiliary(path: str) -> Auxiliary:
    from xml.etree import ElementTree

    text = _text_of(path).strip()
    with blame(path):
        try:
            root = ElementTree.fromstring(text or "<PAMDataset/>")
        except ElementTree.ParseError as error:
            raise DataError(f"it is not XML ({error})", _WAY_OUT) from None
        transform = root.findtext("GeoTransform", "").strip()
        bands = _bands_in(root)
        names, scales = tuple(band.findtext("Description", "") for band in bands), tuple(map(_scale_of, bands))
        return Auxiliary(
            Geo(*_six_numbers(transform.split(","))) if transform else None,
            root.findtext("SRS", "").strip(),
            _one_nodata([each.text or "" for each in root.iterfind("PAMRasterBand/NoDataValue")]),
            Names(names) if any(names) else None,
            Calibration(scales) if set(scales) - {Scale()} else None,
            tuple(name for place, name in _NOT_CARRIED.items() if root.find(place) is not None),
        )


def _bands_in(root: Any) -> list[Any]:
    """An element for each band up to the last that is listed."""
    listed = {band.get("band", ""): band for band in root.iterfind("PAMRasterBand")}
    last = max((int(number) for number in listed if re.fullmatch(r"[0-9]{1,5}", number)), default=0)
    return [listed.get(str(number), root.makeelement("PAMRasterBand", {})) for number in range(1, last + 1)]


def _scale_of(band: Any) -> Scale:
    try:
        return Scale(
            float(band.findtext("Scale") or 1), float(band.findtext("Offset") or 0), band.findtext("UnitType", "")
        )
    except ValueError:
        raise DataError("its scale or offset is not a number", _WAY_OUT) from None


def _one_nodata(texts: Sequence[str]) -> float | None:
    try:
        values = [CELL_VALUE.parse(text.strip()) for text in texts]
    except ValueError:
        raise DataError("its no-data value is not a number", _WAY_OUT) from None
    if len(set(map(repr, values))) > 1:
        raise DataError("its bands have different no-data values, and poolconv keeps one for all", _WAY_OUT)
    return values[0] if values else None


def _read_world_file(path: str) -> Geo | None:
    words = _text_of(path).rstrip("\x1a\0").replace(",", ".").split()  # some locales write decimal commas
    if not words:
        return None
    with blame(path):
        x_col, y_col, x_row, y_row, x, y = _six_numbers(words[:6])
        if x_col * y_row == x_row * y_col:
            raise DataError("it gives the cells no area", _WAY_OUT)
    return Geo(x, x_col, x_row, y, y_col, y_row).shifted(-0.5, -0.5)  # it places the first cell's centre


def _six_numbers(words: Sequence[str]) -> list[float]:
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        numbers = []
    if len(numbers) != 6 or not all(map(math.isfinite, numbers)):
        raise DataError(f"a position is six numbers, but it has '{excerpt(' '.join(words))}'", _WAY_OUT)
    return numbers


def _text_of(path: str) -> str:
    with accessing(path, "read"), open(path, "rb") as file, as_text(file) as content:
        text = content.read(_LONGEST_TEXT)
    if len(text) == _LONGEST_TEXT:
        raise DataError(f"{path}: it is over the limit of {_LONGEST_TEXT:,} characters", _WAY_OUT)
    return text
