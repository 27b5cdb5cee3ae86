"""What --resume knows: a hidden file in the output folder, with one JSON line for each file that a run made.

A line is written before its file gets its name, and holds the finished file's size and time. So whenever a run is
killed, a file either matches a line or was not made by poolconv.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from poolconv import __version__
from poolconv.batch.locks import hold_alone, hold_shared
from poolconv.errors import DataError, accessing
from poolconv.formats.sidecars.names import sidecars_of
from poolconv.job import Job
from poolconv.records import NamedTuple
from poolconv.runtime.files import identity, writing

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
    sidecars = [[os.path.basename(each), stamp(each, changes=True)] for each in sidecars_of(path)]
    return _digest([os.path.abspath(path), stamp(path, changes=True), *sidecars])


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


def _release(version: object) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(version))[:3]]


class Made(NamedTuple):
    source: str  # the stamp of the input that the file was made from
    sidecars: Sequence[str]
    by_earlier_version: bool


class Journal:
    def __init__(self, folder: str, command: str) -> None:
        self.folder, self.path, self.command = folder, os.path.join(folder, NAME), command
        self.descriptor = -1

    def _lines(self) -> Iterator[dict[str, Any]]:
        with (
            accessing(self.path, "read"),
            suppress(FileNotFoundError, NotADirectoryError),
            open(self.path, "rb") as file,
        ):
            for line in file:
                try:
                    entry = json.loads(line)
                    if entry["version"] > _VERSION:
                        raise DataError(f"{self.path}: a later version of poolconv wrote it", "upgrade, or use -f")
                    if isinstance(entry["file"], str) and entry["stamp"] and entry["command"] and entry["source"]:
                        yield entry
                except (ValueError, KeyError, TypeError):
                    continue  # a kill or a full disk cut the line short

    def entries(self) -> Iterator[dict[str, Any]]:
        """The lines that describe a file as it is now."""
        return (entry for entry in self._lines() if stamp(os.path.join(self.folder, entry["file"])) == entry["stamp"])

    def names(self) -> set[str]:
        """The files that any command made, even if they have been copied or edited since."""
        return {entry["file"] for entry in self._lines()}

    def made(self) -> dict[str, Made]:
        """The files that this same command made."""
        latest = {entry["file"]: entry for entry in self.entries()}
        return {
            file: Made(
                entry["source"], entry.get("sidecars", ()), _release(entry.get("poolconv")) < _release(__version__)
            )
            for file, entry in latest.items()
            if entry["command"] == self.command
        }

    def open(self) -> None:
        with accessing(self.path, "write"):
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_NOFOLLOW", 0)
            self.descriptor = os.open(self.path, flags, 0o666)
            self.had_lines = os.fstat(self.descriptor).st_size > 0
        hold_shared(self.descriptor)
        if identity(self.descriptor) != identity(self.path):  # a run that was ending compacted it while we waited
            self.close()
            self.open()

    def record(self, file: str, draft: str, source: str, sidecars: Sequence[str] = ()) -> None:
        entry = {"version": _VERSION, "file": file, "stamp": stamp(draft), "command": self.command, "source": source}
        entry["poolconv"] = __version__
        if sidecars:
            entry["sidecars"] = sidecars
        line = f"\n{json.dumps(entry)}".encode()  # the break comes first, to close a line that was cut short
        with accessing(self.path, "write"):
            while line:
                line = line[os.write(self.descriptor, line) :]

    def is_alone(self) -> bool:
        """Whether no other run is writing to this folder."""
        return hold_alone(self.descriptor)

    def compact(self) -> None:
        if self.had_lines:
            with suppress(DataError), writing(self.path, overwrite=True) as file:
                file.writelines(f"\n{json.dumps(entry)}".encode() for entry in self.entries())

    def close(self) -> None:
        os.close(self.descriptor)
