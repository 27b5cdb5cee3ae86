"""The one output policy: files appear whole or not at all, replace others only when told to, and never an input."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import BinaryIO

from poolconv.errors import DataError, UsageError, accessing

Identity = int

DRAFT_PREFIX = ".poolconv-"
_DESCRIPTOR_NAMES = {"-": "1", "/dev/stdout": "1", "/dev/stderr": "2"}
_ACCESS_LIST = "system.posix_acl_access"


def identity(path: str | int) -> Identity | None:
    """What a regular file is, under whatever name or link; None for anything else."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev << 128 | status.st_ino if stat.S_ISREG(status.st_mode) else None


def is_stream(path: str) -> bool:
    """Devices, FIFOs and open descriptors are written to, since they cannot be replaced."""
    if _descriptor(path):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def place_of(path: str, real_folder: Callable[[str], str] = os.path.realpath) -> str:
    """The same for any two outputs that some file system would take for one."""
    if number := _descriptor(path):
        if not identity(int(number)):  # standard output and error may well share a pipe or a terminal
            return number
        path = f"/dev/fd/{number}"
    folder, name = os.path.split(_followed(path.rstrip(os.sep) or path))
    return folded(real_folder(folder), name)


def folded(real_folder: str, name: str) -> str:
    """The place of a name that is no link."""
    from unicodedata import normalize

    return normalize("NFD", os.path.join(real_folder, name)).casefold()


def check_apart(outputs: Mapping[str, str | None]) -> None:
    """Refuses two outputs that are one file. Each is listed under the option that names it."""
    options: dict[str, str] = {}
    for option, path in outputs.items():
        if path and path != os.devnull and (other := options.setdefault(place_of(path), option)) != option:
            raise UsageError(f"{output_name(path)}: {other} and {option} would go to the same place")


def output_name(path: str) -> str:
    return "standard output" if path == "-" else path


def check_target(path: str, overwrite: bool, inputs: Container[Identity | None]) -> None:
    if (found := identity(1 if path == "-" else path)) and found in inputs:
        raise DataError(
            f"{output_name(path)}: it is an input, and poolconv never overwrites one",
            "choose another name for the output",
        )
    if path == "-":
        return
    if os.path.isdir(path):
        raise DataError(f"{path}: it is a folder")
    if not overwrite and os.path.lexists(path) and not is_stream(path):
        raise DataError(f"{path}: it already exists", "replace it with -f")


def temporary_beside(path: str, prefix: str = DRAFT_PREFIX) -> str:
    return temporary_in(os.path.dirname(_followed(path)), prefix)


def temporary_in(folder: str, prefix: str) -> str:
    return os.path.join(folder, f"{prefix}{os.urandom(8).hex()}.tmp")


@contextmanager
def drafting(temporary: str, path: str, name: str = "") -> Iterator[BinaryIO]:
    """Write what will become `path`, which messages may call by another `name`. Nothing is left unless all goes well.
    A draft that can replace nothing needs only the name.

    A draft that replaces a file is private until it takes on that file's permissions. It also reaches the disk before
    it gets the name, or else a power cut could leave neither file.
    """
    mode = 0o600 if path and os.path.exists(path) else 0o666
    try:
        with (
            accessing(name or path, "write"),
            open(temporary, "xb", opener=lambda draft, flags: os.open(draft, flags, mode)) as file,
        ):
            yield file
            if path and os.path.exists(path):
                _sync(file)
    except BaseException:
        discard(temporary)
        raise


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":  # where fsync stops at the drive's own cache
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)


def publish(temporary: str, path: str, overwrite: bool, sidecars: Mapping[str, str | None] = {}) -> None:
    """Give a draft its name, and likewise the draft of each sidecar; a sidecar that has none is removed.

    Old sidecars go first and new ones come last, so that no file ever stands beside those of another version.
    """
    old = {name: temporary_in(os.path.dirname(name), DRAFT_PREFIX) for name in sidecars if os.path.lexists(name)}
    new = {name: draft for name, draft in sidecars.items() if draft}
    try:
        with accessing(path, "write"):
            if replaces := os.path.lexists(path):
                check_target(path, overwrite, ())  # it may have appeared in the meantime
                _copy_access(path, temporary)
            for name, draft in new.items():
                _copy_access(name if name in old else temporary, draft)
            with _set_aside(old):
                os.replace(temporary, _followed(path) if replaces else path)
            for name, draft in new.items():
                os.replace(draft, name)
    except BaseException:
        discard(temporary, *new.values())
        raise


@contextmanager
def _set_aside(hidden_names: Mapping[str, str]) -> Iterator[None]:
    """Remove files, but put them back if the block fails."""
    try:
        for name, hidden in hidden_names.items():
            os.replace(name, hidden)
        yield
    except BaseException:
        for name, hidden in hidden_names.items():
            with suppress(OSError):
                os.replace(hidden, name)
        raise
    discard(*hidden_names.values())


def _copy_access(model: str, draft: str) -> None:
    """The owner, group and permissions, as far as this user and this file system allow."""
    with suppress(OSError):
        status = os.stat(model)
        if sys.platform != "win32":
            for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):  # only root may change the owner
                with suppress(OSError):
                    os.chown(draft, owner, group)
        mode = stat.S_IMODE(status.st_mode)
        if os.stat(draft).st_gid != status.st_gid:  # another group gets only what everyone had
            mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        elif sys.platform == "linux":
            with suppress(OSError):
                os.setxattr(draft, _ACCESS_LIST, os.getxattr(model, _ACCESS_LIST))
        os.chmod(draft, mode)


def discard(*temporaries: str) -> None:
    for temporary in temporaries:
        with suppress(OSError):
            os.unlink(temporary)


@contextmanager
def streaming(path: str) -> Iterator[BinaryIO]:
    if _descriptor(path) == "1" and sys.__stdout__ is None:  # the descriptor may by now be some file of ours
        raise DataError("standard output is closed")
    # Descriptor 1 is used as it is: opening its name again would lose the shell's position in a file.
    with (
        accessing(output_name(path), "write"),
        open(1, "wb", closefd=False) if _descriptor(path) == "1" else open(path, "ab") as stream,
    ):
        yield stream


@contextmanager
def writing(path: str, overwrite: bool) -> Iterator[BinaryIO]:
    """A file, a stream or, for "-", standard output."""
    if is_stream(path):
        with streaming(path) as stream:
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


def _descriptor(path: str) -> str:
    """The number of the open descriptor that `path` names, or nothing."""
    numbered = "/fd/" in path and re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,9})", path)
    return numbered[1] if numbered else _DESCRIPTOR_NAMES.get(path, "")


def _followed(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path
