"""The named axes that a grid's frames run along."""

from __future__ import annotations

import math
from typing import NamedTuple

from poolconv.model.placement import Track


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
