"""NumPy's .npy, in strips both ways. Pickles are never loaded."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import BinaryIO

from poolconv.deferred import Array, DType, np
from poolconv.errors import DataError
from poolconv.formats.arrays import axis_order, four_axes, result_shape, usable_type
from poolconv.formats.decoding import byte_reader, cut_short, decoding, size_of
from poolconv.formats.saving import Output
from poolconv.model.blocks import packed, stacked, unstacked
from poolconv.model.frames import ArrayFrames, Frame, Frames, as_frames
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, Origin
from poolconv.model.spec import Spec, check_cells
from poolconv.runtime.files import seekable
from poolconv.runtime.strips import ONE_STRIP_BYTES, STRIP_BYTES, all_rows, map_batches, map_strips
from poolconv.settings import Settings


def read(file: BinaryIO, settings: Settings) -> Grid:
    with decoding(".npy"):
        major, _ = np.lib.format.read_magic(file)
        read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        shape, fortran, stored = read_header(file)
    if stored.hasobject:
        raise DataError("it holds pickled Python objects, which poolconv never loads", "save an array of numbers")
    dtype, order, sizes, origin = usable_type(stored), axis_order(shape, settings.layout), four_axes(shape), file.tell()
    if min(shape) < 1:
        raise DataError("there are no cells in it")
    if origin + math.prod(shape) * stored.itemsize > size_of(file):
        raise cut_short(".npy")
    read_bytes = byte_reader(file, ".npy")

    def cells(first: int, count: int) -> Array:
        return (
            read_bytes(origin + first * stored.itemsize, count * stored.itemsize).view(stored).astype(dtype, copy=False)
        )

    count, *frame_shape = (sizes[axis] for axis in order)
    spec = Spec.of(frame_shape, dtype)
    if fortran:
        check_cells(math.prod(shape), settings.max_cells, "this Fortran-order array, which is read whole,")
        stack = cells(0, math.prod(shape)).reshape(sizes, order="F").transpose(order)
        return Grid(ArrayFrames(spec, stack), Meta(Origin(array_axes=len(shape))))
    frames = _Stored(spec, count, cells, interleaved=order[-1] == 3 or spec.channels == 1)
    return Grid(frames, Meta(Origin(array_axes=len(shape))), streams=True)


class _Stored(Frames):
    any_order = True

    def __init__(self, spec: Spec, count: int, cells: Callable[[int, int], Array], interleaved: bool) -> None:
        self.spec, self.specs, self.cells, self.interleaved = spec, [spec] * count, cells, interleaved

    def frame(self, index: int) -> Frame:
        (height, width, channels), first = self.spec.shape, index * self.spec.cells

        def rows(start: int, stop: int) -> Array:
            count = (stop - start) * width
            if self.interleaved:
                return self.cells(first + start * width * channels, count * channels).reshape(-1, width, channels)
            planes = [self.cells(first + (channel * height + start) * width, count) for channel in range(channels)]
            return np.stack(planes).reshape(channels, -1, width).transpose(1, 2, 0)

        return Frame(self.spec, lambda: rows, self.spec.row_bytes)

    def batch(self, span: range) -> Array:
        height, width, channels = self.spec.shape
        values = self.cells(span.start * self.spec.cells, len(span) * self.spec.cells)
        if self.interleaved:
            return values.reshape(-1, width, channels)
        return stacked(values.reshape(-1, channels, height, width).transpose(0, 2, 3, 1))


def write_header(file: BinaryIO, shape: tuple[int, ...], dtype: DType) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})


def write(grid: Grid, output: Output) -> None:
    spec = grid.uniform("an array needs them alike")
    planes = 1 if output.settings.layout == "hwc" else spec.channels
    plane_bytes = spec.cells // planes * spec.dtype.itemsize

    def split(block: Array, start: int) -> tuple[int, list[Array]]:
        return start, [packed(part) for part in np.split(block, planes, axis=2)]

    def in_file_order(batch: tuple[range, Frame]) -> Array:
        frames = unstacked(all_rows(batch[1]), len(batch[0]))
        return np.ascontiguousarray(frames if planes == 1 else frames.transpose(0, 3, 1, 2))

    with seekable(output.file) as file:
        write_header(file, result_shape(grid, spec, output.settings.layout), spec.dtype)
        if len(grid.frames) > 1 and spec.rows * spec.row_bytes <= ONE_STRIP_BYTES and grid.largest <= STRIP_BYTES:
            file.writelines(values.data for values in map_batches(as_frames(grid.frames), in_file_order))
            return
        origin = file.tell()
        for index, frame in enumerate(grid.frames):
            for start, parts in map_strips(frame, split):
                for plane, part in enumerate(parts, index * planes):
                    file.seek(origin + plane * plane_bytes + start * (plane_bytes // spec.rows))
                    file.write(part.data)
