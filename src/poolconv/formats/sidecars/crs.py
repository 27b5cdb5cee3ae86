"""One coordinate system in the three notations that files use: GeoTIFF's keys, WKT and an EPSG code.

Text is copied and a code is passed on. Spelling a code out takes a database, so only the commonest are known here.
"""

from __future__ import annotations

import re
from typing import Any

from poolconv.deferred import np
from poolconv.model.metadata import KEY_DIRECTORY, KEY_DOUBLES, KEY_TEXTS, GeoKey, Position
from poolconv.records import NamedTuple

_PROJECTION_KEYS = range(3078, 3097)
_WEB_MERCATOR = 3857
_WKT_1 = ("GEOGCS", "PROJCS", "LOCAL_CS")  # all that GDAL takes from a .prj


class _Datum(NamedTuple):
    code: int  # of its latitudes and longitudes
    name: str
    short_name: str
    spheroid: str
    utm: int  # the code of its northern UTM zone N is this plus N
    zones: range


_GRS_80 = '"GRS_1980",6378137.0,298.257222101'
_WGS_84 = _Datum(4326, "WGS_1984", "WGS_1984", '"WGS_1984",6378137.0,298.257223563', 32600, range(1, 61))
_DATUMS = {
    "WGS84": _WGS_84,
    "NAD83": _Datum(4269, "North_American_1983", "NAD_1983", _GRS_80, 26900, range(1, 24)),
    "NAD27": _Datum(
        4267, "North_American_1927", "NAD_1927", '"Clarke_1866",6378206.4,294.978698213898', 26700, range(1, 23)
    ),
    "ETRS89": _Datum(4258, "ETRS_1989", "ETRS_1989", _GRS_80, 25800, range(28, 38)),
}
_SOUTH = 100  # added to the code of a WGS 84 zone


def names_a_system(position: Position) -> bool:
    naming_keys = position.numeric_keys.keys() & {GeoKey.GEOGRAPHIC, GeoKey.PROJECTED, GeoKey.METHOD}
    return bool(position.wkt or naming_keys or _esri_text(position))


def for_aux(position: Position) -> str:
    """WKT or a code, either of which GDAL takes from an .aux.xml; or nothing."""
    if position.wkt:
        return _arc_info_code(position.wkt) if _is_arc_info(position.wkt) else position.wkt
    if not (code := position.epsg):
        return _esri_text(position)
    vertical = position.numeric_keys.get(GeoKey.VERTICAL, 0)
    return f"EPSG:{code}+{vertical}" if 0 < vertical < GeoKey.USER_DEFINED else f"EPSG:{code}"


def for_prj(position: Position) -> str:
    text = position.wkt or for_aux(position)
    if text.startswith(_WKT_1) or _is_arc_info(text):
        return text
    return _spelled_out(_code_in(text))


def as_keys(text: str) -> tuple[tuple[int, Any], ...]:
    """GeoTIFF's keys for a system whose text gives its code and its kind; or none."""
    code = _code_in(text)
    kind = _spelled_out(code) if text.startswith("EPSG:") else text
    if not 0 < code < GeoKey.USER_DEFINED or not kind.startswith(("PROJC", "GEOGC")):
        return ()
    model, key = (1, GeoKey.PROJECTED) if kind.startswith("PROJC") else (2, GeoKey.GEOGRAPHIC)
    return ((KEY_DIRECTORY, (1, 1, 0, 3, GeoKey.MODEL, 0, 1, model, GeoKey.RASTER_TYPE, 0, 1, 1, key, 0, 1, code)),)


def are_known_to_differ(one: Position, other: Position) -> bool:
    """By their codes or, failing those, by their projections' angles and scales. Two notations for one system may
    list more or fewer of these, but not other ones."""
    codes = [_code_in(for_aux(each)) or each.epsg for each in (one, other)]
    if all(codes):
        return codes[0] != codes[1]
    ours, theirs = _angles(one), _angles(other)
    return not (ours <= theirs or theirs <= ours)


