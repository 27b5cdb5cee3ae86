"""What a TIFF page's samples mean: tifffile leaves palettes, inks, min-is-white and alpha to its caller."""

from __future__ import annotations

from typing import Any

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.arrays import usable_type
from poolconv.formats.picture.colour import rgb_from_inks
from poolconv.formats.picture.frames import picture_spec, unmultiplied
from poolconv.formats.picture.palettes import grey_table, index_spec
from poolconv.formats.tiff.geo import is_mapped
from poolconv.formats.tiff.tags import rationals, read_signature
from poolconv.model.blocks import stack_channels

_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR, _CFA, _LINEAR_RAW = 0, 1, 2, 3, 5, 6, 32803, 34892
_PREMULTIPLIED, _STRAIGHT_ALPHA = 1, 2
_PHOTOMETRIC_TAG, _LUMA_WEIGHTS_TAG, _REFERENCE_LEVELS_TAG = 262, 529, 532
_JPEG_COMPRESSIONS = (6, 7, 33007, 34892)


def _kind(page: Any) -> int:
    kind = page.tags.valueof(_PHOTOMETRIC_TAG, _MIN_IS_BLACK)
    if page.dtype is None or page.imagedepth > 1 or not isinstance(page.bitspersample, int):
        raise DataError("its samples are of a kind that poolconv does not read")
    if kind == _YCBCR and page.compression in _JPEG_COMPRESSIONS and page.planarconfig == 1:
        return _RGB  # the decoder converts it
    if kind == _MIN_IS_BLACK and page.colormap is not None and is_mapped(page):  # GDAL leaves it so, given a table late
        return _PALETTE
    if kind in (_CFA, _LINEAR_RAW):
        return _MIN_IS_BLACK
    if kind not in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR) or (
        kind == _YCBCR and (page.is_subsampled or page.bitspersample != 8)
    ):
        raise DataError(
            f"its colours are {getattr(kind, 'name', kind)}, which poolconv does not read", "save it as RGB"
        )
    return kind


def colour_table(page: Any) -> Array | None:
    """How a page says that its one sample looks, unless that is from black to white."""
    kind = _kind(page)
    if page.colormap is not None and kind in (_MIN_IS_WHITE, _MIN_IS_BLACK, _PALETTE):
        return (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    if kind == _PALETTE:
        raise ValueError("its colour table is missing")
    return grey_table(min(page.bitspersample, 8))[::-1] if kind == _MIN_IS_WHITE else None


def has_palette(page: Any) -> bool:
    return _kind(page) == _PALETTE


class Samples:
    """Turns a page's samples into values, with any alpha last."""

    def __init__(self, page: Any, as_stored: bool, labels: bool = False) -> None:
        """`as_stored` leaves palettes, min-is-white and small depths unapplied. `labels` are no brightness."""
        self.page, self.kind, self.stored = page, _kind(page), usable_type(page.dtype)
        bits, count = page.bitspersample, page.samplesperpixel
        unsigned = self.stored.kind == "u" and bits <= 16
        if self.kind in (_PALETTE, _MIN_IS_WHITE) and (as_stored or not unsigned):
            self.kind = _MIN_IS_BLACK
        self.leaves_table = self.kind == _MIN_IS_BLACK and colour_table(page) is not None
        self.colours = {_RGB: 3, _YCBCR: 3, _CMYK: 4}.get(self.kind, 1)
        extras = dict(zip(range(count - 1, self.colours - 1, -1), reversed(page.extrasamples), strict=False))
        self.alpha = next((index for index, use in extras.items() if use in (_PREMULTIPLIED, _STRAIGHT_ALPHA)), None)
        self.premultiplied = self.alpha is not None and extras[self.alpha] == _PREMULTIPLIED
        self.bands = [index for index in range(count) if index != self.alpha]  # the samples that are not alpha
        self.is_colour = self.colours > 1 or self.kind == _PALETTE
        self.table = colour_table(page) if self.kind == _PALETTE else None
        self.top = 2**bits - 1
        self.widened = unsigned and bits != 8 and (self.kind == _PALETTE or (bits < 8 and not as_stored))
        dtype, white = (np.dtype(np.uint8), 255) if self.widened else (self.stored, self.top)
        shape = (page.imagelength, page.imagewidth, (3 if self.is_colour else 1) + count - self.colours)
        icc = None if self.kind == _CMYK else page.iccprofile
        self.spec = picture_spec(shape, dtype, white, alpha=self.alpha is not None, icc=icc)
        self.opaque = self.spec.full
        own_white, look = read_signature(page)
        self.spec = self.spec._replace(white=own_white or self.spec.white, look=look)
        if labels and count == 1 and unsigned:
            self.spec = index_spec(shape, bits, icc)
        self.changes_values = self.kind not in (_MIN_IS_BLACK, _RGB) or self.widened or self.premultiplied

    def __call__(self, block: Array) -> Array:
        block, spec = block.astype(self.stored, copy=False), self.spec
        in_place = self.alpha is None or (self.alpha == len(self.bands) and self.opaque == spec.full)
        if not self.changes_values and in_place:
            return block
        scaled = self._to_8_bits(block) if self.widened else block
        values = self._colours(block if self.table is not None else scaled)
        parts = [values, scaled[..., self.bands[self.colours :]]]
        if self.alpha is not None:
            alpha = scaled[..., self.alpha, None]
            if self.premultiplied:
                parts[0] = unmultiplied(values, alpha, self.opaque)
            if self.opaque != spec.full:
                alpha = alpha / self.opaque * spec.full
            parts.append(alpha if spec.dtype.kind == "f" else np.rint(alpha))
        return values if block.shape[2] == self.colours else stack_channels(parts, spec.dtype)

    def _to_8_bits(self, block: Array) -> Array:
        factor = 255 / self.top
        return block * np.uint8(factor) if factor.is_integer() else np.rint(block * factor).astype(np.uint8)

    def _colours(self, block: Array) -> Array:
        values = block[..., : self.colours]
        if self.table is not None:
            return self.table.take(values[..., 0], axis=0, mode="clip")
        if self.kind == _MIN_IS_WHITE:
            return values.dtype.type(self.opaque) - values
        if self.kind == _CMYK:
            return rgb_from_inks(values.dtype.type(self.opaque) - values, int(self.opaque), self.page.iccprofile)
        return _rgb_from_luma(values, self.page) if self.kind == _YCBCR else values


def _rgb_from_luma(values: Array, page: Any) -> Array:
    """Section 21 of the TIFF specification."""
    red, green, blue = rationals(page, _LUMA_WEIGHTS_TAG, (0.299, 0.587, 0.114))
    levels = rationals(page, _REFERENCE_LEVELS_TAG, (0, 255, 128, 255, 128, 255))
    to_red, to_blue = 2 - 2 * red, 2 - 2 * blue
    weights = np.array([[1, 1, 1], [0, -blue * to_blue / green, to_blue], [to_red, -red * to_red / green, 0]])
    weights *= (np.array([255, 127, 127]) / (levels[1::2] - levels[::2]))[:, None]
    return np.rint((values - levels[::2].astype(np.float32)) @ weights.astype(np.float32)).clip(0, 255).astype(np.uint8)
