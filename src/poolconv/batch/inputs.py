"""Finding the inputs."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from poolconv.errors import accessing
from poolconv.formats.registry import EXTENSIONS, GZIP, extension_of, stem_of
from poolconv.records import NamedTuple

# Other text files are more often notes and tables than grids.
_SCANNED = {extension for extension, format in EXTENSIONS.items() if not format.is_text} | {
    extension + packed for extension in ("dat", "asc", "xyz") for packed in ("", GZIP)
}


class Input(NamedTuple):
    path: str
    start: int  # where in the path the part to be mirrored begins

    @property
    def relative(self) -> str:
        return self.path[self.start :]


def listed_paths(path: str) -> list[str]:
    """The paths in a file: one a line or, as `find -print0` gives them, ended by NUL."""
    with accessing(path, "read"), open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        data = file.read().removeprefix(b"\xef\xbb\xbf")
    names = [os.fsdecode(line) for line in (data.split(b"\0") if b"\0" in data else data.splitlines()) if line.strip()]
    return ["./-" if name == "-" else name for name in names]


def _natural_order(item: Input) -> tuple[list[list[str | int]], str]:
    split = (re.split("([0-9]+)", name) for name in stem_of(item.relative).split(os.sep))
    return [[int(part) if index % 2 else part for index, part in enumerate(parts)] for parts in split], item.path


class Scan:
    def __init__(self, recursive: bool, patterns: Sequence[str], output_folder: str | None) -> None:
        self.recursive = recursive
        self.patterns = [pattern.lower().removeprefix("**/") for pattern in patterns]
        self.output_folder = output_folder and os.path.realpath(output_folder)
        self.passed_over: Counter[str] = Counter()

    def find(self, paths: Sequence[str]) -> list[Input]:
        """Each once, in name order."""
        found: dict[str, Input] = {}
        for path in paths:
            for item in self._under(path):
                found.setdefault(item.path, item)
        return sorted(found.values())

    def find_as_given(self, paths: Sequence[str]) -> list[Input]:
        """In the order given, and within a folder with t2 before t10."""
        return [item for path in paths for item in sorted(self._under(path), key=_natural_order)]

    def _under(self, path: str) -> Iterable[Input]:
        """A folder that cannot be listed stands as an input, to fail like one."""
        if not os.path.isdir(path):
            return [Input(path, len(path) - len(os.path.basename(path)))]
        inside = os.path.join(path, "")
        return self._walk(inside, len(inside))

    def _walk(self, top: str, start: int) -> Iterator[Input]:
        folders = [top]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        if entry.name.startswith("."):
                            continue
                        if not os.path.isdir(entry) if entry.is_symlink() else not entry.is_dir():
                            yield from self._file(entry, start)
                        elif os.path.realpath(entry) == self.output_folder:
                            continue
                        elif self.recursive and not entry.is_symlink():
                            folders.append(entry.path)
                        else:
                            self.passed_over["linked folders" if self.recursive else "folders (-r enters them)"] += 1
            except OSError:
                yield Input(folder, start)

    def _file(self, entry: os.DirEntry[str], start: int) -> Iterator[Input]:
        extension = extension_of(entry.name)
        names = (entry.name.lower(), entry.path[start:].lower())
        matches = any(fnmatchcase(name, pattern) for pattern in self.patterns for name in names)
        wanted = matches if self.patterns else extension in _SCANNED
        # A broken link is taken, to be reported; a FIFO is not, since reading it might never end.
        if wanted and (os.path.isfile(entry) or not os.path.exists(entry) if entry.is_symlink() else entry.is_file()):
            yield Input(entry.path, start)
        else:
            self.passed_over[f".{extension}" if extension else "without extension"] += 1
