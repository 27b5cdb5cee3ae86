"""Bytes to Grid and back. This layer knows no stage, and imports a codec only when a file needs it."""

from poolconv.formats.opening import open_grid, read_numbers
from poolconv.formats.registry import EXTENSIONS, FORMATS, Format, format_for, format_named
from poolconv.formats.saving import Note, save_grid

__all__ = [
    "EXTENSIONS",
    "FORMATS",
    "Format",
    "Note",
    "format_for",
    "format_named",
    "open_grid",
    "read_numbers",
    "save_grid",
]
