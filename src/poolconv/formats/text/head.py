"""Where a text grid's rows begin, and which of their columns are names."""

from __future__ import annotations

from typing import NoReturn

from poolconv.errors import DataError
from poolconv.formats.text import names
from poolconv.formats.text.cells import Kind, Line, is_stars
from poolconv.formats.text.dialect import Dialect
from poolconv.formats.text.faults import not_numbers, quoted
from poolconv.formats.text.names import RowNames
from poolconv.formats.text.sample import Sample
from poolconv.records import NamedTuple
from poolconv.settings import Settings

_NUMBERLIKE = {Kind.NUMBER, Kind.FORTRAN, Kind.UNREAD}


class Head(NamedTuple):
    first_line: int  # of the rows
    last_heading: int = 0  # the last line above them that is left out
    skipped: int = 0  # columns before the data
    row_names: RowNames | None = None  # what the skipped column is, unless the user asked to skip it
    named_columns: bytes = b""  # 1 for each column of data that the header has a name for
    notes: tuple[str, ...] = ()


def find_head(sample: Sample, dialect: Dialect, settings: Settings, is_own: bool) -> Head:
    """`is_own` says that poolconv wrote the file, which then has no header of numbers."""
    lines = _lines(sample, dialect, settings.skip_cols or 0)
    start, row_names = _first_numbers(lines, dialect, settings) or _refuse(lines, sample, settings.skip_cols or 0)
    skipped, width = settings.skip_cols or int(bool(row_names)), lines[start].after(bool(row_names)).width
    width += bool(row_names)
    top = _first_row(lines, start, width, names_in=int(bool(row_names)) if skipped else None)
    above, first = lines[:top], lines[top]
    header = above[-1] if above and len(above[-1].cells) == width else None
    notes = _check_titles(above, None if settings.read == "blocks" else width, dialect, row_names, skipped)
    if top < start and skipped and not (header and all(header.cells[1:])):
        notes.append(f"line {first.number} has a name and no numbers; it was read as a row of missing cells")
    elif skipped and header and not any(header.cells[1:]) and header.number + 1 == first.number:
        notes.append(f"line {header.number} has a name and no numbers; it was left out as a title")
    if dialect.separator and not (header or is_own or skipped or settings.skip_rows is not None):
        notes += _check_numbered_header(lines[top:], dialect)
    if above and dialect.separator == "\t" and len(above[-1].cells) > width and all(above[-1].cells):
        header = above[-1]  # which shows that the first row is short
    named = bytes(map(bool, header.cells[bool(row_names) :])) if header else b""
    last_heading = max(above[-1].number if above else 0, settings.skip_rows or 0)
    return Head(first.number, last_heading, skipped, row_names, named, tuple(notes))


def _lines(sample: Sample, dialect: Dialect, skip_cols: int) -> list[Line]:
    split = [(number, text, dialect.split(text)) for number, text in sample.lines]
    # Lines that were cut can only be compared by their beginnings.
    end = min((len(cells) for number, _, cells in split if number in sample.cut), default=None)
    lines = [Line.of(number, text, cells[skip_cols:end], not dialect.separator) for number, text, cells in split]
    if skip_cols and lines and not any(line.cells for line in lines):
        raise DataError(f"line {lines[-1].number}: --skip-cols {skip_cols} leaves no cells")
    return [line for line in lines if line.cells]


