"""What is done to each input, whether there is one or a folder of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import BinaryIO

from poolconv.deferred import Array
from poolconv.engine.graph import Numbers
from poolconv.errors import DataError, PoolconvError, blame
from poolconv.formats.arrays import to_array
from poolconv.formats.opening import open_grid
from poolconv.formats.saving import Note, save_grid
from poolconv.model.axes import meeting
from poolconv.model.frames import Frame, Rows
from poolconv.model.grid import Grid
from poolconv.planner import Inputs, plan, result_of
from poolconv.records import NamedTuple
from poolconv.settings import Settings
from poolconv.stages import Call


class Job(NamedTuple):
    calls: tuple[Call, ...]
    settings: Settings
    folder: str = ""  # what operands' paths start from, on a worker whose own folder is another

    @property
    def kernel_paths(self) -> list[str]:
        return [weights.path for call in self.calls for weights in call.weights if weights.path]

    @property
    def operand_paths(self) -> list[str]:
        """The files that stages read as second inputs."""
        return list(dict.fromkeys(each.path for call in self.calls for each in call.operands if each.path))

    @contextmanager
    def open(self, path: str) -> Iterator[Inputs]:
        """The input, and whatever else the stages read. Errors that arise while it is open name the file."""
        notes: list[str] = []
        with self.open_operands(notes) as operands, open_grid(path, self.settings) as source:
            yield inputs_of(source, operands, notes)

    @contextmanager
    def open_operands(self, notes: list[str]) -> Iterator[dict[str, Grid | Numbers]]:
        # The stack is closed from outside, since an open file takes the blame for any error that passes through it.
        stack = ExitStack()
        try:
            yield {
                f"@{path}": self._operand(os.path.join(self.folder, path), stack, notes) for path in self.operand_paths
            }
        except BaseException:
            with suppress(PoolconvError):
                stack.close()
            raise
        stack.close()

    def _operand(self, path: str, stack: ExitStack, notes: list[str]) -> Grid | Numbers:
        """`--series` picks from an operand too, where it has more than one."""
        whole = self.settings._replace(frame=None)
        try:
            grid = stack.enter_context(open_grid(path, whole._replace(series=None), vectors=True))
        except DataError:
            if not whole.series:
                raise
            grid = stack.enter_context(open_grid(path, whole))
        with blame(path):
            if grid.meta.origin.array_axes == 1:  # as a network's biases are saved: one number a channel
                return tuple(to_array(grid, whole).reshape(-1).tolist())
        opened = partial(_opened, path, grid.meta.origin.findings, notes)
        return grid._replace(
            frames=[frame._replace(open=partial(opened, frame)) for frame in grid.frames], indices=None
        )

    def plan(self, inputs: Inputs, after: Callable[[Grid], Grid] = lambda grid: grid) -> Iterator[Grid]:
        return plan(inputs, self.calls, self.settings, after)

    def result(self, inputs: Inputs) -> Grid:
        """Checked, but not yet computed."""
        return result_of(inputs, self.calls, self.settings)

    def save(self, result: Grid, file: BinaryIO, extension: str, **facts: object) -> list[Note]:
        notes = save_grid(result, file, extension, self.settings, **facts, pipeline=[call.word for call in self.calls])
        return [*(Note("assumed", text) for text in result.notes), *notes]


def inputs_of(source: Grid, operands: Mapping[str, Grid | Numbers], notes: list[str] | None = None) -> Inputs:
    return Inputs(source, {name: _picked_like(source, each) for name, each in operands.items()}, notes)


def _picked_like(source: Grid, operand: Grid | Numbers) -> Grid | Numbers:
    """After `--frame`, an operand keeps the frames that would have met the chosen ones."""
    if not (source.picked_from and isinstance(operand, Grid)):
        return operand
    axes, chosen = source.picked_from
    picks = (meeting(operand.axes, axes) or [])[chosen.start : chosen.stop]
    if not picks:  # it may have been made for the chosen frames alone
        return operand
    kept = operand.picked((min(picks) + 1, max(picks) + 1))
    if list(meeting(kept.axes, source.axes) or []) == [pick - min(picks) for pick in picks]:
        return kept
    return operand._replace(frames=[operand.frames[pick] for pick in picks], named_axes=source.named_axes)


def _opened(path: str, findings: Sequence[str], notes: list[str], frame: Frame) -> Rows:
    """A frame's rows, with the file's name on any error and on whatever the decoder finds."""
    with blame(path):
        rows = frame.open()
    notes += [note for finding in findings if (note := f"{path}: {finding}") not in notes]

    def named_rows(start: int, stop: int) -> Array:
        with blame(path):
            return rows(start, stop)

    return named_rows
