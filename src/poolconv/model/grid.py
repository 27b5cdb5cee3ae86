"""The data model. A Grid is frames; a Frame is a description and a way to get rows, and holds no values itself.

A block is some rows of a frame, indexed (row, column, channel), in any memory order. Nobody writes to a block that
they were given.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from poolconv.deferred import Array, DType, np
from poolconv.errors import DataError, counted
from poolconv.model.placement import Geo, Placement

MAX_CELLS = 1_000_000_000
LARGEST_WHITE = 1e30
EXACT_FLOAT32 = 2**24
EXACT_FLOAT64 = 2**53

Bounds = tuple[float, float]
Rows = Callable[[int, int], Array]  # (start, stop) -> block; safe to call from several threads


class Spec(NamedTuple):
    """What is known about a frame before its values are."""

    rows: int
    cols: int
    channels: int  # alpha included
    dtype: DType
    white: float | None = None  # only pictures have one
    alpha: bool = False  # the last channel is coverage
    bounds: Bounds | None = None  # no value lies outside these
    whole: bool = False  # every value is a whole number
    gaps: bool = False  # there may be missing cells
    depth: DType | None = None  # the integer type that the input was stored in
    same_units: bool = True  # values were only picked or averaged, so the input's calibration still applies
    icc: bytes | None = None
    place: Placement = Placement()

    @classmethod
    def of(cls, shape: Sequence[int], dtype: Any, **known: Any) -> Spec:
        """Describe stored values by what their type says about them."""
        rows, cols, channels = shape
        dtype = np.dtype(dtype)
        if not rows or not cols or not channels:
            raise DataError("there are no cells in it")
        known["place"] = Placement(source_rows=rows)
        if dtype.kind == "f":
            return cls(rows, cols, channels, dtype, gaps=True, **known)
        bounds = (np.iinfo(dtype).min, known.get("white") or np.iinfo(dtype).max)
        return cls(rows, cols, channels, dtype, bounds=bounds, whole=True, depth=dtype, **known)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.rows, self.cols, self.channels

    @property
    def cells(self) -> int:
        return self.rows * self.cols * self.channels

    @property
    def row_bytes(self) -> int:
        return self.cols * self.channels * self.dtype.itemsize

    @property
    def colours(self) -> int:
        return self.channels - self.alpha

    @property
    def full(self) -> float:
        """White, and opaque; 1 for data that has no white level."""
        return self.white or 1

    @property
    def size_text(self) -> str:
        return f"{counted(self.rows, 'row')} x {counted(self.cols, 'column')}"

    @property
    def work(self) -> DType:
        """The float type that arithmetic on these values runs in."""
        return np.result_type(self.dtype, np.float32)

    def computed(self, bounds: Bounds | None, whole: bool = False) -> Spec:
        """The result of arithmetic: floats that are wide enough to keep whole numbers exact."""
        largest = max(map(abs, bounds)) if bounds else 0
        whole = whole and self.whole
        wide = largest > (EXACT_FLOAT32 if whole else 1e38)
        dtype = np.dtype(np.float64) if wide else self.work
        result = self._replace(dtype=dtype, bounds=bounds, whole=whole and bounds is not None, same_units=False)
        return result._replace(bounds=None, whole=False, gaps=True) if largest > EXACT_FLOAT64 else result

    def averaged(self) -> Spec:
        """Means of these values."""
        return self.computed(self.bounds)._replace(same_units=self.same_units)

    def including(self, value: float) -> Spec:
        """These values, and cells of `value` beside them."""
        if value != value:
            return self._replace(dtype=self.work, gaps=True)
        bounds = self.bounds and (min(self.bounds[0], value), max(self.bounds[1], value))
        whole = float(value).is_integer()
        if self.dtype.kind != "f" and whole and np.iinfo(self.dtype).min <= value <= np.iinfo(self.dtype).max:
            return self._replace(bounds=bounds)
        return self.computed(bounds, whole)._replace(same_units=self.same_units)

    def two_level(self) -> Spec:
        """The result of a test: 0 or white, in this type if it holds them."""
        return self._replace(bounds=(0, 0), whole=True, same_units=False).including(self.full)

    def with_colours(self, colours: int) -> Spec:
        """New channels, which the colour profile no longer describes."""
        return self._replace(channels=colours + self.alpha, icc=None, same_units=False)


class Frame(NamedTuple):
    """One picture or table. `open` does whatever must precede the first row, such as decoding."""

    spec: Spec
    open: Callable[[], Rows]
    row_cost: float = 0  # bytes in the widest step on the way to one row
    overlap: float = 0  # rows' worth of work that neighbouring strips both do
    in_memory: bool = False  # once it is open, any rows are a view that costs nothing

    def reading(self, rows: Rows) -> Frame:
        """This frame, already open."""
        return self._replace(open=lambda: rows)

    @classmethod
    def viewing(cls, spec: Spec, values: Array) -> Frame:
        return cls(spec, lambda: rows_of(values), in_memory=True)

    @classmethod
    def holding(cls, spec: Spec, load: Callable[[], Array]) -> Frame:
        """A frame that is decoded whole, and is in memory while it is open."""
        return cls(spec, lambda: rows_of(load().reshape(spec.shape)), in_memory=True)


def rows_of(values: Array) -> Rows:
    return lambda start, stop: values[start:stop]


class Meta(NamedTuple):
    """What a file says beyond its values. Positions and sizes are the input's: see Spec.place."""

    extension: str = "dat"  # of the format that it was found to be in
    axes: int = 2  # an array's number of axes
    nodata: float | None = None
    nodata_applied: bool = False  # such cells are NaN by now, and the value only marks them on output
    geo: Geo | None = None
    geo_keys: tuple[tuple[int, Any], ...] = ()  # GeoTIFF's tags for the coordinate system
    calibration: str = ""  # GDAL's scale and offset, as its XML
    pixel_size: tuple[float, float, str] | None = None  # height, width, unit
    stack: tuple[tuple[str, int], ...] = ()  # the named axes that the frames run along
    stack_kind: str = ""  # "imagej" or "ome"
    stack_rgb: bool = False  # its channels share a page
    stack_facts: tuple[tuple[str, Any], ...] = ()  # such as the distance between slices
    durations: Sequence[int] = ()  # milliseconds a frame
    loop: int | None = None
    exif: bytes | None = None
    assumptions: tuple[str, ...] = ()  # what the reader had to decide, for the user to check


class Grid(NamedTuple):
    frames: Sequence[Frame]
    meta: Meta = Meta()
    streams: bool = False  # rows come from the file on demand, so its size is no burden
    largest: int = 0  # cells in the largest frame that may be held on the way to this grid

    def uniform(self, reason: str) -> Spec:
        """The description that all frames share."""
        first = self.frames[0].spec
        for number, frame in enumerate(self.frames, 1):
            if (frame.spec.shape, frame.spec.dtype) != (first.shape, first.dtype):
                raise DataError(
                    f"frames 1 and {number} differ in size or type, and {reason}", "pick one with --frame N"
                )
        return first


def check_cells(cells: int, limit: int, what: str) -> None:
    if cells > limit:
        raise DataError(
            f"{what} has {cells:,} cells, over the limit of {limit:,}", "raise it with --max-cells if memory allows"
        )