def _first_numbers(lines: list[Line], dialect: Dialect, settings: Settings) -> tuple[int, RowNames | None] | None:
    """The index of the first row with numbers in it, and what its first column is."""
    starless = [line for line in lines if not is_stars(line.text)]
    plain = [line for line in starless if line.is_numbers()]
    named = [line for line in starless if line.is_numbers(after=1)]
    if settings.skip_cols is None and (plain or named) and not (settings.shape and plain):
        width = len((plain[0] if plain else named[-1]).cells)
        wide = [
            line
            for line in named
            if width in (len(line.cells), line.width) or (not plain and sum(map(bool, line.cells)) > 2)
        ]
        has_titles = settings.read == "blocks" and any(line.kinds[0] is Kind.NUMBER for line in plain)
        start = top = lines.index(plain[0] if has_titles else min(plain[:1] + wide[:1]))
        if lines[start].cells[0].lower() not in names.CORNERS:
            top = _first_row(lines, start, width, names_in=1, only_below_header=lines[start].is_numbers())
        rows = [line for line in lines[start:] if line.is_numbers() or (line.is_numbers(after=1) and not has_titles)]
        rows = lines[top:start] + rows
        row_names, headers = names.find_row_names(lines[:top], rows, dialect.separator, settings.skip_rows is None)
        if row_names:
            return max(start, top + headers), row_names
    if plain:
        return lines.index(plain[0]), None
    return (len(lines) - 1, None) if lines and is_stars(lines[-1].text) and not named else None


def _refuse(lines: list[Line], sample: Sample, skipped: int) -> NoReturn:
    """Says why no rows were found."""
    numbered = [line for line in lines if _NUMBERLIKE & set(line.kinds) and not is_stars(line.text)]
    for line in numbered:
        if line.width == numbered[-1].width or not line.has_word:
            raise not_numbers(line, skipped, at_top=line is not numbered[-1], width=line.width)
    if sample.gave_up_at:
        raise DataError(
            f"there are no rows of numbers up to line {sample.gave_up_at}", "--skip-rows N leaves out a long heading"
        )
    raise DataError("there are no rows of numbers in it")


def _first_row(lines: list[Line], start: int, width: int, names_in: int | None, only_below_header: bool = False) -> int:
    """Lines just above `start` are rows too if they are as wide, and hold only stars, or a name and empty cells.
    `names_in` is how many of each line's cells are names, or None if the rows have no names."""
    headers = [line for line in lines[:start] if len(line.cells) >= width - 1 and all(line.cells[1:]) and line.has_word]
    while start and len((line := lines[start - 1]).cells) == width:
        if is_stars(line.text) or line.text == '""':
            is_row = all(line.cells) or width == 1
        elif names_in is None or any(line.cells[names_in:]):
            is_row = False
        else:  # spreadsheets pad a title with separators as well
            is_below_header = bool(headers) and len(headers[-1].cells) > 1
            adjoins = line.number + 1 == lines[start].number and not only_below_header
            is_row = is_below_header or (adjoins and names.are_alike(line.text, lines[start].text))
        if not is_row:
            break
        start -= 1
    return start


def _check_titles(
    above: list[Line], width: int | None, dialect: Dialect, row_names: RowNames | None, skipped: int
) -> list[str]:
    """Refuses the first line above the rows that may be one of them. Returns notes on the others."""
    notes, below_header = [], False
    for line in above:
        heads_index = row_names is names.INDEX and line is above[-1] and not below_header
        has_numbers = bool(_NUMBERLIKE & set(line.kinds))
        is_faulty_row = width in (line.width, len(line.cells)) and (
            (below_header and has_numbers) or (bool(row_names) and names.is_named_row(line))
        )
        if not heads_index and (is_faulty_row or not names.is_title(line, width)):
            if row_names and line.cells[1:] and not line.is_numbers(after=1):
                raise not_numbers(line.after(1), skipped, at_top=True, width=None)
            raise not_numbers(line, skipped - bool(row_names), at_top=True, width=width)
        if cell := names.numberlike_name(line, width):
            notes.append(names.left_out(f"line {line.number}", cell))
        if dialect.separator and line.width == width and all(kind is Kind.NAME for kind in line.kinds[1:]):
            below_header = line.width > 1
    return notes[:3]


def _check_numbered_header(rows: list[Line], dialect: Dialect) -> list[str]:
    if not names.may_be_numbered_header([row.cells for row in rows]):
        return []
    number = rows[0].number
    doubt = f"line {number}: {quoted(rows[0].text)} may be pandas' column numbers"
    if dialect.separator != ",":
        return [f"{doubt}; it was read as data (--skip-rows {number} leaves it out)"]
    raise DataError(f"{doubt}, or data", f"say which with --skip-rows {number} (a header) or --skip-rows 0 (data)")
