"""Decompressing one strip or tile. tifffile does it, but for what it would pass over or get wrong."""

from __future__ import annotations

from typing import Any

import tifffile

from poolconv.deferred import Array, np
from poolconv.model.blocks import copy_into

_JPEG, _LERC = 7, 34887
_LERC_PARAMETERS_TAG = 50674
_YCBCR, _FLOAT_PREDICTOR = 6, 3
_OF_ANY_BYTES = (5, 8, 32946, 50000)  # the compressions LZW, Deflate and Zstandard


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
    if layout.predictor == _FLOAT_PREDICTOR and (floats := _predicted_floats(layout, data, samples)) is not None:
        return floats
    return layout.decode(data, index, jpegtables=page.jpegtables, jpegheader=layout.jpegheader)[0][0]


def _width(layout: Any) -> int:
    return layout.tilewidth if layout.is_tiled else layout.imagewidth


def _predicted_floats(layout: Any, data: bytes, samples: int) -> Array | None:
    """Each row has its floats' highest bytes first, then the next, all as differences. Undoing that in two steps is
    four times faster than imagecodecs' one. None for a segment that is short or unusual."""
    import imagecodecs

    rows = layout.tilelength if layout.is_tiled else min(layout.rowsperstrip or layout.imagelength, layout.imagelength)
    size = layout.dtype.itemsize
    usual = layout.dtype.kind == "f" and layout.bitspersample == 8 * size and layout.fillorder == 1
    if not usual or layout.compression not in _OF_ANY_BYTES:
        return None
    length = rows * _width(layout) * samples * size
    stored = np.frombuffer(tifffile.TIFF.DECOMPRESSORS[layout.compression](data, out=length), np.uint8)
    if len(stored) != length:
        return None
    planes = imagecodecs.delta_decode(stored.reshape(-1, _width(layout) * size, samples), axis=1)
    floats = np.empty((len(planes), _width(layout) * samples, size), np.uint8)
    copy_into(floats, planes.reshape(len(planes), size, -1)[:, ::-1].swapaxes(1, 2))
    return floats.view(f"<f{size}").reshape(len(planes), -1, samples)


def _lerc(layout: Any, data: bytes, samples: int) -> Array:
    """LERC stores a mask in place of NaN, and of an alpha that is only ever clear or opaque."""
    import imagecodecs

    packing = layout.tags.valueof(_LERC_PARAMETERS_TAG, (0, 0))[1]
    if packing:
        data = bytes((imagecodecs.deflate_decode if packing == 1 else imagecodecs.zstd_decode)(data))
    values, valid = imagecodecs.lerc_decode(data, masks=True)
    if valid is not None and valid.ndim == 3:  # a mask for each sample, which then comes as a plane
        values, valid = np.moveaxis(values, 0, -1), np.moveaxis(valid, 0, -1)
    values = values.reshape(len(values) if values.ndim > 1 else 1, _width(layout), -1)
    valid = np.ones((*values.shape[:2], 1), bool) if valid is None else valid.reshape(*values.shape[:2], -1)
    if values.shape[2] == samples - 1:
        return np.concatenate([values, valid * np.uint8(255)], axis=2)
    return np.where(valid, values, np.nan) if values.dtype.kind == "f" else values
