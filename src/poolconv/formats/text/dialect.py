"""Working out, once and from a text grid's head, what separates its cells and which lines and columns are names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from poolconv.errors import DataError, excerpt
from poolconv.formats.text.lines import (
    Row,
    are_numbers,
    is_name,
    is_number,
    split_cells,
    stray_word,
    without_comment,
)
from poolconv.formats.text.row_names import locate_data
from poolconv.settings import Settings

_SAMPLE_ROWS = 40
_SAMPLE_CHARACTERS = 10_000


class Dialect(NamedTuple):
    first_line: int  # where the numbers start
    separator: str | None  # None for any run of white space
    names: int  # columns of row names


def detect(lines: Iterable[tuple[int, str]], settings: Settings) -> Dialect | None:
    """The dialect of these numbered lines, or None if they hold no row of numbers."""
    sample, numeric = _sample(lines)
    telling = numeric or [tail for _, line in sample[-3:] if (tail := _numeric_tail(line))]
    if not telling:
        return None
    separator = _separator(telling, settings.decimal_comma)
    rows = [Row(number, line, [cell.strip() for cell in split_cells(line, separator)]) for number, line in sample]
    if settings.skip_cols:
        rows = [row._replace(cells=row.cells[settings.skip_cols :]) for row in rows]
    numeric_lines = set() if settings.skip_cols else set(numeric)
    plain = [row for row in rows if row.text in numeric_lines or are_numbers(row.cells)]
    named = [row for row in rows if is_name(row.cells[:1]) and are_numbers(row.cells[1:])]
    if settings.skip_cols is not None:
        named = []
    if not plain and not named:
        last = next(row for row in reversed(rows) if _numeric_tail(row.text))
        if not last.cells:
            raise DataError(f"line {last.number}: --skip-cols {settings.skip_cols} leaves no cells")
        raise stray_word(next(row for row in rows if len(row.cells) == len(last.cells) and _numeric_tail(row.text)))
    start, names = locate_data(rows, plain, named, separator, settings)
    width = len(rows[start].cells)
    for row in rows[: max(start - names, 0)]:  # a row of names has been looked at already
        numbers = sum(bool(cell) and is_number(cell) for cell in row.cells)
        if numbers < sum(map(bool, row.cells)) and len(row.cells) == width and 2 * numbers >= width:
            raise stray_word(row)
    return Dialect(rows[start].number, separator, settings.skip_cols or names)


def no_rows(lines: Iterable[tuple[int, str]]) -> DataError:
    """Why text in which `detect` found nothing is not a grid."""
    for number, line in _sample(lines)[0][-1:]:
        tokens = re.findall(r'[^\s,;"]+', line)
        if any(map(is_number, tokens)):
            word = next(token for token in reversed(tokens) if not is_number(token))
            return DataError(
                f"line {number}: '{excerpt(word, 40)}' is not a number", "only a first column may hold text"
            )
    return DataError("there are no rows of numbers in it")


def _sample(lines: Iterable[tuple[int, str]]) -> tuple[list[tuple[int, str]], list[str]]:
    """The first lines with content, and those of them that are numbers alone, whatever separates them."""
    sample, numeric, characters = [], [], 0
    for number, line in lines:
        line = without_comment(line)
        if tokens := line.replace(",", " ").replace(";", " ").replace('"', " ").split():
            sample.append((number, line))
            if are_numbers(tokens):
                numeric.append(line)
                characters += len(line)
                if len(numeric) == _SAMPLE_ROWS or (len(numeric) > 2 and characters > _SAMPLE_CHARACTERS):
                    break
    return sample, numeric


def _numeric_tail(line: str) -> str:
    """What follows a line's last word, if that has a number in it."""
    words = [found for found in re.finditer(r'[^\s,;"]+', line) if not is_number(found[0])]
    tail = line[words[-1].end() :] if words else line
    return tail if tail.strip(' \t,;"') else ""


def _separator(lines: Sequence[str], decimal_comma: bool) -> str | None:
    if all(len(line.split()) > 1 and not set(line.rstrip()[:-1]) & set(",;") for line in lines):
        lines = [line.rstrip(",;") for line in lines]
    text = "\n".join(lines)
    if ";" in text:
        return ";"
    if "\t" in text and ",\t" not in text and "\t," not in text:
        return "\t" if _tabs_separate(lines) else None
    return "," if "," in text and (not decimal_comma or '",' in text or ',"' in text) else None


def _tabs_separate(lines: Sequence[str]) -> bool:
    """Tabs may instead indent or line up numbers, in which case two in a row make no empty cell."""
    table = [line.split("\t") for line in lines]
    if any(len(cell.split()) > 1 for row in table for cell in row):
        return False
    if len({len(line.split()) for line in lines}) > 1:
        return True
    even = len(set(map(len, table))) == 1
    return (
        even
        and (len(table[0]) > 1 or "," in "".join(lines))
        and all(any(map(str.strip, column)) for column in list(zip(*table, strict=True))[:-1])
    )
