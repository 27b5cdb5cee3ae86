"""Every format: how it is recognised, what it can hold, and which module deals with it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from enum import Flag, auto
from functools import cache, lru_cache

from poolconv.errors import UsageError, suggestion
from poolconv.records import NamedTuple


class Fact(Flag):
    """What a file can say beyond its values."""

    NONE = 0
    POSITION = auto()
    GEO_KEYS = auto()
    WKT = auto()
    PIXEL_SIZE = auto()
    AXES = auto()
    SPACING = auto()
    NAMES = auto()
    CALIBRATION = auto()
    PALETTE = auto()  # kept, or else applied
    DISPLAY = auto()
    COLOUR = auto()
    LABELS = auto()
    TIMING = auto()
    EXIF = auto()
    CARDS = auto()


class Format(NamedTuple):
    name: str
    extensions: tuple[str, ...]
    reader: str  # a module with read(file, settings) -> Grid
    writer: str  # a module with write(grid, output)
    signature: bytes = b""  # a pattern for the first bytes; text has none
    depths: tuple[str, ...] = ()  # only pictures have any
    alpha: bool = False
    frames: bool = False  # otherwise a grid of several is refused
    streams: bool = False
    longest_side: int | None = None
    holds: Fact = Fact.NONE  # any other that a grid has is named in a note

    @property
    def is_text(self) -> bool:
        return not self.signature


GZIP = ".gz"  # after a text format's extension
OME = "ome."  # before TIFF's

_NUMBER_AHEAD = rb"(\s|#[^\r\n]*[\r\n])+\d+"
_BRANDS = rb"....ftyp(....){0,8}?"
_PHOTO = Fact.PALETTE | Fact.COLOUR | Fact.EXIF

# fmt: off
_TABLE = (
    Format("dat", ("dat",), "text.read", "text.write", frames=True, holds=Fact.AXES),
    Format("txt", ("txt",), "text.read", "text.write", frames=True, holds=Fact.AXES),
    Format("csv", ("csv",), "text.read", "text.write", frames=True),
    Format("tsv", ("tsv",), "text.read", "text.write", frames=True),
    Format("asc", ("asc",), "text.read", "text.esri", holds=Fact.POSITION),
    Format("xyz", ("xyz",), "text.read", "text.points", holds=Fact.POSITION),
    Format("json", ("json",), "text.read", "text.json_grid", frames=True, holds=Fact.AXES),
    Format("npy", ("npy",), "npy", "npy", rb"\x93NUMPY", frames=True, streams=True),
    Format("fits", ("fits", "fit", "fts"), "fits", "fits", rb"SIMPLE  =", frames=True, streams=True, holds=Fact.CARDS),
    Format("png", ("png",), "png.read", "png.write", rb"\x89PNG", ("1", "8", "16"),
           alpha=True, longest_side=1_000_000, holds=_PHOTO | Fact.PIXEL_SIZE),
    Format("jpeg", ("jpg", "jpeg", "jpe", "jfif"), "jpeg.read", "jpeg.write", rb"\xff\xd8\xff", ("8",),
           longest_side=65500, holds=_PHOTO | Fact.PIXEL_SIZE),
    Format("tiff", ("tif", "tiff", OME + "tif", OME + "tiff"), "tiff.read", "tiff.write", rb"II[*+]\0|MM\0[*+]",
           ("1", "8", "16", "float"),
           alpha=True, frames=True, streams=True, holds=~(Fact.WKT | Fact.TIMING | Fact.CARDS)),
    Format("webp", ("webp",), "pillow_read", "pillow_write", rb"RIFF....WEBP", ("8",),
           alpha=True, frames=True, longest_side=16383, holds=_PHOTO | Fact.TIMING),
    Format("avif", ("avif",), "avif", "pillow_write", _BRANDS + rb"avi[fs]", ("8",),
           alpha=True, frames=True, longest_side=32768, holds=_PHOTO | Fact.TIMING),
    Format("gif", ("gif",), "gif.read", "gif.write", rb"GIF8[79]a", ("1", "8"),
           alpha=True, frames=True, longest_side=65535, holds=Fact.PALETTE | Fact.TIMING),
    Format("bmp", ("bmp",), "pillow_read", "pillow_write", rb"BM.{12}[\x0c-\x7c]\0\0\0", ("1", "8"),
           holds=Fact.PALETTE | Fact.PIXEL_SIZE),
    Format("pnm", ("pnm", "pgm", "ppm", "pbm"), "pnm", "pnm", rb"P[1-6]" + _NUMBER_AHEAD * 2, ("1", "8", "16")),
    Format("pfm", ("pfm",), "pnm", "pnm", rb"P[Ff]" + _NUMBER_AHEAD * 2, ("float",)),
    Format("heic", ("heic", "heif"), "heic", "", _BRANDS + rb"(he[iv][cxms]|m[is]f1)", ("8", "16")),
)
# fmt: on

FORMATS = {format.name: format for format in _TABLE}
EXTENSIONS = {extension: format for format in FORMATS.values() for extension in format.extensions}
EXTENSIONS |= {extension + GZIP: format for extension, format in EXTENSIONS.items() if format.is_text}
WRITABLE = [extension for extension, format in EXTENSIONS.items() if format.writer]


def recognise(head: bytes) -> Format:
    """The format that a file's first bytes announce; anything else may be text."""
    if head[:1] in b"0123456789-#":  # spares a small grid the compiling of every pattern
        return FORMATS["dat"]
    return next(
        (format for format in FORMATS.values() if format.signature and _matcher(format.name)(head)), FORMATS["dat"]
    )


@cache
def _matcher(name: str) -> Callable[[bytes], object]:
    return re.compile(FORMATS[name].signature, re.DOTALL).match


@lru_cache(256)  # a file's is asked for several times
def extension_of(path: str) -> str:
    """In lower case and without its first dot. It has two parts for a packed format, as in dat.gz."""
    stem, last = os.path.splitext(path.lower())
    if last == GZIP and (both := os.path.splitext(stem)[1][1:] + last) in EXTENSIONS:
        return both
    return last[1:]


def stem_of(path: str) -> str:
    extension = extension_of(path)
    return path[: -len(extension) - 1] if extension else path


def format_named(name: str) -> str:
    """The extension, checked to be one that can be written."""
    extension = name.lower().lstrip(".")
    if extension not in WRITABLE:
        plain = [each for each in WRITABLE if not each.endswith(GZIP)]
        raise UsageError(
            f"poolconv writes no format called '{name}'",
            f"{suggestion(extension, WRITABLE)}--to takes {', '.join(plain)}",
        )
    return extension


def format_for(path: str, to: str | None) -> str:
    """The extension whose format `path` is to be written in."""
    if to is None and not extension_of(path):
        raise UsageError(
            f"{path}: the name has no extension to pick a format", "add one, or use --to; a folder's name ends in /"
        )
    extension = format_named(to or extension_of(path))
    if path.lower().endswith(GZIP) and extension + GZIP in EXTENSIONS:
        return extension + GZIP
    return (
        OME + extension if path.lower().endswith(f".{OME}{extension}") and OME + extension in EXTENSIONS else extension
    )
