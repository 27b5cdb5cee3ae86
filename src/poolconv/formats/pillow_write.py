"""WebP, AVIF and BMP out."""

from __future__ import annotations

import io
from typing import Any

from PIL import Image

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats import isobmff
from poolconv.formats.picture.bits import with_default_depth
from poolconv.formats.picture.colour import colour_of, profile_for
from poolconv.formats.picture.delays import delays_in_ticks
from poolconv.formats.picture.density import whole_density
from poolconv.formats.picture.exif import kept_exif
from poolconv.formats.picture.levels import Levels, check_colours
from poolconv.formats.picture.palettes import as_shown, storable
from poolconv.formats.registry import Fact
from poolconv.formats.saving import Output
from poolconv.model.grid import Grid
from poolconv.model.metadata import Palette
from poolconv.runtime.strips import collect

_MOST_PLAYS = 0xFFFF
_LONGEST_DELAY = 0xFFFFFF  # milliseconds
_INCHES_PER_METRE = 39.3701  # as Pillow has it


def write(grid: Grid, output: Output) -> None:
    name = output.format.name
    grid.uniform(f"{name} needs them alike")
    grid = as_shown(grid, output)
    check_colours(grid.spec, name)
    palette = storable(grid)
    if name == "bmp" and palette and grid.indices and (palette.table[:, 3:] == 255).all():
        first, *rest = [_indexed_image(collect(grid.indices[0]), palette)]
    else:
        levels = Levels(grid, with_default_depth(grid, output) if name == "bmp" else output)
        first, *rest = (_image(levels.whole_frame(frame), levels.bits) for frame in levels.frames)
        levels.report()
    options = _fact_options(grid, 1 if first.mode == "L" and name == "avif" else 3, output)  # WebP stores grey as RGB
    if rest:
        options |= {
            "duration": delays_in_ticks(grid, 1, _LONGEST_DELAY),
            "loop": min(grid.meta.timing.plays, _MOST_PLAYS),
        }
    encoded = io.BytesIO()
    try:
        first.save(encoded, name, save_all=bool(rest), append_images=rest, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise DataError(f"the result cannot be stored as {name} ({error})", "write a PNG or a TIFF") from error
    output.file.write(_with_avif_facts(encoded, grid, output) if name == "avif" else encoded.getbuffer())


def _indexed_image(indices: Array, palette: Palette) -> Image.Image:
    image = Image.fromarray(indices[..., 0].astype(np.uint8, copy=False))
    image.putpalette(palette.rgb_for(indices))
    return image


def _image(pixels: Array, bits: int) -> Image.Image:
    if pixels.shape[2] == 1:
        return Image.fromarray(pixels[..., 0] > 0 if bits == 1 else pixels[..., 0])
    return Image.fromarray(pixels[..., [0, 0, 0, 1]] if pixels.shape[2] == 2 else pixels)


def _fact_options(grid: Grid, colours: int, output: Output) -> dict[str, Any]:
    name, settings, spec, colour = output.format.name, output.settings, grid.spec, colour_of(grid)
    options: dict[str, Any] = {"quality": settings.quality}
    if name == "webp":
        options |= {"lossless": settings.quality == 100, "exact": True}
    if name == "bmp":
        across, down, _ = whole_density(grid, output, ("m",), 2**31 - 1) or (0, 0, "")
        options["dpi"] = (across / _INCHES_PER_METRE, down / _INCHES_PER_METRE)
    if Fact.COLOUR in output.format.holds and (name != "avif" or colour.profiled or not colour.code_points):
        options["icc_profile"] = profile_for(spec, colour, colours, output)
    if Fact.EXIF in output.format.holds and (exif := kept_exif(grid, settings)):
        options["exif"] = exif.tobytes()
    return options


def _with_avif_facts(encoded: io.BytesIO, grid: Grid, output: Output) -> bytearray:
    data, colour, plays = bytearray(encoded.getbuffer()), colour_of(grid), grid.meta.timing.plays
    if colour.code_points and not colour.profiled:
        isobmff.set_code_points(data, colour.code_points)
    if len(grid.frames) > 1 and plays and not isobmff.set_plays(data, plays):
        output.drop("number of plays")
    return data
