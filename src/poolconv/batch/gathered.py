"""Results gathered in one place: JSON lines on a stream, or one stacked array."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from poolconv.batch.inputs import Input
from poolconv.batch.work import Outcome, Task
from poolconv.deferred import Array, DType, np
from poolconv.errors import DataError, printable
from poolconv.formats import npy
from poolconv.formats.text.numerals import to_float
from poolconv.formats.text.write import SEPARATORS, write_rows
from poolconv.model.blocks import cast
from poolconv.runtime.files import writing


class Lines:
    def __init__(self, path: str) -> None:
        self.path = path

    def task(self, item: Input) -> Task:
        return Task(item.path, None, "json")

    @contextmanager
    def receiving(self, own_prefix: str) -> Iterator[None]:
        with writing(self.path, overwrite=False) as self.file:
            yield

    def take(self, outcome: Outcome) -> None:
        self.file.write(outcome.payload)
        self.file.flush()


class Stack:
    """Results wait in a spool, since the type that holds them all is known only at the end."""

    EXTENSIONS = ("npy", "csv", "tsv")

    def __init__(self, path: str, extension: str, overwrite: bool, decimals: int | None) -> None:
        self.path, self.extension, self.overwrite, self.decimals = path, extension, overwrite, decimals
        self.entries: list[tuple[str, DType | None]] = []
        self.first: Outcome | None = None

    def task(self, item: Input) -> Task:
        return Task(item.path, None, "npy")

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
            (self._write_array if self.extension == "npy" else self._write_table)(file, self.first.shape)

    def take(self, outcome: Outcome) -> None:
        source = outcome.task.source
        self.entries.append((source, None))
        if outcome.error:
            return
        self.first = self.first or outcome
        if outcome.shape != self.first.shape:
            raise DataError(
                f"{source}: its result has the shape {outcome.shape}, "
                f"but that of {self.first.task.source} has {self.first.shape}",
                "gray and adaptive-avgpool:RxC give results of one shape",
            )
        values = np.load(io.BytesIO(outcome.payload))
        self.spool.write(values.tobytes())
        self.entries[-1] = (source, values.dtype)

    def _results(self, shape: tuple[int, ...]) -> Iterator[Array]:
        size = int(np.prod(shape))
        for _, dtype in self.entries:
            yield (
                np.full(size, np.nan, np.float32)
                if dtype is None
                else np.frombuffer(self.spool.read(size * dtype.itemsize), dtype)
            )

    def _write_array(self, file: BinaryIO, shape: tuple[int, ...]) -> None:
        dtype = np.result_type(*{np.dtype(np.float32) if dtype is None else dtype for _, dtype in self.entries})
        npy.write_header(file, (len(self.entries), *shape), dtype)
        for values in self._results(shape):
            file.write(cast(values[None, :, None], dtype).tobytes())

    def _write_table(self, file: BinaryIO, shape: tuple[int, ...]) -> None:
        separator = SEPARATORS[self.extension]
        file.write(separator.join([b"input", *(b"v%d" % (index + 1) for index in range(np.prod(shape)))]) + b"\n")
        for (source, _), values in zip(self.entries, self._results(shape), strict=True):
            file.write(_name_cell(source).encode() + separator)
            write_rows(file, values[None], separator, self.decimals)


def _name_cell(path: str) -> str:
    """A path that neither a spreadsheet nor a grid reader takes for a formula, a number or a comment."""
    name = printable(path)
    if name.lstrip().startswith(tuple("=+-@#%!")) or to_float(name, decimal_comma=True) is not None:
        name = "./" + name
    return '"' + name.replace('"', '""') + '"' if any(char in name for char in ' ,;"') else name
