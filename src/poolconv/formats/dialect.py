"""Working out, once and from a text grid's head, what separates its cells and which lines and columns are names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from poolconv.errors import DataError, excerpt
from poolconv.formats.numerals import plain_floats, to_float
from poolconv.settings import Settings

_SAMPLE_ROWS = 40
_SAMPLE_CHARACTERS = 10_000
_NAME_HEADERS = ("", "rownames", "row.names", "unnamed: 0")
_DECORATED_NUMBER = r"[$€£(]?[-+]?[\d,]*\.?\d+ ?[%)€-]?"
_LABEL_HEADERS = ("name", "names", "id", "index", "label", "row", "sample")

# A spreadsheet's #N/A and #DIV/0! are cells, and a % sign after a number is no comment either.
_HASH = r"#(?!(?:N/A|NAME\?|[A-Z/0]{3,5}!)(?:[\s,;\"]|$))"
_COMMENT_LINE = rf'\s*"?(?:{_HASH}|[%!])'
_END_COMMENT = rf"(?i:(?<=[\d.])|(?<=nan)|(?<=inf)|(?<=na))[,;]?\s*((?<=\s)(?:{_HASH}|!|%\s*[^\W\d])|#(?=\s))"


class Dialect(NamedTuple):
    first_line: int  # where the numbers start
    separator: str | None  # None for any run of white space
    names: int  # columns of row names


class _Row(NamedTuple):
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


def detect(lines: Iterable[tuple[int, str]], settings: Settings) -> Dialect | None:
    """The dialect of these numbered lines, or None if they hold no row of numbers."""
    sample, numeric = _sample(lines)
    telling = numeric or [tail for _, line in sample[-3:] if (tail := _numeric_tail(line))]
    if not telling:
        return None
    separator = _separator(telling, settings.decimal_comma)
    rows = [_Row(number, line, [cell.strip() for cell in split_cells(line, separator)]) for number, line in sample]
    if settings.skip_cols:
        rows = [row._replace(cells=row.cells[settings.skip_cols :]) for row in rows]
    numeric_lines = set() if settings.skip_cols else set(numeric)
    plain = [row for row in rows if row.text in numeric_lines or _are_numbers(row.cells)]
    named = [row for row in rows if _is_name(row.cells[:1]) and _are_numbers(row.cells[1:])]
    if settings.skip_cols is not None:
        named = []
    if not plain and not named:
        last = next(row for row in reversed(rows) if _numeric_tail(row.text))
        if not last.cells:
            raise DataError(f"line {last.number}: --skip-cols {settings.skip_cols} leaves no cells")
        raise _stray_word(next(row for row in rows if len(row.cells) == len(last.cells) and _numeric_tail(row.text)))
    start, names = _locate(rows, plain, named, separator, settings)
    width = len(rows[start].cells)
    for row in rows[: max(start - names, 0)]:  # a row of names has been looked at already
        numbers = sum(bool(cell) and _is_number(cell) for cell in row.cells)
        if numbers < sum(map(bool, row.cells)) and len(row.cells) == width and 2 * numbers >= width:
            raise _stray_word(row)
    return Dialect(rows[start].number, separator, settings.skip_cols or names)


def no_rows(lines: Iterable[tuple[int, str]]) -> DataError:
    """Why text in which `detect` found nothing is not a grid."""
    for number, line in _sample(lines)[0][-1:]:
        tokens = re.findall(r'[^\s,;"]+', line)
        if any(map(_is_number, tokens)):
            word = next(token for token in reversed(tokens) if not _is_number(token))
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
            if _are_numbers(tokens):
                numeric.append(line)
                characters += len(line)
                if len(numeric) == _SAMPLE_ROWS or (len(numeric) > 2 and characters > _SAMPLE_CHARACTERS):
                    break
    return sample, numeric


def _is_number(cell: str) -> bool:
    return to_float(cell, decimal_comma=True) is not None


def _are_numbers(cells: list[str]) -> bool:
    return any(cells) and (plain_floats(cells) is not None or all(map(_is_number, cells)))


def _is_name(cells: list[str]) -> bool:
    """Text, and not a number with a sign such as % or $."""
    return bool(cells) and not _is_number(cells[0]) and not re.fullmatch(_DECORATED_NUMBER, cells[0][:64])


def _numeric_tail(line: str) -> str:
    """What follows a line's last word, if that has a number in it."""
    words = [found for found in re.finditer(r'[^\s,;"]+', line) if not _is_number(found[0])]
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


