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
from poolconv.model.blocks import packed
from poolconv.model.grid import Frame, Grid
from poolconv.model.metadata import Meta, Origin
from poolconv.model.spec import Spec, check_cells
from poolconv.runtime.files import seekable
from poolconv.runtime.strips import map_strips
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
        return Grid([Frame.viewing(spec, frame) for frame in stack], Meta(Origin(array_axes=len(shape))))
    frames = [_frame(spec, cells, index * spec.cells, interleaved=order[-1] == 3) for index in range(count)]
    return Grid(frames, Meta(Origin(array_axes=len(shape))), streams=True)


def _frame(spec: Spec, cells: Callable[[int, int], Array], first: int, interleaved: bool) -> Frame:
    height, width, channels = spec.shape

    def rows(start: int, stop: int) -> Array:
        count = (stop - start) * width
        if interleaved or channels == 1:
            return cells(first + start * width * channels, count * channels).reshape(-1, width, channels)
        planes = [cells(first + (channel * height + start) * width, count) for channel in range(channels)]
        return np.stack(planes).reshape(channels, -1, width).transpose(1, 2, 0)

    return Frame(spec, lambda: rows, spec.row_bytes)


def write_header(file: BinaryIO, shape: tuple[int, ...], dtype: DType) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})


def write(grid: Grid, output: Output) -> None:
    spec = grid.uniform("an array needs them alike")
    planes = 1 if output.settings.layout == "hwc" else spec.channels
    plane_bytes = spec.cells // planes * spec.dtype.itemsize

    def split(block: Array, start: int) -> tuple[int, list[Array]]:
        return start, [packed(part) for part in np.split(block, planes, axis=2)]

    with seekable(output.file) as file:
        write_header(file, result_shape(grid, spec, output.settings.layout), spec.dtype)
        origin = file.tell()
        for index, frame in enumerate(grid.frames):
            for start, parts in map_strips(frame, split):
                for plane, part in enumerate(parts, index * planes):
                    file.seek(origin + plane * plane_bytes + start * (plane_bytes // spec.rows))
                    file.write(part.data)
