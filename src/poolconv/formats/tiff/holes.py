"""Missing cells that comparing a frame's values with one number would not find. They are those of GDAL."""

from __future__ import annotations

import math
from collections.abc import Sequence

from poolconv.deferred import Array, DType, np
from poolconv.model.blocks import stack_channels, with_missing
from poolconv.model.spec import Spec

_PRINTED_DIGITS = 1e-5  # relative: C prints six digits by default
_SAME_FLOAT = 2**-21  # relative


def exact_mark(nodata: float, dtype: DType) -> float:
    """Many programs mean the type's extreme by a mark such as -3.40282e+38."""
    extreme = math.copysign(float(np.finfo(dtype).max), nodata) if dtype.kind == "f" else nodata
    return extreme if math.isclose(nodata, extreme, rel_tol=_PRINTED_DIGITS) else nodata


def marked(samples: Array, nodata: float) -> Array:
    if samples.dtype.kind != "f" or not math.isfinite(nodata):
        return samples == nodata
    largest = float(np.finfo(samples.dtype).max)
    reach = abs(nodata) * (_PRINTED_DIGITS if abs(nodata) > 1e38 else _SAME_FLOAT)
    return (samples >= max(nodata - reach, -largest)) & (samples <= min(nodata + reach, largest))


def all_marked(samples: Array, marks: Sequence[float]) -> Array:
    """Pixels whose every sample has its own mark."""
    return (samples == np.array(marks)).all(axis=2, keepdims=True)


def with_holes(values: Array, holes: Sequence[Array], spec: Spec) -> Array:
    """The values with NaN in their colours wherever any of the `holes` is. Alpha is left as it is."""
    colours = with_missing(values[..., : spec.colours], holes, spec.dtype)
    return stack_channels([colours, values[..., -1:]], spec.dtype) if spec.alpha else colours