def _angles(position: Position) -> set[float]:
    doubles = np.ravel(dict(position.keys).get(KEY_DOUBLES, ()))
    places = (at for key, tag, at in position.key_entries if key in _PROJECTION_KEYS and tag == KEY_DOUBLES)
    values = [doubles[at] for at in places if at < len(doubles)]
    text = _spelled_out(_code_in(for_aux(position))) or for_aux(position)
    values += map(float, re.findall(r'PARAMETER\["[^"]*", ?(-?\d+\.?\d*)[,\]]', text))
    return {round(float(value), 4) for value in values if abs(value) <= 180} - {0, 1}


def _esri_text(position: Position) -> str:
    """The WKT that ArcGIS and GDAL leave among the keys for a system that those cannot express."""
    found = re.search(r"ESRI PE String = ([^|]*)", str(dict(position.keys).get(KEY_TEXTS, "")))
    return found[1] if found else ""


def _code_in(text: str) -> int:
    """The EPSG code of the whole system, which WKT gives last; or 0."""
    found = re.search(r'^EPSG:(\d{1,9})$|(?:AUTHORITY|ID)\["EPSG", ?"?(\d{1,9})"?\]\s*\]$', text)
    return int(found[1] or found[2]) if found else 0


def _is_arc_info(text: str) -> bool:
    """The older kind of .prj, with a keyword and a value on each line."""
    return re.match(r"projection\s", text, re.IGNORECASE) is not None


def _arc_info_code(text: str) -> str:
    said = dict(re.findall(r"^(\w+)[ \t]+(\S+)", text.upper(), re.MULTILINE))
    datum, kind, zone = (
        _DATUMS.get(said.get("DATUM", "")),
        (said.get("PROJECTION"), said.get("UNITS")),
        said.get("ZONE"),
    )
    if not datum or any(said.get(shift, "0").strip("0.") for shift in ("XSHIFT", "YSHIFT")):
        return ""
    if kind == ("GEOGRAPHIC", "DD"):
        return f"EPSG:{datum.code}"
    if kind == ("UTM", "METERS") and zone in [str(each) for each in datum.zones]:
        return f"EPSG:{datum.utm + int(zone or 0)}"
    return ""


def _spelled_out(code: int) -> str:
    """ESRI's WKT for latitudes and longitudes, UTM and Web Mercator; or nothing."""
    if code == _WEB_MERCATOR:
        values = {"Central_Meridian": 0, "Standard_Parallel_1": 0, "Auxiliary_Sphere_Type": 0}
        return _projected("Web_Mercator_Auxiliary_Sphere", _WGS_84, "Mercator_Auxiliary_Sphere", values)
    for datum in _DATUMS.values():
        if code == datum.code:
            return _geographic(datum)
        south = datum is _WGS_84 and code - datum.utm > _SOUTH
        zone = code - datum.utm - (_SOUTH if south else 0)
        if zone in datum.zones:
            utm = {
                "False_Easting": 500_000,
                "False_Northing": 10_000_000 if south else 0,
                "Central_Meridian": 6 * zone - 183,
                "Scale_Factor": 0.9996,
                "Latitude_Of_Origin": 0,
            }
            return _projected(f"UTM_Zone_{zone}{'S' if south else 'N'}", datum, "Transverse_Mercator", utm)
    return ""


def _geographic(datum: _Datum) -> str:
    return (
        f'GEOGCS["GCS_{datum.name}",DATUM["D_{datum.name}",SPHEROID[{datum.spheroid}]],'
        'PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]]'
    )


def _projected(name: str, datum: _Datum, method: str, values: dict[str, Any]) -> str:
    values = {"False_Easting": 0, "False_Northing": 0} | values
    parameters = "".join(f'PARAMETER["{key}",{float(value)}],' for key, value in values.items())
    return (
        f'PROJCS["{datum.short_name}_{name}",{_geographic(datum)},PROJECTION["{method}"],{parameters}UNIT["Meter",1.0]]'
    )
