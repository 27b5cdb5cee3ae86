"""How runs that share an output folder know of each other: each holds a lock on the journal."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

# Windows has no shared locks, so each run locks one byte of a range that lies far beyond the journal's lines.
_RANGE_START, _RANGE_BYTES = 1 << 30, 1 << 29


def hold_shared(descriptor: int) -> None:
    with suppress(OSError):  # some network file systems have no locks
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, _own_byte(), os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_SH)


def hold_alone(descriptor: int) -> bool:
    """Shuts other runs out, unless one is under way or there is no way to tell."""
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, _own_byte(), os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
            os.lseek(descriptor, _RANGE_START, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, _RANGE_BYTES)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _own_byte() -> int:
    return _RANGE_START + os.getpid() % _RANGE_BYTES
