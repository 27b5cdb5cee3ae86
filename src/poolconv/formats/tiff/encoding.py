"""A page's pixels as strips or tiles of bytes, encoded on the threads that computed them."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from poolconv.deferred import Array, DType, np
from poolconv.formats.picture.bits import packed_bits
from poolconv.model.blocks import packed
from poolconv.model.frames import Frame
from poolconv.model.metadata import Origin
from poolconv.records import NamedTuple
from poolconv.runtime.strips import map_strips, strip_height
from poolconv.runtime.threads import in_order

_TILE_UNIT, _USUAL_TILE, _LARGEST_TILE = 16, 256, 1024
_LARGEST_BAND = 16 << 20  # bytes; a whole row of tiles is held while it fills
_STRIP_OFFSETS, _STRIP_BYTE_COUNTS, _ROWS_PER_STRIP = 273, 279, 278


class Page(NamedTuple):
    frame: Frame
    dtype: DType
    alpha: bool
    convert: Callable[[Array, int], Array]  # (block, its first row) -> samples
    mask: dict[int, Array] | None = None  # which `convert` fills with rows of bits, by their first row

    @property
    def shape(self) -> tuple[int, int, int]:
        spec = self.frame.spec
        return spec.rows, spec.cols, spec.colours + self.alpha


class Encoding(NamedTuple):
    deflate: bool = False
    level: int | None = None  # None is the fastest
    predicted: bool = False
    tile: tuple[int, ...] | None = None
    fax: bool = False  # Group 4, for samples of 0 and 1

    @classmethod
    def like(cls, origin: Origin, level: int | None, page: Page) -> Encoding:
        deflate = origin.compressed if level is None else level > 0
        row_bytes = math.prod(page.shape[1:]) * page.dtype.itemsize
        largest = _USUAL_TILE if origin.tile and origin.tile[0] * row_bytes > _LARGEST_BAND else _LARGEST_TILE
        tile = origin.tile and tuple(min(side + -side % _TILE_UNIT, largest) for side in origin.tile)
        return cls(deflate, level, deflate and origin.predicted, tile)

    def _predicts(self, dtype: DType) -> bool:
        return self.predicted and (dtype.kind == "f" or (dtype.kind != "b" and dtype.itemsize <= 4))

    def options(self, page: Page) -> dict[str, Any]:
        """What tifffile is to say about the segments."""
        return {
            "dtype": page.dtype,
            "compression": "zlib" if self.deflate or self.fax else None,
            "predictor": self._predicts(page.dtype),
            **({"tile": self.tile} if self.tile else {"rowsperstrip": strip_height(page.frame)}),
        }

    def segments(self, page: Page, by_channel: bool = False, height: int | None = None) -> Iterator[bytes]:
        height = height or strip_height(page.frame)
        if not (self.tile or by_channel):
            return map_strips(
                page.frame, lambda block, top: self._encoded(page.convert(block, top), page.dtype), height
            )
        blocks = map_strips(page.frame, page.convert, height)
        if not by_channel:
            return self.cut(blocks, page.dtype)
        held = list(blocks)
        planes = ([block[..., channel, None] for block in held] for channel in range(page.shape[2]))
        return (segment for plane in planes for segment in self.cut(plane, page.dtype))

    def cut(self, blocks: Iterable[Array], dtype: DType) -> Iterator[bytes]:
        """The segments of a page whose strips are `blocks`."""
        if not self.tile:
            yield from (self._encoded(block, dtype) for block in blocks)
            return
        height, width = self.tile
        for band in _bands(blocks, height, width):
            tiles = np.split(band, band.shape[1] // width, axis=1)
            yield from in_order(lambda tile: self._encoded(tile, dtype), tiles, len(tiles) if self.deflate else 1)

    def _encoded(self, samples: Array, dtype: DType) -> bytes:
        if self.fax:
            return _group_4(samples)
        samples = np.ascontiguousarray(packed_bits(samples, 1)) if dtype.kind == "b" else packed(samples)
        if not self.deflate:
            return samples.tobytes()
        from isal import isal_zlib
        from zlib_ng import zlib_ng

        if self._predicts(dtype):
            import imagecodecs

            samples = (imagecodecs.floatpred_encode if dtype.kind == "f" else imagecodecs.delta_encode)(
                samples, axis=-2
            )
        return zlib_ng.compress(samples.data, self.level) if self.level else isal_zlib.compress(samples.data, 1)


def _bands(blocks: Iterable[Array], height: int, width: int) -> Iterator[Array]:
    """Rows of tiles, filled up with zeros. Each takes the memory of the one before."""
    band, filled = None, 0
    for block in blocks:
        _, cols, channels = block.shape
        if band is None:
            band = np.zeros((height, cols + -cols % width, channels), block.dtype)
        while len(block):
            part, block = block[: height - filled], block[height - filled :]
            band[filled : filled + len(part), :cols] = part
            filled += len(part)
            if filled == height:
                yield band
                filled = 0
    if band is not None and filled:
        band[filled:] = 0
        yield band


def _group_4(samples: Array) -> bytes:
    """Only Pillow's libtiff has the encoder, so the strip is taken from a TIFF that Pillow writes."""
    from PIL import Image, TiffImagePlugin

    rows, cols, _ = samples.shape
    file = io.BytesIO()
    picture = Image.frombytes("1", (cols, rows), packed_bits(samples, 1).tobytes())
    picture.save(file, "TIFF", compression="group4", tiffinfo={_ROWS_PER_STRIP: rows})
    file.seek(0)
    tags = TiffImagePlugin.TiffImageFile(file).tag_v2
    [start], [count] = tags[_STRIP_OFFSETS], tags[_STRIP_BYTE_COUNTS]
    return file.getvalue()[start : start + count]
