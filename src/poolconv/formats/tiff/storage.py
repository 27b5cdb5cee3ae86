"""The type in which a TIFF loses no measurement."""

from __future__ import annotations

import math

from poolconv.deferred import Array, DType, np
from poolconv.model.blocks import cast, stack_channels
from poolconv.model.spec import Spec

_NOISE = 1e-3


class TakenMarkError(Exception):
    """A real value came out equal to the no-data value."""


def storage_type(spec: Spec, nodata: float | None, imagej: bool) -> DType:
    """The input's integer type if the plan shows that it serves, else the narrowest that does, else floats."""
    if spec.depth is None or spec.bounds is None or (spec.gaps and (nodata is None or nodata % 1 != 0)):
        return spec.dtype
    low, high = spec.bounds
    if not spec.whole:
        # A picture is rounded to its own levels only while it still uses them all.
        own_scale = spec.white and abs(low) < _NOISE * spec.white / 255 and math.isclose(high, spec.white, rel_tol=1e-6)
        if not own_scale:
            return spec.dtype
        low, high = 0, spec.full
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
            raise TakenMarkError
        block = np.where(np.isnan(block), mark, block)
    return cast(block, dtype)
