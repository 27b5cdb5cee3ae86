"""Which files beside a raster may be its sidecars. Only its name decides, as in GDAL."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from poolconv.formats.registry import EXTENSIONS, extension_of
from poolconv.records import NamedTuple

AUX, PRJ, ANY_WORLD = ".aux.xml", ".prj", ".wld"
_ENDINGS = (AUX, PRJ, ANY_WORLD, "w")  # of any sidecar's name
_WITHOUT_SIDECARS = ("npy", "json", "pfm", "fits")
_FILES_WORTH_A_LISTING = 32

_bare_folders: ContextVar[frozenset[str]] = ContextVar("bare_folders", default=frozenset())


class Names(NamedTuple):
    """Of each kind, the first that exists counts."""

    aux: list[str]
    world: list[str]
    prj: list[str]


def names_beside(path: str) -> Names:
    extension = extension_of(path)
    format = EXTENSIONS.get(extension)
    if path == "-" or (format and format.name in _WITHOUT_SIDECARS):
        return Names([], [], [])
    stem = path[: -len(extension) - 1] if extension else path
    world = () if format and format.is_text else _world_suffixes(extension)
    return Names([path + AUX], [stem + suffix for suffix in world], [stem + PRJ, stem + PRJ.upper()])


@cache
def _world_suffixes(extension: str) -> list[str]:
    """For png: .pgw, .pngw and .wld, each in either case."""
    own = [f".{extension[0]}{extension[-1]}w", f".{extension}w"] if len(extension) > 1 else []
    if extension in ("jpg", "jpeg"):
        own.append(".jpw")
    return [spelling for suffix in dict.fromkeys([*own, ANY_WORLD]) for spelling in (suffix, suffix.upper())]


def binding_names(path: str) -> list[str]:
    """Those that GDAL would apply to the file. It takes a .prj only for an ESRI grid."""
    names = names_beside(path)
    return [*names.aux, *names.world, *(names.prj if extension_of(path).startswith("asc") else ())]


def first_present(names: list[str]) -> str | None:
    # Most are absent, and access() says so faster than a stat() that raises.
    return next((name for name in names if os.access(name, os.F_OK) and os.path.isfile(name)), None)


def present(path: str) -> tuple[str | None, str | None, str | None]:
    """The file's .aux.xml, world file and .prj. A picture takes a .prj only along with a world file."""
    if "\0" in path or os.path.dirname(path) in _bare_folders.get():
        return None, None, None
    names, format = names_beside(path), EXTENSIONS.get(extension_of(path))
    world = first_present(names.world)
    takes_prj = world or not format or format.is_text
    return first_present(names.aux), world, first_present(names.prj) if takes_prj else None


def sidecars_of(path: str) -> list[str]:
    return [name for name in present(path) if name]


def may_hold_sidecars(folder: str) -> bool:
    try:
        return any(name.lower().endswith(_ENDINGS) for name in os.listdir(folder or os.curdir))
    except (OSError, ValueError):
        return os.path.isdir(folder)  # its files may still open by name


@contextmanager
def surveyed(paths: Iterable[str]) -> Iterator[None]:
    """Spares many small files the search for their sidecars, where one listing shows that their folder has none."""
    crowded = [
        folder for folder, count in Counter(map(os.path.dirname, paths)).items() if count >= _FILES_WORTH_A_LISTING
    ]
    token = _bare_folders.set(frozenset(folder for folder in crowded if not may_hold_sidecars(folder)))
    try:
        yield
    finally:
        _bare_folders.reset(token)
