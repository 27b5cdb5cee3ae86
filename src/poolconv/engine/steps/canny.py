"""Canny's edges: the ridges of the gradient that are strong, or that are joined to a strong one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from poolconv.deferred import Array, cv2, np
from poolconv.engine.graph import Context, Step, chain, each_frame
from poolconv.engine.loops.canny import Ridges
from poolconv.engine.ops import WholeOp
from poolconv.engine.steps.windowed import windowed
from poolconv.engine.window import Window
from poolconv.model.blocks import finite_range, has_missing, stack_channels
from poolconv.model.frames import Frame, Rows
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple
from poolconv.runtime.strips import all_values, map_strips

_DEFAULT_HIGH = 0.2  # of the channel's value range
_EDGE, _MISSING = 1, 2


def canny_edges(blur: Step, border: str, low: float | None, high: float | None) -> Step:
    find_ridges = chain(blur, windowed(Window.centred((5, 5), border), Ridges))

    def plan(given: Spec, context: Context) -> WholeOp:
        plane = given._replace(channels=1, alpha=False)

        def ridges_of(frame: Frame) -> Grid:
            return find_ridges(Grid([frame]), context)

        def marks(frame: Frame) -> Array:
            strong = high or (2 * low if low else _DEFAULT_HIGH * _spread(frame) or math.inf)
            return _linked(ridges_of(frame).frames[0], low or strong / 2, strong)

        def read(frames: Iterator[Frame]) -> Rows:
            frame, alpha = next(frames), []
            if given.channels == 1 and not frame.overlap:  # making its rows twice costs less than holding them
                found = [marks(frame.reading(frame.open()))]
            else:
                values = all_values(frame)
                found = [marks(Frame.viewing(plane, values[..., at : at + 1])) for at in range(given.colours)]
                alpha = [values[..., -1:].copy()] if given.alpha else []

            def rows(start: int, stop: int) -> Array:
                planes = [_levels(each[start:stop, :, None], result) for each in found]
                planes += [each[start:stop] for each in alpha]
                return planes[0] if len(planes) == 1 else stack_channels(planes, result.dtype)

            return rows

        context.check_held(given)
        result = given.two_level()._replace(place=ridges_of(Frame.viewing(plane, np.empty(0))).spec.place)
        return WholeOp(result, read)

    return each_frame(plan)


def _spread(frame: Frame) -> float:
    found = [ends for ends in map_strips(frame, lambda block, _: finite_range(block)) if ends]
    return max(high for _, high in found) - min(low for low, _ in found) if found else 0


def _levels(marks: Array, result: Spec) -> Array:
    levels = marks.astype(result.dtype, copy=False) * result.dtype.type(result.full)
    return np.where(marks == _MISSING, np.nan, levels) if result.gaps and marks.max() == _MISSING else levels


class _Strip(NamedTuple):
    """Its ridges, as numbered regions. 0 is the background."""

    strong: Array  # of each region
    top: Array  # the regions along its first row, and its last
    bottom: Array
    cells: Array  # those that are undecided, as places in the whole frame
    regions: Array  # the region of each of these


def _linked(ridges: Frame, weak: float, strong: float) -> Array:
    """Each strip marks the regions that are strong within it. The others wait to learn what they join at the seams."""
    marks = np.empty(ridges.spec.shape[:2], np.uint8)

    def label(block: Array, start: int) -> _Strip:
        strength, own = block[..., 0], marks[start : start + len(block)]
        candidates = strength > weak
        count, labels = cv2.connectedComponents(candidates.view(np.uint8), connectivity=8)
        cells = np.flatnonzero(candidates)
        regions: Array = np.take(labels, cells).astype(np.intp)
        is_strong = np.zeros(count, bool)
        is_strong[regions.compress(strength.take(cells) > strong)] = True
        kept = is_strong.take(regions)
        own[...] = 0
        own.reshape(-1)[cells] = kept
        if ridges.spec.gaps and has_missing(block):
            own[np.isnan(strength)] = _MISSING
        at_seam = np.zeros(count, bool)
        at_seam[labels[0]] = at_seam[labels[-1]] = True
        waiting = np.flatnonzero((at_seam & ~is_strong).take(regions))
        return _Strip(
            is_strong, labels[0].copy(), labels[-1].copy(), cells[waiting] + start * own.shape[1], regions[waiting]
        )

    strips = list(map_strips(ridges, label))
    firsts = [0, *accumulate(len(strip.strong) for strip in strips)]
    reached = _joined_to_strong(strips, firsts)
    for strip, first in zip(strips, firsts, strict=False):
        marks.reshape(-1)[strip.cells[reached[strip.regions + first]]] = _EDGE
    return marks


def _joined_to_strong(strips: Sequence[_Strip], firsts: Sequence[int]) -> Array:
    """For the regions of all strips, numbered on from `firsts`."""
    pairs = [np.empty((2, 0), int)]
    for (above, offset), (below, next_offset) in pairwise(zip(strips, firsts, strict=False)):
        for upper, lower in (
            (above.bottom, below.top),
            (above.bottom[1:], below.top[:-1]),
            (above.bottom[:-1], below.top[1:]),
        ):
            touching = (upper > 0) & (lower > 0)
            pairs.append(np.array([upper[touching] + offset, lower[touching] + next_offset]))
    one, other = np.concatenate(pairs, axis=1)
    # Each region comes to point to the lowest number among all that it is joined to.
    lowest = np.arange(firsts[-1])
    while (lowest[one] != lowest[other]).any():
        ends = lowest[one], lowest[other]
        np.minimum.at(lowest, np.maximum(*ends), np.minimum(*ends))
        while (lowest[lowest] != lowest).any():
            lowest = lowest[lowest]
    reached = np.zeros(len(lowest), bool)
    reached[lowest[np.concatenate([strip.strong for strip in strips])]] = True
    return reached[lowest]
