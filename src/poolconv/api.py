"""The Python API. Keyword options are the command's, with _ for -."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from poolconv.deferred import Array
from poolconv.errors import DataError, UsageError, blame
from poolconv.formats import format_for, open_grid, save_grid
from poolconv.formats.arrays import axis_order, from_array, to_array
from poolconv.model.blocks import cast
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta
from poolconv.model.spec import Spec, check_cells
from poolconv.pipeline import parse, plan, split_words
from poolconv.runtime.files import check_target, writing
from poolconv.runtime.threads import in_order, running, serial_matrix_products
from poolconv.settings import Settings

Path = str | os.PathLike[str]

_GROUP_BYTES = 2 << 20


class _Origin(NamedTuple):
    spec: Spec
    meta: Meta
    layout: str


class Raster(np.ndarray[Any, Any]):
    """An array from `read`, which remembers the file's white level, alpha, profile and map position, so that `apply`
    and `write` treat it as the command would. Slices and arithmetic give plain data."""

    _origin: _Origin | None = None

    @property
    def white(self) -> float | None:
        return self._origin.spec.white if self._origin else None

    @property
    def alpha(self) -> bool:
        return bool(self._origin and self._origin.spec.alpha)

    def __array_wrap__(self, array: Array, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array


class Pipeline:
    """Stage words, parsed once for many arrays."""

    def __init__(self, stages: str | Sequence[str], *, threads: int | None = None, **options: Any) -> None:
        words = split_words(stages) if isinstance(stages, str) else list(stages)
        if threads is not None and threads < 1:
            raise UsageError(f"threads is {threads}, but must be at least 1")
        self._calls = parse([(word, "") for word in words])
        self._threads, self._options = threads, Settings.checked(**options).changed()

    def __call__(self, array: Any, **options: Any) -> Array:
        """A new array; the one given is left as it is."""
        settings = Settings.checked(**(self._options | options))
        mixes = any(weights.values.ndim > 2 for call in self._calls for weights in call.weights)
        with running(self._threads), serial_matrix_products() if mixes else nullcontext():
            if self._is_small_frames(array, settings):
                return self._as_channels(array, settings)
            return self._run(array, settings)

    def _run(self, array: Any, settings: Settings) -> Array:
        source, layout = _as_grid(array, settings)
        *_, result = plan(source, self._calls, settings)
        return _as_array(result, settings._replace(layout=layout), remember=_origin(array) is not None)

    def _is_small_frames(self, array: Any, settings: Settings) -> bool:
        batch = type(array) is np.ndarray and array.ndim == 4 and array.size > 0 and len(array) > 1
        alike = settings.alpha != "last" and all(call.independent for call in self._calls)
        return batch and alike and array[0].nbytes < _GROUP_BYTES

    def _as_channels(self, array: Array, settings: Settings) -> Array:
        """Planning a small frame costs more than computing it, so many run as the channels of one."""
        order = axis_order(array.shape, settings.layout)
        planes = array.transpose(order).transpose(0, 3, 1, 2)
        step = _GROUP_BYTES // array[0].nbytes
        groups = [planes[start : start + step] for start in range(0, len(planes), step)]

        def run(group: Array) -> Array:
            return self._run(group.reshape(-1, *group.shape[2:]), settings._replace(layout="chw"))

        result = np.concatenate(list(in_order(run, groups, len(groups))))
        result = result.reshape(*planes.shape[:2], *result.shape[1:])
        return np.ascontiguousarray(result.transpose(0, 2, 3, 1)) if settings.layout == "hwc" else result

    apply = __call__

    def __str__(self) -> str:
        return " ".join(call.word for call in self._calls)

    def __repr__(self) -> str:
        return f"Pipeline({[call.word for call in self._calls]!r})"


def apply(array: Any, stages: str | Sequence[str], **options: Any) -> Array:
    """Run stages, such as "gaussian:1 maxpool:2", on an array of 2 to 4 axes."""
    return Pipeline(stages, **options)(array)


def read(path: Path, **options: Any) -> Raster:
    """A file's values: (rows, columns), with channels and then frames in front if it has several."""
    settings = Settings.checked(**options)
    with open_grid(os.fspath(path), settings) as source:
        [grid] = plan(source, (), settings)
        return _as_array(grid, settings, remember=True)  # type: ignore[return-value]


def write(path: Path, array: Any, *, to: str | None = None, overwrite: bool = False, **options: Any) -> list[str]:
    """Store an array, whole or not at all. Returns notes on what was clipped, stretched or dropped."""
    settings, name = Settings.checked(**options), os.fspath(path)
    extension = format_for(name, to)
    check_target(name, overwrite, ())
    with blame(name):
        source, layout = _as_grid(array, settings)
        [grid] = plan(source, (), settings)
        with writing(name, overwrite) as file:
            return [note.text for note in save_grid(grid, file, extension, settings._replace(layout=layout))]


def _origin(array: Any) -> _Origin | None:
    return array._origin if isinstance(array, Raster) else None


def _as_grid(array: Any, settings: Settings) -> tuple[Grid, str | None]:
    try:
        values = np.asarray(array)
    except ValueError as error:
        raise DataError(f"this is not an array of numbers ({error})") from None
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        floats = cast(array.filled(0).reshape(1, -1, 1), np.result_type(values.dtype, np.float32))
        values = np.where(array.mask, np.nan, floats.reshape(values.shape))
    if values.ndim < 2:
        raise DataError(f"the array has the shape {values.shape}, but must have 2 to 4 axes")
    origin = _origin(array)
    layout = origin.layout if origin else settings.layout
    grid = from_array(values, layout, *((origin.spec.white, origin.spec.alpha) if origin else ()))
    check_cells(grid.frames[0].spec.cells, settings.max_cells, "the array")
    if origin:
        known = {name: getattr(origin.spec, name) for name in ("icc", "place", "change", "look", "bands")}
        frames = [frame._replace(spec=frame.spec._replace(**known)) for frame in grid.frames]
        grid = Grid(frames, origin.meta.with_origin(array_axes=values.ndim))
    return grid, layout


def _as_array(grid: Grid, settings: Settings, remember: bool) -> Array:
    values = to_array(grid, settings)
    if not remember:
        return values
    raster = values.view(Raster)
    raster._origin = _Origin(grid.frames[0].spec, grid.meta, settings.layout or "chw")
    return raster
