"""--sheet: the input and every stage's result, side by side."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from poolconv.deferred import Array, np
from poolconv.engine.colormaps import painted
from poolconv.errors import printable
from poolconv.formats.arrays import from_array
from poolconv.job import Job
from poolconv.model.blocks import finite_range
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec
from poolconv.planner import Inputs
from poolconv.report.painting import MISSING, Scale, over_chequer, scale_for
from poolconv.report.stepwise import results
from poolconv.report.tables import rough, shape_text
from poolconv.runtime.strips import collect

MOST_CHANNELS = 64
_SIDE, _GAP, _HEADING, _FOOTING = 340, 22, 66, 44  # pixels
_COLUMNS = 4
_MOST_CHANNELS_IN_ONE_COLUMN = 9
_SMALLEST_NUMBERED_CELL = 24
_PAPER, _INK, _FAINT, _RULE = "#ffffff", "#1a1a1a", "#555555", "#b0b0b0"


def contact_sheet(inputs: Inputs, job: Job, name: str) -> Grid:
    titles = [f"input: {name}", *(f"{number}. {call.word}" for number, call in enumerate(job.calls, 1))]
    with np.errstate(all="ignore"):
        lines = _in_lines([_panel(title, grid) for title, grid in zip(titles, results(inputs, job), strict=True)])
    heights = [max(panel.height for panel in line) + _GAP for line in lines]
    sheet = Image.new("RGB", (max(map(_width_of, lines)) + _GAP, sum(heights) + _GAP), _PAPER)
    for number, line in enumerate(lines):
        for index, panel in enumerate(line):
            sheet.paste(panel, (_GAP + _width_of(line[:index]), _GAP + sum(heights[:number])))
    return from_array(np.asarray(sheet), "hwc", white=255)


def _width_of(panels: list[Image.Image]) -> int:
    return sum(panel.width + _GAP for panel in panels)


def _in_lines(panels: list[Image.Image]) -> list[list[Image.Image]]:
    """Lines of about one length."""
    columns = _width_of(panels) // (_SIDE + _GAP)
    widest = math.ceil(columns / math.ceil(columns / _COLUMNS)) * (_SIDE + _GAP)
    lines: list[list[Image.Image]] = []
    for panel in panels:
        if not lines or _width_of([*lines[-1], panel]) > widest:
            lines.append([])
        lines[-1].append(panel)
    return lines


def _panel(title: str, grid: Grid) -> Image.Image:
    spec, values = grid.spec, collect(grid.frames[0])
    colours = values[..., : spec.colours]
    found = finite_range(colours)
    scale = scale_for(spec, colours, found or (0, 0))
    picture = _picture(values, spec, scale)
    panel = Image.new("RGB", (picture.width, _HEADING + picture.height + _FOOTING), _PAPER)
    panel.paste(picture, (0, _HEADING))
    missing = int(np.isnan(colours).sum())
    shape = shape_text(grid, spec.size_text)
    if len(grid.frames) > 1:
        shape += " (first shown)"
    if spec.colours > MOST_CHANNELS:
        shape += f" (first {MOST_CHANNELS} channels shown)"
    extent = f"{spec.dtype.name} values from {rough(found[0])} to {rough(found[1])}" if found else "no finite values"
    _write(panel, 0, title, 18, _INK)
    _write(panel, 25, shape, 14, _FAINT)
    _write(panel, 43, f"{extent}, {missing:,} missing" if missing else extent, 14, _FAINT)
    _legend(panel, _HEADING + picture.height + 8, scale, bool(missing))
    return panel


def _picture(values: Array, spec: Spec, scale: Scale) -> Image.Image:
    """A colour picture as it is; other channels side by side."""
    count = min(spec.colours, MOST_CHANNELS) if scale.colormap else 1
    parts = [slice(index, index + 1) for index in range(count)] if scale.colormap else [slice(3)]
    room = _SIDE if count <= _MOST_CHANNELS_IN_ONE_COLUMN else 2 * _SIDE + _GAP
    across, gap = math.ceil(math.sqrt(count)), 6
    side = (room - gap * (across - 1)) // across
    alpha = values[..., -1:] if spec.alpha else None
    tiles = [_tile(values[..., part], alpha, spec, scale, side) for part in parts]
    width, height = tiles[0].size
    picture = Image.new("RGB", (room, -(-count // across) * (height + gap) - gap), _PAPER)
    for index, tile in enumerate(tiles):
        if count > 1 and min(width, height) / max(spec.rows, spec.cols) < _SMALLEST_NUMBERED_CELL and height > 40:
            label = f"channel {index + 1}" if count <= 4 else str(index + 1)
            ImageDraw.Draw(tile).text((4, 3), label, _INK, _font(12), stroke_width=2, stroke_fill=_PAPER)
        picture.paste(tile, (index % across * (width + gap), index // across * (height + gap)))
    return picture


def _tile(values: Array, alpha: Array | None, spec: Spec, scale: Scale, side: int) -> Image.Image:
    pixels = scale.pixels(values)
    zoom = side / max(spec.rows, spec.cols)
    zoom = min(int(zoom), 84) if zoom >= 4 else zoom
    size = max(round(spec.cols * zoom), 12), max(round(spec.rows * zoom), 12)
    method = Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BOX
    tile = Image.fromarray(pixels).resize(size, method)
    if alpha is not None:
        coverage = Image.fromarray(np.nan_to_num(alpha[..., 0] / spec.full).clip(0, 1).astype(np.float32))
        tile = Image.fromarray(over_chequer(np.asarray(tile), np.asarray(coverage.resize(size, method))[..., None], 8))
    draw = ImageDraw.Draw(tile)
    if zoom >= _SMALLEST_NUMBERED_CELL and scale.colormap:
        _number_cells(draw, values[..., 0], pixels, int(zoom))
    draw.rectangle((0, 0, size[0] - 1, size[1] - 1), outline=_RULE)
    return tile


def _number_cells(draw: ImageDraw.ImageDraw, plane: Array, pixels: Array, zoom: int) -> None:
    labels = {
        place: "nan" if np.isnan(value) else rough(value, 4 if zoom > 45 else 3)
        for place, value in np.ndenumerate(plane)
    }
    longest = max(labels.values(), key=_font(20).getlength)
    font = _font(max(min(int(20 * (zoom - 5) / _font(20).getlength(longest)), zoom // 3 + 4, 20), 6))
    for (row, col), label in labels.items():
        left, top = col * zoom, row * zoom
        dark = pixels[row, col] @ np.array([0.299, 0.587, 0.114]) < 135
        draw.rectangle((left, top, left + zoom, top + zoom), outline=_RULE)
        draw.text((left + zoom / 2, top + zoom / 2), label, _PAPER if dark else _INK, font, "mm")


def _legend(panel: Image.Image, top: int, scale: Scale, missing: bool) -> None:
    draw, width = ImageDraw.Draw(panel), 200
    if scale.colormap:
        ramp = np.broadcast_to(np.linspace(0, 1, width)[None, :, None], (10, width, 1))
        panel.paste(Image.fromarray(painted(ramp, scale.colormap)), (0, top))
        draw.rectangle((0, top, width - 1, top + 9), outline=_RULE)
        marks = [(0, scale.labels[0], "la"), (width, scale.labels[1], "ra")]
        if scale.signed:
            marks.append((width // 2, "0", "ma"))
        for left, label, anchor in marks:
            draw.text((left, top + 13), label, _FAINT, _font(12), anchor)
    else:
        draw.text((0, top), f"RGB, with {rough(scale.ends[1])} as white", _FAINT, _font(12))
    if missing:
        draw.rectangle((width + 24, top, width + 38, top + 13), MISSING, _RULE)
        draw.text((width + 44, top), "missing", _FAINT, _font(12))


def _write(panel: Image.Image, top: int, text: str, size: int, colour: str) -> None:
    # The built-in font has little beyond ASCII; an escape says more than an empty box.
    text = printable(text[:200]).encode("ascii", "backslashreplace").decode()
    while _font(size).getlength(text) > panel.width:
        text = text[:-4] + "..."
    ImageDraw.Draw(panel).text((0, top), text, colour, _font(size))


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
