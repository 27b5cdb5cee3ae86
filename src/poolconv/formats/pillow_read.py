"""The 8-bit formats that Pillow reads as well as anything: WebP, AVIF, GIF, BMP and animated PNG."""

from __future__ import annotations

import struct
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO

from poolconv.deferred import Array, np
from poolconv.formats.decoding import cut_short, decoding, size_of
from poolconv.formats.picture.frames import exif_orientation, picture_spec, upright
from poolconv.formats.registry import recognise
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, Timing
from poolconv.model.spec import check_cells
from poolconv.settings import Settings

_PLUGINS = {"webp": "WebP", "avif": "Avif", "gif": "Gif", "bmp": "Bmp", "png": "Png"}


def read(file: BinaryIO, settings: Settings) -> Grid:
    head = file.read(64)
    name = recognise(head).name
    kind, plugin = name.upper(), _PLUGINS[name]
    with decoding(kind):
        if name == "gif":
            width, height = struct.unpack_from("<HH", head, 6)
            check_cells(width * height, settings.max_cells, "it")
            file.seek(0)
            _check_gif_ends(file.read())
        file.seek(0)
        # The plugin's class is used directly, since Image.open applies a pixel limit of its own.
        image: Any = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)
        check_cells(image.width * image.height, settings.max_cells, "it")
        if name == "bmp" and struct.unpack_from("<I", head, 2)[0] > size_of(file) + 2:
            raise cut_short(kind)
        first = int(bool(image.info.get("default_image")))  # an APNG's stand-in picture is not one of its frames
        count = getattr(image, "n_frames", 1) - first
        alpha = image.has_transparency_data
    exif = image.info.get("exif", b"").removeprefix(b"Exif\0\0") or None
    grey = image.mode in ("1", "L", "LA") and not (name == "gif" and count > 1)
    mode = ("L" if grey else "RGB") + "A" * alpha
    spec = picture_spec(
        (image.height, image.width, len(mode)), np.uint8, alpha=alpha, icc=image.info.get("icc_profile")
    )
    durations = [0] * count  # known once a frame has been decoded

    def load(index: int) -> Array:
        with decoding(kind):
            image.seek(first + index)
            image.load()
            durations[index] = round(image.info.get("duration") or 0)
            return np.asarray(image if image.mode == mode else image.convert(mode)).reshape(spec.shape)

    frames = [upright(spec, partial(load, index), exif_orientation(exif)) for index in range(count)]
    return Grid(frames, Meta(exif=exif, timing=Timing(durations, image.info.get("loop", 1))))


def _check_gif_ends(data: bytes) -> None:
    """Pillow takes a GIF that is cut between frames for a shorter animation."""

    def after_palette(position: int, flags: int) -> int:
        return position + (3 << (flags & 7) + 1 if flags & 0x80 else 0)

    try:
        position = after_palette(13, data[10])
        while (block := data[position]) != ord(";"):
            if block not in b",!":
                position += 1
                continue
            position = after_palette(position + 10, data[position + 9]) + 1 if block == ord(",") else position + 2
            while data[position]:
                position += data[position] + 1
            position += 1
    except IndexError:
        raise cut_short("GIF") from None
