"""FITS out, in strips: one image, with the input's cards as far as they still hold."""

from __future__ import annotations

import math
import re
import warnings
from contextlib import nullcontext
from typing import Any

from astropy.io import fits

from poolconv.deferred import Array, np
from poolconv.formats.fits import wcs
from poolconv.formats.fits.layout import (
    ALPHA,
    BLOCK_BYTES,
    CHANNELS,
    STORAGE_CARDS,
    STORED_TYPES,
    WHITE,
    ZEROS,
    frame_axes,
    native,
    shifted,
)
from poolconv.formats.losses import NEW_FRAMES, NOT_CARRIED, REARRANGED, REVALUED
from poolconv.formats.saving import Output
from poolconv.model.axes import Axis
from poolconv.model.grid import Grid
from poolconv.model.spec import Change, Spec
from poolconv.runtime.files import seekable
from poolconv.runtime.strips import map_strips

_EXTREMES = re.compile(r"DATAM(IN|AX)")
_UNIT = re.compile(r"BUNIT")
_SENSOR_LAYOUT = re.compile(r"(DATA|TRIM|BIAS)SEC|BAYERPAT|[XY]BAYROFF")


def write(grid: Grid, output: Output) -> None:
    spec = grid.uniform("a FITS cube needs them alike")
    bitpix = spec.dtype.itemsize * (-8 if spec.dtype.kind == "f" else 8)
    with warnings.catch_warnings(action="ignore"):  # about cards that break the standard, which stay as they came
        header = _header(grid, spec, bitpix, output).tostring().encode("ascii", "replace")
    row_bytes = spec.cols * spec.dtype.itemsize

    def stored(block: Array, start: int) -> tuple[int, Array]:
        if spec.dtype.name in ZEROS:
            block = shifted(block, native(bitpix))
        return start, np.ascontiguousarray(block.transpose(2, 0, 1), STORED_TYPES[bitpix])

    with seekable(output.file) if spec.channels > 1 else nullcontext(output.file) as file:
        file.write(header)
        for index, frame in enumerate(grid.frames):
            for start, planes in map_strips(frame, stored):
                for plane, values in enumerate(planes, index * spec.channels):
                    if spec.channels > 1:
                        file.seek(len(header) + (plane * spec.rows + start) * row_bytes)
                    file.write(values.data)
        file.write(bytes(-len(grid.frames) * spec.cells * spec.dtype.itemsize % BLOCK_BYTES))


def _header(grid: Grid, spec: Spec, bitpix: int, output: Output) -> Any:
    cards = fits.Header([fits.Card.fromstring(image) for image in grid.meta.cards])
    given = [cards[f"NAXIS{number}"] for number in range(1, cards.get("NAXIS", 0) + 1)]
    outer = _outer_axes(grid, given[2:])
    lengths = [axis.length for axis in outer.values()]
    if math.prod(lengths) != len(grid.frames):  # these frames are not the input's
        lengths = [axis.length for axis in reversed(grid.axes) if axis.length > 1]
        lengths, outer = lengths if math.prod(lengths) == len(grid.frames) else [len(grid.frames)], {}
    wcs.remove(cards, STORAGE_CARDS)
    _follow_stages(cards, spec, given, outer, output)
    channels = [spec.channels] if spec.channels > 1 else []
    if channels:
        wcs.renumber(cards, {axis: axis + 1 if axis > 2 else axis for axis in wcs.axes_in(cards)})
        wcs.add_plain_axis(cards, 3)
    shape = [spec.cols, spec.rows, *channels, *lengths]
    own: dict[str, object] = {"SIMPLE": True, "BITPIX": bitpix, "NAXIS": len(shape)}
    own |= {f"NAXIS{number}": length for number, length in enumerate(shape, 1)}
    if spec.dtype.name in ZEROS:
        own |= {"BSCALE": 1, "BZERO": ZEROS[spec.dtype.name]}
    if channels:
        own[CHANNELS] = (spec.channels, "axis 3 holds the channels of each frame")
    if spec.white:
        own[WHITE] = (spec.white, "the value of white")
    if spec.alpha:
        own[ALPHA] = (True, "the last channel is alpha")
    header = fits.Header()
    header.update(own)
    header.extend(cards, strip=False, end=True)
    if words := output.facts.get("pipeline"):
        header.add_history(ascii(" ".join(["poolconv", *words]))[1:-1])  # type: ignore[misc]
    return header


def _outer_axes(grid: Grid, lengths: list[int]) -> dict[int, Axis]:
    """What has become of the input's FITS axes 3 and up, by number. One that was pooled away is absent."""
    axes, numbers = frame_axes(lengths)
    outer = {number: Axis("", length) for number, length in enumerate(lengths, 3)}
    if not grid.named_axes and len(grid.frames) == math.prod(lengths):
        return outer
    now = {axis.name: axis for axis in grid.named_axes}
    followed = {number: now[axis.name] for number, axis in zip(numbers, axes, strict=True) if axis.name in now}
    return {
        number: followed.get(number, axis) for number, axis in outer.items() if number in followed or axis.length == 1
    }


def _follow_stages(cards: Any, spec: Spec, given: list[int], outer: dict[int, Axis], output: Output) -> None:
    """Brings the input's cards up to date, and removes those that cannot be. `given` has the input's lengths."""
    place = spec.place
    tracks = {1: place.cols, 2: place.rows} | {number: axis.track for number, axis in outer.items()}
    moved = not place.located or any((track.edge, track.step) != (0, 1) for track in (place.rows, place.cols))
    lengths = [spec.cols, spec.rows, *(axis.length for axis in outer.values())]
    if moved or lengths != given or spec.change != Change.MOVED:
        wcs.remove(cards, _EXTREMES)
    if not spec.same_units and wcs.remove(cards, _UNIT):
        output.drop("unit (BUNIT)", REVALUED)
    if (moved or lengths[:2] != given[:2]) and wcs.remove(cards, _SENSOR_LAYOUT):
        output.drop("cards on the sensor's sections and colours", "the cells have moved")
    gone = [axis for axis in sorted(wcs.axes_in(cards)) if axis <= len(given) and axis not in tracks]
    if reason := _why_no_wcs(cards, spec, gone):
        if wcs.remove(cards):
            output.drop("WCS", reason)
        return
    try:
        wcs.follow(cards, tracks)
    except (TypeError, ValueError):
        wcs.remove(cards)
        output.drop("WCS", "one of its cards is not a number")
        return
    if wcs.remove_corrections(cards, moved):
        output.drop("WCS's distortion corrections", NOT_CARRIED)
    for axis in gone:
        output.drop(f"WCS of axis {axis}", NEW_FRAMES)
    # A system may have more axes than its image, and those follow the image's own.
    staying = [*tracks, *range(max(len(given), 2) + 1, max(wcs.axes_in(cards), default=0) + 1)]
    wcs.renumber(cards, {axis: number for number, axis in enumerate(staying, 1)})


def _why_no_wcs(cards: Any, spec: Spec, gone: list[int]) -> str:
    if not spec.place.located:
        return REARRANGED
    if wcs.needs_tables(cards):
        return "its tables are in another part of the input"
    if any(wcs.joins(cards, axis) for axis in gone):
        return NEW_FRAMES
    return ""
