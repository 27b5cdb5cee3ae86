"""The type that a TIFF is stored in: a photograph's own, or one that loses no measurement."""

from __future__ import annotations

import math

from poolconv.deferred import Array, DType, np
from poolconv.formats.registry import EXTENSIONS
from poolconv.model.blocks import cast, stack_channels
from poolconv.model.metadata import Meta
from poolconv.model.spec import Change, Spec

_NOISE = 1e-3  # of a level in 255


class TakenMarkError(Exception):
    """The missing cells cannot be told from real ones in the way that was planned."""


def looks_like_a_picture(spec: Spec, meta: Meta) -> bool:
    """Whether the result is there to be looked at, and needs rounding, clipping or alpha for a viewer to show it."""
    if not spec.white or spec.depth is None or spec.depth.kind != "u" or spec.depth.itemsize > 2:
        return False
    slack = _NOISE * spec.white / 255
    within = spec.bounds is not None and -slack <= spec.bounds[0] and spec.bounds[1] <= spec.white + slack
    if spec.gaps:
        return within and spec.whole and spec.white == 255 and spec.bands == (None,) * 3  # a colour map's
    from_rgb = spec.colours == 3 or spec.bands is not None
    photograph = (
        spec.colours in (1, 3) and (from_rgb or spec.white <= 255) and not (meta.origin.measured or meta.position)
    )
    # Values that came as text or as an array may have left the picture's scale before the stages saw them.
    format = EXTENSIONS.get(meta.origin.extension)
    overshoot = spec.change == Change.TONED or (format and format.depths and spec.white == np.iinfo(spec.depth).max)
    keeps_look = spec.change in (Change.BLENDED, Change.TONED) and spec.look == "plain"
    rounded = spec.change <= Change.TONED and within and not spec.whole
    return photograph and (rounded or bool(keeps_look and overshoot and not within))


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
        if (block[..., : spec.colours] == mark).any():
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
