"""What --resume knows: a hidden file in the output folder, with one JSON line for each file that a run made.

A line is written before its file gets its name, and holds the finished file's size and time. So whenever a run is
killed, a file either matches a line or was not made by poolconv.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress

from poolconv.errors import DataError, accessing
from poolconv.job import Job
from poolconv.runtime.files import writing

NAME = ".poolconv-resume"
_VERSION = 1


def stamp(path: str, changes: bool = False) -> str:
    """A file's size and time. With `changes`, also the time that no program can set back."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}" + (f":{status.st_ctime_ns}" if changes else "")


def source_stamp(path: str) -> str:
    return _digest([os.path.abspath(path), stamp(path, changes=True)])


def fingerprint(job: Job, extension: str | None) -> str:
    """Everything that decides an output's bytes but the input. Defaults are left out, so that a later version with
    more options still knows the command."""
    kernels = [
        (weights.values.shape, hashlib.sha256(weights.values.tobytes()).hexdigest())
        for call in job.calls
        for weights in call.weights
    ]
    operands = map(source_stamp, job.operand_paths)
    settings = {name: value for name, value in job.settings.changed().items() if name != "max_cells"}
    return _digest([[call.word for call in job.calls], kernels, sorted(settings.items()), extension, *operands])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


class Journal:
    def __init__(self, folder: str, command: str) -> None:
        self.folder, self.path, self.command = folder, os.path.join(folder, NAME), command
        self.descriptor = -1

    def entries(self) -> Iterator[dict[str, str]]:
        """The lines that describe a file as it is now."""
        with accessing(self.path, "read"), suppress(FileNotFoundError), open(self.path, "rb") as file:
            for line in file:
                try:
                    entry = json.loads(line)
                    if entry["version"] > _VERSION:
                        raise DataError(f"{self.path}: a later version of poolconv wrote it", "upgrade, or use -f")
                    if (
                        stamp(os.path.join(self.folder, entry["file"])) == entry["stamp"]
                        and entry["command"]
                        and entry["source"]
                    ):
                        yield entry
                except (ValueError, KeyError, TypeError):
                    continue  # a kill or a full disk cut the line short

    def made(self) -> dict[str, str]:
        """The files that this same command made, each with the stamp of the input that it was made from."""
        latest = {
            entry["file"]: entry["source"] if entry["command"] == self.command else "" for entry in self.entries()
        }
        return {file: source for file, source in latest.items() if source}

    def open(self) -> None:
        with accessing(self.path, "write"):
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_NOFOLLOW", 0)
            self.descriptor = os.open(self.path, flags, 0o666)
            self.had_lines = os.fstat(self.descriptor).st_size > 0
        self._lock(exclusive=False)

    def record(self, file: str, draft: str, source: str) -> None:
        entry = {"version": _VERSION, "file": file, "stamp": stamp(draft), "command": self.command, "source": source}
        line = f"\n{json.dumps(entry)}".encode()  # the break comes first, to close a line that was cut short
        with accessing(self.path, "write"):
            while line:
                line = line[os.write(self.descriptor, line) :]

    def is_alone(self) -> bool:
        """Whether no other run is writing to this folder."""
        return self._lock(exclusive=True)

    def compact(self) -> None:
        if self.had_lines:
            with suppress(DataError), writing(self.path, overwrite=True) as file:
                file.writelines(f"\n{json.dumps(entry)}".encode() for entry in self.entries())

    def close(self) -> None:
        os.close(self.descriptor)

    def _lock(self, exclusive: bool) -> bool:
        if sys.platform == "win32":
            return True
        import fcntl

        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH)
        except OSError as error:
            return not isinstance(error, BlockingIOError)  # some network file systems have no locks
        return True
