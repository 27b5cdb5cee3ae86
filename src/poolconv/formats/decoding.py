"""Helpers that readers share."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from poolconv.deferred import Array, np
from poolconv.errors import DataError, PoolconvError


def as_text(file: Any) -> io.TextIOWrapper:
    """UTF-8, or UTF-16 after its byte-order mark. Other bytes can only be in comments and titles, which go unread."""
    utf16 = file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")
    return io.TextIOWrapper(file, "utf-16" if utf16 else "utf-8-sig", errors="replace")


def cut_short(kind: str) -> DataError:
    return DataError(f"the {kind} file is truncated", "copy or export it again")


@contextmanager
def decoding(kind: str, *loggers: str) -> Iterator[list[Any]]:
    """Codecs fail on damaged files with errors of every type, and log what they pass over. Errors become ours, and
    this thread's records are gathered instead of printed."""
    records: list[Any] = []
    quieted = []
    if loggers:
        import logging
        from threading import get_ident

        thread = get_ident()

        def gather(record: logging.LogRecord) -> bool:
            if record.thread == thread:
                records.append(record)
            return record.thread != thread

        quieted = [logging.getLogger(name) for name in loggers]
        for logger in quieted:
            logger.filters = [*logger.filters, gather]
    try:
        yield records
    except (PoolconvError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"the {kind} file is damaged or truncated ({error})", "copy or export it again") from error
    finally:
        for logger in quieted:
            logger.filters = [each for each in logger.filters if each is not gather]


def byte_reader(file: BinaryIO, kind: str) -> Callable[[int, int], Array]:
    """read(offset, count), for several threads. Unlike a memory map, it leaves nothing resident."""
    from threading import Lock

    lock = Lock()
    # The descriptor of a pipe or a packed file would not give the same bytes.
    side_by_side = hasattr(os, "preadv") and isinstance(getattr(file, "raw", None), io.FileIO)

    def read(offset: int, count: int) -> Array:
        data = np.empty(count, np.uint8)
        try:
            if side_by_side and count < 1 << 30:  # the system may cut a larger read short
                found = os.preadv(file.fileno(), [data.data], offset)
            else:
                with lock:
                    file.seek(offset)
                    found = file.readinto(data)  # type: ignore[attr-defined]
        except OSError as error:  # which would otherwise be laid at the door of the file being written
            raise DataError(f"cannot read: {error.strerror}") from error
        if found != count:
            raise cut_short(kind)
        return data

    return read


def size_of(file: BinaryIO) -> int:
    position = file.tell()
    size = file.seek(0, io.SEEK_END)
    file.seek(position)
    return size
