"""Where a result's cells lie on the input: the source of map positions, pixel sizes and receptive fields."""

from __future__ import annotations

from poolconv.records import NamedTuple


class Track(NamedTuple):
    """One axis of a result, measured in input cells."""

    edge: float = 0  # where the first cell begins
    step: float = 1  # from one cell to the next
    field: float = 1  # how many input cells one cell depends on

    def then(self, edge: float, step: float, field: float) -> Track:
        """Add a stage that is measured in this track's cells."""
        return Track(self.edge + edge * self.step, self.step * step, self.field + (field - 1) * self.step)


class Placement(NamedTuple):
    rows: Track = Track()
    cols: Track = Track()
    source_rows: int = 0
    located: bool = True  # false once cells are rearranged, so that `edge` means nothing
    sized: bool = True  # false once `step` means nothing either
    turned: bool = False  # rows run along the input's columns


class Geo(NamedTuple):
    """A position on a map: x = x0 + col * x_col + row * x_row, and y alike, from the top left corner."""

    x0: float
    x_col: float
    x_row: float
    y0: float
    y_col: float
    y_row: float

    def shifted(self, rows: float, cols: float) -> Geo:
        return self.moved(Track(rows), Track(cols))

    def moved(self, rows: Track, cols: Track) -> Geo:
        return Geo(
            self.x0 + cols.edge * self.x_col + rows.edge * self.x_row,
            self.x_col * cols.step,
            self.x_row * rows.step,
            self.y0 + cols.edge * self.y_col + rows.edge * self.y_row,
            self.y_col * cols.step,
            self.y_row * rows.step,
        )
