"""Text in pieces of bounded size, so that memory does not depend on how long a line is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TextIO

from poolconv.deferred import np
from poolconv.errors import DataError, excerpt
from poolconv.formats.text.cells import without_comment
from poolconv.formats.text.quick import Parsed
from poolconv.records import NamedTuple

# A small gzip file can unpack to any amount of nothing, so there is a limit to what may pass between two numbers.
MOST_IDLE_LINES = 2_000_000
MOST_IDLE_CHARACTERS = 128_000_000

_CHARACTERS = 1 << 17
_LONGEST_WHOLE_LINE = 1 << 20


class Run(NamedTuple):
    """Whole lines, or one part of a very long line. Only the last part of such a line ends in a line break."""

    line: int  # the number of its first line
    text: str
    parsed: Parsed | None = None  # if that was done ahead of its turn

    @property
    def is_cut(self) -> bool:
        return not self.text.endswith("\n")

    def lines(self) -> Iterable[tuple[int, str]]:
        return enumerate(self.text.removesuffix("\n").split("\n"), self.line)

    def split_before(self, line: int) -> tuple[Run, Run]:
        if (count := line - self.line) <= 0:
            return Run(self.line, ""), self
        *above, rest = self.text.split("\n", min(count, len(self.text)))
        rest = rest if len(above) == count else ""
        return Run(self.line, self.text[: len(self.text) - len(rest)]), Run(self.line + count, rest)

    def halves(self) -> tuple[Run, Run] | None:
        """Two runs of whole lines, unless it is one line."""
        middle = len(self.text) // 2
        cut = (self.text.rfind("\n", 0, middle) + 1) or (self.text.find("\n", middle, -1) + 1)
        if not cut:
            return None
        return Run(self.line, self.text[:cut]), Run(self.line + self.text.count("\n", 0, cut), self.text[cut:])


def count_of(character: str, text: str) -> int:
    """Several times faster than str.count, for an ASCII character."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord(character)))


def runs_of(text: TextIO) -> Iterator[Run]:
    line = 1
    while piece := text.read(_CHARACTERS):
        if len(piece) < _CHARACTERS:  # the last; a terminal would have to be told of the end again
            yield Run(line, piece.removesuffix("\n") + "\n")
            return
        piece += text.readline(_LONGEST_WHOLE_LINE)
        end = piece.rfind("\n") + 1
        whole, part = piece[:end], piece[end:]
        if len(part) < _LONGEST_WHOLE_LINE and part:  # the file ends without a line break
            whole, part = piece + "\n", ""
        if whole:
            yield Run(line, whole)
            line += count_of("\n", whole)
        while part:
            yield Run(line, part)
            if part.endswith("\n"):
                line += 1
                break
            part = text.readline(_LONGEST_WHOLE_LINE) or "\n"


def between_cells(first: Run, runs: Iterator[Run], separator: str | None) -> Iterator[str]:
    """The line that `first` begins, without its comment, in pieces that each end where a cell does."""
    held, characters, in_comment = "", 0, False
    for run in chain([first], runs):
        text = "" if in_comment else held + run.text.removesuffix("\n")
        content = without_comment(text)
        if content != text or (not run.is_cut and not in_comment):
            in_comment = True
            if content.strip() or run is not first:
                yield content
        elif not in_comment:
            end = _last_separator(text, separator)
            held = text[end + 1 :]
            if len(held) > _LONGEST_WHOLE_LINE:
                raise DataError(f"line {run.line}: '{excerpt(held, 40)}' is too long for a number")
            if end >= 0 and (separator or not text.isspace()):
                yield text[:end]
        if not run.is_cut:
            return
        characters = characters + len(run.text) if in_comment or text.isspace() else 0
        if characters > MOST_IDLE_CHARACTERS:
            raise DataError(f"line {run.line} goes on for over {MOST_IDLE_CHARACTERS:,} characters without a number")


def _last_separator(text: str, separator: str | None) -> int:
    end = text.rfind(separator) if separator else max(text.rfind(" "), text.rfind("\t"))
    within_quotes = end > 0 and text.count('"', 0, end) % 2
    return _last_separator(text[: text.rfind('"', 0, end)], separator) if within_quotes else end
