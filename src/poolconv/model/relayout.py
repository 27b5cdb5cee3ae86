"""Copies that change the memory order: flips, transpositions, strides, and channels to or from planes. These are
several times faster than NumPy's plain ones, which go cell by cell."""

from __future__ import annotations

from poolconv.deferred import Array, cv2, np, opencv_is_loaded

_WORTH_A_CALL = 1 << 14  # cells
_ANY_TYPE_OF_SIZE = {1: "u1", 2: "u2", 4: "f4", 8: "f8"}


def copied_by_opencv(target: Array, block: Array) -> bool:
    """Copies the block and returns True, if the two orders are a pair that OpenCV has a routine for."""
    suitable = block.ndim == 3 and block.shape == target.shape and block.dtype == target.dtype and block.shape[2] <= 4
    if not (suitable and block.size >= _WORTH_A_CALL and min(block.shape[:2]) > 1 and opencv_is_loaded()):
        return False
    target, block = (each.view(_ANY_TYPE_OF_SIZE[each.itemsize]) for each in (target, block))
    if _is_picture(target):
        return _into_picture(target, block)
    if _is_picture(block) and _is_picture(target[..., :1]):
        cv2.split(block, _planes(target))
        return True
    return False


def copied_as_words(target: Array, block: Array) -> bool:
    """Likewise for one channel with small gaps between its cells, as a stride leaves. Each cell and its gap are read as
    one integer and narrowed, which NumPy does many at a time."""
    size, pitch = block.itemsize, block.strides[-2]
    suitable = block.shape == target.shape and block.dtype == target.dtype and block.shape[2:] == (1,)
    if not (suitable and pitch in (2, 4, 8) and pitch > size == target.strides[1] and block.size >= _WORTH_A_CALL):
        return False
    rows, cols, _ = block.shape
    cells = np.lib.stride_tricks.as_strided(block, (rows, cols - 1, pitch // size), (block.strides[0], pitch, size))
    target[:, :-1].view(f"<u{size}")[...] = cells.view(f"<u{pitch}")
    target[:, -1] = block[:, -1]  # whose gap may lie beyond the array
    return True


def _into_picture(target: Array, block: Array) -> bool:
    channels = block.shape[2]
    if channels > 1 and _is_picture(block[..., :1]):
        cv2.merge(_planes(block), target)
        return True
    down, across = (-1 if stride < 0 else 1 for stride in block.strides[:2])
    stored = block[::down, ::across]
    flip = None if down == across == 1 else -1 if down == across else int(across < 0)
    if across < 0 and _is_picture(stored):
        cv2.flip(_matrix(stored), flip or 0, _matrix(target))
    elif _is_picture(stored.swapaxes(0, 1)) and not _is_picture(stored):
        turned = cv2.transpose(_matrix(stored.swapaxes(0, 1)), None if flip is not None else _matrix(target))
        if flip is not None:
            cv2.flip(turned, flip, _matrix(target))
    else:
        return False
    return True


def _is_picture(block: Array) -> bool:
    """Whether OpenCV can use it as it lies: rows that run downwards, of pixels without gaps."""
    (_, cols, channels), (row, pixel, channel), size = block.shape, block.strides, block.itemsize
    return pixel == channels * size and (channels == 1 or channel == size) and row >= cols * pixel


def _matrix(block: Array) -> Array:
    return block[..., 0] if block.shape[2] == 1 else block


def _planes(block: Array) -> list[Array]:
    return [block[..., channel] for channel in range(block.shape[2])]
