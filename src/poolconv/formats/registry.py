"""Every format: how it is recognised, what it can hold, and which module deals with it."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from poolconv.errors import UsageError, suggestion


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

    @property
    def is_text(self) -> bool:
        return not self.signature


GZIP = ".gz"  # after a text format's extension

_NUMBER_AHEAD = rb"(\s|#[^\r\n]*[\r\n])+\d+"
_BRANDS = rb"....ftyp(....){0,8}?"

FORMATS = {
    format.name: format
    for format in (
        Format("dat", ("dat",), "text.read", "text.write", frames=True),
        Format("txt", ("txt",), "text.read", "text.write", frames=True),
        Format("csv", ("csv",), "text.read", "text.write", frames=True),
        Format("tsv", ("tsv",), "text.read", "text.write", frames=True),
        Format("asc", ("asc",), "text.read", "text.esri"),
        Format("xyz", ("xyz",), "text.read", "text.points"),
        Format("json", ("json",), "text.read", "text.json_grid", frames=True),
        Format("npy", ("npy",), "npy", "npy", rb"\x93NUMPY", frames=True, streams=True),
        Format("png", ("png",), "png.read", "png.write", rb"\x89PNG", ("8", "16"), alpha=True, longest_side=1_000_000),
        Format("jpeg", ("jpg", "jpeg", "jpe", "jfif"), "jpeg", "jpeg", rb"\xff\xd8\xff", ("8",), longest_side=65500),
        Format(
            "tiff",
            ("tif", "tiff"),
            "tiff.read",
            "tiff.write",
            rb"II[*+]\0|MM\0[*+]",
            ("8", "16", "float"),
            True,
            True,
            True,
        ),
        Format(
            "webp", ("webp",), "pillow_read", "pillow_write", rb"RIFF....WEBP", ("8",), True, True, longest_side=16383
        ),
        Format(
            "avif", ("avif",), "avif", "pillow_write", _BRANDS + rb"avi[fs]", ("8",), True, True, longest_side=32768
        ),
        Format("gif", ("gif",), "pillow_read", "pillow_write", rb"GIF8[79]a", ("8",), True, True, longest_side=65535),
        Format("bmp", ("bmp",), "pillow_read", "pillow_write", rb"BM.{12}[\x0c-\x7c]\0\0\0", ("8",)),
        Format("pnm", ("pnm", "pgm", "ppm", "pbm"), "pnm", "pnm", rb"P[1-6]" + _NUMBER_AHEAD * 2, ("8", "16")),
        Format("pfm", ("pfm",), "pnm", "pnm", rb"P[Ff]" + _NUMBER_AHEAD * 2, ("float",)),
        Format("heic", ("heic", "heif"), "heic", "", _BRANDS + rb"(he[iv][cxms]|m[is]f1)", ("8", "16")),
    )
}
EXTENSIONS = {extension: format for format in FORMATS.values() for extension in format.extensions}
EXTENSIONS |= {extension + GZIP: format for extension, format in EXTENSIONS.items() if format.is_text}
WRITABLE = [extension for extension, format in EXTENSIONS.items() if format.writer]


def recognise(head: bytes) -> Format:
    """The format that a file's first bytes announce; anything else may be text."""
    if head[:1] in b"0123456789-#":  # spares a small grid the compiling of every pattern
        return FORMATS["dat"]
    signed = (format for format in FORMATS.values() if format.signature)
    return next((format for format in signed if re.match(format.signature, head, re.DOTALL)), FORMATS["dat"])


def extension_of(path: str) -> str:
    """In lower case and without its first dot. It has two parts where a format's does, as in dat.gz."""
    stem, last = os.path.splitext(path.lower())
    both = os.path.splitext(stem)[1][1:] + last
    return both if both in EXTENSIONS else last[1:]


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
    return extension + GZIP if path.lower().endswith(GZIP) and extension + GZIP in EXTENSIONS else extension
