"""The 8-bit formats that Pillow reads as well as anything: WebP, AVIF and BMP."""

from __future__ import annotations

import struct
from functools import partial
from importlib import import_module
from threading import Lock
from typing import Any, BinaryIO

from PIL import Image

from poolconv.deferred import Array, np
from poolconv.formats.decoding import cut_short, decoding, size_of
from poolconv.formats.picture.exif import EXIF_PREFIX, exif_orientation
from poolconv.formats.picture.frames import picture_meta, picture_spec, upright
from poolconv.formats.picture.palettes import filled_palette, index_spec, palette_grid
from poolconv.formats.registry import recognise
from poolconv.model.grid import Grid
from poolconv.model.metadata import Colour, PixelSize, Timing
from poolconv.model.spec import check_cells
from poolconv.runtime.overrides import Override, Undo
from poolconv.settings import Settings

_PLUGINS = {"webp": "WebP", "avif": "Avif", "bmp": "Bmp"}
_CORE_HEADER, _V5_HEADER = 12, 124  # BMP's oldest and newest, by their length


def _lift_pixel_limit() -> Undo:
    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    return partial(setattr, Image, "MAX_IMAGE_PIXELS", before)


_any_size = Override(_lift_pixel_limit)  # --max-cells is the limit; Pillow's own would refuse an AVIF of 45 megapixels


def read(file: BinaryIO, settings: Settings) -> Grid:
    head = file.read(140)
    name = recognise(head).name
    kind, plugin = name.upper(), _PLUGINS[name]
    with decoding(kind), _any_size:
        file.seek(0)
        # The plugin's class says what is wrong with a file, where Image.open would only fail to identify it.
        image: Any = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)
        check_cells(image.width * image.height, settings.max_cells, "it")
        count, alpha, icc = getattr(image, "n_frames", 1), image.has_transparency_data, image.info.get("icc_profile")
        density, bits = None, 8
        if name == "bmp":
            density, bits, icc = _bmp_facts(file, head)
        timing = Timing(_webp_delays(file), image.info.get("loop", 0)) if name == "webp" and count > 1 else Timing()
    exif = image.info.get("exif", b"").removeprefix(EXIF_PREFIX) or None
    meta = (
        picture_meta(exif, Colour(profiled=bool(icc)), density)._replace(timing=timing).with_origin(one_bit=bits == 1)
    )
    mode = "P" if image.mode == "P" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if alpha else ""
    shape = (image.height, image.width, len(mode))
    spec = index_spec(shape, bits, icc) if mode == "P" else picture_spec(shape, np.uint8, alpha=alpha, icc=icc)
    lock = Lock()

    def load(index: int) -> Array:
        with lock, decoding(kind), _any_size:
            image.seek(index)
            image.load()
            return np.asarray(image if image.mode == mode else image.convert(mode)).reshape(shape)

    frames = [upright(spec, partial(load, index), exif_orientation(exif)) for index in range(count)]
    if mode != "P":
        return Grid(frames, meta)
    layout, colours = image.palette.getdata()  # as stored: blue, green, red and perhaps a spare byte
    step = 3 if layout == "BGR" else 4
    table = np.frombuffer(colours, np.uint8, len(colours) // step * step).reshape(-1, step)[:, 2::-1]
    return palette_grid(frames, filled_palette(table, bits), meta, settings)


def _bmp_facts(file: BinaryIO, head: bytes) -> tuple[PixelSize | None, int, bytes | None]:
    """The density, the bits a pixel and the profile."""
    size, _, _, header = struct.unpack_from("<4I", head, 2)
    if size > size_of(file) + 2:
        raise cut_short("BMP")
    if header == _CORE_HEADER:
        return None, head[24], None
    across, down = struct.unpack_from("<ii", head, 38)
    profile = None
    if header == _V5_HEADER and head[70:74] == b"DEBM":
        start, length = struct.unpack_from("<II", head, 126)
        file.seek(14 + start)
        profile = file.read(min(length, size_of(file)))
    return PixelSize.of_density(across, down, "m"), head[28], profile


def _webp_delays(file: BinaryIO) -> list[int]:
    """Pillow tells a frame's delay only once it has decoded that frame."""
    delays, position = [], file.seek(12)
    while len(chunk := file.read(24)) == 24:
        kind, length = struct.unpack_from("<4sI", chunk)
        if kind == b"ANMF":
            delays.append(int.from_bytes(chunk[20:23], "little"))
        position = file.seek(position + 8 + length + length % 2)
    return delays
