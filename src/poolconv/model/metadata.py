"""What a file says beyond its values, in named parts.

A part describes the input, and stages never touch it. They record what they did in the result's Spec, and each part's
`after` works out from that what the part has become, or that it no longer holds.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from poolconv.deferred import Array
from poolconv.model.placement import Geo
from poolconv.model.spec import Spec


class Origin(NamedTuple):
    """How the input was stored, so that the result can be stored alike."""

    extension: str = ""  # of the format that it was found to be in
    array_axes: int = 2
    assumptions: tuple[str, ...] = ()  # what the reader had to decide or leave out, for the user to check


class NoData(NamedTuple):
    value: float | None = None
    applied: bool = False  # such cells are NaN by now, and the value only marks them on output


class Position(NamedTuple):
    """Where the grid lies on a map."""

    geo: Geo
    keys: tuple[tuple[int, Any], ...] = ()  # GeoTIFF's tags for the coordinate system
    wkt: str = ""  # the coordinate system, where a file gives it as text

    def after(self, result: Spec) -> Position | None:
        place = result.place
        return self._replace(geo=self.geo.moved(place.rows, place.cols)) if place.located else None


class PixelSize(NamedTuple):
    height: float
    width: float
    unit: str

    def after(self, result: Spec) -> PixelSize | None:
        place = result.place
        height, width = (self.width, self.height) if place.turned else (self.height, self.width)
        return PixelSize(height * place.rows.step, width * place.cols.step, self.unit) if place.sized else None


class Calibration(NamedTuple):
    """The scale and offset that turn stored values into real ones."""

    gdal_xml: str

    def after(self, result: Spec) -> Calibration | None:
        return self if result.same_units else None


class Palette(NamedTuple):
    table: Array  # a row of 8-bit colours for each index, with the channels that the picture has as colours


class Stack(NamedTuple):
    """How ImageJ or OME describes the frames."""

    kind: str = ""  # "imagej" or "ome"
    rgb: bool = False  # its channels share a page
    facts: tuple[tuple[str, Any], ...] = ()  # such as the distance between slices


class Timing(NamedTuple):
    durations: Sequence[int] = ()  # milliseconds for each of the input's frames
    loop: int | None = None


class Meta(NamedTuple):
    origin: Origin = Origin()
    nodata: NoData = NoData()
    position: Position | None = None
    pixel_size: PixelSize | None = None
    calibration: Calibration | None = None
    palette: Palette | None = None
    stack: Stack = Stack()
    timing: Timing = Timing()
    exif: bytes | None = None

    def with_origin(self, **facts: Any) -> Meta:
        return self._replace(origin=self.origin._replace(**facts))

    def assuming(self, *remarks: str) -> Meta:
        return self.with_origin(assumptions=self.origin.assumptions + remarks)
