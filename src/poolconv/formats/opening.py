"""Opening an input: its first bytes choose the reader."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from poolconv.deferred import Array, np
from poolconv.errors import DataError, accessing, blame
from poolconv.formats import gzipped
from poolconv.formats.arrays import to_array
from poolconv.formats.registry import GZIP, extension_of, recognise
from poolconv.formats.sidecars.read import with_sidecars
from poolconv.model.grid import Grid
from poolconv.model.spec import check_cells
from poolconv.settings import Settings

_HEAD_BYTES = 4096
_PIPED_BYTES_IN_MEMORY = 64 << 20


def input_name(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def open_grid(path: str, settings: Settings, vectors: bool = False) -> Iterator[Grid]:
    """The grid in a file, or on standard input for "-". Errors that arise while it is open name the file."""
    name = input_name(path)
    with accessing(name, "read"), blame(name), ExitStack() as stack:
        if path == "-" and sys.stdin is None:
            raise DataError("it is closed")
        file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        stack.enter_context(_unchanged(file, path))
        head = file.read(_HEAD_BYTES)
        rewinds = path != "-" and file.seekable()
        if head.startswith(gzipped.SIGNATURE):
            file = io.BufferedReader(gzipped.Unpacked(io.BufferedReader(_Replay(head, file)), settings.max_cells))
            head, rewinds = file.read(_HEAD_BYTES), False
        if not head:
            raise DataError("it is empty")
        format = recognise(head)
        if rewinds:
            file.seek(0)
        else:
            file = io.BufferedReader(_Replay(head, file))
            file = file if format.is_text else stack.enter_context(_spooled(file))
        if extension_of(path).removesuffix(GZIP) == "xyz":
            settings = settings._replace(read=settings.read or "xyz")
        grid: Grid = import_module(f"poolconv.formats.{format.reader}").read(file, settings)
        if grid.meta.origin.array_axes < 2 and not vectors:
            raise DataError(
                "the array has 1 axis, but must have 2 to 4",
                "write one row as [[1, 2, 3]]",
            )
        if settings.series and settings.series > grid.meta.origin.series:
            raise DataError(f"there is no series {settings.series}, since it has only one")
        if path != "-":
            grid = grid._replace(meta=with_sidecars(grid.meta, path))
        grid = grid.picked(settings.frame) if settings.frame else grid
        if not grid.streams:
            check_cells(max(spec.cells for spec in grid.specs), settings.max_cells, "it")
        yield grid._replace(meta=grid.meta.with_origin(extension=grid.meta.origin.extension or format.extensions[0]))


@contextmanager
def _unchanged(file: Any, path: str) -> Iterator[None]:
    """Fails on leaving if the file was written to meanwhile, since its rows may then come from two versions."""
    try:
        descriptor = os.dup(file.fileno())  # a reader may close its own
    except io.UnsupportedOperation:  # a program's stand-in for standard input
        yield
        return
    before = os.fstat(descriptor)

    def check() -> None:
        if stat.S_ISREG(before.st_mode) and _was_written(before, os.fstat(descriptor), path):
            raise DataError("it changed while it was being read", "run again once nothing is writing to it")

    try:
        yield
    except Exception:
        check()  # the change is the likelier cause of what looks like damage
        raise
    else:
        check()
    finally:
        os.close(descriptor)


def _was_written(before: os.stat_result, after: os.stat_result, path: str) -> bool:
    if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        return True
    if before.st_ctime_ns == after.st_ctime_ns:
        return False
    # A writer can set the first time back, but not the second. That one also moves for these harmless reasons.
    relabelled = any(
        getattr(before, name) != getattr(after, name) for name in ("st_mode", "st_uid", "st_gid", "st_nlink")
    )
    renamed = path != "-" and not (os.path.exists(path) and os.path.samestat(os.stat(path), after))
    return not relabelled and not renamed


def read_numbers(path: str, settings: Settings) -> Array:
    """A file's values as float64 with at least two axes, for use as weights."""
    with open_grid(path, settings, vectors=True) as grid:
        values = to_array(grid, settings).astype(np.float64)
        return values if grid.meta.nodata.value is None else np.where(values == grid.meta.nodata.value, np.nan, values)


class _Replay(io.RawIOBase):
    """A pipe, with the bytes that were already taken from it put back."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self.head, self.rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self.head.readinto(buffer) or self.rest.readinto1(buffer)


@contextmanager
def _spooled(pipe: Any) -> Iterator[Any]:
    """Decoders seek, so they get a copy of a pipe: in memory or, if it is large, on disk."""
    start = pipe.read(_PIPED_BYTES_IN_MEMORY)
    if len(start) < _PIPED_BYTES_IN_MEMORY:
        yield io.BytesIO(start)
        return
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile(prefix=".poolconv-") as spool:
        spool.write(start)
        del start
        shutil.copyfileobj(pipe, spool)
        spool.seek(0)
        yield spool.file
