"""What a TIFF page's samples mean: tifffile leaves palettes, inks, min-is-white and alpha to its caller."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.arrays import usable_type
from poolconv.formats.picture.frames import picture_spec, rgb_from_inks
from poolconv.model.blocks import planar, stack_channels
from poolconv.model.spec import Spec

_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR, _CFA, _LINEAR_RAW = 0, 1, 2, 3, 5, 6, 32803, 34892
_PREMULTIPLIED, _STRAIGHT_ALPHA = 1, 2
_PHOTOMETRIC_TAG = 262
_JPEG_COMPRESSIONS = (6, 7, 33007, 34892)


def meaning(page: Any, display_only: bool) -> tuple[Spec, Callable[[Array], Array]]:
    """A page's description, and the function that turns its samples into values. With `display_only`, a palette is
    merely how a viewer tints the measurements."""
    kind = page.tags.valueof(_PHOTOMETRIC_TAG, _MIN_IS_BLACK)
    kind = _RGB if kind == _YCBCR and page.compression in _JPEG_COMPRESSIONS else kind
    kind = _MIN_IS_BLACK if kind == _PALETTE and display_only else kind
    bits = page.bitspersample
    if page.dtype is None or page.imagedepth > 1 or not isinstance(bits, int):
        raise DataError("its samples are of a kind that poolconv does not read")
    if kind not in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR, _CFA, _LINEAR_RAW) or (
        kind == _YCBCR and (page.is_subsampled or bits != 8)
    ):
        raise DataError(
            f"its colours are {getattr(kind, 'name', kind)}, which poolconv does not read", "save it as RGB"
        )
    stored, top = usable_type(page.dtype), 2**bits - 1
    colours = {_RGB: 3, _YCBCR: 3, _CMYK: 4}.get(kind, 1)
    extras = page.samplesperpixel - colours
    alpha = extras > 0 and tuple(page.extrasamples[-1:]) in ((_PREMULTIPLIED,), (_STRAIGHT_ALPHA,))
    premultiplied = alpha and page.extrasamples[-1] == _PREMULTIPLIED
    palette = None
    if kind == _PALETTE:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    widened = bits < 8 and stored.kind == "u"
    dtype, white = (np.dtype(np.uint8), 255) if widened or kind == _PALETTE else (stored, top)
    channels = (3 if kind in (_PALETTE, _CMYK) else colours) + extras
    spec = picture_spec((page.imagelength, page.imagewidth, channels), dtype, white, alpha=alpha, icc=page.iccprofile)

    def interpret(block: Array) -> Array:
        block = block.astype(stored, copy=False)
        if kind in (_MIN_IS_BLACK, _RGB, _CFA, _LINEAR_RAW) and not widened and not premultiplied:
            return block
        scaled = np.rint(block * (255 / top)).astype(np.uint8) if widened or (palette is not None and extras) else block
        values, rest = scaled[..., :colours], scaled[..., colours:]
        if palette is not None:
            values = palette.take(block[..., 0], axis=0, mode="clip")
        elif kind == _MIN_IS_WHITE and dtype.kind == "u":
            values = dtype.type(white) - values
        elif kind == _CMYK:
            values = rgb_from_inks(dtype.type(white) - values, white)
        elif kind == _YCBCR:
            values = _rgb_from_luma(values)
        if premultiplied:
            coverage = rest[..., -1:] / spec.full
            values = planar(values) / np.where(coverage > 0, coverage, np.inf)
            values = values if dtype.kind == "f" else np.rint(values.clip(None, white))
        return stack_channels([values, rest], dtype) if extras else values

    return spec, interpret


def _rgb_from_luma(values: Array) -> Array:
    weights = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
    return np.rint((values - np.array([0, 128, 128], np.float32)) @ weights).clip(0, 255).astype(np.uint8)
