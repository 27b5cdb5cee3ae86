"""The named axes that a grid's frames run along."""

from __future__ import annotations

import math
from collections.abc import Sequence

from poolconv.deferred import np
from poolconv.model.placement import Track
from poolconv.records import NamedTuple


class Axis(NamedTuple):
    name: str  # "t", "z", or "" where the file does not say
    length: int
    track: Track = Track()  # where its frames lie among the input's, so that spacing and timing can follow


Axes = tuple[Axis, ...]  # the last runs fastest


def sliced(axes: Axes, start: int, stop: int) -> Axes:
    """The axes of frames start..stop. A run that is no box within them gets one unnamed axis."""
    if not axes:
        return axes
    outer, *inner = axes
    size = math.prod(axis.length for axis in inner)
    track = outer.track.then(start // size, 1, 1)
    if start % size == 0 and stop % size == 0:
        return (Axis(outer.name, (stop - start) // size, track), *inner)
    if start // size == (stop - 1) // size:
        return (Axis(outer.name, 1, track), *sliced(tuple(inner), start % size, (stop - 1) % size + 1))
    return (Axis("", stop - start),)


def lines_along(axes: Axes, position: int) -> list[range]:
    """The frames that differ only in their place along one axis, for each place along the others."""
    inner = math.prod(axis.length for axis in axes[position + 1 :])
    outer, whole = math.prod(axis.length for axis in axes[:position]), axes[position].length * inner
    return [
        range(start * whole + offset, (start + 1) * whole, inner) for start in range(outer) for offset in range(inner)
    ]


def meeting(own: Axes, due: Axes) -> Sequence[int] | None:
    """For each frame along the axes `due`, the frame along `own` that meets it, or None if they do not match. As many
    frames meet in order. Otherwise axes meet by name, and one without a name meets the last."""
    ours, theirs = ([(axis.name, axis.length) for axis in axes if axis.length > 1] for axes in (own, due))
    count, total = (math.prod(length for _, length in each) for each in (ours, theirs))
    if count == 1:
        return [0] * total
    if count == total and (min(len(ours), len(theirs)) == 1 or ours == theirs):
        return range(total)
    ours = ours if ours[0][0] or not theirs else [(theirs[-1][0], count)]
    if not set(ours) <= set(theirs):
        return None
    places = dict(zip(theirs, np.indices([length for _, length in theirs]), strict=True))
    return np.ravel(np.ravel_multi_index([places[axis] for axis in ours], [length for _, length in ours])).tolist()


def crossed(axes: Axes) -> dict[str, int]:
    """The length of each axis, if the frames run along more than one: then their order alone does not place them."""
    lengths = {axis.name: axis.length for axis in axes if axis.length > 1}
    return lengths if len(lengths) > 1 else {}
