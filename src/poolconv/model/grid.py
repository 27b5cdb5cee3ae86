"""The grid: frames, the axes that they run along, and what their file says about them."""

from __future__ import annotations

from collections.abc import Sequence

from poolconv.errors import DataError, counted
from poolconv.model.axes import Axes, Axis, sliced
from poolconv.model.frames import Frame, Frames, as_frames, distinct
from poolconv.model.metadata import Meta
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple


class Grid(NamedTuple):
    frames: Sequence[Frame]
    meta: Meta = Meta()
    streams: bool = False  # rows come from the file on demand, so its size is no burden
    largest: int = 0  # cells in the largest frame that may be held on the way to this grid
    named_axes: Axes = ()
    indices: Sequence[Frame] | None = None  # if the frames are the colours of `meta.palette`: the indices behind them
    picked_from: tuple[Axes, range] | None = None  # after --frame: the file's axes, and which of its frames these are
    notes: Sequence[str] = ()  # from the stages; some are added only as the frames are computed

    @property
    def axes(self) -> Axes:
        """What the frames run along: the file's named axes, or else one without a name."""
        return self.named_axes or (Axis("", len(self.frames)),)

    @property
    def spec(self) -> Spec:
        """The first frame's."""
        return self.frames.specs[0] if isinstance(self.frames, Frames) else self.frames[0].spec

    @property
    def specs(self) -> list[Spec]:
        """Each different one."""
        return [self.spec] if len(self.frames) == 1 else distinct(as_frames(self.frames).specs)

    def picked(self, frames: int | tuple[int, int]) -> Grid:
        """One frame or a range of them, counting from 1. As in NumPy, one takes an axis away and a range keeps it."""
        first, last = (frames, frames) if isinstance(frames, int) else frames
        if last > len(self.frames):
            raise DataError(f"there is no frame {last} among {counted(len(self.frames), 'frame')}")
        array_axes = self.meta.origin.array_axes
        if isinstance(frames, int) and (array_axes == 4 or len(self.frames) > 1):
            array_axes = max(array_axes - 1, 2)
        return self._replace(
            frames=self.frames[first - 1 : last],
            indices=self.indices and self.indices[first - 1 : last],
            named_axes=sliced(self.axes, first - 1, last),
            meta=self.meta.with_origin(array_axes=array_axes),
            picked_from=(self.axes, range(first - 1, last)),
        )

    def uniform(self, reason: str) -> Spec:
        """The description that all frames share."""
        first, *others = self.specs
        for other in others:
            if (other.shape, other.dtype) != (first.shape, first.dtype):
                number = as_frames(self.frames).specs.index(other) + 1
                raise DataError(
                    f"frames 1 and {number} differ in size or type, and {reason}", "pick one with --frame N"
                )
        return first
