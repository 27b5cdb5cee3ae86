"""How values meet a picture's integer depth: scaled, stretched or clipped, and never without a word."""

from __future__ import annotations

from functools import partial

from poolconv.deferred import Array, DType, cv2, np, opencv_is_loaded
from poolconv.errors import DataError, counted
from poolconv.formats.saving import Note, Output
from poolconv.model.blocks import (
    all_whole,
    cast,
    finite_range,
    has_missing,
    laid_over,
    packed,
    planar,
    stack_channels,
    through_opencv,
)
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.spec import Bounds, Change, Spec
from poolconv.records import NamedTuple
from poolconv.runtime.strips import collect, map_strips
from poolconv.value_kinds import show_number

_ALWAYS_HELD, _LARGEST_HELD = 1 << 23, 1 << 30  # bytes; a result that is not held is computed twice


class _Survey(NamedTuple):
    low: float
    high: float
    whole: bool
    gaps: bool


def check_colours(spec: Spec, format_name: str) -> None:
    if spec.colours not in (1, 3):
        raise DataError(
            f"there are {spec.colours} channels, and {format_name} holds 1 or 3 besides alpha",
            "pick one with channel:N, write a TIFF, or say that the last is alpha with --alpha last",
        )


def _fits_int16(spec: Spec) -> bool:
    return spec.whole and not spec.gaps and max(map(abs, spec.bounds or [np.inf])) < 2**15


def _for_two_sweeps(frame: Frame) -> Frame:
    """Held, unless it is large and quick to compute again. Small whole numbers are held in half a float's memory."""
    spec = frame.spec
    if frame.in_memory or (frame.light and spec.rows * spec.row_bytes > _ALWAYS_HELD):
        return frame.reading(frame.open())
    spec = spec._replace(dtype=np.dtype(np.int16)) if spec.dtype.kind == "f" and _fits_int16(spec) else spec
    return Frame.viewing(spec, collect(frame, np.empty(spec.shape, spec.dtype)))


