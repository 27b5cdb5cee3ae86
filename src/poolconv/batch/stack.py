"""--stack: all results in one array, table or TIFF."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from poolconv.batch.inputs import Input
from poolconv.batch.layers import Layers
from poolconv.batch.work import LAYER, Form, Outcome, Task
from poolconv.deferred import Array, DType, np
from poolconv.errors import DataError, counted, printable
from poolconv.formats import npy
from poolconv.formats.registry import EXTENSIONS
from poolconv.formats.saving import Note, save_grid
from poolconv.formats.text.numerals import to_float
from poolconv.formats.text.write import SEPARATORS, write_rows
from poolconv.model.blocks import cast
from poolconv.runtime.files import writing
from poolconv.settings import Settings


class Stack:
    """Results wait in a spool, since the type that holds them all is known only at the end."""

    FORMATS = ("npy", "tiff", "csv", "tsv")

    def __init__(self, path: str, extension: str, overwrite: bool, settings: Settings) -> None:
        self.path, self.extension, self.overwrite, self.settings = path, extension, overwrite, settings
        self.entries: list[tuple[str, DType | None]] = []  # a failed input has no type
        self.first: Outcome | None = None
        self.first_by_white: dict[float | None, str] = {}
        self.layers = Layers(settings.keep_metadata) if EXTENSIONS[extension].name == "tiff" else None
        self.notes: list[Note] = []

    def task(self, item: Input) -> Task:
        return Task(item.path, None, LAYER if self.layers else "npy")

    @contextmanager
    def receiving(self, own_prefix: str) -> Iterator[None]:
        with (
            suppress(BrokenPipeError),  # the result is written last, so a reader that has had enough costs no work
            writing(self.path, self.overwrite) as file,
            tempfile.TemporaryFile(prefix=".poolconv-") as self.spool,
        ):
            yield
            if self.first is None:
                raise DataError(f"{self.path}: every input failed, so there is nothing to stack")
            self.spool.seek(0)
            if self.layers:
                grid = self.layers.grid(self.spool, [dtype for _, dtype in self.entries])
                self.notes += [*self.layers.notes(), *save_grid(grid, file, self.extension, self.settings)]
            else:
                (self._write_array if self.extension == "npy" else self._write_table)(file, self.first.shape)

    def take(self, outcome: Outcome) -> None:
        source, form = outcome.task.source, outcome.form
        self.entries.append((source, None))
        if not form:
            return
        self.first = self.first or outcome
        _check_shape(outcome, self.first)
        self._check_white(source, form.spec.white)
        if self.layers:
            self.layers.add(form)
        size = form.frames * form.spec.cells * form.spec.dtype.itemsize
        self.spool.write(memoryview(outcome.payload)[-size:])  # an .npy, less its header
        self.entries[-1] = (source, form.spec.dtype)

    def _check_white(self, source: str, white: float | None) -> None:
        if white in self.first_by_white:
            return
        for level, first in self.first_by_white.items():
            if white and level:
                raise DataError(
                    f"{source}: white is {white:g} in its result, but {level:g} in that of {first}",
                    "convert the pictures to one --depth first or, if their values are on one scale, give --white N",
                )
            plain, picture = (first, source) if white else (source, first)
            text = f"white is {white or level:g} in {picture}, but {plain} is plain data; values are not rescaled"
            self.notes.append(Note("assumed", text))
        self.first_by_white[white] = source

    def _results(self, shape: tuple[int, ...]) -> Iterator[Array]:
        size = math.prod(shape)
        for _, dtype in self.entries:
            if dtype is None:
                yield np.full(size, np.nan, np.float32)
            else:
                yield np.frombuffer(self.spool.read(size * dtype.itemsize), dtype)

    def _write_array(self, file: BinaryIO, shape: tuple[int, ...]) -> None:
        dtype = np.result_type(*{np.dtype(np.float32) if dtype is None else dtype for _, dtype in self.entries})
        npy.write_header(file, (len(self.entries), *shape), dtype)
        for values in self._results(shape):
            file.write(cast(values[None, :, None], dtype).data)

    def _write_table(self, file: BinaryIO, shape: tuple[int, ...]) -> None:
        separator = SEPARATORS[self.extension]
        file.write(separator.join([b"input", *(b"v%d" % (index + 1) for index in range(math.prod(shape)))]) + b"\n")
        for (source, _), values in zip(self.entries, self._results(shape), strict=True):
            file.write(_name_cell(source).encode() + separator)
            write_rows(file, values[None], separator, self.settings.decimals)


def _check_shape(outcome: Outcome, first: Outcome) -> None:
    assert outcome.form and first.form
    if hints := list(_ways_to_match(outcome.form, first.form)):
        raise DataError(
            f"{outcome.task.source}: its result is {_described(outcome.form)}, "
            f"but that of {first.task.source} is {_described(first.form)}",
            "; ".join(hints),
        )


def _ways_to_match(form: Form, first: Form) -> Iterator[str]:
    ours, theirs = form.spec, first.spec
    if (ours.colours, ours.alpha) != (theirs.colours, theirs.alpha):
        if {ours.colours, theirs.colours} <= {1, 3}:
            yield "to-rgb gives every picture three channels and no alpha, and to-rgb gray one"
        else:
            yield "channel:N or project:axis=c gives one channel"
    if ours.shape[:2] != theirs.shape[:2]:
        yield "resize:width=N:height=N or adaptive-avgpool:N gives one size"
    if form.frames != first.frames:
        yield "--frame N or project gives one frame"


def _described(form: Form) -> str:
    spec = form.spec
    text = f"{spec.rows}x{spec.cols}, {counted(spec.colours, 'channel')}" + (" + alpha" if spec.alpha else "")
    return f"{text}, {form.frames} frames" if form.frames > 1 else text


def _name_cell(path: str) -> str:
    """A path that neither a spreadsheet nor a grid reader takes for a formula, a number or a comment."""
    name = printable(path)
    if name.lstrip().startswith(tuple("=+-@#%!")) or to_float(name, decimal_comma=True) is not None:
        name = "./" + name
    return '"' + name.replace('"', '""') + '"' if any(char in name for char in ' ,;"') else name
