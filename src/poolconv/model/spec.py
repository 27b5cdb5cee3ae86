"""What is known about a frame before its values are."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, Literal

from poolconv.deferred import DType, np
from poolconv.errors import DataError, counted
from poolconv.model.placement import Placement
from poolconv.records import NamedTuple

MAX_CELLS = 1_000_000_000
LARGEST_WHITE = 1e30
EXACT_FLOAT32 = 2**24
EXACT_FLOAT64 = 2**53

Bounds = tuple[float, float]
# How values are best shown: on the input's own scale, around a mid-grey 0, stretched, or as black and white.
Look = Literal["plain", "signed", "off-scale", "two-level"]


class Change(IntEnum):
    """How far the stages have taken the values from the input's. Each level rules out what the one before allowed."""

    MOVED = 0  # whole pixels were only moved or voted on, so labels and palettes still apply
    BLENDED = 1  # values were picked or averaged, so the input's units still apply
    TONED = 2  # the picture still looks like itself, as after sharpening or a tone curve
    COMPUTED = 3


class Spec(NamedTuple):
    """A frame's shape and type, what the plan has proven about its values, and how it relates to the input."""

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
    change: Change = Change.MOVED
    look: Look = "plain"
    bands: tuple[int | None, ...] | None = None  # the input's channel that each colour came from; None if unchanged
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

    @property
    def same_units(self) -> bool:
        return self.change <= Change.BLENDED

    def changed(self, change: Change) -> Spec:
        return self._replace(change=max(self.change, change))

    def computed(self, bounds: Bounds | None, whole: bool = False, change: Change = Change.COMPUTED) -> Spec:
        """The result of arithmetic: floats that are wide enough to keep whole numbers exact."""
        largest = max(map(abs, bounds)) if bounds else 0
        whole = whole and self.whole
        wide = largest > (EXACT_FLOAT32 if whole else 1e38)
        dtype = np.dtype(np.float64) if wide else self.work
        look = "plain" if self.look == "two-level" else self.look
        result = self._replace(dtype=dtype, bounds=bounds, whole=whole and bounds is not None, look=look).changed(
            change
        )
        return result._replace(bounds=None, whole=False, gaps=True) if largest > EXACT_FLOAT64 else result

    def averaged(self) -> Spec:
        """Means of these values. That of clear pixels alone is 0."""
        return self.computed(self.including(0).bounds if self.alpha else self.bounds, change=Change.BLENDED)

    def including(self, value: float) -> Spec:
        """These values, and cells of `value` beside them."""
        if value != value:
            return self._replace(dtype=self.work, gaps=True)
        bounds = self.bounds and (min(self.bounds[0], value), max(self.bounds[1], value))
        whole = float(value).is_integer()
        if self.dtype.kind != "f" and whole and np.iinfo(self.dtype).min <= value <= np.iinfo(self.dtype).max:
            return self._replace(bounds=bounds)
        return self.computed(bounds, whole, Change.BLENDED)

    def unsigned(self) -> Spec:
        """Magnitudes of these values, which are no longer shown around a mid-grey."""
        return self._replace(look="plain") if self.look == "signed" else self

    def beside(self, other: Spec) -> Spec:
        """These values and the other's together, in a type that holds both."""
        bounds = (
            self.bounds
            and other.bounds
            and (min(self.bounds[0], other.bounds[0]), max(self.bounds[1], other.bounds[1]))
        )
        depths = (self.depth, other.depth)
        return self._replace(
            dtype=np.result_type(self.dtype, other.dtype),
            bounds=bounds,
            whole=self.whole and other.whole,
            gaps=self.gaps or other.gaps,
            depth=self.depth if any(each is None for each in depths) else max(depths, key=lambda each: each.itemsize),  # type: ignore[union-attr]
        ).changed(other.change)

    def two_level(self) -> Spec:
        """The result of a test: 0 or white, in this type if it holds them."""
        levels = self._replace(bounds=(0, 0), whole=True).including(self.full)
        return levels._replace(change=Change.COMPUTED, look="two-level")

    def with_colours(self, colours: int) -> Spec:
        """New channels, which the colour profile no longer describes."""
        return self._replace(channels=colours + self.alpha, icc=None, bands=(None,) * colours).changed(Change.TONED)


def check_cells(cells: int, limit: int, what: str) -> None:
    if cells > limit:
        raise DataError(
            f"{what} has {cells:,} cells, over the limit of {limit:,}", "raise it with --max-cells if memory allows"
        )
