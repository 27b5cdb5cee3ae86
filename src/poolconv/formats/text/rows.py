"""Turning the lines of a text grid into numbers. Whatever disagrees with the dialect is an error with its line."""

from __future__ import annotations

import math
import re
import struct
from itertools import chain, starmap

from poolconv.deferred import Array, np
from poolconv.errors import DataError, counted, excerpt
from poolconv.formats.arrays import exact_numbers, rounds_as_float
from poolconv.formats.text.dialect import Dialect
from poolconv.formats.text.lines import not_a_number, split_cells, without_comment
from poolconv.formats.text.numerals import plain_floats, standard_spelling, to_float
from poolconv.model.spec import EXACT_FLOAT64, check_cells
from poolconv.settings import Settings

_WORTH_A_FAST_PARSER = 2000  # characters


class Numbers:
    """Gathers a grid's cells, a run of whole lines at a time, in one growing buffer."""

    def __init__(self, dialect: Dialect, settings: Settings) -> None:
        self.dialect, self.settings = dialect, settings
        self.buffer = bytearray()
        self.width = 0  # cells a row, not counting row names
        self.width_line = 0
        self.large: dict[int, int] = {}  # whole numbers that float64 rounds, by index
        self.marks: dict[str, int] = {}  # where a decimal point and a decimal comma were first seen
        self.comma_decimals = settings.decimal_comma or dialect.separator in (";", "\t")
        self.last_filled = False  # some row does not end in a separator
        self.inner_empty = False  # some row has numbers, and an empty cell before its last
        self.last_empty = False
        self.bare_rows: dict[int, int] = {}  # lines of separators alone, and how many rows came before each

    @property
    def count(self) -> int:
        return len(self.buffer) // 8

    @property
    def rows(self) -> int:
        return self.count // (self.width or 1)

    def add(self, text: str, first_line: int) -> None:
        if not (len(text) > _WORTH_A_FAST_PARSER and self._add_plain(text, first_line)):
            for number, line in enumerate(text.split("\n"), first_line):
                self._add_line(without_comment(line), number)
        if len(self.marks) > 1 and self.comma_decimals:
            raise DataError(
                f"line {self.marks[',']} has a comma in a number and line {self.marks['.']} a point",
                "one of them may mark thousands; save the file without thousands marks",
            )

    def _add_line(self, line: str, number: int) -> None:
        separator = self.dialect.separator
        if not line.strip(' \t,;"') and line != '""':  # which is how a lone empty cell is written
            if separator and separator in line:
                self.bare_rows[number] = self.rows
            return
        cells = split_cells(line, separator)
        if not cells:
            return
        cells = cells[self.dialect.names :]
        if separator:
            cells = list(map(str.strip, cells))
            if self.settings.shape and cells and not cells[-1]:
                cells.pop()
        if self.comma_decimals:
            joined = "\n".join(cells)
            self._see_marks(joined, number)
        values = plain_floats(joined.replace(",", ".").split("\n") if self.comma_decimals and cells else cells)
        if values is None:
            values = [self._value(cell, line, number) for cell in cells]
        self._see_width(len(cells), number)
        if cells:
            self.last_filled |= bool(cells[-1])
            self.last_empty |= not cells[-1]
            self.inner_empty |= not all(cells[:-1])
        if not sum(map(abs, values)) < EXACT_FLOAT64:
            self._keep_large(cells, values, number)
        self.buffer += struct.pack(f"{len(values)}d", *values)

    def _add_plain(self, text: str, first_line: int) -> bool:
        """Lines of nothing but numbers in their usual spelling are JSON but for the punctuation, and a JSON parser is
        several times faster than float(). Anything else is left to `_add_line`."""
        import orjson

        separator, lines = self.dialect.separator, text.removesuffix("\n")
        if any(char in lines for char in '[]"{ul') or not lines.isascii():  # u and l: null, true and false
            return False
        if self.dialect.names:
            if any(char in text for char in "#%!") or self.dialect.names > 1:
                return False
            lines = "\n".join([(line.split(separator, 1)[1:] or ["#"])[-1] for line in lines.split("\n")])
        trailing = bool(separator and lines.endswith(separator))
        if separator and trailing:
            if self.settings.shape or lines.count(separator + "\n") != lines.count("\n"):
                return False
            lines = lines.replace(separator + "\n", "\n")[:-1]
        marks = [mark for mark in ",." if mark in lines and mark != separator]
        if "," in marks and (not self.comma_decimals or "." in marks):
            return False
        lines = lines.replace(",", ".") if "," in marks else lines
        if separator is None and ("\t" in lines or "  " in lines[:200] or lines[:1] == " " or lines[-1:] == " "):
            lines = "\n".join([",".join(line.split()) for line in lines.split("\n")])
        else:
            lines = lines.replace(separator or " ", ",")
        if gaps := "a" in lines or "A" in lines:
            lines = lines.replace("nan", "null").replace("NaN", "null").replace("NA", "null")
        try:
            rows = orjson.loads("[[" + lines.replace("D", "e").replace("\n", "],[") + "]]")
        except orjson.JSONDecodeError:
            return False
        widths = set(map(len, rows))
        if 0 in widths or (not self.settings.shape and widths != {(self.width or len(rows[0]) + trailing) - trailing}):
            return False
        if gaps or len(widths) > 1:
            values = np.array(list(chain.from_iterable(rows)), float)
        else:
            values = np.frombuffer(b"".join(starmap(struct.Struct(f"{len(rows[0])}d").pack, rows)))
        if (np.abs(values) >= EXACT_FLOAT64).any() and re.search(r"(?<![\d.])\d{16}", lines):
            return False
        if trailing:
            values = np.pad(values.reshape(len(rows), -1), ((0, 0), (0, 1)), constant_values=np.nan)
        for mark in marks:
            self.marks.setdefault(mark, first_line + text.count("\n", 0, text.find(mark)))
        self._see_width(len(rows[0]) + trailing, first_line)
        self.last_filled |= not trailing
        self.last_empty |= trailing
        self.buffer += values.data
        return True

    def _value(self, cell: str, line: str, number: int) -> float:
        value = to_float(cell, self.comma_decimals)
        if value is None:
            raise not_a_number(number, line, cell, first=not self.count)
        return value

    def _see_marks(self, numbers: str, line: int) -> None:
        for mark in ",.":
            if mark in numbers:
                self.marks.setdefault(mark, line)

    def _see_width(self, width: int, line: int) -> None:
        if not self.width_line:
            self.width, self.width_line = width, line
        elif width != self.width and not self.settings.shape:
            raise DataError(
                f"line {line} has {counted(width, 'cell')}, but line {self.width_line} has {self.width:,}",
                "rows must be of one length; --shape RxC reads rows that wrap, and --skip-rows N leaves out a heading",
            )

    def _keep_large(self, cells: list[str], values: list[float], number: int) -> None:
        for index, value in enumerate(values):
            if abs(value) >= EXACT_FLOAT64:
                cell = standard_spelling(cells[index])
                if math.isinf(value) and "inf" not in cell.lower():
                    raise DataError(f"line {number}: '{excerpt(cell, 40)}' is too large for float64")
                if cell.lstrip("+-").isdigit() and rounds_as_float(int(cell)):
                    self.large[self.count + index] = int(cell)

    def check_size(self, since: int) -> None:
        """`since` is where the present frame began."""
        check_cells(self.count - since, self.settings.max_cells, "so far, it")

    def table(self, several_blocks: bool) -> tuple[Array, list[str]]:
        """All rows, and what had to be assumed about them."""
        values = np.frombuffer(self.buffer)
        if self.settings.shape:
            return exact_numbers(values, self.large), []
        values = values.reshape(-1, self.width)
        if not self.last_filled and self.width > 1:
            values[:, -1] = 0  # a trailing separator, not a column
        values = exact_numbers(values, self.large)
        values = values if self.last_filled or self.width == 1 else values[:, :-1]
        # A line of bare separators is a row of missing cells where the file writes those as empty, and else blank.
        if self.bare_rows and not several_blocks and (self.inner_empty or (self.last_empty and self.last_filled)):
            values = np.insert(values, list(self.bare_rows.values()), np.nan, axis=0)
            return values, [
                f"line {next(iter(self.bare_rows))} has only separators; it was read as a row of missing cells"
            ]
        inner = [line for line, before in self.bare_rows.items() if 0 < before < len(values)]
        return values, [
            f"line {line} has only separators; it was read as blank (nan marks missing cells)" for line in inner[:1]
        ]
