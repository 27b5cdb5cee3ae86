"""Memory order and type of blocks. Pictures interleave their channels and arrays keep them in planes; both are fast
as long as no inner loop runs along an axis of three."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.model.relayout import copied_as_words, copied_by_opencv
from poolconv.model.spec import EXACT_FLOAT64

_FEW_CHANNELS = 4


def is_interleaved(block: Array) -> bool:
    return block.strides[-2:] == (block.shape[-1] * block.itemsize, block.itemsize)


def empty_planes(shape: Sequence[int], dtype: Any) -> Array:
    *size, channels = shape
    return np.empty((channels, *size), dtype).transpose(*range(1, len(shape)), 0)


def empty_like(block: Array, shape: Sequence[int], dtype: Any) -> Array:
    return np.empty(shape, dtype) if is_interleaved(block) else empty_planes(shape, dtype)


def copy_into(target: Array, block: Array) -> Array:
    if target.dtype.kind == "f" and is_beyond_floats(block):
        _check_exact(block)
    if block is target:
        return target
    reorders = not (is_interleaved(target) and is_interleaved(block))
    if reorders and block.itemsize < target.itemsize and is_interleaved(block) and 1 < block.shape[-1] <= _FEW_CHANNELS:
        block = planar(block)  # while its cells are still small
    if reorders and (copied_as_words(target, block) or copied_by_opencv(target, block)):
        return target
    if reorders and block.shape[-1] <= _FEW_CHANNELS:
        for channel in range(block.shape[-1]):
            target[..., channel] = block[..., channel]
    else:
        target[...] = block
    return target


def unstacked(batch: Array, frames: int) -> Array:
    """A batch, which is frames laid one above another, as a view indexed (frame, row, column, channel)."""
    return batch.reshape(frames, -1, *batch.shape[1:])


def stacked(frames: Array) -> Array:
    """The reverse of `unstacked`. If that takes a copy, the frames keep their memory order."""
    if len(frames) == 1:
        return frames[0]
    if frames.strides[0] != frames.shape[1] * frames.strides[1]:
        frames = copy_into(empty_like(frames, frames.shape, frames.dtype), frames)
    return frames.reshape(-1, *frames.shape[2:])


def joined_rows(blocks: Sequence[Array]) -> Array:
    first = blocks[0]
    shape = (sum(map(len, blocks)), *first.shape[1:])
    return np.concatenate(blocks, out=empty_like(first, shape, first.dtype))


def place_for(into: Array | None, like: Array, dtype: Any) -> Array | None:
    """`into` as the `out` of a function of each cell of `like`, if it has that shape, that order and this type."""
    if into is None or (into.shape, into.dtype) != (like.shape, dtype):
        return None
    same_order = into.shape[2] == 1 or into.strides[1] // into.itemsize == like.strides[1] // like.itemsize
    return into if same_order else None


def cast(block: Array, dtype: Any) -> Array:
    return block if block.dtype == dtype else copy_into(empty_like(block, block.shape, dtype), block)


def packed(block: Array) -> Array:
    """Interleaved and without gaps, as encoders take it."""
    return block if block.flags.c_contiguous else copy_into(np.empty(block.shape, block.dtype), block)


def planar(block: Array, dtype: Any = None) -> Array:
    dtype = dtype or block.dtype
    ready = block.strides[-2] == block.itemsize and block.dtype == dtype
    return block if ready else copy_into(empty_planes(block.shape, dtype), block)


def stack_channels(parts: Sequence[Array], dtype: Any, into: Array | None = None) -> Array:
    shape = (*parts[0].shape[:2], sum(part.shape[2] for part in parts))
    result = empty_planes(shape, dtype) if into is None else into
    start = 0
    for part in parts:
        copy_into(result[..., start : start + part.shape[2]], part)
        start += part.shape[2]
    return result


def every_nth_column(block: Array, step: int) -> Array:
    if step == 1 or block.shape[2] == 1 or not is_interleaved(block):
        return block[:, ::step]
    if block.shape[2] == 3:  # NumPy has no quick copy for pixels of that size
        return copy_into(np.empty(block[:, ::step].shape, block.dtype), block[:, ::step])
    pixels = block.view(f"V{block.strides[1]}")  # one copy a pixel instead of one a channel
    return pixels[:, ::step].copy().view(block.dtype)


def through_opencv(call: Callable[..., Array], *blocks: Array) -> Array:
    """Apply a call that treats channels alike, without changing the blocks' memory order."""
    channels = blocks[0].shape[2]
    if channels in (3, 4) and is_interleaved(blocks[0]):  # some calls take no other number
        return call(*blocks)
    planes = [call(*(block[..., channel] for block in blocks))[..., None] for channel in range(channels)]
    return planes[0] if channels == 1 else stack_channels(planes, planes[0].dtype)


def valid_part(call: Callable[[Array], Array], window: Sequence[int], block: Array) -> Array:
    """The cells of an OpenCV filter's result whose windows lie inside the block."""
    height, width = window
    result = through_opencv(call, block)
    return result[height // 2 : len(block) - (height - 1) // 2, width // 2 : block.shape[1] - (width - 1) // 2]


def has_missing(block: Array) -> bool:
    return block.dtype.kind == "f" and bool(np.isnan(block.max()))


def with_missing(values: Array, masks: Sequence[Array], dtype: Any) -> Array:
    """The values as floats, with NaN wherever any of the masks is true."""
    if not masks or not (holes := reduce(np.logical_or, masks)).any():
        return cast(values, dtype)
    if values.itemsize == 8 and values.dtype.kind != "f":
        values = np.where(holes, 0, values)  # what lies under a hole need not be exact as a float
    return np.where(holes, np.nan, cast(values, dtype))


def finite_range(values: Array) -> tuple[float, float] | None:
    """The least and greatest of the cells that are neither missing nor infinite."""
    low, high = values.min(), values.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        values = values[np.isfinite(values)]
        if not values.size:
            return None
        low, high = values.min(), values.max()
    return low.item(), high.item()


def all_whole(values: Array) -> bool:
    """Whether no cell has a fraction; missing cells have none."""
    # The first row nearly always settles it.
    return values.dtype.kind != "f" or not any((np.floor(part) < part).any() for part in (values[:1], values))


def laid_over(colours: Array, coverage: Array, ground: Any) -> Array:
    """`coverage` runs from 0 to 1."""
    return colours * coverage + (1 - coverage) * ground


def is_beyond_floats(values: Array) -> bool:
    """Whether it has whole numbers so large that float64 may round them."""
    is_wide = values.itemsize == 8 and values.dtype.kind != "f"
    return is_wide and max(int(values.max()), -int(values.min())) > EXACT_FLOAT64


def _check_exact(block: Array) -> None:
    with np.errstate(invalid="ignore"):
        rounded = block.astype(np.float64)
        lost = block[(rounded.astype(block.dtype) != block) | (rounded >= float(np.iinfo(block.dtype).max))]
    if lost.size:
        raise DataError(
            f"the whole number {lost[0]} is too large for float64 to hold exactly",
            "only stages that pick values, such as maxpool, modepool and crop, can keep it",
        )
