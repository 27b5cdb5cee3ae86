"""Cells as numbers, gathered in one growing buffer."""

from __future__ import annotations

import math
import struct

from poolconv.deferred import Array, np
from poolconv.errors import DataError, counted
from poolconv.formats.arrays import exact_numbers, rounds_as_float
from poolconv.formats.text import quick
from poolconv.formats.text.cells import fields_of, is_lost_value
from poolconv.formats.text.faults import quoted
from poolconv.formats.text.numerals import plain_floats
from poolconv.model.spec import EXACT_FLOAT64, check_cells
from poolconv.records import NamedTuple
from poolconv.runtime.memory import Growing

WORTH_A_QUICK_PARSER = 2000  # characters


class Row(NamedTuple):
    """Cells that were read, and are not yet added."""

    cells: list[str]  # as they stood in the file
    spellings: list[str]  # one for each value
    values: list[float]
    repeats: list[int] | None = None

    @property
    def width(self) -> int:
        return sum(self.repeats) if self.repeats else len(self.values)

    @property
    def filled(self) -> bytes:
        """1 for each cell that is not empty."""
        flags = bytes(map(bool, self.spellings))
        return np.repeat(np.frombuffer(flags, bool), self.repeats).tobytes() if self.repeats else flags


class Numbers:
    def __init__(self, separator: str | None, decimal_comma: bool, max_cells: int) -> None:
        self.separator, self.max_cells = separator, max_cells
        self.decimal_comma = decimal_comma or separator in (";", "\t")
        self.buffer = Growing()
        self.frame_start = 0  # the limit on cells holds for each frame
        self.large: dict[int, int] = {}  # whole numbers that float64 rounds, by index
        self.marks: dict[str, int] = {}  # the lines on which a decimal point and a decimal comma were first seen
        self.lost = 0  # cells such as ***** or #DIV/0!
        self.first_lost = ""

    @property
    def count(self) -> int:
        return self.buffer.size // 8

    def read(self, cells: list[str]) -> Row | None:
        """None if some cell is no number."""
        spellings = "\n".join(cells).replace(",", ".").split("\n") if self.decimal_comma and cells else cells
        if (values := plain_floats(spellings)) is not None:
            return Row(cells, spellings, values)
        numbers, repeats = [], []
        for cell in spellings:
            if not (fields := fields_of(cell, may_touch=not self.separator)):
                return None
            numbers += fields.numbers
            repeats += [fields.times] * len(fields.numbers)
        return Row(cells, numbers, plain_floats(numbers) or [], repeats if max(repeats) > 1 else None)

    def add(self, row: Row, line: int) -> None:
        self._check_room(row.width)
        if row.spellings is not row.cells:
            self._see_spelling(row.cells, line)
        if not sum(map(abs, row.values)) < EXACT_FLOAT64:
            self._keep_large(row, line)
        packed = struct.pack(f"{len(row.values)}d", *row.values)
        self.buffer.add(np.repeat(np.frombuffer(packed), row.repeats).data if row.repeats else packed)

    def read_quickly(self, text: str) -> quick.Parsed | None:
        if self.decimal_comma and self.separator != ",":
            if len({*self.marks, *(mark for mark in ",." if mark in text)}) > 1:
                return None
            text = text.replace(",", ".")
        return quick.parse(text, self.separator)

    def add_parsed(self, parsed: quick.Parsed, text: str, first_line: int) -> None:
        self._check_room(len(parsed.values))
        for mark in ",." if self.decimal_comma else ():
            if mark in text and mark != self.separator and mark not in self.marks:
                self._see_mark(mark, first_line + text.count("\n", 0, text.find(mark)))
        self.buffer.add(parsed.values.data)

    def _check_room(self, more: int) -> None:
        check_cells(self.count - self.frame_start + more, self.max_cells, "so far, it")

    def _see_spelling(self, cells: list[str], line: int) -> None:
        text = "".join(cells)
        for mark in ",." if self.decimal_comma else ():
            if mark in text:
                self._see_mark(mark, line)
        if ("*" in text or "#" in text) and (lost := list(filter(is_lost_value, cells))):
            self.first_lost = self.first_lost or f"{quoted(lost[0])} on line {line}"
            self.lost += len(lost)

    def _see_mark(self, mark: str, line: int) -> None:
        self.marks.setdefault(mark, line)
        if len(self.marks) > 1:
            raise DataError(
                f"line {self.marks[',']} has a comma in a number and line {self.marks['.']} a point",
                "one of them may mark thousands; save the file without thousands marks",
            )

    def _keep_large(self, row: Row, line: int) -> None:
        index = self.count
        for cell, value, times in zip(row.spellings, row.values, row.repeats or [1] * len(row.values), strict=True):
            if abs(value) >= EXACT_FLOAT64:
                if math.isinf(value) and "inf" not in cell.lower():
                    raise DataError(f"line {line}: {quoted(cell)} is too large for float64")
                digits = cell.lstrip("+-").lstrip("0")
                if digits.isdigit() and rounds_as_float(int(digits)):
                    whole = int(digits) if value > 0 else -int(digits)
                    self.large.update(dict.fromkeys(range(index, index + times), whole))
            index += times

    def exact(self) -> Array:
        return exact_numbers(self.buffer.floats(), self.large)

    @property
    def notes(self) -> list[str]:
        if not self.lost:
            return []
        others = f", as with {counted(self.lost - 1, 'other cell')}" if self.lost > 1 else ""
        return [f"{self.first_lost} stands for a lost value; it was read as missing{others}"]
