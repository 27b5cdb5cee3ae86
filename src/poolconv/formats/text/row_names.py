"""Where a text grid's data starts, and whether its first column is row names. What could be either is refused."""

from __future__ import annotations

import re

from poolconv.errors import DataError, excerpt
from poolconv.formats.text.lines import (
    Row,
    is_name,
    stray_word,
)
from poolconv.settings import Settings

_NAME_HEADERS = ("", "rownames", "row.names", "unnamed: 0")
_LABEL_HEADERS = ("name", "names", "id", "index", "label", "row", "sample")


def locate_data(
    rows: list[Row], plain: list[Row], named: list[Row], separator: str | None, settings: Settings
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
        raise stray_word(first)
    return start, 1


def _heads_names(above: list[Row], data: list[Row], separator: str | None) -> bool:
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


def _numbers_head_names(first: Row, rest: list[Row], any_plain: bool) -> bool:
    """Whether a first row such as `,0,1` is column names, as pandas writes them, rather than data with a gap."""
    corner, column = first.cells[0].lower(), [row.cells[0] for row in rest]
    if corner:
        return corner in _NAME_HEADERS or (corner in _LABEL_HEADERS and not any_plain)
    if not all(column):
        return False
    names = [cell for cell in first.cells[1:] if cell]
    if first.text.startswith('""') or all(is_name([cell]) for cell in column):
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
