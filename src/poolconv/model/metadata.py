"""What a file says beyond its values, in named parts.

A part describes the input, and stages never touch it. They record what they did in the result's Spec and axes, and
each part's `after` works out from that what the part has become, or gives None if it no longer holds.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, TypeVar

from poolconv.deferred import Array
from poolconv.model.axes import Axes
from poolconv.model.placement import Geo, Track
from poolconv.model.spec import Bounds, Change, Spec
from poolconv.records import NamedTuple

T = TypeVar("T")

SRGB_CHROMATICITIES = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
SRGB_CODE_POINTS = (1, 13)
_MICROMETRES = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1, "mm": 1e3, "cm": 1e4, "m": 1e6, "km": 1e9, "inch": 25400}
_DEFAULT_DELAY = 100  # milliseconds
KEY_DIRECTORY, KEY_DOUBLES, KEY_TEXTS = 34735, 34736, 34737  # GeoTIFF's tags


class GeoKey:
    """The numbers of the entries in GeoTIFF's key directory."""

    MODEL, RASTER_TYPE, GEOGRAPHIC, PROJECTED, PROJECTION, METHOD, VERTICAL = 1024, 1025, 2048, 3072, 3074, 3075, 4096
    USER_DEFINED = 32767  # as an entry's value: other entries spell it out


class Origin(NamedTuple):
    """How the input was stored, so that the result can be stored alike."""

    extension: str = ""  # of the format that it was found to be in
    array_axes: int = 2
    assumptions: tuple[str, ...] = ()  # what the reader had to decide or leave out, for the user to check
    findings: Sequence[str] = ()  # likewise, but a list that the decoder adds to as frames are opened
    unread: tuple[str, ...] = ()  # facts in the file that no result carries, such as "ground control points"
    unplaced_keys: tuple[tuple[int, Any], ...] = ()  # a GeoTIFF's coordinate system, if it gives no position
    series: int = 1  # how many the file has, of which this is one
    measured: bool = False  # the file shows that it is no photograph
    masked: bool = False  # it has missing cells, but no one value that marks them
    one_bit: bool = False
    compressed: bool = False  # this and the next two describe a TIFF
    predicted: bool = False
    tile: tuple[int, int] | None = None


class NoData(NamedTuple):
    value: float | None = None
    applied: bool = False  # such cells are NaN by now, and the value only marks them on output


class Position(NamedTuple):
    """Where the grid lies on a map."""

    geo: Geo
    keys: tuple[tuple[int, Any], ...] = ()  # GeoTIFF's tags for the coordinate system
    wkt: str = ""  # the coordinate system, where a file gives it as text

    @property
    def key_entries(self) -> list[tuple[int, int, int]]:
        """Each key, with either 0 and its value, or the tag that holds its value and the place there."""
        directory = tuple(dict(self.keys).get(KEY_DIRECTORY, ()))
        return list(zip(directory[4::4], directory[5::4], directory[7::4], strict=False))

    @property
    def numeric_keys(self) -> dict[int, int]:
        return {key: value for key, tag, value in self.key_entries if not tag}

    @property
    def epsg(self) -> int | None:
        """The coordinate system's code, if GeoTIFF's keys give one and do not redefine its projection."""
        keys = self.numeric_keys
        projected = keys.get(GeoKey.MODEL) == 1 or GeoKey.PROJECTED in keys
        code = keys.get(GeoKey.PROJECTED if projected else GeoKey.GEOGRAPHIC, 0)
        redefined = GeoKey.PROJECTION in keys or GeoKey.METHOD in keys
        return code if 0 < code < GeoKey.USER_DEFINED and not redefined else None

    def after(self, result: Spec) -> Position | None:
        place = result.place
        return self._replace(geo=self.geo.moved(place.rows, place.cols)) if place.located else None


