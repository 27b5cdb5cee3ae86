"""The sidecars that a result needs: for each format, the ones that GDAL looks in."""

from __future__ import annotations

from collections.abc import Mapping

from poolconv.formats.registry import EXTENSIONS
from poolconv.formats.saving import Note
from poolconv.formats.sidecars.names import ANY_WORLD, names_beside
from poolconv.model.grid import Grid
from poolconv.model.metadata import Position
from poolconv.model.placement import Geo
from poolconv.records import NamedTuple


class Sidecars(NamedTuple):
    contents: Mapping[str, bytes] = {}  # by path
    placed: bool = False  # the output holds its position itself, and so overrides any world file
    notes: tuple[Note, ...] = ()


class _Carriers(NamedTuple):
    """What holds the position and the coordinate system. "file" and "keys" are in the output itself."""

    position: str
    system: str = "aux"


class _System(NamedTuple):
    """A coordinate system, in the one place that is to hold it."""

    keys: tuple[tuple[int, object], ...] = ()
    prj: str = ""
    aux: str = ""
    lost: bool = False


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
    # An output may bear the name of another format, which takes no sidecars.
    if not (given and position and format.name in _CARRIERS and (names := names_beside(path)).aux):
        return grid, Sidecars()
    carriers = _CARRIERS[format.name]
    system = _system_for(carriers.system, position)
    texts = {names.prj[0]: system.prj} if system.prj else {}
    placed = carriers.position == "file"
    worlds = {"world": names.world, "wld": [name for name in names.world if name.endswith(ANY_WORLD)]}
    world = next(iter(worlds.get(carriers.position, ())), None)
    if world:
        texts[world] = _world_file(position.geo)
    if system.aux or not (placed or world):
        texts[names.aux[0]] = _auxiliary(None if placed or world else position.geo, system.aux)
    lost = Note("dropped", f"the coordinate system was dropped, since poolconv cannot put it in {format.name}'s terms")
    left = given._replace(keys=system.keys, wkt="") if placed else None
    contents = {name: text.encode() for name, text in texts.items()}
    return grid._replace(meta=grid.meta._replace(position=left)), Sidecars(
        contents, placed, (lost,) if system.lost else ()
    )


def _system_for(carrier: str, position: Position) -> _System:
    if carrier == "keys" and not position.wkt:
        return _System(keys=position.keys)
    from poolconv.formats.sidecars import crs

    if not crs.names_a_system(position):
        return _System()
    text = crs.for_prj(position) if carrier == "prj" else crs.for_aux(position)
    if not text:
        return _System(lost=True)
    if carrier == "keys" and (keys := crs.as_keys(text)):
        return _System(keys=keys)
    return _System(prj=text) if carrier == "prj" else _System(aux=text)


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
