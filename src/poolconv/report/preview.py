"""--show: a result as a small picture in a terminal.

In colour, a character is two square pixels: an upper half block, and its background. Without colour it is one tall
pixel, whose value picks the character.
"""

from __future__ import annotations

from itertools import groupby
from typing import Literal

from poolconv.deferred import Array, np
from poolconv.errors import printable
from poolconv.model.blocks import finite_range
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple
from poolconv.report.miniature import Miniature, miniature
from poolconv.report.painting import Scale, over_chequer, scale_for
from poolconv.report.tables import rough, shape_text

MOST_CHANNELS = 16
_WIDEST, _TALLEST, _LARGEST_ZOOM = 100, 40, 4
_LINES_FOR_TEXT = 6  # the command, the caption, the key, a hint and the next prompt
_RAMP, _SIGNED_RAMP, _HOLE = " .:-=+*#%@", "Oo- +*#", "?"
_RESET = "\x1b[0m"
_CUBE = (0, 95, 135, 175, 215, 255)  # xterm's colours 16 to 231 mix these, and 232 to 255 are greys


class Screen(NamedTuple):
    columns: int
    lines: int
    colours: Literal["true", "256", "none"]
    has_blocks: bool  # it can show a half block

    @property
    def pixels_a_line(self) -> int:
        return 2 if self.has_blocks and self.colours != "none" else 1


def preview(result: Grid, name: str, screen: Screen) -> str:
    frame, spec = result.frames[0], result.spec
    channels = min(spec.colours, MOST_CHANNELS)
    may_be_rgb = bool(spec.white) and channels == 3
    across, rows, cols = _fit(spec, 1 if may_be_rgb else channels, screen)
    with np.errstate(all="ignore"):
        small = miniature(frame, rows, cols, channels)
        scale = _scale(spec, small)
        parts = [slice(index, index + 1) for index in range(channels)] if scale.colormap else [slice(3)]
        if len(parts) > 1 and may_be_rgb:  # no colour picture after all, so its channels go side by side
            across, fewer_rows, fewer_cols = _fit(spec, channels, screen)
            picked = np.ix_(np.arange(fewer_rows) * rows // fewer_rows, np.arange(fewer_cols) * cols // fewer_cols)
            small = small._replace(colours=small.colours[picked], coverage=small.coverage[picked])
        if len(parts) > 1 and scale.colormap == "gray" and not small.missing:
            scale = scale._replace(colormap="viridis")  # black tiles would merge with a dark terminal
        tiles = [_drawn(small.colours[..., part], small.coverage[..., part], scale, screen) for part in parts]
        key = _key(scale, small.missing > 0, screen)
    bands = [
        "\n".join(" ".join(line).rstrip() for line in zip(*tiles[first : first + across], strict=True))
        for first in range(0, len(tiles), across)
    ]
    return "\n".join(["\n\n".join(bands), _caption(result, name, small), key]).removesuffix("\n")


def _fit(spec: Spec, tiles: int, screen: Screen) -> tuple[int, int, int]:
    """How many tiles side by side let them be largest, and the rows and columns of pixels in each."""
    width, lines = min(screen.columns, _WIDEST), min(screen.lines - _LINES_FOR_TEXT, _TALLEST)

    def zoom_with(across: int) -> float:
        down = -(-tiles // across)
        room = ((lines + 1) // down - 1) * 2, (width + 1) // across - 1
        return min(room[0] / spec.rows, room[1] / spec.cols, _LARGEST_ZOOM)

    across = max(range(tiles, 0, -1), key=zoom_with)
    zoom = int(zoom_with(across)) if zoom_with(across) >= 2 else zoom_with(across)
    return across, max(round(spec.rows * zoom * screen.pixels_a_line / 2), 1), max(round(spec.cols * zoom), 1)


def _scale(spec: Spec, small: Miniature) -> Scale:
    """A picture keeps its own scale. Other values are spread over what is left of their range after averaging."""
    if spec.white and spec.colours == 3:
        scale = scale_for(spec, small.colours, small.found or (0, 0))
        if scale == Scale((0, spec.white), None):
            return scale
    return scale_for(spec, small.colours, finite_range(small.colours) or (0, 0), fewest_to_sample=500)


def _drawn(values: Array, coverage: Array, scale: Scale, screen: Screen) -> list[str]:
    if screen.colours == "none":
        ramp = _SIGNED_RAMP if scale.signed else _RAMP
        steps = np.minimum(scale.levels(values).mean(axis=2) * len(ramp), len(ramp) - 1).astype(int)
        characters = np.where(coverage.max(axis=2) < 0.5, " ", np.array(list(ramp))[steps])
        return ["".join(line) for line in np.where(np.isnan(values).any(axis=2), _HOLE, characters)]
    codes = _colour_codes(over_chequer(scale.pixels(values), coverage, 2), screen)
    if screen.pixels_a_line == 1:
        return [_line([f"48;{code}" for code in row], " ") for row in codes]
    lines = []
    for index in range(0, len(codes), 2):
        styles = [f"38;{code}" for code in codes[index]]
        if index + 1 < len(codes):
            styles = [f"{upper};48;{lower}" for upper, lower in zip(styles, codes[index + 1], strict=True)]
        lines.append(_line(styles, "\N{UPPER HALF BLOCK}"))
    return lines


def _line(styles: list[str], character: str) -> str:
    return "".join(f"\x1b[{style}m{character * len(list(run))}" for style, run in groupby(styles)) + _RESET


def _colour_codes(pixels: Array, screen: Screen) -> list[list[str]]:
    if screen.colours == "true":
        return [[f"2;{red};{green};{blue}" for red, green, blue in row] for row in pixels.tolist()]
    cube = [(red, green, blue) for red in _CUBE for green in _CUBE for blue in _CUBE]
    palette = np.array(cube + [(grey,) * 3 for grey in range(8, 248, 10)], float)
    nearest = ((palette**2).sum(axis=1) - 2 * pixels.astype(float) @ palette.T).argmin(axis=2)
    return [[f"5;{16 + index}" for index in row] for row in nearest.tolist()]


def _caption(result: Grid, name: str, small: Miniature) -> str:
    spec = result.spec
    extent = f"from {rough(small.found[0], 6)} to {rough(small.found[1], 6)}" if small.found else "no finite values"
    if small.missing:
        extent += f", {small.missing:,} missing"
    if len(result.frames) > 1:
        extent = f"frame 1 is shown, {extent}"
    if spec.colours > MOST_CHANNELS:
        extent += f"\nthe first {MOST_CHANNELS} channels are shown"
    return f"{printable(name)}: {shape_text(result)}, {spec.dtype.name}, {extent}"


def _key(scale: Scale, has_holes: bool, screen: Screen) -> str:
    def swatch(*values: float) -> str:
        cells = np.tile(np.array(values)[:, None], (screen.pixels_a_line, 1, 1))
        return _drawn(cells, np.ones_like(cells), scale._replace(colormap=scale.colormap or "gray"), screen)[0]

    parts = []
    if scale.colormap:
        (low, high), shares = scale.ends, np.linspace(0, 1, len(_SIGNED_RAMP) * 2 if scale.signed else len(_RAMP))
        parts.append(f"{scale.labels[0]} [{swatch(*low * (1 - shares) + high * shares)}] {scale.labels[1]}")
    if has_holes:
        parts.append(f"[{swatch(np.nan, np.nan)}] missing")
    return "   ".join(parts)
