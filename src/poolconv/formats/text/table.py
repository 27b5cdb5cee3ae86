"""The rows of a text grid, before it is decided what they stand for."""

from __future__ import annotations

from poolconv.deferred import Array, np
from poolconv.formats.arrays import exact_numbers
from poolconv.formats.text.gaps import Gaps
from poolconv.records import NamedTuple


class Table(NamedTuple):
    floats: Array  # a row for each row of the file; under --shape, a single column
    large: dict[int, int]  # the whole numbers that `floats` rounds, by flat index
    gaps: Gaps
    blocks: tuple[int, int]  # frames and channels, as its headings give them
    notes: list[str]

    @property
    def width(self) -> int:
        return int(self.floats.shape[1])

    def exact(self) -> Array:
        return exact_numbers(self.floats, self.large)

    def line_of(self, row: int) -> int:
        return self.gaps.line_of(row, self.width)

    def with_columns(self, kept: Array) -> Table:
        if kept.all():
            return self
        width, rank = int(kept.sum()), np.cumsum(kept) - 1
        places = ((*divmod(index, self.width), whole) for index, whole in self.large.items())
        return self._replace(
            floats=self.floats[:, :width] if kept[:width].all() else self.floats[:, kept],
            large={row * width + int(rank[col]): whole for row, col, whole in places if kept[col]},
            gaps=self.gaps._replace(cells=self.gaps.cells // self.width * width),
        )

    def with_bare_rows(self) -> Table:
        """With a row of missing cells for each line of separators alone."""
        gaps = self.gaps
        return self._replace(
            floats=np.insert(self.floats, np.repeat(gaps.cells // self.width, gaps.bare), np.nan, axis=0),
            gaps=gaps._replace(cells=gaps.cells + np.cumsum(gaps.bare) * self.width, blank=gaps.blank - gaps.bare),
        )
