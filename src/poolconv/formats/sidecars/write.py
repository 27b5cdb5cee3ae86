"""The sidecars that a result needs: for each format, the ones that GDAL looks in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from poolconv.formats.registry import EXTENSIONS
from poolconv.formats.saving import Note
from poolconv.formats.sidecars.names import ANY_WORLD, names_beside
from poolconv.model.grid import Grid
from poolconv.model.placement import Geo


class Sidecars(NamedTuple):
    contents: Mapping[str, bytes] = {}  # by path
    placed: bool = False  # the output holds its position itself, and so overrides any world file
    notes: tuple[Note, ...] = ()


class _Carriers(NamedTuple):
    """What holds each of the two: "file" is the output itself."""

    position: str
    system: str = "aux"


_CARRIERS = {
    "tiff": _Carriers("file", "keys"),
    "asc": _Carriers("file", "prj"),
    "xyz": _Carriers("file"),
    "png": _Carriers("world"),
    "jpeg": _Carriers("world"),
    "gif": _Carriers("world"),
    "bmp": _Carriers("world"),
    "pnm": _Carriers("wld"),
    "webp": _Carriers("aux"),
    "avif": _Carriers("aux"),
}


def split_off(grid: Grid, path: str, extension: str) -> tuple[Grid, Sidecars]:
    """The grid without what its sidecars are to carry, and those."""
    format, given = EXTENSIONS[extension], grid.meta.position
    position = given and given.after(grid.spec)
    if not (given and position and format.name in _CARRIERS):
        return grid, Sidecars()
    from poolconv.formats.sidecars import crs

    carriers, names = _CARRIERS[format.name], names_beside(path)
    if not names.aux:  # the output has the name of a format that takes no sidecars
        return grid, Sidecars()
    texts: dict[str, str] = {}
    keys: tuple[tuple[int, object], ...] = ()
    notes: tuple[Note, ...] = ()
    system = ""  # for the .aux.xml
    if carriers.system == "keys" and not position.wkt:
        keys = position.keys
    elif crs.names_a_system(position):
        system = crs.for_prj(position) if carriers.system == "prj" else crs.for_aux(position)
        if not system:
            notes = (
                Note(
                    "dropped",
                    f"the coordinate system was dropped, since poolconv cannot put it in {format.name}'s terms",
                ),
            )
        elif carriers.system == "prj":
            texts[names.prj[0]], system = system, ""
        elif carriers.system == "keys" and (keys := crs.as_keys(system)):
            system = ""
    worlds = [name for name in names.world if carriers.position == "world" or name.endswith(ANY_WORLD)]
    geo = None if carriers.position == "file" else position.geo
    if geo and carriers.position != "aux" and worlds:
        texts[worlds[0]], geo = _world_file(geo), None
    if geo or system:
        texts[names.aux[0]] = _auxiliary(geo, system)
    placed = carriers.position == "file"
    left = given._replace(keys=keys, wkt="") if placed else None
    contents = {name: text.encode() for name, text in texts.items()}
    return grid._replace(meta=grid.meta._replace(position=left)), Sidecars(contents, placed, notes)


def _world_file(geo: Geo) -> str:
    centre = geo.shifted(0.5, 0.5)
    return "".join(
        f"{float(number)!r}\n" for number in (geo.x_col, geo.y_col, geo.x_row, geo.y_row, centre.x0, centre.y0)
    )


def _auxiliary(geo: Geo | None, system: str) -> str:
    from xml.etree import ElementTree

    root = ElementTree.Element("PAMDataset")
    if system:
        ElementTree.SubElement(root, "SRS").text = system
    if geo:
        ElementTree.SubElement(root, "GeoTransform").text = ", ".join(repr(float(number)) for number in geo)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"
