"""What lies between the rows of a text grid: blank lines, comments and titles, and lines of separators alone."""

from __future__ import annotations

from array import array

from poolconv.deferred import Array, np
from poolconv.records import NamedTuple


class Gaps(NamedTuple):
    """An entry for the first row, one for each row that does not directly follow another, and one for the end."""

    cells: Array  # how many came before it
    line: Array  # of the row
    blank: Array  # how many lines of each kind stand directly above it
    worded: Array
    bare: Array  # these count as blank too

    @property
    def are_wide(self) -> Array:
        """Two blank lines, or one with a comment or title."""
        return (self.blank > 1) | ((self.blank > 0) & (self.worded > 0))

    def sizes(self, splits: Array) -> Array:
        """The number of cells in each block, if the gaps that are flagged in `splits` divide them."""
        return np.diff([0, *self.cells[1:-1][splits[1:-1]], self.cells[-1]])

    def line_of(self, row: int, width: int) -> int:
        index = np.searchsorted(self.cells, row * width, "right") - 1
        return int(self.line[index] + row - self.cells[index] // width)


class GapCounter:
    """Any line that it is not told about is blank."""

    def __init__(self) -> None:
        self.entries = array("q")
        self.last_row = -1
        self.worded = self.bare = 0  # since the last row

    def follows_blank(self, line: int) -> bool:
        return line - self.last_row - 1 > self.worded

    def see_row(self, line: int, cells: int) -> None:
        if line != self.last_row + 1:
            self.entries.extend((cells, line, line - self.last_row - 1 - self.worded, self.worded, self.bare))
            self.worded = self.bare = 0
        self.last_row = line

    def see_lines(self, first_line: int, cells: int, counts: Array) -> None:
        """Rows and blank lines, by how many cells each has."""
        rows = np.flatnonzero(counts)
        if not len(rows):
            return
        self.see_row(first_line + int(rows[0]), cells)
        self.last_row = first_line + int(rows[-1])
        if len(rows) < len(counts):
            blank = np.diff(rows, prepend=rows[0]) - 1
            before = np.cumsum(counts)[rows] - counts[rows]
            entries = np.stack([cells + before, first_line + rows, blank, 0 * rows, 0 * rows], 1)
            self.entries.frombytes(entries[blank > 0].astype(np.int64).tobytes())

    def finish(self, cells: int) -> Gaps:
        self.entries.extend((cells, self.last_row + 1, self.bare, self.worded, self.bare))
        return Gaps(*np.frombuffer(self.entries, np.int64).reshape(-1, 5).T)
