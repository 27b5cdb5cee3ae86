"""The one output policy: files appear whole or not at all, replace others only when told to, and never an input."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from poolconv.errors import DataError, accessing

Identity = int


def identity(path: str | int) -> Identity | None:
    """What a regular file is, under whatever name or link; None for anything else."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev << 128 | status.st_ino if stat.S_ISREG(status.st_mode) else None


def is_stream(path: str) -> bool:
    """Devices, FIFOs and open descriptors are written to, since they cannot be replaced."""
    if re.fullmatch(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+", path):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def check_target(path: str, overwrite: bool, inputs: Container[Identity | None]) -> None:
    if (found := identity(1 if path == "-" else path)) and found in inputs:
        name = "standard output" if path == "-" else path
        raise DataError(
            f"{name}: it is an input, and poolconv never overwrites one", "choose another name for the output"
        )
    if path == "-":
        return
    if os.path.isdir(path):
        raise DataError(f"{path}: it is a folder")
    if not overwrite and os.path.lexists(path) and not is_stream(path):
        raise DataError(f"{path}: it already exists", "replace it with -f")


def temporary_beside(path: str, prefix: str = ".poolconv-") -> str:
    return os.path.join(os.path.dirname(_followed(path)), f"{prefix}{os.urandom(8).hex()}.tmp")


@contextmanager
def drafting(temporary: str, path: str) -> Iterator[BinaryIO]:
    """Write what will become `path`. Nothing is left of it unless all goes well."""
    try:
        with accessing(path, "write"), open(temporary, "xb") as file:
            yield file
    except BaseException:
        discard(temporary)
        raise


def publish(temporary: str, path: str, overwrite: bool) -> None:
    try:
        with accessing(path, "write"):
            if os.path.lexists(path):
                check_target(path, overwrite, ())  # it may have appeared in the meantime
                with suppress(OSError):
                    os.chmod(temporary, stat.S_IMODE(os.stat(path).st_mode))
            os.replace(temporary, _followed(path))
    except BaseException:
        discard(temporary)
        raise


def discard(temporary: str) -> None:
    with suppress(OSError):
        os.unlink(temporary)


@contextmanager
def writing(path: str, overwrite: bool) -> Iterator[BinaryIO]:
    """A file, a stream or, for "-", standard output."""
    if path == "-" or is_stream(path):
        # Descriptor 1 is used as it is: opening its name again would lose the shell's position in a file.
        ours = path in ("-", "/dev/stdout")
        with (
            accessing("standard output" if path == "-" else path, "write"),
            open(1, "wb", closefd=False) if ours else open(path, "ab") as stream,
        ):
            yield stream
        return
    temporary = temporary_beside(path)
    with drafting(temporary, path) as file:
        yield file
    publish(temporary, path, overwrite)


def is_draft(file: BinaryIO) -> bool:
    return getattr(file, "mode", "") == "xb"


@contextmanager
def seekable(file: BinaryIO) -> Iterator[BinaryIO]:
    """For writers that go back over their output: `file` if it is our own draft, or else a spool in front of it."""
    if is_draft(file):
        yield file
        return
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile(prefix=".poolconv-") as spool:
        yield spool.file  # type: ignore[misc]
        spool.seek(0)
        shutil.copyfileobj(spool, file)


def _followed(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path
