"""Results of one shape as the frames of one grid, which keeps whatever facts they all share."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, BinaryIO

from poolconv.batch.work import Form
from poolconv.deferred import Array, DType, np
from poolconv.formats.decoding import byte_reader
from poolconv.formats.losses import FACT_NAMES, Loss, told
from poolconv.formats.saving import Note
from poolconv.model.axes import Axes, Axis
from poolconv.model.blocks import cast
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, NoData, Stack


class Layers:
    def __init__(self, with_exif: bool) -> None:
        self.with_exif = with_exif
        self.common: Form | None = None
        self.lost: dict[str, None] = {}  # in order

    def add(self, form: Form) -> None:
        assert form.meta
        form = form._replace(meta=self._carried(form.meta))
        common = self.common or form
        assert form.meta and common.meta
        spec, meta, other = common.spec.beside(form.spec), common.meta, form.meta
        unlike = [name for name in FACT_NAMES if not _same(getattr(meta, name), getattr(other, name))]
        if spec.place != form.spec.place:  # the same facts of the input no longer mean the same for the result
            unlike += [name for name in ("position", "pixel_size") if getattr(meta, name)]
        if spec.icc != form.spec.icc:
            spec, unlike = spec._replace(icc=None), [*unlike, "colour"]
        self.lost |= dict.fromkeys(FACT_NAMES[name] for name in unlike)
        meta = meta._replace(**{name: Meta._field_defaults[name] for name in unlike})
        if not _same(meta.stack, other.stack):
            if meta.stack.labels or other.stack.labels:
                self.lost["slice labels"] = None
            meta = meta._replace(stack=Stack(meta.stack.kind, meta.stack.rgb))
        if not _same(meta.nodata, other.nodata):
            meta = meta._replace(nodata=NoData(applied=True))  # missing cells are stored as NaN instead
        if spec.white != form.spec.white:
            spec = spec._replace(white=None)
        origin = {
            "measured": meta.origin.measured or other.origin.measured,
            "unread": tuple(dict.fromkeys(meta.origin.unread + other.origin.unread)),
        }
        self.common = common._replace(spec=spec, meta=meta.with_origin(**origin, assumptions=(), findings=()))

    def _carried(self, meta: Meta) -> Meta:
        """Without what no result would have had, so that no note calls it lost."""
        palette = meta.palette if meta.palette and not meta.palette.applied else None
        return meta._replace(palette=palette, exif=meta.exif if self.with_exif else None)

    def notes(self) -> list[Note]:
        return (
            [Note("dropped", told(Loss(name, "the inputs differ in {it}") for name in self.lost))] if self.lost else []
        )

    def grid(self, spool: BinaryIO, types: Sequence[DType | None]) -> Grid:
        """`spool` has each input's frames in its own type, with channels last. One without a type is missing."""
        assert self.common and self.common.meta
        count, spec = self.common.frames, self.common.spec
        spec = spec.including(np.nan) if any(dtype is None for dtype in types) else spec
        read_bytes = byte_reader(spool, "temporary file")

        def rows(origin: int, dtype: DType | None, start: int, stop: int) -> Array:
            shape = (stop - start, spec.cols, spec.channels)
            if dtype is None:
                return np.full(shape, np.nan, spec.dtype)
            row_bytes = spec.cols * spec.channels * dtype.itemsize
            stored = read_bytes(origin + start * row_bytes, shape[0] * row_bytes).view(dtype)
            return cast(stored.reshape(shape), spec.dtype)

        frames, origin = [], 0
        for dtype in types:
            for _ in range(count):
                frames.append(Frame(spec, partial(partial, rows, origin, dtype), spec.row_bytes))
                origin += 0 if dtype is None else spec.cells * dtype.itemsize
        return Grid(frames, self.common.meta, streams=True, named_axes=_axes(self.common.axes, len(frames)))


def _axes(own: Axes, frames: int) -> Axes:
    """Files that are each a z-stack or a part of a time series follow one another in time."""
    own = tuple(axis for axis in own if axis.length > 1)
    names = [axis.name for axis in own]
    if names == ["z"]:
        return Axis("t", frames // own[0].length), own[0]
    if names in (["t"], ["t", "z"]):
        return own[0]._replace(length=frames // own[1].length if own[1:] else frames), *own[1:]
    return ()


def _same(one: Any, other: Any) -> bool:
    """Equality for facts, which may hold arrays and NaN."""
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    return bool(one == other or (one != one and other != other))
