"""The columns of a text grid: how many there are, and which of them ever hold anything."""

from __future__ import annotations

from poolconv.deferred import Array, np
from poolconv.errors import DataError
from poolconv.formats.text.faults import wrong_width


class Columns:
    """Sets of columns are integers with a byte for each, which makes a row's flags quick to merge."""

    def __init__(self, separator: str | None, named: bytes) -> None:
        self.separator = separator
        self.width = 0
        self.first_line = 0  # which set the width
        self.named = _as_set(named)
        self.ever_filled, self.always_filled = 0, -1
        self.realigned: tuple[int, int] | None = None  # the first such line, and the columns that it was spread over

    def check_width(self, width: int, line: int, cells_above: int) -> None:
        if not self.first_line:
            self.width, self.first_line = width, line
        if not width:
            raise DataError(f"line {line} has no cells after those that are left out")
        if width != self.width:
            raise wrong_width(line, width, self.first_line, self.width, cells_above // self.width)

    def see_row(self, filled: bytes) -> None:
        columns = _as_set(filled)
        self.ever_filled |= columns
        self.always_filled &= columns

    def see_rows(self, filled: Array | None) -> None:
        """With None, every cell is filled."""
        if filled is None:
            self.see_row(b"\1" * self.width)
        else:
            self.ever_filled |= _as_set(filled.reshape(-1, self.width).any(0).tobytes())
            self.always_filled &= _as_set(filled.reshape(-1, self.width).all(0).tobytes())

    def realign(self, cells: list[str], line: int) -> list[str] | None:
        """A row whose tabs only line its numbers up, spread over the columns that the rows above it use."""
        numbers = " ".join(cells).split()
        used = self._flags(self.ever_filled)
        if self.separator != "\t" or not cells or not self.first_line or self.has_empty_cells:
            return None
        if len(numbers) != used.sum() or len(numbers) < self.named.bit_count() or (cells[0] and not used[0]):
            return None
        if not used[:-1].all():
            self.realigned = self.realigned or (line, self.ever_filled)
        remaining = iter(numbers)
        return [next(remaining) if is_used else "" for is_used in used]

    def kept(self) -> Array:
        """Empty columns without a name are only tabs that line numbers up, or a separator that ends each row."""
        if self.realigned and self.realigned[1] != self.ever_filled:
            raise DataError(
                f"line {self.realigned[0]} has another number of tabs than line {self.first_line}",
                "where cells are empty, all rows must have the same number",
            )
        kept = self._flags(self.ever_filled | self.named).copy()
        if not self.separator or not kept.any():
            kept[:] = True
        elif self.separator != "\t":
            kept[:-1] = True
        return kept

    @property
    def has_empty_cells(self) -> bool:
        return bool(self.separator and (self.kept() & ~self._flags(self.always_filled)).any())

    def _flags(self, columns: int) -> Array:
        return np.frombuffer((columns & ((1 << 8 * self.width) - 1)).to_bytes(self.width, "little"), bool)


def _as_set(flags: bytes) -> int:
    return int.from_bytes(flags, "little")
