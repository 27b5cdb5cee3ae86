"""Decompressing one strip or tile. tifffile does it, but for what it would pass over or get wrong."""

from __future__ import annotations

from typing import Any

from poolconv.deferred import Array, np

_JPEG, _LERC = 7, 34887
_LERC_PARAMETERS_TAG = 50674
_YCBCR = 6


def decoded(page: Any, data: bytes, index: int) -> Array:
    """Rows, columns and samples."""
    layout = page.keyframe
    samples = layout.shaped[-1]
    if layout.compression == _LERC:
        return _lerc(layout, data, samples)
    if layout.compression == _JPEG and layout.bitspersample == 8 and not layout.jpegheader:
        from poolconv.formats.jpeg.scans import checked_pixels

        tables = page.jpegtables
        colours = {1: "GRAY", 3: "RGB", 4: "CMYK"}.get(samples)
        pixels = checked_pixels(tables[:-2] + data[2:] if tables else data, colours) if colours else None
        # In other cases the stream alone may not say how its colours are coded, and was decoded only to find damage.
        if pixels is not None and (samples == 1 or (samples == 3 and layout.photometric == _YCBCR)):
            return pixels
    return layout.decode(data, index, jpegtables=page.jpegtables, jpegheader=layout.jpegheader)[0][0]


def _lerc(layout: Any, data: bytes, samples: int) -> Array:
    """LERC stores a mask in place of NaN, and of an alpha that is only ever clear or opaque."""
    import imagecodecs

    packing = layout.tags.valueof(_LERC_PARAMETERS_TAG, (0, 0))[1]
    if packing:
        data = bytes((imagecodecs.deflate_decode if packing == 1 else imagecodecs.zstd_decode)(data))
    values, valid = imagecodecs.lerc_decode(data, masks=True)
    width = layout.tilewidth if layout.is_tiled else layout.imagewidth
    if valid is not None and valid.ndim == 3:  # a mask for each sample, which then comes as a plane
        values, valid = np.moveaxis(values, 0, -1), np.moveaxis(valid, 0, -1)
    values = values.reshape(len(values) if values.ndim > 1 else 1, width, -1)
    valid = np.ones((*values.shape[:2], 1), bool) if valid is None else valid.reshape(*values.shape[:2], -1)
    if values.shape[2] == samples - 1:
        return np.concatenate([values, valid * np.uint8(255)], axis=2)
    return np.where(valid, values, np.nan) if values.dtype.kind == "f" else values
