"""What a line of a text grid is made of: a comment, cells, and what kind each cell is."""

from __future__ import annotations

import math
import re
from enum import IntEnum, auto

from poolconv.formats.text.numerals import plain_floats, standard_spelling
from poolconv.records import NamedTuple

# A spreadsheet's #N/A, #DIV/0! and ##### are cells, and a % sign after a number is no comment either.
_SHEET_ERROR = r"#(?:NAME\?|[A-Z/0]{3,5}!)"
_HASH = rf'(?!(?:#N/A|{_SHEET_ERROR})(?:[\s,;"]|$)|#{{3,}}[,;\t][-\d#])#'
_COMMENT_LINE = rf'\s*"?(?:{_HASH}|[%!])'
_AFTER_A_CELL = r"(?i:(?<=[\d.*])|(?<=nan|inf)|(?<=na|\d\")|(?<=\(ind\)))"
_END_COMMENT = rf"{_AFTER_A_CELL}[,;]?\s*((?<=\s)(?:{_HASH}|!|%\s*[^\W\d])|#(?=\s))"

_LOST_VALUE = rf"\*+|#{{3,}}|{_SHEET_ERROR}"
_NUMBER_START = r"(?:np\.\w+(?=\()|tensor(?=\())?[-+\N{MINUS SIGN}<>=≤≥~≈±$€£(\[{'\" ]{0,4}[.,]?\d"
# The only letters in a number are those of an exponent, a base, or a complex or C literal.
_NOTATION = (
    r"(?i)[-+]?0(?:x[\da-f.p+-]+|[bo]\d+)|(?:np\.\w+|tensor)\(.*"
    r"|(?:[\W\d_]|[edq](?=[-+]?\d)|x(?=10\^))+(?:[ij]\)?|_[dsw]p)?|[-+]?\d*\.[\de+-]*f"
)
_DAY = r"\d{4}[-/]\d\d(?:[-/]\d\d)?|(?:\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.](?:\d\d)?\d)\d?|[01]\d/(?:19|20)\d\d"
_TIME = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[-+]\d\d:?\d\d)?"
DATE_OR_TIME = rf"(?:{_DAY})(?:[ T_]{_TIME})?|{_TIME}"
_RANGE = r"(-?\d+(?:\.\d+)?)(?:[-\N{EN DASH}](-?\d+(?:\.\d+)?)|\+)"
_R_INDEX = r"\[\d*,\d*\]"


class Kind(IntEnum):
    MISSING = auto()  # empty, or a word such as NA
    NUMBER = auto()  # a plain one, or the stars or spreadsheet error that stand in its place
    FORTRAN = auto()  # 0.12-101, 3*0.5 or -101.000-102.000
    UNREAD = auto()  # a number in a notation that is not read, such as 1/9, 0x10 or <0.1
    NAME = auto()  # a word, a date, a time, or a number with a unit


READABLE = frozenset((Kind.MISSING, Kind.NUMBER, Kind.FORTRAN))


class Fields(NamedTuple):
    """What one cell stands for: numbers as float() takes them, each so many times over."""

    numbers: list[str]
    times: int = 1


def without_comment(line: str) -> str:
    if "#" not in line and "%" not in line and "!" not in line:
        return line
    if line.startswith("# ") or re.match(_COMMENT_LINE, line):
        return ""
    found = re.search(_END_COMMENT, line)
    return line[: found.start(1)].rstrip(" ") if found else line


def split_cells(line: str, separator: str | None) -> list[str]:
    """A separator of None stands for any run of white space."""
    if separator is None:
        line = line.rstrip().rstrip(",;")  # as rows end in source code
        if '"' not in line:
            return line.split()
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"(?!\S)|(\S+)', line)]
    cells = line.split(separator)
    if '"' in line:
        import csv
        from contextlib import suppress

        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return list(map(str.strip, cells))


def fields_of(cell: str, may_touch: bool) -> Fields | None:
    """The one rule for what is read as numbers. Decimal commas must be points by now."""
    cell = standard_spelling(cell)
    if plain_floats([cell]):
        return Fields([cell])
    if is_lost_value(cell):
        return Fields(["nan"])
    if "*" in cell:
        repeat = re.fullmatch(r"([1-9]\d{0,17})\*([^*]+)", cell)
        repeated = repeat and fields_of(repeat[2], may_touch=False)
        return repeated._replace(times=int(repeat[1])) if repeat and repeated else None
    numbers = _fixed_format_numbers(cell)
    return Fields(numbers) if len(numbers) == 1 or (numbers and may_touch) else None


