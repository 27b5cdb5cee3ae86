"""Large buffers. The system clears every page that it hands out, which takes as long as a light stage."""

from __future__ import annotations

import math
import mmap
import sys
import weakref
from collections import deque
from contextlib import suppress

from poolconv.deferred import Array, DType, np

_HUGE_PAGE = 2 << 20
_LARGE = 16 * _HUGE_PAGE  # the allocator reuses smaller blocks by itself


class Allocator:
    """Makes empty arrays. It keeps the memory of the last large one that was let go, for the next of that size."""

    def __init__(self) -> None:
        self._spare: deque[Array] = deque(maxlen=1)

    def __reduce__(self) -> tuple[object, ...]:
        return Allocator, ()

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        size = math.prod(shape) * dtype.itemsize
        if size < _LARGE:
            return np.empty(shape, dtype)
        memory = self._take(size)
        # NumPy makes this array the base of every view, so it lives for as long as any of them does.
        values = np.frombuffer(memory.data, dtype)
        weakref.finalize(values, _give_back, weakref.ref(self._spare), memory)
        return values.reshape(shape)

    def _take(self, size: int) -> Array:
        with suppress(IndexError):
            if len(spare := self._spare.pop()) == size:
                return spare
        # It begins on a huge page, or else its two ends would take hundreds of small faults.
        spacious = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
        return spacious[-spacious.ctypes.data % _HUGE_PAGE :][:size]


def _give_back(spare: weakref.ref[deque[Array]], memory: Array) -> None:
    if (kept := spare()) is not None:
        kept.append(memory)


def huge_pages(size: int) -> mmap.mmap:
    """Memory in huge pages where the system has them, since it then has to hand out 500 times fewer."""
    if sys.platform != "linux":
        return mmap.mmap(-1, size)
    pages = mmap.mmap(-1, size + -size % _HUGE_PAGE, mmap.MAP_PRIVATE)
    with suppress(OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


class Growing:
    """Bytes that are only added to, as in a bytearray. On Linux, many of them move to huge pages."""

    def __init__(self) -> None:
        self._room: bytearray | mmap.mmap = bytearray()
        self.size = 0

    def add(self, data: bytes | memoryview) -> None:
        end = self.size + memoryview(data).nbytes
        if sys.platform == "linux" and end > max(len(self._room), _HUGE_PAGE):
            self._enlarge(_HUGE_PAGE << (end // _HUGE_PAGE).bit_length())
        self._room[self.size : end], self.size = data, end

    def _enlarge(self, size: int) -> None:
        if isinstance(self._room, mmap.mmap):
            self._room.resize(size)  # which copies nothing
        else:
            pages = huge_pages(size)
            pages.write(self._room)
            self._room = pages

    def floats(self) -> Array:
        return np.frombuffer(self._room, count=self.size // 8)
