"""The comments that poolconv writes into a text grid and reads back: the `# poolconv` line, and block headings."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from poolconv.deferred import Array
from poolconv.errors import DataError, counted
from poolconv.formats.arrays import from_array
from poolconv.formats.text.numerals import to_float
from poolconv.model.axes import Axis, crossed
from poolconv.model.grid import Grid
from poolconv.model.metadata import Stack
from poolconv.model.spec import LARGEST_WHITE, Look
from poolconv.records import NamedTuple
from poolconv.value_kinds import show_number

STORED_LOOKS: tuple[Look, ...] = ("signed", "off-scale")

_OWN_LINE = (
    r'(?m)^"?# poolconv(?: white=([^\s,;"]+))?( alpha)?(?: (signed|off-scale))?'
    r'((?: [tz]=\d{1,9}){2})?(?: matrix)?[ \t,;"]*$'
)
_HEADING = r'(?m)^"?# (?:frame (\d{1,9}) of (\d{1,9}), )?channel (\d{1,9}) of (\d{1,9})[ \t,;"]*$'


class Appearance(NamedTuple):
    """What makes numbers a picture, or frames a stack in both time and depth."""

    white: float | None = None
    alpha: bool = False
    look: Look = "plain"
    lengths: Mapping[str, object] = {}  # of t and z, the outer one first

    def grid(self, values: Array, layout: str | None) -> Grid:
        grid = from_array(values, layout, self.white, self.alpha, look=self.look)
        if not self.lengths:
            return grid
        axes = tuple(Axis(name, length) for name, length in self.lengths.items() if type(length) is int and length > 0)
        if {axis.name for axis in axes} != {"t", "z"} or math.prod(axis.length for axis in axes) != len(grid.frames):
            raise DataError(
                f"the lengths that it gives for t and z do not make its {counted(len(grid.frames), 'frame')}"
            )
        return grid._replace(
            named_axes=axes,
            meta=grid.meta._replace(stack=Stack("ome", rgb=self.white == 255 and grid.spec.colours == 3)),
        )


def own_line(grid: Grid) -> str:
    """Empty for plain data."""
    spec = grid.spec
    words = [f"white={show_number(spec.white)}"] if spec.white else []
    if spec.alpha:
        words.append("alpha")
    if words and spec.look in STORED_LOOKS:
        words.append(spec.look)
    words += [f"{name}={length}" for name, length in crossed(grid.axes).items()]
    return f"# poolconv {' '.join(words)}\n" if words else ""


MATRIX_LINE = "# poolconv matrix\n"


def heading(frame: int, frames: int, channel: int, channels: int) -> str:
    if frames > 1:
        return f"# frame {frame} of {frames}, channel {channel} of {channels}\n"
    return f"# channel {channel} of {channels}\n" if channels > 1 else ""


def is_own(start: str) -> bool:
    """Whether the start of a file shows that poolconv wrote it, so that its rows are those of a matrix."""
    return any(word in start and re.search(mark, start) for word, mark in (("# p", _OWN_LINE), ("channel", _HEADING)))


def read_appearance(above_rows: str) -> Appearance:
    found = re.search(_OWN_LINE, above_rows) if "# poolconv" in above_rows else None
    if not found:
        return Appearance()
    white = to_float(found[1]) if found[1] else None
    if found[1] and not (white and 0 < white < LARGEST_WHITE):
        raise DataError(f"white={found[1]} in its first comment must be a number above 0")
    look: Look = next((look for look in STORED_LOOKS if look == found[3]), "plain")
    return Appearance(white, bool(found[2]), look, {word[0]: int(word[2:]) for word in (found[4] or "").split()})


class Headings:
    """Follows the lines that split a grid into frames and channels, and checks that the blocks are all there."""

    def __init__(self) -> None:
        self.starts: list[tuple[int, int]] = []  # each block's line, and how many cells came before it
        self.totals = (1, 1)
        self.frame_start = 0

    def see_comment(self, comment: str, line: int, cells: int) -> None:
        found = re.match(_HEADING, comment) if "channel " in comment else None
        if not found:
            return
        frame, frames, channel, channels = (int(part or 1) for part in found.groups())
        if not self.starts:
            self.totals = frames, channels
            if cells:
                raise DataError(f"line {line}: there are numbers above this, the first block's heading")
        due_frame, due_channel = divmod(len(self.starts), max(self.totals[1], 1))
        if (
            (frame, channel, frames, channels) != (due_frame + 1, due_channel + 1, *self.totals)
            or frame > frames
            or channel > channels
        ):
            raise DataError(f"line {line}: '{found[0].strip()}' is out of order")
        self.starts.append((line, cells))
        self.frame_start = cells if channel == 1 else self.frame_start

    def counts(self, cells: int) -> tuple[int, int]:
        """Of frames and channels."""
        due = self.totals[0] * self.totals[1]
        if self.starts and len(self.starts) != due:
            raise DataError(f"it ends after {len(self.starts)} of its {due} blocks")
        ends = [start for _, start in self.starts[1:]] + [cells]
        for (line, start), end in zip(self.starts, ends, strict=False):
            if end - start != ends[0] or end == start:
                raise DataError(
                    f"line {line}: this block has {counted(end - start, 'cell')}, but the first has {ends[0]:,}"
                )
        return self.totals
