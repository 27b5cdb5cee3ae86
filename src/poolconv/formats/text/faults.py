"""Errors for lines that are no rows, each with the way out that fits it."""

from __future__ import annotations

from poolconv.errors import DataError, counted, excerpt
from poolconv.formats.text.cells import READABLE, Kind, Line, begins_like_number
from poolconv.formats.text.numerals import to_float

READ_AS_BLOCKS = "--read blocks makes each block of rows a frame"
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
    cell, kind = line.cells[faulty[0]], line.kinds[faulty[0]]
    if "," in line.text and all(to_float(part, decimal_comma=True) is not None for part in cell.split()):
        return DataError(
            f"line {line.number}: the commas in {quoted(line.text)} may separate cells or mark decimals",
            "if they are decimal commas, say so with --decimal-comma",
        )
    hints = ["write it as a plain number" if kind is Kind.UNREAD else "correct it"]
    if at_top:
        hints.append(f"if the line is a heading, leave it out with --skip-rows {line.number}")
    if faulty[-1] == len(faulty) - 1 < len(line.cells) - 1 and line.width == width:
        hints.append(f"if the rows begin with names, leave those out with --skip-cols {skipped + len(faulty)}")
    elif faulty[0] and line.has_word and not begins_like_number(cell):
        hints.append("only the first columns may hold text")
    if line.has_word and not faulty[0] and not set(line.text) & set(",;"):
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