class Levels:
    """Maps a grid's frames to the unsigned integers of a picture, on one scale for them all."""

    def __init__(self, grid: Grid, output: Output, any_white: bool = False) -> None:
        """With `any_white` the format can record a white level other than its type's greatest value."""
        settings, format = output.settings, output.format
        self.output, self.frames = output, list(grid.frames)
        spec = self.frames[0].spec
        stored_wide = spec.white > 255 if spec.white else spec.depth == np.uint16
        self.bits = int(settings.depth or (16 if stored_wide and "16" in format.depths else 8))
        if self.bits == 1 and spec.colours > 1:
            raise DataError(f"there are {spec.colours} channels, and 1 bit holds only black and white", "add gray")
        self.dtype: DType = np.dtype(np.uint16 if self.bits == 16 else np.uint8)
        self.top = 2**self.bits - 1
        if any_white and not settings.depth and spec.white and spec.white % 1 == 0 and 1 < spec.white < self.top:
            self.top = int(spec.white)
        on_scale = spec.look == "two-level" or (spec.white and spec.look == "plain")
        needs_range = settings.range == "stretch" or not (settings.range or on_scale)
        self.keeps_alpha = format.alpha and self.bits > 1
        survey = self._survey() if needs_range or (self.keeps_alpha and spec.gaps and not spec.alpha) else None
        self.adds_alpha = bool(survey and survey.gaps and self.keeps_alpha)
        self.ends = self._ends(spec, survey if needs_range else None)
        self.clipped: list[tuple[int, float, float]] = []
        self.flattened = self.blackened = False
        # Where the ends hold every value, and the values are few, each is scaled once.
        self.lookup: Array | None = None
        if needs_range and spec.cells > 2**16 and all(map(_fits_int16, grid.specs)):
            every = np.arange(2**16, dtype=np.uint16).view(np.int16).reshape(1, -1, 1)
            self.lookup = np.rint(self._scaled(every, spec).clip(0, self.top)).astype(self.dtype).ravel()

    def _survey(self) -> _Survey:
        size = sum(frame.spec.rows * frame.spec.row_bytes for frame in self.frames)
        if size <= _LARGEST_HELD and not self.output.format.streams:
            self.frames = [_for_two_sweeps(frame) for frame in self.frames]

        def measure(spec: Spec, block: Array, start: int) -> _Survey:
            values = block[..., : spec.colours]
            whole, gaps = spec.whole or all_whole(values), spec.gaps and has_missing(values)
            return _Survey(*(finite_range(values) or (np.inf, -np.inf)), whole, gaps)

        parts = (part for frame in self.frames for part in map_strips(frame, partial(measure, frame.spec)))
        lows, highs, wholes, gaps = zip(*parts, strict=True)
        low, high = (min(lows), max(highs)) if min(lows) <= max(highs) else (0, 0)
        return _Survey(low, high, all(wholes), any(gaps))

    def _ends(self, spec: Spec, survey: _Survey | None) -> Bounds:
        """The values that become 0 and white."""
        asked, notes = self.output.settings.range, self.output.notes
        if isinstance(asked, tuple):
            return asked
        if survey and not asked and spec.look == "signed":
            reach = max(-survey.low, survey.high) or 1
            notes.append(Note("stretched", f"stretched {-reach:g}..{reach:g} to 0..{self.top}, so that 0 is mid-grey"))
            return -reach, reach
        if survey:
            if not asked and survey.whole and survey.low >= 0 and survey.high <= self.top:
                return 0, self.top
            if survey.low == survey.high:
                notes.append(Note("stretched", f"every value is {survey.low:g}, which was written as 0"))
                return survey.low, survey.low + max(abs(survey.low), 1)
            notes.append(Note("stretched", f"stretched {survey.low:g}..{survey.high:g} to 0..{self.top}"))
            return survey.low, survey.high
        if spec.look == "two-level" and not asked:
            return 0, spec.full
        if spec.white and spec.white != self.top and spec.white not in (255, 65535):
            notes.append(Note("scaled", f"scaled 0..{show_number(spec.white)} to 0..{self.top}"))
        return 0, spec.white or self.top

    def has_alpha(self, spec: Spec) -> bool:
        return self.keeps_alpha and (spec.alpha or self.adds_alpha)

    def channels(self, spec: Spec) -> int:
        return spec.colours + self.has_alpha(spec)

    def pixels(self, block: Array, spec: Spec) -> Array:
        """A block as the picture stores it: interleaved, rounded half to even."""
        fits = self.ends == (0, self.top) and spec.bounds and spec.bounds[0] >= 0 and spec.bounds[1] <= self.top
        if fits and block.dtype == self.dtype and (not spec.alpha or (self.keeps_alpha and spec.full == self.top)):
            return packed(block)
        if self.lookup is not None and not (spec.alpha or self.adds_alpha):
            return self.lookup.take(cast(block, np.int16).view(np.uint16))
        values = self._scaled(planar(block[..., :-1]) if spec.alpha else block, spec)
        holes = np.isnan(values) if spec.gaps and has_missing(values) else None
        if holes is not None:
            values = np.where(holes, 0, values)
            self.blackened = not self.keeps_alpha
        # At 16 bits, float32's rounding can carry a value that fits in theory past the top.
        if not fits or spec.alpha or spec.gaps or self.top > 255:
            values = self._clip(values)
        if not spec.alpha and not self.adds_alpha:
            return packed(self._rounded(values))
        alpha = block[..., -1:] if spec.alpha else np.full((*block.shape[:2], 1), spec.full, spec.work)
        coverage = np.fmax(np.minimum(alpha / spec.work.type(spec.full), 1), 0)
        if not self.keeps_alpha:
            if coverage.min() < 1:
                self.flattened = True
            values = laid_over(values, coverage, self.top)
            return packed(np.rint(values if holes is None else values * ~holes).astype(self.dtype))
        if holes is not None:
            coverage = coverage * ~holes.any(axis=2, keepdims=True)
        return packed(stack_channels([np.rint(values), np.rint(coverage * self.top)], self.dtype))

    def _rounded(self, values: Array) -> Array:
        """For values from 0 to the top. OpenCV rounds half to even too, and in one pass."""
        if self.bits == 8 and values.dtype == np.float32 and values.shape[2] != 2 and opencv_is_loaded():
            return through_opencv(cv2.convertScaleAbs, values)
        return np.rint(values, out=np.empty_like(values, self.dtype), casting="unsafe")

    def _scaled(self, values: Array, spec: Spec) -> Array:
        if self.ends == (0, self.top):
            # A pool leaves a view with gaps between its cells, over which every later pass would be slow.
            return values.astype(spec.work, copy=values.strides[1] > values.itemsize * values.shape[2])
        values, (low, high) = values.astype(np.float64), self.ends
        if max(abs(low), abs(high)) > 1e300:  # so that the widest range does not overflow
            values, low, high = values / 2**20, low / 2**20, high / 2**20
        values -= low
        values *= self.top
        return np.divide(values, high - low, out=values)  # dividing last keeps halves exact

    def _clip(self, values: Array) -> Array:
        low, high = float(values.min()), float(values.max())
        if low >= 0 and high <= self.top:
            return values
        # What rounds into the range anyway is noise, not clipping.
        below = np.count_nonzero(values < -0.5) if low < 0 else 0
        if count := below + np.count_nonzero(values > self.top + 0.5):
            self.clipped.append((int(count), low, high))
        return values.clip(0, self.top)

    def whole_frame(self, frame: Frame) -> Array:
        return np.concatenate(list(map_strips(frame, lambda block, _: self.pixels(block, frame.spec))))

    def report(self) -> None:
        if self.flattened:
            self.output.drop_transparency()
        if self.blackened:
            self.output.drop("no-data mask", f"this {self.output.format.name} has no alpha (missing cells are black)")
        if self.clipped:
            self.output.notes.append(self._clipping())

    def _clipping(self) -> Note:
        counts, lows, highs = zip(*self.clipped, strict=True)
        first, last = self.ends
        reach = []
        if min(lows) < -0.5:
            reach.append(f"down to {first + min(lows) / self.top * (last - first):g}")
        if max(highs) > self.top + 0.5:
            reach.append(f"up to {first + max(highs) / self.top * (last - first):g}")
        text = f"clipped {counted(sum(counts), 'value')} outside {first:g}..{last:g} ({' and '.join(reach)})"
        # What sharpening or resizing carries past black and white is meant to be clipped.
        if self.frames[0].spec.change in (Change.BLENDED, Change.TONED) and not self.output.settings.range:
            return Note("overshot", text)
        keeper = "--depth float" if "float" in self.output.format.depths else "a TIFF"
        return Note("clipped", f"{text}; --range stretch or {keeper} keeps them")
