"""--compare: a result against a reference, cell by cell."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import reduce

from poolconv.deferred import Array, np
from poolconv.errors import DataError, blame, counted, printable
from poolconv.formats.opening import open_grid
from poolconv.formats.registry import EXTENSIONS
from poolconv.model.blocks import is_beyond_floats
from poolconv.model.frames import Frame, as_frames
from poolconv.model.grid import Grid
from poolconv.planner import Inputs, result_of
from poolconv.records import NamedTuple
from poolconv.report.tables import as_written, json_number, rough, shape_text
from poolconv.runtime.strips import map_strips
from poolconv.settings import Settings
from poolconv.value_kinds import show_number


class _Cell(NamedTuple):
    """Its place counts from 1."""

    frame: int
    channel: int
    row: int
    column: int
    result: float
    reference: float
    difference: float


class _Differences(NamedTuple):
    cells: int = 0  # beyond the tolerance, with those that are missing on one side
    largest: _Cell | None = None
    one_sided: int = 0
    first_one_sided: _Cell | None = None

    def joined(self, later: _Differences) -> _Differences:
        largest = max(filter(None, (self.largest, later.largest)), key=lambda cell: cell.difference, default=None)
        first = self.first_one_sided or later.first_one_sided
        return _Differences(self.cells + later.cells, largest, self.one_sided + later.one_sided, first)


class Comparison(NamedTuple):
    result: Grid
    reference: str
    tolerance: float
    found: _Differences
    remarks: tuple[str, ...]

    def report(self, name: str, as_json: bool) -> str:
        count, largest, one_sided, first = self.found
        cells = sum(spec.cells for spec in as_frames(self.result.frames).specs)
        if as_json:
            entry = {"input": name, "reference": self.reference, "tolerance": json_number(self.tolerance)}
            counts = {"cells": cells, "differ": count, "missing_on_one_side": one_sided}
            place = largest and {key: json_number(value) for key, value in largest._asdict().items()}
            return json.dumps(entry | counts | {"largest": place})
        beyond = f" by more than {show_number(self.tolerance)}" if self.tolerance else ""
        verb = "differs" if count == 1 else "differ"
        lines = [f"{name}: {count:,} of {counted(cells, 'cell')} {verb} from {self.reference}{beyond}"]
        if largest:
            lines.append(f"  the largest difference is {rough(largest.difference, 7)}, at {self._described(largest)}")
        if first:
            lines.append(f"  {one_sided:,} missing on one side only, first at {self._described(first)}")
        return "\n".join(map(printable, lines))

    def _described(self, cell: _Cell) -> str:
        places = [f"frame {cell.frame}"] if len(self.result.frames) > 1 else []
        if self.result.spec.channels > 1:
            places.append(f"channel {cell.channel}")
        ours, theirs = (str(value).removesuffix(".0") for value in (cell.result, cell.reference))
        return f"{', '.join([*places, f'row {cell.row}', f'column {cell.column}'])}: {ours} here and {theirs} there"


def compared(result: Grid, path: str, tolerance: float, settings: Settings) -> Comparison:
    # Options that pick a part of the input, or say what its values mean, are not about the reference.
    reading = Settings(settings.layout, palette=settings.palette, max_cells=settings.max_cells)
    # No error is thrown into open_grid, which would put the reference's name on one that the result raised.
    with closing(ExitStack()) as stack:
        reference = result_of(Inputs(stack.enter_context(open_grid(path, reading))), (), reading)
        _check_shapes(result, reference, path)
        origin = reference.meta.origin
        parts = (
            part
            for number, (ours, theirs) in enumerate(zip(result.frames, reference.frames, strict=True), 1)
            for part in _strips(ours, theirs, number, path, tolerance, settings, EXTENSIONS[origin.extension].is_text)
        )
        found = reduce(_Differences.joined, parts)
    remarks = [*origin.assumptions, *origin.findings]
    whites = result.spec.white, reference.spec.white
    if found.cells and whites[0] and whites[1] and whites[0] != whites[1]:
        remarks.append(f"its white is {whites[1]:g} and the result's {whites[0]:g}, but values are not rescaled")
    return Comparison(result, path, tolerance, found, tuple(f"{path}: {remark}" for remark in remarks))


def _check_shapes(result: Grid, reference: Grid, path: str) -> None:
    ours, theirs = ([spec.shape for spec in as_frames(grid.frames).specs] for grid in (result, reference))
    if ours == theirs:
        return
    hint = ""
    if len(ours) == len(theirs) and result.spec.cells == reference.spec.cells:
        hint = {
            (1, result.spec.cells, 1): "flatten puts the result in one row",
            (result.spec.cells, 1, 1): "flatten transpose puts the result in one column",
        }.get(theirs[0], "they have as many cells; transpose or --layout may put them in the same order")
    raise DataError(f"the result is {shape_text(result)}, but {path} is {shape_text(reference)}", hint)


def _strips(
    result: Frame, reference: Frame, number: int, path: str, tolerance: float, settings: Settings, is_text: bool
) -> Iterator[_Differences]:
    with blame(path):
        reference_rows = reference.open()

    def of_strip(ours: Array, start: int) -> _Differences:
        with blame(path):
            theirs = reference_rows(start, start + len(ours))
        if is_text and ours.dtype.kind == "f" and not result.spec.whole:
            theirs = theirs.astype(ours.dtype)  # text has only the digits that tell float32's values apart
        unequal = _unequal(ours, theirs)
        if not unequal.any():
            return _Differences()
        left, right = ours[unequal], theirs[unequal]
        holes, their_holes = np.isnan(left), np.isnan(right)
        if settings.nodata is not None:
            their_holes |= holes & (right == settings.nodata)
        one_sided = holes != their_holes
        gaps = np.where(holes | their_holes, 0, _distances(left, right))

        def cell(index: int) -> _Cell:
            row, column, channel = map(int, np.unravel_index(np.flatnonzero(unequal)[index], unequal.shape))
            values = (as_written(each[index].item(), each.dtype) for each in (left, right))
            return _Cell(number, channel + 1, start + row + 1, column + 1, *values, gaps.item(index))  # type: ignore[call-arg]

        return _Differences(
            int((gaps > tolerance).sum() + one_sided.sum()),
            cell(int(gaps.argmax())) if gaps.max() > 0 else None,
            int(one_sided.sum()),
            cell(one_sided.argmax()) if one_sided.any() else None,
        )

    return map_strips(result, of_strip)


def _unequal(ours: Array, theirs: Array) -> Array:
    """Python compares a large whole number with a float exactly, where NumPy would round it first."""
    if "f" in (ours.dtype.kind, theirs.dtype.kind) and (is_beyond_floats(ours) or is_beyond_floats(theirs)):
        return ours.astype(object) != theirs.astype(object)
    return ours != theirs


def _distances(left: Array, right: Array) -> Array:
    if not (is_beyond_floats(left) or is_beyond_floats(right)):
        return np.abs(left.astype(np.float64) - right)
    whole = np.frompyfunc(lambda value: int(value) if value % 1 == 0 else value, 1, 1)
    return np.abs(whole(left) - whole(right))
