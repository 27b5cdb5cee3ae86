"""One line of a text grid: its comment, its cells, and what kind they are."""

from __future__ import annotations

import re
from typing import NamedTuple

from poolconv.errors import DataError, excerpt
from poolconv.formats.text.numerals import plain_floats, to_float

_DECORATED_NUMBER = r"[$€£(]?[-+]?[\d,]*\.?\d+ ?[%)€-]?"

# A spreadsheet's #N/A and #DIV/0! are cells, and a % sign after a number is no comment either.
_HASH = r"#(?!(?:N/A|NAME\?|[A-Z/0]{3,5}!)(?:[\s,;\"]|$))"
_COMMENT_LINE = rf'\s*"?(?:{_HASH}|[%!])'
_END_COMMENT = rf"(?i:(?<=[\d.])|(?<=nan)|(?<=inf)|(?<=na))[,;]?\s*((?<=\s)(?:{_HASH}|!|%\s*[^\W\d])|#(?=\s))"


class Row(NamedTuple):
    number: int
    text: str
    cells: list[str]


def without_comment(line: str) -> str:
    if "#" not in line and "%" not in line and "!" not in line:
        return line
    if line.startswith("# ") or re.match(_COMMENT_LINE, line):
        return ""
    found = re.search(_END_COMMENT, line)
    return line[: found.start(1)].rstrip() if found else line


def split_cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        line = line.rstrip().rstrip(",;")  # as rows end in source code
    if '"' not in line:
        return line.split(separator)
    if separator is None:
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"(?!\S)|(\S+)', line)]
    import csv

    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return line.split(separator)


def not_a_number(number: int, line: str, cell: str, first: bool = False) -> DataError:
    cell = cell.strip()
    if "," in line and all(to_float(part, decimal_comma=True) is not None for part in cell.split()):
        return DataError(
            f"line {number}: the commas in '{excerpt(line.strip(), 40)}' may separate cells or mark decimals",
            "if they are decimal commas, say so with --decimal-comma",
        )
    hint = "correct it" + (", or leave a title out with --skip-rows N" if first else "")
    return DataError(f"line {number}: '{excerpt(cell, 40)}' is not a number", f"{hint}; --skip-cols N leaves out names")


def is_number(cell: str) -> bool:
    return to_float(cell, decimal_comma=True) is not None


def are_numbers(cells: list[str]) -> bool:
    return any(cells) and (plain_floats(cells) is not None or all(map(is_number, cells)))


def is_name(cells: list[str]) -> bool:
    """Text, and not a number with a sign such as % or $."""
    return bool(cells) and not is_number(cells[0]) and not re.fullmatch(_DECORATED_NUMBER, cells[0][:64])


def stray_word(row: Row) -> DataError:
    return not_a_number(row.number, row.text, next((cell for cell in row.cells if not is_number(cell)), row.text), True)
