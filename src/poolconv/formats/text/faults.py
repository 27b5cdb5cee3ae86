"""Errors for lines that are no rows, each with the way out that fits it."""

from __future__ import annotations

import re

from poolconv.errors import DataError, counted, excerpt
from poolconv.formats.text.cells import READABLE, Kind, Line, begins_like_number
from poolconv.formats.text.numerals import to_float

READ_AS_BLOCKS = "--read blocks makes each block of rows a frame"
_THOUSANDS = r"-?[1-9]\d{0,2}([,.'\xa0\u202f])\d{3}(?:\1\d{3})*(?:[.,]\d+)?"
_LONGEST_HEADING = 5  # lines of numbers, such as a size and an origin


def quoted(text: str) -> str:
    return f"'{excerpt(text.strip(), 40)}'"


def not_numbers(line: Line, skipped: int, at_top: bool, width: int | None) -> DataError:
    """`line` holds the cells after the `skipped` columns. `at_top` says that no row stands above it, and `width`
    is that of the rows."""
    # Where every kind is readable, the fault is a comma that is not known to be a decimal one.
    faulty = [index for index, kind in enumerate(line.kinds) if kind not in READABLE]
    faulty = faulty or [index for index, cell in enumerate(line.cells) if "," in cell]
    if not faulty:
        return DataError(f"line {line.number}: {quoted(line.text)} is not a row of numbers")
    # Names before the numbers may be meant as such, so a fault after them is the one to report.
    leading = sum(place == index for place, index in enumerate(faulty))
    culprit = (
        faulty[leading] if leading < len(faulty) and line.kinds[0] is Kind.NAME and line.width == width else faulty[0]
    )
    cell, kind = line.cells[culprit], line.kinds[culprit]
    if re.fullmatch(_THOUSANDS, cell):
        return DataError(
            f"line {line.number}: {quoted(cell)} may have marks between its thousands",
            "save the file without them" + ("; for decimal commas, say --decimal-comma" if "," in cell else ""),
        )
    has_spare_commas = "," in line.text and ";" not in line.text.rstrip().rstrip(";")
    if has_spare_commas and all(to_float(part, decimal_comma=True) is not None for part in cell.split()):
        return DataError(
            f"line {line.number}: the commas in {quoted(line.text)} may separate cells or mark decimals",
            "if they are decimal commas, say so with --decimal-comma",
        )
    hints = ["write it as a plain number" if kind is Kind.UNREAD else "correct it"]
    if at_top:
        hints.append(f"if the line is a heading, leave it out with --skip-rows {line.number}")
    if len(faulty) == leading < len(line.cells) and line.width == width:
        hints.append(f"if the rows begin with names, leave those out with --skip-cols {skipped + len(faulty)}")
    elif culprit and line.has_word and not begins_like_number(cell):
        hints.append("only the first columns may hold text")
    if line.has_word and not culprit and not set(line.text) & set(",;"):
        hints.append(f"if it is the title of a block, {READ_AS_BLOCKS}")
    problem = "is not a number in a notation that poolconv reads" if kind is Kind.UNREAD else "is not a number"
    return DataError(f"line {line.number}: {quoted(cell)} {problem}", "; ".join(hints))


def title_among_rows(line: Line) -> DataError:
    return DataError(
        f"line {line.number}: {quoted(line.text)} is a title, but there are rows above it",
        f"{READ_AS_BLOCKS}; --read matrix joins them, and --read xyz takes them for x y z points",
    )


def wrong_width(number: int, width: int, first_number: int, first_width: int, rows_above: int) -> DataError:
    if width < first_width:
        hint = "rows must be of one length; --shape RxC reads rows that wrap, and --skip-rows N leaves out a heading"
    elif rows_above <= _LONGEST_HEADING:
        hint = f"rows must be of one length; if a heading stands above, leave it out with --skip-rows {number - 1}"
    else:
        hint = "rows must be of one length; nan marks a missing cell"
    return DataError(f"line {number} has {counted(width, 'cell')}, but line {first_number} has {first_width:,}", hint)
