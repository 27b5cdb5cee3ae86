"""FITS in, in strips."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock
from types import SimpleNamespace
from typing import Any, BinaryIO

from astropy.io import fits

from poolconv.deferred import Array, DType, np
from poolconv.errors import DataError, counted
from poolconv.formats.decoding import byte_reader, cut_short, decoding, size_of
from poolconv.formats.fits import wcs
from poolconv.formats.fits.layout import (
    ALPHA,
    CHANNELS,
    STORAGE_CARDS,
    STORED_TYPES,
    WHITE,
    ZEROS,
    frame_axes,
    native,
    shifted,
)
from poolconv.model.blocks import stack_channels
from poolconv.model.frames import Frame, Frames
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, NoData, Origin
from poolconv.model.spec import EXACT_FLOAT32, Spec, check_cells
from poolconv.settings import Settings

Planes = Callable[[int, int, int], Array]  # (plane, first row, stop) -> those rows


def read(file: BinaryIO, settings: Settings) -> Grid:
    size = size_of(file)
    with decoding("FITS"), warnings.catch_warnings(action="ignore"):
        # Given the file itself, astropy would insist on its mode and close it.
        source = SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)
        units = fits.open(source, memmap=False, lazy_load_hdus=False, do_not_scale_image_data=True)
        images = [unit for unit in units if unit.is_image and unit.shape and 0 not in unit.shape]
        image = _chosen(images, settings.series or 1)
        header, lengths = _whole_header(image, units[0]), [*image.shape[::-1], 1][: max(len(image.shape), 2)]
        cols, rows, *outer = lengths
        if min(lengths) < 0 or header["BITPIX"] not in STORED_TYPES:
            raise ValueError("its header gives an impossible size or BITPIX")
        if isinstance(image, fits.CompImageHDU):
            planes = _tiled(image, cols, size, settings.max_cells)
        else:
            planes = _plain(image, rows, cols, size, file)
        dtype, convert, blank = _scaling(header)
        channels = outer.pop(0) if outer and header.get(CHANNELS) == outer[0] else 1
        if channels > 1:
            wcs.renumber(header, {1: 1, 2: 2} | {number: number - 1 for number in range(4, len(lengths) + 1)})
        header.update({"NAXIS": 2 + len(outer)} | {f"NAXIS{n}": each for n, each in enumerate([cols, rows, *outer], 1)})
        spec = _described(Spec.of((rows, cols, channels), dtype), header)
        others = any(unit is not image and unit.size for unit in units) and not settings.series
        origin = Origin(
            array_axes=min(len(image.shape), 2),
            unread=("file's other images and tables",) if others else (),
            series=len(images),
            measured=spec.white is None,
        )
        # A header that says no more than the grid does is not kept, so that no note names it as dropped.
        says_more = 1 in outer or not all(map(STORAGE_CARDS.fullmatch, header))
        meta = Meta(origin, NoData(blank), cards=tuple(card.image for card in header.cards) if says_more else ())
    frames = _Cube(spec, math.prod(outer), lambda plane, start, stop: convert(planes(plane, start, stop)))
    return Grid(frames, meta, streams=True, named_axes=frame_axes(outer)[0])


class _Cube(Frames):
    any_order = True

    def __init__(self, spec: Spec, count: int, planes: Planes) -> None:
        self.spec, self.specs, self.planes = spec, [spec] * count, planes

    def frame(self, index: int) -> Frame:
        channels = self.spec.channels

        def rows(start: int, stop: int) -> Array:
            parts = [self.planes(index * channels + each, start, stop)[..., None] for each in range(channels)]
            return parts[0] if channels == 1 else stack_channels(parts, self.spec.dtype)

        return Frame(self.spec, lambda: rows, self.spec.row_bytes)


def _chosen(images: Sequence[Any], number: int) -> Any:
    if not images:
        raise DataError("there is no image in it, and poolconv does not read FITS tables")
    if number > len(images):
        raise DataError(f"there is no series {number} among its {counted(len(images), 'image')}")
    return images[number - 1]


def _whole_header(image: Any, primary: Any) -> Any:
    """The image's cards, and those that an empty first unit holds for the whole file, such as the date."""
    cards = list(image.header.cards)
    if image is not primary and not primary.size and image.header.get("INHERIT", True):
        own = set(image.header) - {"COMMENT", "HISTORY", ""} | {"BSCALE", "BZERO", "BLANK"}
        cards += [card for card in primary.header.cards if card.keyword not in own and not wcs.is_part(card.keyword)]
    for card in cards:
        card.verify("silentfix+ignore")
    return fits.Header(cards)


