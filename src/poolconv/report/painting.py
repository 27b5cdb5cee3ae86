"""Values as colours, for the contact sheet and the terminal."""

from __future__ import annotations

from poolconv.deferred import Array, np
from poolconv.engine.colormaps import painted
from poolconv.engine.statistics import unit_scaled
from poolconv.model.blocks import laid_over
from poolconv.model.spec import Bounds, Change, Spec
from poolconv.records import NamedTuple
from poolconv.report.tables import rough

MISSING = (255, 214, 10)


class Scale(NamedTuple):
    ends: Bounds
    colormap: str | None  # none for a colour picture
    saturates: bool = False  # some values lie beyond the ends

    @property
    def signed(self) -> bool:
        return self.ends[0] < 0

    @property
    def labels(self) -> tuple[str, str]:
        """For the two ends of a key."""
        low, high = (rough(end, 3 if self.saturates else 4) for end in self.ends)
        if not self.saturates:
            return low, high
        return f"{low} or less" if self.signed else low, f"{high} or more"

    def levels(self, values: Array) -> Array:
        """From 0 to 1."""
        return np.nan_to_num(unit_scaled(values.astype(np.result_type(values.dtype, np.float32)), [self.ends])).clip(
            0, 1
        )

    def pixels(self, values: Array) -> Array:
        """8-bit RGB for one channel or, without a colour map, for three."""
        levels = self.levels(values)
        pixels = painted(levels, self.colormap) if self.colormap else (levels * 255).round()
        pixels = np.ascontiguousarray(pixels, np.uint8)
        pixels[np.isnan(values).any(axis=2)] = MISSING
        return pixels


def scale_for(spec: Spec, colours: Array, found: Bounds, fewest_to_sample: int = 10_000) -> Scale:
    """`found` is the range of `colours`."""
    low, high = found
    is_rgb = bool(spec.white) and spec.colours == 3
    # Overshoot from sharpening or resizing leaves a picture a picture.
    overshoots = bool(spec.white) and spec.look == "plain" and spec.change in (Change.BLENDED, Change.TONED)
    signed = low < -1e-5 * max(-low, high) and not (overshoots and high > -low / 2)
    if is_rgb and not signed and high > spec.full / 4 and (overshoots or high < spec.full * 1.001):
        return Scale((0, spec.full), None)
    low, high = (0, max(-low, high)) if signed else (max(low, 0), high) if low < high else (0, high or 1)
    # A gradient's few strongest edges would leave the rest of a large picture blank.
    sample = np.abs(colours.flat[:: max(colours.size // 100_003, 1)].astype(float))
    sample = sample[np.isfinite(sample)]
    usual = float(np.quantile(sample, 0.995)) if sample.size > fewest_to_sample else high
    saturates = low < usual < (low + high) / 2
    high = usual if saturates else high
    if signed:
        return Scale((-high, high), "coolwarm", saturates)
    return Scale((0, high), None, saturates) if is_rgb else Scale((low, high), "gray", saturates)


def over_chequer(pixels: Array, coverage: Array, square: int) -> Array:
    """As picture editors show what is transparent."""
    chequer = (np.indices(pixels.shape[:2]) // square).sum(axis=0)[..., None] % 2 * 40 + 205
    return np.rint(laid_over(pixels, coverage, chequer)).astype(np.uint8)
