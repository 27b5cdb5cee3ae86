"""What may be left out of a text grid: titles, column names and row names. What could be data as well is refused."""

from __future__ import annotations

import re
from collections import Counter

from poolconv.errors import DataError
from poolconv.formats.text.cells import (
    DATE_OR_TIME,
    Kind,
    Line,
    are_bins,
    first_like_a_number,
    is_range,
    is_stars,
    kind_of,
)
from poolconv.formats.text.faults import quoted
from poolconv.records import NamedTuple

_INDEX_HEADERS = ("", "rownames", "row.names", "unnamed: 0")
_LABEL_HEADERS = ("name", "names", "id", "index", "label", "row", "sample")
CORNERS = _INDEX_HEADERS + _LABEL_HEADERS


class RowNames(NamedTuple):
    """A first column that is left out, and what it may hold besides names."""

    allowed: frozenset[Kind]

    def admits(self, cell: str) -> bool:
        return kind_of(cell, may_touch=True) in self.allowed or is_range(cell)

    def admits_all(self, cells: list[str]) -> bool:
        if self is INDEX:
            return True
        # Most names show what they are by their first letter, or are dates.
        doubtful = re.findall(rf"(?m)\n(?![A-HJ-MO-Za-hj-mo-su-z]|(?:{DATE_OR_TIME})$)(.+)", "\n" + "\n".join(cells))
        return all(map(self.admits, doubtful))


WORDS = RowNames(frozenset((Kind.NAME, Kind.MISSING)))
LABELS = RowNames(WORDS.allowed | {Kind.UNREAD, Kind.FORTRAN})  # under a header cell with text in it
INDEX = RowNames(frozenset(Kind))  # the header itself says that the column is no data


def is_title(line: Line, width: int | None) -> bool:
    """The one rule for a line that may be left out. `width` is the rows'; with None, one word makes a title."""
    if is_stars(line.text):
        return line.width != width
    worded = line.has_word
    numbers = sum(
        kind is not Kind.NAME and bool(cell.strip("*")) and not (worded and is_range(cell))
        for cell, kind in zip(line.cells, line.kinds, strict=True)
    )
    if not worded:
        return not numbers
    return width not in (line.width, len(line.cells)) or 2 * numbers < width


def is_named_row(line: Line) -> bool:
    """Whether what follows its name is numbers of any notation, and not a header's ranges."""
    rest = [cell for cell, kind in zip(line.cells[1:], line.kinds[1:], strict=True) if cell and kind is not Kind.NAME]
    has_ranges = 2 * sum(map(is_range, rest)) >= len(rest) and Kind.FORTRAN not in line.kinds
    return bool(rest) and Kind.NAME not in line.kinds[1:] and not has_ranges


def are_alike(line: str, other: str) -> bool:
    """Whether two lines begin with names of one pattern of capitals, letters, digits and punctuation."""

    def pattern(text: str) -> str:
        name = re.split(r"[,;\t]", text, maxsplit=1)[0].strip(' "')
        return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", lambda word: "A" if word[0][0].isupper() else "a", name))

    return pattern(line) == pattern(other)


def left_out(what: str, text: str) -> str:
    return f"{what} was left out as names, though {quoted(text)} begins like a number"


def numberlike_name(line: Line, width: int | None) -> str | None:
    """The cell that calls for a note when its line is left out: the first, or any if the line is much like a row."""
    is_like_a_row = line.width == width or 2 * line.kinds.count(Kind.NUMBER) > len(line.cells)
    cells = line.cells if is_like_a_row else line.cells[:1]
    return first_like_a_number(cells)


def find_row_names(
    above: list[Line], rows: list[Line], separator: str | None, may_be_header: bool
) -> tuple[RowNames | None, int]:
    """What the first column of `rows` is, and how many of those rows turn out to be a header of numbers."""
    first = rows[0]
    header = above[-1].cells if above else []
    headed = len(header) == len(first.cells) and all(header[:-1]) and (len(header) == 1 or any(header[1:]))
    may_be_header = may_be_header and not headed
    if may_be_header and first.cells[0].lower() in _LABEL_HEADERS and _is_header_of_numbers(first, rows[1:]):
        return INDEX, 1
    if above and _heads_an_index(above, rows, separator):
        return INDEX, 0
    if may_be_header and _is_header_of_numbers(first, rows[1:]):
        return INDEX, 1
    counts = Counter(row.kinds[0] for row in rows)
    fortran = [row.cells[0] for row in rows if row.kinds[0] is Kind.FORTRAN]
    bins = len(fortran) if are_bins(fortran) else 0
    if counts[Kind.NUMBER]:  # among many names, it is the number that is at fault
        return WORDS if counts[Kind.NAME] >= 2 * counts[Kind.NUMBER] else None, 0
    if headed and above[-1].kinds[0] is Kind.NAME:
        return LABELS if 2 * (counts[Kind.NAME] + counts[Kind.UNREAD] + bins) >= len(rows) else None, 0
    if len(rows) == 1:  # alone, "x 1 2" may be a slip, and "Run 7" is a title wherever it stands
        return WORDS if above and counts[Kind.NAME] and (separator or len(first.cells) > 2) else None, 0
    return WORDS if counts[Kind.NAME] and counts[Kind.NAME] + bins > max(counts[Kind.MISSING], 1) else None, 0