def _fixed_format_numbers(cell: str) -> list[str]:
    """Fortran leaves no space before a number that fills its field, and no E in an exponent of three digits."""
    fraction = re.match(r"\d{0,40}", cell.rpartition(".")[2]) if "." in cell else None
    decimals = len(fraction[0]) if fraction else 0
    # Without a sign, only digits on both sides of the point mark a new field: 1.234.567 is not two numbers.
    start = r"(?:[-+]\d*|^\d*|\d+)" if decimals else r"(?:[-+]|^)\d+"
    exponent = r"[Ee]([-+](?:\d{3}(?![\d.])|\d\d))|([-+]\d{3})(?![\d.])"
    field = re.compile(rf"({start}\.\d{{{decimals}}})(?:{exponent})?|(NaN|[-+]?Inf(?:inity)?)")
    numbers, position = [], 0
    while found := field.match(cell, position):
        digits, usual, long, word = found.groups()
        numbers.append(word or f"{digits}e{usual or long or 0}")
        position = found.end()
    return numbers if position == len(cell) else []


def is_lost_value(cell: str) -> bool:
    """What Fortran writes for a number that does not fit, or a spreadsheet for one that it could not compute."""
    return cell[:1] in ("*", "#") and bool(re.fullmatch(_LOST_VALUE, cell))


def is_stars(line: str) -> bool:
    return "*" in line and not line.strip('* \t,;"')


def kind_of(cell: str, may_touch: bool) -> Kind:
    if values := plain_floats([cell]) or plain_floats([standard_spelling(cell).replace(",", ".")]):
        return Kind.MISSING if math.isnan(values[0]) else Kind.NUMBER
    if is_lost_value(cell):
        return Kind.NUMBER
    if not begins_like_number(cell) and not cell.startswith(("NaN", "Inf", "-Inf", "+Inf", "*")):
        return Kind.NAME
    if fields_of(cell.replace(",", "."), may_touch):
        return Kind.FORTRAN
    if re.fullmatch(rf"{DATE_OR_TIME}|{_R_INDEX}", cell) or not re.search(r"\d", cell):
        return Kind.NAME
    return Kind.UNREAD if re.fullmatch(_NOTATION, cell[:200]) else Kind.NAME


def kinds_of(cells: list[str], may_touch: bool) -> list[Kind]:
    values = plain_floats(cells[1:])
    if cells and values is not None and not math.isnan(sum(values)):  # the usual row, and a quick one
        return [kind_of(cells[0], may_touch)] + [Kind.NUMBER] * len(values)
    return [kind_of(cell, may_touch) for cell in cells]


def begins_like_number(cell: str) -> bool:
    return bool(re.match(_NUMBER_START, cell))


def first_like_a_number(cells: list[str]) -> str | None:
    found = re.search(rf"\n({_NUMBER_START}.*)", "\n" + "\n".join(cells))
    return found[1] if found else None


def is_range(cell: str) -> bool:
    """Such as 0-4, 1.5-2.5 or 65+, which are labels wherever there are words to show it."""
    return bool(re.fullmatch(_RANGE, cell))


def are_bins(cells: list[str]) -> bool:
    """Ranges that do not overlap, which Fortran's touching fields would hardly be."""
    found = [re.fullmatch(_RANGE, cell) for cell in set(cells)]
    bins = sorted((float(each[1]), float(each[2] or "inf")) for each in found if each)
    edges = [edge for each in bins for edge in each]
    return len(bins) == len(found) and edges == sorted(edges)


class Line(NamedTuple):
    """A line that is looked at closely: one of the first, or one that is no row of numbers."""

    number: int
    text: str
    cells: list[str]
    kinds: list[Kind]
    widths: dict[int, int]  # by index, the cells that stand for several numbers

    @classmethod
    def of(cls, number: int, text: str, cells: list[str], may_touch: bool) -> Line:
        kinds, widths = kinds_of(cells, may_touch), {}
        for index, kind in enumerate(kinds) if Kind.FORTRAN in kinds else ():
            if kind is Kind.FORTRAN and (fields := fields_of(cells[index].replace(",", "."), may_touch)):
                widths[index] = len(fields.numbers) * fields.times
        return cls(number, text, cells, kinds, widths)

    @property
    def width(self) -> int:
        return len(self.cells) - len(self.widths) + sum(self.widths.values())

    def after(self, columns: int) -> Line:
        widths = {index - columns: width for index, width in self.widths.items() if index >= columns}
        return Line(self.number, self.text, self.cells[columns:], self.kinds[columns:], widths)

    def is_numbers(self, after: int = 0) -> bool:
        return any(self.cells[after:]) and READABLE.issuperset(self.kinds[after:])

    @property
    def has_word(self) -> bool:
        names = (cell for cell, kind in zip(self.cells, self.kinds, strict=True) if kind is Kind.NAME)
        return any(re.search(r"(?<![\w.])[^\W\d_]", name) for name in names)
