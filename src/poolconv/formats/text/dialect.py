"""What separates a text grid's cells, judged from its first lines."""

from __future__ import annotations

import math
import re

from poolconv.formats.text.cells import (
    READABLE,
    are_bins,
    fields_of,
    is_range,
    is_stars,
    kind_of,
    kinds_of,
    split_cells,
)
from poolconv.formats.text.sample import ENOUGH_ROWS, Sample, tokens_of
from poolconv.records import NamedTuple
from poolconv.settings import Settings

_TOKEN = r'[^\s,;"]+'


class Dialect(NamedTuple):
    separator: str | None = None  # None for any run of white space
    flagged: bool = False  # rows end in gnuplot's i, o or u: in range, out of range or undefined
    field: int = 0  # where Fortran wrote fields of one width: that width
    length: int = 0  # and the length of each line
    unpacked: int = 0  # columns that are skipped by count, so that Fortran's forms must be taken apart first

    def split(self, line: str) -> list[str]:
        if self.field and "*" in line and len(line.rstrip()) == self.length:
            line = re.sub(r"\*+", self._overflowed_fields, line)
        cells = split_cells(line, self.separator)
        for index in range(min(self.unpacked, len(line))):
            if index < len(cells) and (fields := fields_of(cells[index], may_touch=not self.separator)):
                repeats = [f"{fields.times - 1}*{fields.numbers[0]}"] if fields.times > 1 else []
                cells[index : index + 1] = fields.numbers + repeats
        if self.flagged and cells and cells[-1] in ("i", "o", "u"):
            return ["nan"] * (len(cells) - 1) if cells[-1] == "u" else cells[:-1]
        return cells

    def _overflowed_fields(self, stars: re.Match[str]) -> str:
        """Only the number of stars in a row shows how many fields overflowed."""
        count, rest = divmod(len(stars[0]), self.field)
        return stars[0] if rest else f" {'*' * self.field} " * count


def detect(sample: Sample, settings: Settings) -> Dialect:
    dialect = _punctuation(sample, settings.decimal_comma)
    firsts = [tokens_of(line[:200])[:1] for line in sample.numeric] if settings.skip_cols else []
    ranges = [cell for first in firsts for cell in first if is_range(cell)]
    are_labels = ranges and are_bins(ranges) and (len(ranges) == len(firsts) or not dialect.field)
    return dialect._replace(unpacked=settings.skip_cols or 0) if firsts and not are_labels else dialect


def _punctuation(sample: Sample, decimal_comma: bool) -> Dialect:
    lines = [line for _, line in sample.lines if not is_stars(line)]
    if lines and _is_flagged(lines[-1]) and not sample.numeric:
        return Dialect(flagged=True)
    if _header_has_more_columns(sample):
        return Dialect("\t")
    telling = sample.numeric or [line for _, line in sample.lines if not lines]
    if not telling:
        telling = list(filter(None, map(_numeric_tail, lines[-ENOUGH_ROWS:])))[-3:]
        telling = [tail for tail in telling if tail[0] == telling[-1][0]]  # a title's number follows a space
        if all(line.startswith("\t") for line in lines[-3:]):
            telling = [tail.replace("\t", " ") for tail in telling]  # tabs that indent names separate nothing
    separator = _separator(telling or lines[-1:], decimal_comma)
    return Dialect(separator) if separator else _with_fields([line.rstrip() for line in lines])


def _header_has_more_columns(sample: Sample) -> bool:
    """Whether a header with tabs names more columns than a row fills, so that the tabs show which are empty."""
    lines = [line for _, line in sample.lines]
    above = lines[: lines.index(sample.numeric[0])] if sample.numeric else []
    names = above[-1].split("\t") if above else []
    has_full_row = any(line.count("\t") + 1 == len(names) for line in sample.numeric)
    return has_full_row and all(names) and len(names) > len(sample.numeric[0].split())


def _is_flagged(line: str) -> bool:
    *cells, last = line.split()
    return last in ("i", "o", "u") and len(cells) > 1 and READABLE.issuperset(kinds_of(cells, may_touch=False))


def _numeric_tail(line: str) -> str:
    """What follows a line's last word, if that has a number in it."""
    words = [found for found in re.finditer(_TOKEN, line[:2000]) if kind_of(found[0], True) not in READABLE]
    tail = line[words[-1].end() :] if words else line
    return tail if tail.strip(' \t,;"') else ""


def _separator(lines: list[str], decimal_comma: bool) -> str | None:
    if all(len(line.split(None, 1)) > 1 and not any(mark in line.rstrip()[:-1] for mark in ",;") for line in lines):
        lines = [line.rstrip(",;") for line in lines]
    text = "\n".join(lines)
    if ";" in text:
        return ";"
    if "\t" in text and ",\t" not in text and "\t," not in text:
        return "\t" if _tabs_separate(lines) else None
    return "," if "," in text and (not decimal_comma or '",' in text or ',"' in text) else None


def _tabs_separate(lines: list[str]) -> bool:
    """Otherwise they are white space, since they mix with spaces or come in varying numbers between equal rows."""
    if any(" " in line and re.search(r"\S +\S", line) for line in lines):
        return False
    return len({line.count("\t") for line in lines}) == 1 or len({len(line.split()) for line in lines}) > 1


def _with_fields(lines: list[str]) -> Dialect:
    """In a fixed format, the rows are of one length, and their numbers end at even distances."""
    rows = [line for line in lines[-ENOUGH_ROWS:] if not re.search(r"[^-+\d.* EDNaInfity]", line)]
    if len(set(map(len, rows))) != 1 or not any("." in row for row in rows):
        return Dialect()
    length = len(rows[0])
    ends = {found.end() for row in rows for found in re.finditer(r"\d(?=[* NI]|-\d*\.)", row[:2000])}
    shortest = min((len(number) for row in rows for number in re.findall(r"\d\.\d*", row[:2000])), default=3)
    field = math.gcd(*(length - end for end in ends))
    if field and math.gcd(field, length) >= shortest:  # unless the first field is of another width
        field = math.gcd(field, length)
    return Dialect(field=field, length=length) if field >= max(shortest, 3) else Dialect()