def _heads_an_index(above: list[Line], rows: list[Line], separator: str | None) -> bool:
    """Whether the line above the rows leaves room for a column of row names."""
    header = above[-1]
    are_names = all(row.kinds[0] is Kind.NAME for row in rows) or counts_up([row.cells[0] for row in rows])
    if not (are_names or header.text.lstrip().startswith('"') or is_title(header, None)):
        return False  # it may be a row in a notation that is not read
    width = rows[0].width - all(not row.cells[-1] for row in rows)
    cells = header.cells[: len(header.cells) - (not header.cells[-1])]
    if len(cells) == width or len(header.cells) == len(rows[0].cells) == width + 1:
        units = len(above) > 1 and len(above[-2].cells) == len(header.cells) and all(above[-2].cells[:width])
        return header.cells[0].lower() in _INDEX_HEADERS and not units
    if len(cells) != width - 1 or header.number + 1 != rows[0].number or not all(cells):
        return False
    if separator == "\t" and all(sum(map(bool, row.cells)) == len(cells) for row in rows):
        return False  # the extra tab only lines the numbers up
    # One name short: R's way to head row names, or a title that happens to have so many words.
    if all(row.text.lstrip().startswith('"') for row in rows) and not rows[0].text.rstrip().endswith('"'):
        return True
    all_quoted = header.text.lstrip().startswith('"') and header.text.count('"') == 2 * len(cells)
    are_unique = len({row.cells[0] for row in rows} - {""}) == len(rows)  # as R's row names must be
    if len(cells) > 1 and (all_quoted or (separator and are_unique and not any(" " in cell for cell in cells))):
        return True
    if not counts_up([row.cells[0] for row in rows]) or Kind.NUMBER in header.kinds:
        return False
    is_indented = header.text[:1].isspace() and not rows[0].text[:1].isspace()  # as pandas prints it
    if is_indented or all(re.fullmatch(r"[A-Za-z]|[A-Za-z_.]+\d+", cell) for cell in cells):
        return True
    if len(rows) == 1:
        return False
    raise DataError(
        f"line {header.number}: {quoted(header.text)} may be a title, or names beside row numbers",
        "say which with --skip-cols 0 (a title) or --skip-cols 1 (the first column is row names)",
    )


def _is_header_of_numbers(first: Line, rest: list[Line]) -> bool:
    """Whether a first row such as `,0,1` is column names, as pandas writes them, rather than data with a gap."""
    corner, column = first.cells[0].lower(), [row.cells[0] for row in rest]
    if not rest or not first.cells[1:]:
        return False
    kinds = {row.kinds[0] for row in rest}
    has_names = Kind.NAME in kinds and Kind.NUMBER not in kinds
    if corner:
        return corner in _INDEX_HEADERS or (corner in _LABEL_HEADERS and has_names)
    if not all(column):
        return False
    names = [cell for cell in first.cells[1:] if cell]
    if first.text.startswith('""') or has_names:
        return True
    if (counts_up(names) and (names[0] == "0" or counts_up(column))) or (len(column) > 2 and counts_up(column)):
        return True
    rows = (first, *rest)
    if not all(all(row.cells[1:-1]) for row in rows) or len({bool(row.cells[-1]) for row in rows}) > 1:
        return False
    raise DataError(
        f"line {first.number}: its empty first cell may be a missing value, or may stand above row names",
        f"say which with --skip-cols 0 (a missing value) or --skip-rows {first.number} --skip-cols 1 (names)",
    )


def may_be_numbered_header(rows: list[list[str]]) -> bool:
    """Whether the first row may be the 0,1,2 that pandas puts above unnamed columns of floats."""
    first, *rest = rows
    if len(first) < 3 or first[0] != "0" or not counts_up(first):
        return False
    cells = [cell for row in rest for cell in row]
    return any("." in cell for cell in cells) and not any(cell.lstrip("+-").isdigit() for cell in cells)


def counts_up(cells: list[str]) -> bool:
    return any(all(cell == str(number) for number, cell in enumerate(cells, first)) for first in (0, 1))
