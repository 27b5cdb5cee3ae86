"""WebP, AVIF, GIF and BMP out."""

from __future__ import annotations

import io
from typing import Any

from PIL import Image

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.picture.exif import kept_exif, profile_for
from poolconv.formats.picture.levels import Levels, check_colours
from poolconv.formats.saving import Output
from poolconv.model.grid import Grid

_DEFAULT_DURATION = 100  # milliseconds


def write(grid: Grid, output: Output) -> None:
    name, settings = output.format.name, output.settings
    spec = grid.uniform(f"{name} needs them alike")
    check_colours(spec, name)
    levels = Levels(grid, output)
    first, *rest = (_image(levels.whole_frame(frame), name) for frame in levels.frames)
    options: dict[str, Any] = {"quality": settings.quality}
    if name == "webp":
        options |= {"lossless": settings.quality == 100, "exact": True}
    if (profile := profile_for(spec)) and (spec.colours == 3 or name == "avif"):  # WebP stores grey as RGB
        options["icc_profile"] = profile
    if exif := kept_exif(grid, settings):
        options["exif"] = exif.tobytes()
    if rest:
        known = len(grid.meta.timing.durations) == len(grid.frames)
        durations = [each or _DEFAULT_DURATION for each in grid.meta.timing.durations] if known else _DEFAULT_DURATION
        options |= {"save_all": True, "append_images": rest, "duration": durations, "disposal": 2}
        if grid.meta.timing.plays != 1:
            options["loop"] = grid.meta.timing.plays
    encoded = io.BytesIO()
    try:
        first.save(encoded, name, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise DataError(f"the result cannot be stored as {name} ({error})", "write a PNG or a TIFF") from error
    output.file.write(encoded.getbuffer())
    levels.report()


def _image(pixels: Array, name: str) -> Image.Image:
    if pixels.shape[2] == 2:
        pixels = pixels[..., [0, 0, 0, 1]]
    if name == "gif" and pixels.shape[2] == 4:  # a GIF's pixel is either clear or opaque
        pixels = np.where(pixels[..., 3:] < 128, np.uint8(0), pixels | np.array([0, 0, 0, 255], np.uint8))
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