def _locate(
    rows: list[_Row], plain: list[_Row], named: list[_Row], separator: str | None, settings: Settings
) -> tuple[int, int]:
    """The index of the first row of data, and the number of columns of row names."""
    width = len((plain[0] if plain else named[-1]).cells)
    wide = [row for row in named if len(row.cells) == width or (not plain and sum(map(bool, row.cells)) > 2)]
    first = min(plain[:1] + wide[:1])
    start = rows.index(first)
    if settings.skip_cols is not None or (settings.shape and plain):
        return rows.index(plain[0]), 0
    if start and _heads_names(rows[:start], rows[start:], separator):
        return start, 1
    headed = start and len(rows[start - 1].cells) == width and all(rows[start - 1].cells[:-1])
    if (
        not headed
        and settings.skip_rows is None
        and start + 1 < len(rows)
        and _numbers_head_names(first, rows[start + 1 :], bool(plain))
    ):
        return start + 1, 1
    if plain:
        return rows.index(plain[0]), 0
    if len(named) == 1 and not headed:
        raise _stray_word(first)
    return start, 1


def _heads_names(above: list[_Row], data: list[_Row], separator: str | None) -> bool:
    """Whether the line above the data leaves room for a column of row names."""
    header = above[-1]
    width = len(data[0].cells) - all(not row.cells[-1] for row in data)
    cells = header.cells[: len(header.cells) - (not header.cells[-1])]
    if len(cells) == width:
        units = len(above) > 1 and len(above[-2].cells) == len(header.cells) and all(above[-2].cells[:width])
        return cells[0].lower() in _NAME_HEADERS and not units
    if len(cells) != width - 1 or header.number + 1 != data[0].number or not all(cells):
        return False
    # One name short: R's way to head row names, or a title that happens to have so many words.
    if all(row.text.lstrip().startswith('"') for row in data) and not data[0].text.rstrip().endswith('"'):
        return True
    quoted = header.text.lstrip().startswith('"') and header.text.count('"') == 2 * len(cells)
    if len(cells) > 1 and (quoted or (separator and not any(" " in cell for cell in cells))):
        return True
    if not _counts_up([row.cells[0] for row in data]):
        return False
    if header.text[:1].isspace() or all(re.fullmatch(r"[A-Za-z]|[A-Za-z_.]+\d+", cell) for cell in cells):
        return True
    if len(data) == 1:
        return False
    raise DataError(
        f"line {header.number}: '{excerpt(header.text.strip(), 40)}' may be a title, or names beside row numbers",
        "say which with --skip-cols 0 (a title) or --skip-cols 1 (the first column is row names)",
    )


def _numbers_head_names(first: _Row, rest: list[_Row], any_plain: bool) -> bool:
    """Whether a first row such as `,0,1` is column names, as pandas writes them, rather than data with a gap."""
    corner, column = first.cells[0].lower(), [row.cells[0] for row in rest]
    if corner:
        return corner in _NAME_HEADERS or (corner in _LABEL_HEADERS and not any_plain)
    if not all(column):
        return False
    names = [cell for cell in first.cells[1:] if cell]
    if first.text.startswith('""') or all(_is_name([cell]) for cell in column):
        return True
    if (_counts_up(names) and (names[0] == "0" or _counts_up(column))) or (len(column) > 2 and _counts_up(column)):
        return True
    if (
        any(not cell for row in (first, *rest) for cell in row.cells[1:-1])
        or len({bool(row.cells[-1]) for row in (first, *rest)}) > 1
    ):
        return False
    raise DataError(
        f"line {first.number}: its empty first cell may be a missing value, or may stand above row names",
        f"say which with --skip-cols 0 (a missing value) or --skip-rows {first.number} --skip-cols 1 (names)",
    )


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(first + index) for index in range(len(cells))] for first in (0, 1))


def _stray_word(row: _Row) -> DataError:
    return not_a_number(
        row.number, row.text, next((cell for cell in row.cells if not _is_number(cell)), row.text), True
    )
