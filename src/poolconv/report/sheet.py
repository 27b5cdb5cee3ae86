"""--sheet: the input and every stage's result, side by side."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageFont

from poolconv.deferred import Array, np
from poolconv.engine.colormaps import painted
from poolconv.engine.statistics import unit_scaled
from poolconv.errors import printable
from poolconv.formats.arrays import from_array
from poolconv.job import Job
from poolconv.model.blocks import finite_range
from poolconv.model.grid import Grid
from poolconv.model.spec import Bounds, Spec
from poolconv.planner import Inputs
from poolconv.report.stepwise import results
from poolconv.report.tables import shape_text
from poolconv.runtime.strips import collect

_SIDE, _GAP, _HEADING, _FOOTING = 340, 22, 66, 44  # pixels
_COLUMNS = 4
_MOST_CHANNELS = 4
_SMALLEST_NUMBERED_CELL = 24
_PAPER, _INK, _FAINT, _RULE, _MISSING = "#ffffff", "#1a1a1a", "#555555", "#b0b0b0", (255, 214, 10)


class _Scale(NamedTuple):
    ends: Bounds
    colormap: str | None  # none for a colour picture
    saturates: bool = False


def contact_sheet(inputs: Inputs, job: Job, name: str) -> Grid:
    titles = [f"input: {name}", *(f"{number}. {call.word}" for number, call in enumerate(job.calls, 1))]
    with np.errstate(all="ignore"):
        panels = [_panel(title, grid) for title, grid in zip(titles, results(inputs, job), strict=True)]
    lines = -(-len(panels) // _COLUMNS)
    columns = -(-len(panels) // lines)
    height = max(panel.height for panel in panels) + _GAP
    sheet = Image.new("RGB", (columns * (_SIDE + _GAP) + _GAP, lines * height + _GAP), _PAPER)
    for index, panel in enumerate(panels):
        sheet.paste(panel, (_GAP + index % columns * (_SIDE + _GAP), _GAP + index // columns * height))
    return from_array(np.asarray(sheet), "hwc", white=255)


def _panel(title: str, grid: Grid) -> Image.Image:
    spec, values = grid.frames[0].spec, collect(grid.frames[0])
    colours = values[..., : spec.colours]
    found = finite_range(colours)
    scale = _scale(spec, colours, found or (0, 0))
    picture = _picture(values, spec, scale)
    panel = Image.new("RGB", (_SIDE, _HEADING + picture.height + _FOOTING), _PAPER)
    panel.paste(picture, (0, _HEADING))
    draw = ImageDraw.Draw(panel)
    missing = int(np.isnan(colours).sum())
    shown = " (first shown)" * (len(grid.frames) > 1) + f" (first {_MOST_CHANNELS} shown)" * (
        spec.colours > _MOST_CHANNELS
    )
    extent = (
        f"{spec.dtype.name} values from {_number(found[0])} to {_number(found[1])}" if found else "no finite values"
    )
    _write(draw, (0, 0), title, 18, _INK)
    _write(draw, (0, 25), shape_text(grid, spec.size_text) + shown, 14, _FAINT)
    _write(draw, (0, 43), extent + f", {missing:,} missing" * bool(missing), 14, _FAINT)
    _legend(panel, _HEADING + picture.height + 8, scale, bool(missing))
    return panel


def _scale(spec: Spec, colours: Array, found: Bounds) -> _Scale:
    low, high = found
    signed = low < -1e-5 * max(-low, high)
    if spec.white and spec.colours == 3 and not signed and spec.white / 4 < high < spec.white * 1.001:
        return _Scale((0, spec.white), None)
    low, high = (0, max(-low, high)) if signed else (low, high) if low < high else (0, high or 1)
    # A gradient's few strongest edges would leave the rest of a large picture blank.
    sample = np.abs(colours.flat[:: max(colours.size // 100_003, 1)].astype(float))
    sample = sample[np.isfinite(sample)]
    usual = float(np.quantile(sample, 0.995)) if sample.size > 10_000 else high
    saturates = low < usual < (low + high) / 2
    high = usual if saturates else high
    if signed:
        return _Scale((-high, high), "coolwarm", saturates)
    return (
        _Scale((0, high), None, saturates)
        if spec.white and spec.colours == 3
        else _Scale((low, high), "gray", saturates)
    )


def _picture(values: Array, spec: Spec, scale: _Scale) -> Image.Image:
    """A colour picture as it is; other channels side by side."""
    parts = (
        [slice(index, index + 1) for index in range(min(spec.colours, _MOST_CHANNELS))]
        if scale.colormap
        else [slice(3)]
    )
    across, gap = min(len(parts), 2), 6
    side = (_SIDE - gap * (across - 1)) // across
    alpha = values[..., -1:] if spec.alpha else None
    tiles = [_tile(values[..., part], alpha, spec, scale, side) for part in parts]
    width, height = tiles[0].size
    picture = Image.new("RGB", (_SIDE, -(-len(tiles) // across) * (height + gap) - gap), _PAPER)
    for index, tile in enumerate(tiles):
        if len(tiles) > 1 and min(width, height) / max(spec.rows, spec.cols) < _SMALLEST_NUMBERED_CELL and height > 40:
            ImageDraw.Draw(tile).text(
                (4, 3), f"channel {index + 1}", _INK, _font(12), stroke_width=2, stroke_fill=_PAPER
            )
        picture.paste(tile, (index % across * (width + gap), index // across * (height + gap)))
    return picture


def _tile(values: Array, alpha: Array | None, spec: Spec, scale: _Scale, side: int) -> Image.Image:
    levels = unit_scaled(values.astype(spec.work), [scale.ends])
    pixels = (
        painted(levels, scale.colormap)
        if scale.colormap
        else (np.nan_to_num(levels).clip(0, 1) * 255).round().astype(np.uint8)
    )
    pixels = np.ascontiguousarray(pixels)
    pixels[np.isnan(values).any(axis=2)] = _MISSING
    zoom = side / max(spec.rows, spec.cols)
    zoom = min(int(zoom), 84) if zoom >= 4 else zoom
    size = max(round(spec.cols * zoom), 12), max(round(spec.rows * zoom), 12)
    method = Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BOX
    tile = Image.fromarray(pixels).resize(size, method)
    if alpha is not None:
        mask = Image.fromarray((np.nan_to_num(alpha[..., 0] / spec.full).clip(0, 1) * 255).astype(np.uint8)).resize(
            size, method
        )
        chequer = (np.indices(size[::-1]) // 8).sum(axis=0) % 2 * 40 + 205
        tile = Image.composite(tile, Image.fromarray(chequer.astype(np.uint8)).convert("RGB"), mask)
    draw = ImageDraw.Draw(tile)
    if zoom >= _SMALLEST_NUMBERED_CELL and scale.colormap:
        _number_cells(draw, values[..., 0], pixels, int(zoom))
    draw.rectangle((0, 0, size[0] - 1, size[1] - 1), outline=_RULE)
    return tile


def _number_cells(draw: ImageDraw.ImageDraw, plane: Array, pixels: Array, zoom: int) -> None:
    labels = {
        place: "nan" if np.isnan(value) else _number(value, 4 if zoom > 45 else 3)
        for place, value in np.ndenumerate(plane)
    }
    longest = max(labels.values(), key=_font(20).getlength)
    font = _font(max(min(int(20 * (zoom - 5) / _font(20).getlength(longest)), zoom // 3 + 4, 20), 6))
    for (row, col), label in labels.items():
        left, top = col * zoom, row * zoom
        dark = pixels[row, col] @ np.array([0.299, 0.587, 0.114]) < 135
        draw.rectangle((left, top, left + zoom, top + zoom), outline=_RULE)
        draw.text((left + zoom / 2, top + zoom / 2), label, _PAPER if dark else _INK, font, "mm")


def _legend(panel: Image.Image, top: int, scale: _Scale, missing: bool) -> None:
    draw, width = ImageDraw.Draw(panel), 200
    low, high = scale.ends
    if scale.colormap:
        ramp = np.broadcast_to(np.linspace(0, 1, width)[None, :, None], (10, width, 1))
        panel.paste(Image.fromarray(painted(ramp, scale.colormap)), (0, top))
        draw.rectangle((0, top, width - 1, top + 9), outline=_RULE)
        marks = [(0, low, "la"), (width, high, "ra")] + [(width // 2, 0, "ma")] * (low < 0)
        for left, value, anchor in marks:
            beyond = " or more" * (value == high) + " or less" * (value < 0) if scale.saturates else ""
            draw.text((left, top + 13), _number(value, 3 if beyond else 4) + beyond, _FAINT, _font(12), anchor)
    else:
        draw.text((0, top), f"RGB, with {_number(high)} as white", _FAINT, _font(12))
    if missing:
        draw.rectangle((width + 24, top, width + 38, top + 13), _MISSING, _RULE)
        draw.text((width + 44, top), "missing", _FAINT, _font(12))


def _write(draw: ImageDraw.ImageDraw, place: tuple[int, int], text: str, size: int, colour: str) -> None:
    # The built-in font has little beyond ASCII; an escape says more than an empty box.
    text = printable(text[:200]).encode("ascii", "backslashreplace").decode()
    while _font(size).getlength(text) > _SIDE:
        text = text[:-4] + "..."
    draw.text(place, text, colour, _font(size))


def _number(value: float, digits: int = 4) -> str:
    return f"{value + 0:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e6 else f"{value + 0:.{digits}g}"


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
