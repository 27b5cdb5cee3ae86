"""The Python API. Keyword options are the command's, with _ for -."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from poolconv.deferred import Array
from poolconv.engine.graph import Numbers
from poolconv.errors import DataError, blame
from poolconv.formats.arrays import from_array, to_array
from poolconv.formats.opening import open_grid
from poolconv.formats.outputs import Outputs
from poolconv.formats.registry import format_for
from poolconv.formats.saving import save_grid
from poolconv.job import Job, inputs_of
from poolconv.model.axes import Axes
from poolconv.model.blocks import with_missing
from poolconv.model.grid import Grid
from poolconv.model.metadata import Meta
from poolconv.model.spec import Spec, check_cells
from poolconv.pipeline import check_names, parse, split_words
from poolconv.planner import Inputs, result_of
from poolconv.records import NamedTuple
from poolconv.replanning import LatestPlan
from poolconv.runtime.files import check_target
from poolconv.runtime.memory import Allocator
from poolconv.runtime.threads import running
from poolconv.settings import Settings
from poolconv.stages.operands import NEW_NAME
from poolconv.value_kinds import COUNT, NUMBER

Path = str | os.PathLike[str]

Operands = Mapping[str, Any]

_REMEMBERED = ("white", "alpha", "icc", "place", "change", "look", "bands")


class _Origin(NamedTuple):
    spec: Spec
    meta: Meta
    axes: Axes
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
    """Stage words, parsed once for many arrays. `operands` gives names to arrays or numbers, for the stages to read."""

    def __init__(
        self,
        stages: str | Sequence[str],
        *,
        threads: int | None = None,
        operands: Operands | None = None,
        **options: Any,
    ) -> None:
        words = split_words(stages) if isinstance(stages, str) else list(stages)
        self._calls = parse([(word, "") for word in words], names_to_come=True)
        self._threads = None if threads is None else COUNT.read(threads, "threads")
        self._operands, self._settings = dict(operands or {}), Settings.checked(**options)
        self._plan, self._allocator = LatestPlan(), Allocator()

    def __call__(self, array: Any, *, operands: Operands | None = None, **options: Any) -> Array:
        """A new array; those given are left as they are."""
        settings = Settings.checked(**(self._settings.changed() | options)) if options else self._settings
        job = Job(self._calls, settings)
        given = self._operands | dict(operands or {})
        check_names(self._calls, given)
        source, layout = _as_grid(array, settings)
        source, settings = source.picked(settings.frame) if settings.frame else source, settings._replace(layout=layout)
        named = {name: _as_operand(name, value, settings) for name, value in given.items()}
        with running(self._threads), job.open_operands([]) as files:
            result = self._plan.result(job, inputs_of(source, named | files))
            return _as_array(result, settings, self._allocator, remember=_origin(array) is not None)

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
        grid = result_of(Inputs(source), (), settings)
        values = _as_array(grid, settings, Allocator(), remember=True)
    for finding in grid.meta.origin.findings:  # signs of damage must not pass unseen
        warnings.warn(f"{os.fspath(path)}: {finding}", stacklevel=2)
    return values  # type: ignore[return-value]


def write(path: Path, array: Any, *, to: str | None = None, overwrite: bool = False, **options: Any) -> list[str]:
    """Store an array, whole or not at all. Returns notes on what was clipped, stretched or dropped."""
    settings, name = Settings.checked(**options), os.fspath(path)
    extension = format_for(name, to)
    check_target(name, overwrite, ())
    with blame(name):
        source, layout = _as_grid(array, settings)
        grid = result_of(Inputs(source), (), settings)
        with Outputs(overwrite) as outputs:
            save = partial(save_grid, settings=settings._replace(layout=layout))
            return [note.text for note in outputs.write_grid(grid, name, extension, save)]


def _origin(array: Any) -> _Origin | None:
    return array._origin if isinstance(array, Raster) else None


def _as_operand(name: str, value: Any, settings: Settings) -> Grid | Numbers:
    NEW_NAME.read(name, "an operand's name")
    with blame(name):
        if isinstance(value, int | float | np.number) or getattr(value, "ndim", 2) < 2 or _is_flat_list(value):
            numbers = tuple(NUMBER.read(each, "a number in it") for each in np.ravel(value))
            return numbers or _as_grid(value, settings)[0]
        return _as_grid(value, settings)[0]


def _is_flat_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and not any(map(np.ndim, value))


def _as_grid(array: Any, settings: Settings) -> tuple[Grid, str | None]:
    try:
        values = np.asarray(array)
    except ValueError as error:
        raise DataError(f"this is not an array of numbers ({error})") from None
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        cells, holes = (each.reshape(1, -1, 1) for each in (values, array.mask))
        values = with_missing(cells, [holes], np.result_type(values.dtype, np.float32)).reshape(values.shape)
    if values.ndim < 2:
        raise DataError(f"the array has the shape {values.shape}, but must have 2 to 4 axes")
    origin = _origin(array)
    layout = origin.layout if origin else settings.layout
    known = {name: getattr(origin.spec, name) for name in _REMEMBERED} if origin else {}
    grid = from_array(values, layout, **known)
    check_cells(grid.spec.cells, settings.max_cells, "the array")
    if origin:
        grid = grid._replace(meta=origin.meta.with_origin(array_axes=values.ndim), named_axes=origin.axes)
    return grid, layout


def _as_array(grid: Grid, settings: Settings, allocator: Allocator, remember: bool) -> Array:
    values = to_array(grid, settings, allocator.empty)
    if not remember:
        return values
    raster = values.view(Raster)
    raster._origin = _Origin(grid.spec, grid.meta, grid.named_axes, settings.layout or "chw")
    return raster