class Step(NamedTuple):
    """The distance or time from one cell or frame to the next."""

    size: float
    unit: str

    def times(self, factor: float) -> Step:
        return Step(self.size * factor, self.unit)

    def per(self, unit: str) -> float | None:
        """How many steps make one `unit`, if both are known lengths."""
        return _MICROMETRES[unit] / _MICROMETRES[self.unit] / self.size if self.unit in _MICROMETRES else None


class PixelSize(NamedTuple):
    """A microscope's calibration, or a picture's density. Without units it gives only the pixels' shape."""

    height: Step
    width: Step

    @classmethod
    def of_density(cls, across: float, down: float, unit: str) -> PixelSize | None:
        if not (across > 0 and down > 0) or (not unit and across == down):
            return None
        return cls(Step(1 / down, unit), Step(1 / across, unit))

    def turned(self) -> PixelSize:
        return PixelSize(self.width, self.height)

    def after(self, result: Spec) -> PixelSize | None:
        place = result.place
        height, width = self.turned() if place.turned else self
        return PixelSize(height.times(place.rows.step), width.times(place.cols.step)) if place.sized else None


class Spacing(NamedTuple):
    """The steps along the frames' axes."""

    z: Step | None = None
    t: Step | None = None

    def after(self, axes: Axes) -> Spacing | None:
        if any(not axis.name and axis.length > 1 for axis in axes):
            return None
        strides = {axis.name: axis.track.step for axis in axes}
        return Spacing(self.z and self.z.times(strides.get("z", 1)), self.t and self.t.times(strides.get("t", 1)))


def _by_channel(items: Sequence[T], result: Spec, blank: T) -> tuple[T, ...] | None:
    """One item for each of the result's colours, from one for each of the input's. None if all channels are new."""
    bands = range(result.colours) if result.bands is None else result.bands
    if all(band is None for band in bands):
        return None
    return tuple(items[band] if band is not None and band < len(items) else blank for band in bands)


class Names(NamedTuple):
    channels: tuple[str, ...]

    def after(self, result: Spec) -> Names | None:
        names = _by_channel(self.channels, result, "")
        return Names(names) if names else None


class Scale(NamedTuple):
    """A real value is the stored one times `factor`, plus `offset`."""

    factor: float = 1
    offset: float = 0
    unit: str = ""


class Calibration(NamedTuple):
    """What turns stored values into real ones."""

    scales: tuple[Scale, ...]  # one a channel
    curve: tuple[tuple[str, Any], ...] = ()  # ImageJ's entries for a function that is no straight line

    def after(self, result: Spec) -> Calibration | None:
        holds = result.change == Change.MOVED if self.curve else result.same_units
        scales = _by_channel(self.scales, result, Scale())
        return self._replace(scales=scales) if holds and scales else None

    def rescaled(self, zero: float, step: float) -> Calibration | None:
        """For values that are stored as a number of `step`s above `zero`."""
        scales = (Scale(factor * step, offset + factor * zero, unit) for factor, offset, unit in self.scales)
        return None if self.curve else Calibration(tuple(scales))


class Palette(NamedTuple):
    table: Array  # a row of 8-bit colours for each index, with the channels that the picture has as colours
    listed: int | None = None  # how many rows the file gave, if the rest only fill up the indices' range
    applied: bool = False  # the frames are its colours, not its indices

    def rgb_for(self, indices: Array) -> bytes:
        """The rows that the file gave, and any more that these indices need."""
        return self.table[: max(self.listed or len(self.table), int(indices.max()) + 1), :3].tobytes()

    def after(self, result: Spec) -> Palette | None:
        return self if result.change == Change.MOVED and result.colours == 1 else None


class Display(NamedTuple):
    """How a microscopy viewer shows each channel."""

    tints: tuple[Array | None, ...] = ()  # tables of 256 colours
    ranges: tuple[Bounds | None, ...] = ()  # the values at a table's two ends

    @property
    def is_tinted(self) -> bool:
        return any(tint is not None for tint in self.tints)

    def after(self, result: Spec) -> Display | None:
        """The ranges go with the values' units; a viewer then finds new ones by itself."""
        tints = _by_channel(self.tints, result, None)
        ranges = _by_channel(self.ranges, result, None) if result.same_units else None
        return Display(tints, ranges or ()) if tints else None


