"""A TIFF page's stored samples, any rows at a time, from only the strips or tiles that hold them."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product
from threading import Lock
from typing import Any

from poolconv.deferred import Array, np
from poolconv.formats.decoding import cut_short, decoding
from poolconv.formats.tiff.codecs import decoded
from poolconv.model.blocks import empty_planes
from poolconv.model.spec import check_cells
from poolconv.records import NamedTuple

_IDLE_BANDS = 4


class _Band(NamedTuple):
    """A strip or a row of tiles, in every plane."""

    decoded: dict[int, tuple[Lock, list[Array]]]  # by segment
    served: Array  # whether each row has been asked for


class Segments:
    def __init__(self, page: Any, read: Callable[[int, int], Array], nodata: float | None, shift: int = 0) -> None:
        """`shift` moves all offsets, for stacks that describe only their first page."""
        layout = self.layout = page.keyframe
        self.page, self.read, self.shift = page, read, shift
        self.planes, _, self.rows, self.cols, self.samples = layout.shaped
        self.height = layout.tilelength if layout.is_tiled else min(layout.rowsperstrip or self.rows, self.rows)
        self.width = layout.tilewidth if layout.is_tiled else self.cols
        self.down, self.across = -(-self.rows // self.height), -(-self.cols // self.width)
        self.dtype = np.dtype(np.uint8) if layout.dtype == bool else layout.dtype
        self.stored = self.dtype.newbyteorder(page.parent.byteorder)
        self.raw = (
            (layout.compression, layout.predictor, layout.fillorder) == (1, 1, 1)
            and layout.bitspersample == 8 * self.dtype.itemsize
            and not layout.is_subsampled
        )
        self.fill = nodata if nodata is not None and (self.dtype.kind == "f" or nodata % 1 == 0) else 0
        self.lock = Lock()
        self.reads: list[range] = []  # the bands of each read under way
        self.bands: dict[int, _Band] = {}  # the one that was used longest ago comes first

    def check(self, file_size: int, max_cells: int) -> None:
        """Refuse, from the header alone, a page whose data cannot all be there."""
        offsets, counts = self.page.dataoffsets, self.page.databytecounts
        if not self.raw:
            check_cells(self.height * self.cols * self.samples * self.planes, max_cells, "one strip or row of tiles")
        if min(len(offsets), len(counts)) < self.planes * self.down * self.across:
            raise cut_short("TIFF")
        needed = self.rows * self.cols * self.samples * self.planes * self.dtype.itemsize
        if max(map(sum, zip(offsets, counts, strict=False))) + self.shift > file_size:
            raise cut_short("TIFF")
        if self.raw and all(counts) and needed > min(sum(counts), file_size):
            raise cut_short("TIFF")

    def __call__(self, start: int, stop: int) -> Array:
        bands = range(start // self.height, (stop - 1) // self.height + 1)
        if (
            self.raw
            and self.planes == self.across == 1
            and self.width == self.cols
            and (run := self._one_run(bands, start, stop)) is not None
        ):
            return run
        shape = (stop - start, self.cols, self.samples * self.planes)
        block = empty_planes(shape, self.dtype) if self.planes > 1 else np.empty(shape, self.dtype)
        self._begin(bands)
        try:
            places = list(product(range(self.planes), bands, range(self.across)))
            if not self.raw:  # first those that no other thread is decoding, so that threads share the work
                for plane, band, column in places:
                    self._decoded((plane * self.down + band) * self.across + column, wait=False)
            for plane, band, column in places:
                top, left = band * self.height, column * self.width
                first, last = max(start, top), min(stop, top + self.height)
                target = block[first - start : last - start, left : left + self.width, plane : plane + self.samples]
                part = self._part((plane * self.down + band) * self.across + column, first - top, last - top)
                with decoding("TIFF"):
                    target[...] = part[:, : target.shape[1]].reshape(target.shape)
        finally:
            self._end(bands, start, stop)
        return block

    def _begin(self, bands: range) -> None:
        """Of the bands that no read is using, keep only the last few with rows that have yet to be asked for."""
        with self.lock:
            self.reads.append(bands)
            for band in bands:
                self.bands.setdefault(band, _Band({}, np.zeros(self._height_of(band), bool)))
                self.bands[band] = self.bands.pop(band)
            idle = [band for band in self.bands if not any(band in each for each in self.reads)]
            kept = [band for band in idle if not self.bands[band].served.all()][-_IDLE_BANDS:]
            for band in set(idle).difference(kept):
                del self.bands[band]

    def _end(self, bands: range, start: int, stop: int) -> None:
        with self.lock:
            self.reads.remove(bands)
            for band in bands:
                top = band * self.height
                self.bands[band].served[max(start - top, 0) : stop - top] = True

    def _height_of(self, band: int) -> int:
        return min(self.height, self.rows - band * self.height)

    def _one_run(self, bands: range, start: int, stop: int) -> Array | None:
        """Uncompressed strips that follow one another in the file are read at once."""
        offsets, row_bytes = self.page.dataoffsets, self.cols * self.samples * self.dtype.itemsize
        first = offsets[bands[0]]
        if not first or any(offsets[band] != first + (band - bands[0]) * self.height * row_bytes for band in bands):
            return None
        return self._part(bands[0], start - bands[0] * self.height, stop - bands[0] * self.height).astype(
            self.dtype, copy=False
        )

    def _part(self, index: int, first: int, last: int) -> Array:
        if not self.page.databytecounts[index]:  # a sparse file leaves empty segments out
            return np.full((last - first, self.width, self.samples), self.fill).astype(self.dtype)
        if not self.raw:
            return self._decoded(index, wait=True)[0][first:last]
        row_bytes = self.width * self.samples * self.dtype.itemsize
        data = self.read(self.page.dataoffsets[index] + self.shift + first * row_bytes, (last - first) * row_bytes)
        return data.view(self.stored).reshape(-1, self.width, self.samples)

    def _decoded(self, index: int, wait: bool) -> list[Array]:
        with self.lock:
            lock, found = self.bands[index // self.across % self.down].decoded.setdefault(index, (Lock(), []))
        if not found and self.page.databytecounts[index] and lock.acquire(blocking=wait):
            try:
                if not found:
                    data = self.read(self.page.dataoffsets[index], self.page.databytecounts[index]).tobytes()
                    with decoding("TIFF"):
                        found.append(decoded(self.page, data, index))
            finally:
                lock.release()
        return found
