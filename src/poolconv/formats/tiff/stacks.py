"""Which of a TIFF's pages make which frame."""

from __future__ import annotations

import math
from typing import Any

from poolconv.deferred import Array, np
from poolconv.errors import DataError, counted
from poolconv.model.axes import Axes, Axis
from poolconv.records import NamedTuple

Plane = tuple[Any, int]  # a page, and a shift of its offsets


class Layout(NamedTuple):
    frames: list[list[Plane]]  # each frame's planes, one a channel unless they share a page
    axes: Axes = ()

    @property
    def first_page(self) -> Any:
        return self.frames[0][0][0].keyframe


def overstated(declared: int, found: int) -> DataError:
    return DataError(
        f"the TIFF file declares {counted(declared, 'plane')}, but holds {found:,}",
        "it may be truncated; copy or export it again",
    )


def arranged(planes: list[Plane], names: str, order: Array) -> Layout:
    """`order` numbers the planes, and has an axis for each of `names`. C is the channels'."""
    order = np.moveaxis(order, names.index("C"), -1) if "C" in names else order[..., None]
    axes = [Axis(name.lower(), length) for name, length in zip(names.replace("C", ""), order.shape, strict=False)]
    axes = [axis for axis in axes if axis.length > 1]
    named = all(axis.name in ("t", "z") for axis in axes)
    frames = [[planes[index] for index in row] for row in order.reshape(-1, order.shape[-1]).tolist()]
    return Layout(frames, tuple(axes) if named else ())


def described_layout(tiff: Any, file_size: int) -> Layout | None:
    """For the files whose description gives their shape: ImageJ's and tifffile's own."""
    if tiff.is_imagej and tiff.series and tiff.series[0].kind == "generic":  # tifffile has given the description up
        raise ValueError("its ImageJ description does not fit its pages")
    layouts = []
    for series in tiff.series:
        page = series.keyframe
        count = series.size // max(page.size, 1)
        if len(series) == count:
            planes = [(each, 0) for each in series]
        elif len(series) > count:
            return None
        elif series.dataoffset is not None and series.dataoffset + count * page.nbytes <= file_size:
            # ImageJ describes only the first page of a large stack.
            planes = [(page, index * page.nbytes) for index in range(count)]
        else:
            raise overstated(count, len(tiff.pages))
        outer = next((n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) == count), None)
        names, shape = ("Q", (count,)) if outer is None else (series.axes[:outer], series.shape[:outer])
        layouts.append(arranged(planes, names, np.arange(count).reshape(shape)))
    if len(layouts) == 1 and tiff.is_imagej:
        return layouts[0]
    return Layout([frame for layout in layouts for frame in layout.frames]) if layouts else None
