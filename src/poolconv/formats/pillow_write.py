"""WebP, AVIF, GIF and BMP out."""

from __future__ import annotations

import io
from itertools import accumulate, pairwise
from typing import Any

from PIL import Image

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats import isobmff
from poolconv.formats.picture.colour import colour_of, profile_for
from poolconv.formats.picture.density import whole_density
from poolconv.formats.picture.exif import kept_exif
from poolconv.formats.picture.levels import Levels, check_colours, with_default_depth
from poolconv.formats.picture.palettes import as_shown, storable
from poolconv.formats.registry import Fact
from poolconv.formats.saving import Output
from poolconv.model.grid import Grid
from poolconv.model.metadata import Palette
from poolconv.model.placement import Track
from poolconv.runtime.strips import collect

_MOST_LOOPS = 0xFFFF
_LONGEST_DELAYS = {"gif": 655_350, "webp": 0xFFFFFF}  # milliseconds
_INCHES_PER_METRE = 39.3701  # as Pillow has it


def write(grid: Grid, output: Output) -> None:
    name = output.format.name
    grid.uniform(f"{name} needs them alike")
    grid = as_shown(grid, output)
    check_colours(grid.spec, name)
    options = _animation_options(grid, name) if len(grid.frames) > 1 else {}
    palette = storable(grid)
    if palette and grid.indices and _takes(palette, name):
        options["optimize"] = False  # which would renumber the indices
        if clear := _clear_indices(palette):
            options["transparency"] = clear[0]
        first, *rest = (_indexed_image(collect(frame), palette) for frame in grid.indices)
    else:
        levels = Levels(grid, with_default_depth(grid, output) if name == "bmp" else output)
        first, *rest = (_image(levels.whole_frame(frame), levels, output) for frame in levels.frames)
        levels.report()
    options |= _fact_options(grid, output)
    encoded = io.BytesIO()
    try:
        first.save(encoded, name, save_all=bool(rest), append_images=rest, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise DataError(f"the result cannot be stored as {name} ({error})", "write a PNG or a TIFF") from error
    output.file.write(_with_avif_facts(encoded, grid, output) if name == "avif" else encoded.getbuffer())


def _clear_indices(palette: Palette) -> list[int]:
    return np.flatnonzero(palette.table[:, 3:] < 255).tolist()


def _takes(palette: Palette, name: str) -> bool:
    """A GIF's table can have one clear colour, and a BMP's none."""
    clear = _clear_indices(palette)
    return (name == "bmp" and not clear) or (name == "gif" and len(clear) < 2 and not palette.table[clear, 3:].any())


def _indexed_image(indices: Array, palette: Palette) -> Image.Image:
    image = Image.fromarray(indices[..., 0].astype(np.uint8, copy=False))
    image.putpalette(palette.table[: max(palette.listed or 256, int(indices.max()) + 1), :3].tobytes())
    return image


def _image(pixels: Array, levels: Levels, output: Output) -> Image.Image:
    if levels.bits == 1:
        return Image.fromarray(pixels[..., 0] > 0)
    if pixels.shape[2] == 2:
        pixels = pixels[..., [0, 0, 0, 1]]
    if output.format.name == "gif" and pixels.shape[2] == 4:
        if (pixels[..., 3] % 255).any():
            output.drop("partial transparency", "a gif's pixel is either clear or opaque")
        pixels = np.where(pixels[..., 3:] < 128, np.uint8(0), pixels | np.array([0, 0, 0, 255], np.uint8))
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _animation_options(grid: Grid, name: str) -> dict[str, Any]:
    track = grid.axes[0].track if grid.meta.timing.durations else Track()
    timing = grid.meta.timing.after(track, len(grid.frames))
    tick = 10 if name == "gif" else 1  # milliseconds
    # The moments at which frames change are rounded, not the delays, so that errors do not add up.
    moments = [tick * round(moment / tick) for moment in accumulate(timing.durations, initial=0)]
    delays = [min(end - start, _LONGEST_DELAYS.get(name, end)) for start, end in pairwise(moments)]
    options = {"duration": delays, "disposal": 2, "loop": min(timing.plays, _MOST_LOOPS)}
    if name == "gif":  # which counts the plays after the first, and says nothing if there are none
        options["loop"] = None if timing.plays == 1 else min(max(timing.plays - 1, 0), _MOST_LOOPS)
    return options


def _fact_options(grid: Grid, output: Output) -> dict[str, Any]:
    name, settings, spec, colour = output.format.name, output.settings, grid.spec, colour_of(grid)
    options: dict[str, Any] = {"quality": settings.quality}
    if name == "webp":
        options |= {"lossless": settings.quality == 100, "exact": True}
    if name == "bmp":
        across, down, _ = whole_density(grid, output, ("m",), 2**31 - 1) or (0, 0, "")
        options["dpi"] = (across / _INCHES_PER_METRE, down / _INCHES_PER_METRE)
    if Fact.COLOUR in output.format.holds and (name != "avif" or colour.profiled or not colour.code_points):
        colours = (
            spec.colours if name == "avif" and not (spec.alpha or spec.gaps) else 3
        )  # or else grey is stored as RGB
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