def _plain(image: Any, rows: int, cols: int, size: int, file: BinaryIO) -> Planes:
    stored, origin = np.dtype(STORED_TYPES[image.header["BITPIX"]]), image.fileinfo()["datLoc"]
    if origin + math.prod(image.shape) * stored.itemsize > size:
        raise cut_short("FITS")
    read_bytes, row_bytes = byte_reader(file, "FITS"), cols * stored.itemsize

    def planes(plane: int, start: int, stop: int) -> Array:
        data = read_bytes(origin + (plane * rows + start) * row_bytes, (stop - start) * row_bytes)
        return data.view(stored).astype(stored.newbyteorder("="), copy=False).reshape(-1, cols)

    return planes


def _tiled(image: Any, cols: int, size: int, max_cells: int) -> Planes:
    """Tiles unpack whole, so the last band of them is kept for the strips and planes that follow."""
    shape, tile = (1, 1, *image.shape), (1, 1, *map(int, image.tile_shape))
    check_cells(math.prod(tile[:-1]) * cols, max_cells, "a row of its tiles")
    if max(math.prod(shape[:-2]), math.prod(shape) // math.prod(tile)) > size:
        raise cut_short("FITS")
    dtype, turn = native(image.header["BITPIX"]), Lock()
    held_box: list[slice] = []
    held = np.empty(0)

    def planes(plane: int, start: int, stop: int) -> Array:
        nonlocal held_box, held
        wanted = [*((int(at), int(at) + 1) for at in np.unravel_index(plane, shape[:-2])), (start, stop)]
        with turn, decoding("FITS"):
            sides = zip(wanted, held_box, strict=False)
            if not held_box or not all(side.start <= low and high <= side.stop for (low, high), side in sides):
                box = [
                    slice(low - low % step, min(high - high % -step, length))
                    for (low, high), step, length in zip(wanted, tile, shape, strict=False)
                ]
                values = image.section[(*box, slice(None))[2:]].astype(dtype, copy=False)
                held_box, held = box, values.reshape(*(side.stop - side.start for side in box), cols)
            sides = zip(wanted, held_box, strict=True)
            return held[tuple(slice(low - side.start, high - side.start) for (low, high), side in sides)].reshape(
                -1, cols
            )

    return planes


def _scaling(header: Any) -> tuple[DType, Callable[[Array], Array], int | None]:
    """The real values' type, what turns stored values into them, and the one among them that marks missing cells."""
    stored, scale, zero = native(header["BITPIX"]), header.get("BSCALE", 1), header.get("BZERO", 0)
    blank = int(header["BLANK"]) if stored.kind != "f" and isinstance(header.get("BLANK"), int | float) else None
    if (scale, zero) == (1, 0):
        return stored, lambda values: values, blank
    twin = np.dtype(f"{'i' if stored.kind == 'u' else 'u'}{stored.itemsize}")
    if stored.kind != "f" and (scale, zero) == (1, ZEROS[twin.name]):
        return twin, partial(shifted, dtype=twin), None if blank is None else blank + ZEROS[twin.name]
    scale, zero = float(scale), float(zero)
    # Far from zero, float32 would merge neighbouring levels.
    dtype = np.result_type(stored, np.float32 if abs(zero) < abs(scale) * EXACT_FLOAT32 / 4 else np.float64)

    def scaled(values: Array) -> Array:
        real = (values.astype(np.float64) * scale + zero).astype(dtype, copy=False)
        if blank is not None:
            real[values == blank] = np.nan
        return real

    return dtype, scaled, None


def _described(spec: Spec, header: Any) -> Spec:
    white = header.get(WHITE)
    spec = spec._replace(alpha=header.get(ALPHA) is True and spec.channels > 1)
    return spec._replace(white=white) if isinstance(white, int | float) and white > 0 else spec