class Colour(NamedTuple):
    """What says which colours the values stand for. The ICC profile itself is each frame's `Spec.icc`."""

    profiled: bool = False
    gamma: float | None = None  # light is a value to the power of 1 / gamma
    chromaticities: tuple[float, ...] | None = None  # x and y of white, red, green and blue
    code_points: tuple[int, int] | None = None  # the primaries and the transfer, as ITU-T H.273 numbers them
    srgb_intent: int | None = None  # the file says that it is sRGB

    @property
    def matters(self) -> bool:
        """Whether it says anything but sRGB, which viewers assume of a picture without tags."""
        if self.profiled or self.code_points:
            return self.profiled or self.code_points != SRGB_CODE_POINTS
        if self.srgb_intent is not None or not (self.gamma or self.chromaticities):
            return False
        given = (self.gamma or 1 / 2.2, *(self.chromaticities or SRGB_CHROMATICITIES))
        usual = zip(given, (1 / 2.2, *SRGB_CHROMATICITIES), strict=True)
        return any(abs(value - srgb) > 0.006 for value, srgb in usual)

    def after(self, result: Spec) -> Colour | None:
        if self.profiled:
            return self if result.icc else None
        # One channel, picked or mixed, is still on the same curve.
        return self if result.colours == 1 or result.bands in (None, (0, 1, 2)) else None


class Stack(NamedTuple):
    """What only ImageJ or OME can say."""

    kind: str = ""  # "imagej" or "ome"
    rgb: bool = False  # its channels share a page
    facts: tuple[tuple[str, Any], ...] = ()  # entries that no stage changes, such as the series' name
    zero: tuple[float, float] | None = None  # the row and column from which ImageJ counts coordinates
    labels: tuple[str, ...] = ()  # ImageJ's, one a page

    def zero_after(self, result: Spec) -> tuple[float, float] | None:
        rows, cols = result.place.rows, result.place.cols
        if not (self.zero and result.place.located):
            return None
        return (self.zero[0] - rows.edge) / rows.step, (self.zero[1] - cols.edge) / cols.step


class Timing(NamedTuple):
    durations: Sequence[float] = ()  # milliseconds for each of the input's frames
    plays: int = 0  # 0 is for ever

    def after(self, track: Track, count: int) -> Timing:
        """Each of the `count` frames lasts as long as the input's frames that it stands for."""
        known = [each or _DEFAULT_DELAY for each in self.durations] or [_DEFAULT_DELAY]
        clock = [0, *accumulate(known)]

        def time_at(frame: float) -> float:
            nearest = min(max(int(frame), 0), len(known) - 1)
            return clock[nearest] + (frame - nearest) * known[nearest]

        times = [time_at(track.edge + index * track.step) for index in range(count + 1)]
        return Timing([times[index + 1] - times[index] for index in range(count)], self.plays)


class Meta(NamedTuple):
    origin: Origin = Origin()
    nodata: NoData = NoData()
    position: Position | None = None
    pixel_size: PixelSize | None = None
    spacing: Spacing | None = None
    names: Names | None = None
    calibration: Calibration | None = None
    palette: Palette | None = None
    display: Display | None = None
    colour: Colour = Colour()
    stack: Stack = Stack()
    timing: Timing = Timing()
    exif: bytes | None = None
    cards: tuple[str, ...] = ()  # a FITS header

    def with_origin(self, **facts: Any) -> Meta:
        return self._replace(origin=self.origin._replace(**facts))

    def with_unread(self, *facts: str) -> Meta:
        return self.with_origin(unread=self.origin.unread + facts)

    def assuming(self, *remarks: str) -> Meta:
        return self.with_origin(assumptions=self.origin.assumptions + remarks)
