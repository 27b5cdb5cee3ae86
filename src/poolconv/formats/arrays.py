"""Arrays of two to four axes, as grids: the rules that .npy, JSON and the Python API share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from poolconv.deferred import Array, DType, np
from poolconv.errors import DataError
from poolconv.model.blocks import all_whole, finite_range, has_missing
from poolconv.model.frames import ArrayFrames, as_frames
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, Origin
from poolconv.model.spec import EXACT_FLOAT64, Spec, check_cells
from poolconv.runtime.strips import collect_frames
from poolconv.settings import Settings


def usable_type(stored: DType) -> DType:
    """The native type that holds the stored one's values."""
    if stored.kind not in "buif" or stored.itemsize > 8:
        raise DataError(f"its cells are of type {stored}, but must be whole numbers or floats of up to 64 bits")
    return np.dtype({"b1": "u1", "f2": "f4"}.get(stored.str[1:], stored.str[1:]))


def axis_order(shape: Sequence[int], layout: str | None) -> tuple[int, ...]:
    """The transposition that turns an array, once `four_axes` has it, into (frame, row, column, channel)."""
    if not 1 <= len(shape) <= 4:
        raise DataError(f"the array has {len(shape)} axes, but must have 2 to 4")
    if layout is None and len(shape) > 2 and shape[-1] in (3, 4) and min(shape[-3:-1]) > 4:
        raise DataError(
            f"the shape {tuple(shape)} may be a colour picture with its channels last",
            "say where the channels are with --layout hwc or --layout chw",
        )
    if layout == "nhw" and len(shape) == 3:
        return 1, 2, 3, 0
    return (0, 1, 2, 3) if layout == "hwc" and len(shape) > 2 else (0, 2, 3, 1)


def four_axes(shape: Sequence[int]) -> tuple[int, ...]:
    return (1,) * (4 - len(shape)) + tuple(shape)


def from_array(
    values: Array, layout: str | None, white: float | None = None, alpha: bool = False, **known: Any
) -> Grid:
    """`known` has further fields of the frames' Spec."""
    order = axis_order(values.shape, layout)
    stack = values.astype(usable_type(values.dtype), copy=False).reshape(four_axes(values.shape)).transpose(order)
    if not len(stack):
        raise DataError("there are no cells in it")
    spec = Spec.of(stack.shape[1:], stack.dtype, alpha=alpha and stack.shape[3] > 1)
    if white is not None:
        spec = _as_picture(spec, stack, white)
    return Grid(ArrayFrames(spec._replace(**known), stack), Meta(Origin(array_axes=values.ndim)))


def _as_picture(spec: Spec, stack: Array, white: float) -> Spec:
    """Values that came from a picture, described as the picture was, so that they are written as it would be."""
    low, high = finite_range(stack) or (0, 0)
    finite = np.isfinite(stack.max()) and np.isfinite(stack.min()) and max(-low, high) <= EXACT_FLOAT64
    depth = (
        np.dtype(np.uint8 if white <= 255 else np.uint16) if white > 1 and white % 1 == 0 and white < 2**16 else None
    )
    if not finite:
        return spec._replace(white=white, depth=depth)
    bounds = (min(low, 0), max(high, white))
    return spec._replace(white=white, depth=depth, bounds=bounds, whole=all_whole(stack), gaps=has_missing(stack))


def result_shape(grid: Grid, spec: Spec, layout: str | None) -> tuple[int, ...]:
    """As many axes as the input had, or more if the result needs them."""
    if layout == "nhw" and spec.channels == 1 and grid.meta.origin.array_axes < 4:
        axes = 3 if len(grid.frames) > 1 else max(grid.meta.origin.array_axes, 2)
        return (len(grid.frames), spec.rows, spec.cols)[-axes:]
    axes = max(
        grid.meta.origin.array_axes, 4 if len(grid.frames) > 1 or layout == "nhw" else 3 if spec.channels > 1 else 2
    )
    if layout == "hwc" and axes > 2:
        return (len(grid.frames), *spec.shape)[-axes:]
    return (len(grid.frames), spec.channels, spec.rows, spec.cols)[-axes:]


def to_array(grid: Grid, settings: Settings, empty: Callable[[tuple[int, ...], DType], Array] | None = None) -> Array:
    spec = grid.uniform("an array needs them alike")
    check_cells(spec.cells, settings.max_cells, "the result")
    values = (empty or np.empty)(result_shape(grid, spec, settings.layout), spec.dtype)
    order = axis_order(values.shape, settings.layout or "chw")
    collect_frames(as_frames(grid.frames), values.reshape(four_axes(values.shape)).transpose(order))
    return values


def exact_numbers(values: Array, large: dict[int, int]) -> Array:
    """`values` with the whole numbers that float64 rounded put back, by flat index, if an integer type holds all."""
    if not large:
        return values
    rest = values.copy()
    rest.flat[list(large)] = 0
    low, high = min(rest.min(), *large.values()), max(rest.max(), *large.values())
    dtype: Any = np.int64 if high < 2**63 else np.uint64
    if not (np.isfinite(rest).all() and all_whole(rest) and np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max):
        raise DataError(
            f"the whole number {next(iter(large.values()))} is too large for float64 to hold exactly",
            "such numbers are kept only where all cells are 64-bit integers; write it with an exponent to let it round",
        )
    exact = rest.astype(dtype)
    exact.flat[list(large)] = np.array(list(large.values()), dtype)
    return exact


def rounds_as_float(number: int) -> bool:
    return number.bit_length() > 1023 or int(float(number)) != number
