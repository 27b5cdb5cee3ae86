"""The frames of a GIF or an animated PNG, which are patches that are painted on a canvas one after another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock
from typing import Literal

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.picture.exif import exif_orientation
from poolconv.formats.picture.frames import picture_spec, upright
from poolconv.formats.picture.palettes import index_spec, palette_grid
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta, Palette
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple
from poolconv.settings import Settings

Disposal = Literal["keep", "clear", "restore"]


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    def covers(self, other: Box) -> bool:
        return (
            self.top <= other.top
            and self.left <= other.left
            and self.bottom >= other.bottom
            and self.right >= other.right
        )

    def of(self, canvas: Array) -> Array:
        return canvas[self.top : self.bottom, self.left : self.right]


class Patch(NamedTuple):
    box: Box
    decode: Callable[[], Array]  # pixels, or indices if there is a palette
    palette: Palette | None  # with alpha only if some colour is not opaque
    over: bool  # it is laid over the canvas, rather than put in its place
    disposal: Disposal  # what becomes of its box before the next patch


def animation_grid(patches: Sequence[Patch], spec: Spec, meta: Meta, settings: Settings) -> Grid:
    """`spec` describes the canvas in the patches' own channels; alpha is added if the bare canvas can show."""
    alpha = spec.alpha or _shows_ground(patches, Box(0, 0, spec.rows, spec.cols))
    orientation = exif_orientation(meta.exif)

    def frames(spec: Spec, ground: int, paint: Callable[[Patch, Array], None]) -> list[Frame]:
        canvas = _Canvas(patches, spec, ground, paint)
        return [upright(spec, partial(canvas.frame, index), orientation) for index in range(len(patches))]

    if shared := _shared_palette(patches, alpha):
        palette, ground = shared
        bits = (len(palette.table) - 1).bit_length()
        return palette_grid(
            frames(index_spec(spec.shape, bits, spec.icc), ground, _paint_indices), palette, meta, settings
        )
    if settings.palette == "indices" and patches[0].palette:
        raise DataError("its frames have no one colour table", "leave out --palette indices")
    spec = picture_spec((spec.rows, spec.cols, spec.colours + alpha), spec.dtype, alpha=alpha, icc=spec.icc)
    return Grid(frames(spec, 0, _paint_colours), meta)


def _shows_ground(patches: Sequence[Patch], whole: Box) -> bool:
    bare: Box | None = whole
    for patch in patches:
        see_through = patch.palette is not None and patch.palette.table.shape[1] == 4
        if (see_through and (bare or not patch.over)) or (bare and not patch.box.covers(bare)):
            return True
        bare = {"keep": None, "clear": patch.box, "restore": bare}[patch.disposal]
    return False


def _shared_palette(patches: Sequence[Patch], alpha: bool) -> tuple[Palette, int] | None:
    """A table that has every colour that the canvas can take, and the bare canvas's index in it."""
    first = patches[0].palette
    if not first:
        return None
    table = first.table if alpha else first.table[:, :3]
    if any(not each.palette or not np.array_equal(each.palette.table[:, : 3 + alpha], table) for each in patches):
        return None
    if not alpha:
        return first._replace(table=np.ascontiguousarray(table)), 0
    coverage = table[:, 3:].ravel()
    mixes = any(each.over for each in patches[1:]) and (coverage % 255).any()
    return None if mixes or coverage.all() else (first, int(coverage.argmin()))


def _paint_indices(patch: Patch, area: Array) -> None:
    indices = patch.decode()
    if patch.over and patch.palette and patch.palette.table.shape[1] == 4:
        np.copyto(area, indices, where=patch.palette.table[:, 3].take(indices) > 0)
    else:
        area[...] = indices


def _paint_colours(patch: Patch, area: Array) -> None:
    pixels = patch.decode()
    pixels = patch.palette.table.take(pixels[..., 0], axis=0) if patch.palette else pixels
    channels, opaque = pixels.shape[2], np.iinfo(area.dtype).max
    if channels % 2:  # the patch has no alpha
        area[..., :channels], area[..., channels:] = pixels, opaque
        return
    alpha = pixels[..., -1]
    np.copyto(area, pixels[..., : area.shape[2]], where=(alpha == opaque)[..., None] if patch.over else True)
    if patch.over and (mixed := (alpha > 0) & (alpha < opaque)).any():
        above, below = pixels[mixed] / opaque, area[mixed] / opaque
        near, far = above[:, -1:], below[:, -1:] * (1 - above[:, -1:])
        colours = (above[:, :-1] * near + below[:, :-1] * far) / (near + far)
        area[mixed] = np.rint(np.hstack([colours, near + far]) * opaque)


class _Canvas:
    """Frames cost one patch each while they are asked for in order. Going back starts again."""

    def __init__(
        self, patches: Sequence[Patch], spec: Spec, ground: int, paint: Callable[[Patch, Array], None]
    ) -> None:
        self.patches, self.spec, self.ground, self.paint = patches, spec, ground, paint
        self.lock = Lock()
        self.shown = -1  # the frame that `values` is
        self.values: Array = np.empty(0)
        self.beneath: Array = np.empty(0)  # what the last patch is to restore

    def frame(self, index: int) -> Array:
        with self.lock:
            if index == self.shown:
                return self.values
            shown, beneath = self.shown if self.shown < index else -1, self.beneath
            values = self.values.copy() if shown >= 0 else np.full(self.spec.shape, self.ground, self.spec.dtype)
            for number in range(shown + 1, index + 1):
                last, patch = self.patches[number - 1], self.patches[number]
                if number and last.disposal != "keep":
                    last.box.of(values)[...] = beneath if last.disposal == "restore" else self.ground
                if patch.disposal == "restore":
                    beneath = patch.box.of(values).copy()
                self.paint(patch, patch.box.of(values))
            self.shown, self.values, self.beneath = index, values, beneath
            return values
