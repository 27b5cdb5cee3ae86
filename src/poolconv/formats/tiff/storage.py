"""The type that a TIFF is stored in: a photograph's own, or one that loses no measurement."""

from __future__ import annotations

import math

from poolconv.deferred import Array, DType, np
from poolconv.formats.registry import EXTENSIONS
from poolconv.formats.tiff.holes import marked
from poolconv.model.blocks import cast, stack_channels
from poolconv.model.metadata import Meta
from poolconv.model.spec import Change, Spec

_NOISE = 1e-3  # of a level in 255


class TakenMarkError(Exception):
    """The missing cells cannot be told from real ones in the way that was planned."""


def needs_levels(spec: Spec, meta: Meta) -> bool:
    """Whether the result is there to be looked at, and needs rounding, clipping or alpha to fit a picture's type."""
    if not spec.white or spec.depth is None or spec.depth.kind != "u" or spec.depth.itemsize > 2:
        return False
    slack = _NOISE * spec.white / 255
    within = spec.bounds is not None and -slack <= spec.bounds[0] and spec.bounds[1] <= spec.white + slack
    if spec.gaps and within and spec.whole and spec.white == 255 and spec.bands == (None,) * 3:
        return True  # a colour map, whatever it is of
    if not _is_photograph(spec, meta) or spec.change > Change.TONED or spec.look in ("signed", "off-scale"):
        return False
    if within:
        return not spec.whole or (spec.gaps and meta.nodata.value is None)
    # Only overshoot is clipped. Values that came as text or as an array may have been off the scale from the start.
    format = EXTENSIONS.get(meta.origin.extension)
    began_within = bool(format and format.depths) and spec.white == np.iinfo(spec.depth).max
    return spec.change == Change.TONED or (spec.change == Change.BLENDED and began_within and not spec.whole)


def _is_photograph(spec: Spec, meta: Meta) -> bool:
    """The input has no tags of a map or a microscope, and is RGB or of 8 bits."""
    if meta.origin.measured or meta.position or meta.calibration or spec.colours not in (1, 3):
        return False
    sources = set(spec.bands or range(spec.colours))
    return spec.full <= 255 or sources == ({0, 1, 2} if spec.colours == 3 else {None})


def storage_type(spec: Spec, nodata: float | None, imagej: bool) -> DType:
    """The input's integer type if the plan shows that it serves, else the narrowest that does, else floats."""
    if spec.depth is None or spec.bounds is None or not spec.whole:
        return spec.dtype
    if spec.gaps and (nodata is None or nodata % 1 != 0):
        return spec.dtype
    low, high = spec.bounds
    if spec.gaps and nodata is not None:
        low, high = min(low, nodata), max(high, nodata)
    wider = () if spec.alpha else ("uint16", "int16") if imagej else ("uint16", "int16", "uint32", "int32")
    fitting = (
        dtype
        for dtype in (spec.depth, *map(np.dtype, wider))
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max
    )
    return next(fitting, spec.dtype)


def stored(dtype: DType, nodata: float | None, block: Array, spec: Spec) -> Array:
    """A block in the storage type, with that type's opaque and the mark in its missing cells."""
    if dtype.kind != "f" and block.dtype.kind == "f":
        # The plan shows that the values fit, but float32's rounding may have carried one just past the top.
        block = np.rint(block).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    opaque = np.iinfo(dtype).max if dtype.kind == "u" and dtype.itemsize <= 2 else 1
    if spec.alpha and spec.full != opaque:
        alpha = block[..., -1:] / spec.full * opaque
        block = stack_channels([block[..., :-1], alpha if dtype.kind == "f" else np.rint(alpha)], spec.work)
    if nodata is not None and not math.isnan(nodata):
        mark = block.dtype.type(nodata) if block.dtype.kind == "f" else nodata
        if marked(block[..., : spec.colours], nodata).any():
            raise TakenMarkError(f"{nodata:g} became a real value")
        block = np.where(np.isnan(block), mark, block)
    return cast(block, dtype)


def stored_with_mask(dtype: DType, masks: dict[int, Array], spec: Spec, block: Array, start: int) -> Array:
    """Like `stored`, but with 0 in the missing cells. The block's rows of the mask go into `masks`, as bits."""
    holes = np.isnan(block[..., : spec.colours])
    if (holes != holes[..., :1]).any():
        raise TakenMarkError("they differ between channels")
    masks[start] = np.packbits(~holes[..., 0], axis=1)
    return stored(dtype, None, np.nan_to_num(block), spec)
