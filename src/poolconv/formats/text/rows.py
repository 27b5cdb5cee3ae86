"""Gathering the rows of a text grid. Every line is held to what the first ones showed; one that differs is an error."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from poolconv.deferred import np
from poolconv.errors import DataError, counted
from poolconv.formats.text import aligned, faults, names, numbers
from poolconv.formats.text.cells import Line, begins_like_number, first_like_a_number, is_stars, without_comment
from poolconv.formats.text.columns import Columns
from poolconv.formats.text.dialect import Dialect
from poolconv.formats.text.gaps import GapCounter
from poolconv.formats.text.head import Head
from poolconv.formats.text.marks import Headings
from poolconv.formats.text.numerals import plain_floats
from poolconv.formats.text.quick import Parsed
from poolconv.formats.text.runs import MOST_IDLE_CHARACTERS, MOST_IDLE_LINES, Run, between_cells
from poolconv.formats.text.table import Table
from poolconv.settings import Settings

_WORTH_A_FORK = 32  # runs, or about 4 MB


def read_table(runs: Iterator[Run], dialect: Dialect, head: Head, settings: Settings) -> Table:
    reader = _Reader(dialect, head, settings)
    runs, is_slow = _looked_ahead(runs, dialect.separator)
    if not is_slow or dialect.flagged or head.skipped:
        return _read(reader, runs)
    from poolconv.runtime.forks import Forks

    def parse(run: Run) -> Parsed | None:
        return None if run.is_cut else reader.numbers.read_quickly(run.text)

    with Forks(parse, worthwhile=True) as forks:
        return _read(reader, (run._replace(parsed=parsed) for run, parsed in forks.map(runs)))


def _looked_ahead(runs: Iterator[Run], separator: str | None) -> tuple[Iterator[Run], bool]:
    """The same runs, and whether they begin with enough whole lines to be worth sharing out. Aligned numbers never
    are, since they take less time to read than to send."""
    first = deque(islice(runs, _WORTH_A_FORK))
    is_long = len(first) == _WORTH_A_FORK and not any(run.is_cut for run in first)
    is_slow = is_long and aligned.read(first[-1].text, separator) is None
    return chain((first.popleft() for _ in range(len(first))), runs), is_slow


def _read(reader: _Reader, runs: Iterator[Run]) -> Table:
    head, idle = reader.head, 0
    for run in runs:
        above, rest = run.split_before(head.first_line)
        reader.pass_over(above)
        count = reader.numbers.count
        if rest.text and rest.is_cut:
            reader.add_long_line(rest, runs)
        elif rest.text:
            reader.add(rest)
        idle = idle + len(rest.text) if reader.numbers.count == count else 0
        last_row = max(reader.gaps.last_row, head.first_line)
        if idle > MOST_IDLE_CHARACTERS or run.line - last_row > MOST_IDLE_LINES:
            raise DataError(f"after line {last_row}, {counted(run.line - last_row, 'line')} go by without a number")
    return reader.table()


class _Reader:
    def __init__(self, dialect: Dialect, head: Head, settings: Settings) -> None:
        self.dialect, self.head, self.settings = dialect, head, settings
        self.numbers = numbers.Numbers(dialect.separator, settings.decimal_comma, settings.max_cells)
        self.columns = Columns(dialect.separator, head.named_columns)
        self.gaps, self.headings = GapCounter(), Headings()
        self.notes: dict[str, str] = {}  # the first of each kind
        self.first_bare_line = 0

    def pass_over(self, above_rows: Run) -> None:
        for number, text in above_rows.lines() if above_rows.text.strip("\n ") else ():
            if number > self.head.last_heading or text.startswith(("#", '"#')):
                self._is_gap(text, without_comment(text), number)

    def add(self, run: Run) -> None:
        """Halving a run that the quick parser declines keeps one odd line from slowing its neighbours."""
        if len(run.text) > numbers.WORTH_A_QUICK_PARSER:
            if self._add_quickly(run):
                return
            if len(run.text) > 4 * numbers.WORTH_A_QUICK_PARSER and (halves := run.halves()):
                self.add(halves[0])
                self.add(halves[1])
                return
        for number, text in run.lines():
            line = without_comment(text)
            if not self._is_gap(text, line, number):
                self._add_line(line, number)

    def _is_gap(self, text: str, line: str, number: int) -> bool:
        """Whether a line, which is `text` without its comment, has no cells."""
        if line.strip().strip(' \t,;"\x1a').strip() or line == '""':  # which is how a lone empty cell is written
            return False
        if text != line:
            self.gaps.worded += 1
            self.headings.see_comment(text, number, self.numbers.count)
            self.numbers.frame_start = self.headings.frame_start
        elif self.dialect.separator and self.dialect.separator in line:
            self.gaps.bare += 1
            self.first_bare_line = self.first_bare_line or number
        return True

    def _add_line(self, line: str, number: int) -> None:
        all_cells = self.dialect.split(line)
        cells = all_cells[self.head.skipped :]
        if self.settings.shape and cells and not cells[-1]:
            cells.pop()
        row = self.numbers.read(cells)
        if not self.settings.shape and (not row or row.width != self.columns.width):
            if is_stars(line) and self.columns.width:
                self.gaps.worded += 1
                return
            if self.dialect.separator == "\t" and (realigned := self.columns.realign(cells, number)):
                row = self.numbers.read(realigned) or row
        if not row or not (cells or self.settings.shape):
            self._leave_out(Line.of(number, line, all_cells, not self.dialect.separator))
            return
        self._check_names(all_cells[:1], number)
        if self.dialect.flagged and line.rstrip().endswith("u"):
            self.notes.setdefault("undefined", f"points marked undefined were read as missing, from line {number} on")
        if not self.settings.shape:
            self.columns.check_width(row.width, number, self.numbers.count)
        self.gaps.see_row(number, self.numbers.count)
        self.numbers.add(row, number)
        if self.dialect.separator:
            self.columns.see_row(row.filled)

    def _leave_out(self, line: Line) -> None:
        """A line that is no row is an error, unless it is a title and --read says what titles stand between."""
        width = self.head.skipped + self.columns.width
        after_blank = self.gaps.follows_blank(line.number) and not begins_like_number(line.text.lstrip())
        if self.settings.read == "blocks" and names.is_title(line, None):
            if cell := names.numberlike_name(line, None):
                self.notes.setdefault("title", names.left_out(f"line {line.number}", cell))
        elif after_blank and names.is_title(line, width):
            if not self.settings.read:
                raise faults.title_among_rows(line)
            self.notes.setdefault("title", f"titles among the rows were left out, from line {line.number} on")
        else:
            skipped = self.head.skipped if len(line.cells) > self.head.skipped else 0
            if len(line.cells) <= self.head.skipped and line.is_numbers():
                self.columns.check_width(0, line.number, self.numbers.count)
            raise faults.not_numbers(line.after(skipped), skipped, not self.numbers.count, self.columns.width)
        self.gaps.worded += 1

    def _check_names(self, cells: list[str], number: int) -> None:
        if not self.head.row_names:
            return
        if not self.head.row_names.admits_all(cells):
            raise DataError(
                f"line {number}: {faults.quoted(cells[0])} is a number, but the rows above begin with names",
                f"if it is a name too, say so with --skip-cols 1; if they are a heading, use --skip-rows {number - 1}",
            )
        if "names" not in self.notes and (cell := first_like_a_number(cells)):
            self.notes["names"] = names.left_out("the first column", cell)

    def _add_quickly(self, run: Run) -> bool:
        text = run.text
        left_out: list[str] = []
        if self.dialect.flagged:
            text = text.replace(" i\n", "\n").replace(" o\n", "\n")
        if self.head.skipped:
            if any(char in text for char in '#%!*"'):
                return False
            left_out, text = self._without_names(text)
            if self.dialect.unpacked and plain_floats(left_out) is None:
                return False
            if self.head.row_names and not self.head.row_names.admits_all(left_out):
                return False
        if not (parsed := run.parsed or self.numbers.read_quickly(text)):
            return False
        widths = parsed.counts[parsed.counts > 0]
        if self.settings.shape and parsed.filled is not None:
            return False
        if len(widths) and not self.settings.shape:
            if (widths != (self.columns.width or widths[0])).any():
                return False
            self.columns.check_width(int(widths[0]), run.line + int(np.argmax(parsed.counts > 0)), 0)
            self.columns.see_rows(parsed.filled)
        if "names" not in self.notes:
            self._check_names(left_out, run.line)
        self.gaps.see_lines(run.line, self.numbers.count, parsed.counts)
        self.numbers.add_parsed(parsed, text, run.line)
        return True

    def _without_names(self, text: str) -> tuple[list[str], str]:
        """The skipped cells, and the text of the others. A row with none gets a word, which is declined."""
        separator, skipped = self.dialect.separator, self.head.skipped
        left_out, rests = [], []
        for line in text.split("\n"):
            *cells, rest = line.split(separator, skipped) or [""]
            left_out += cells
            rests.append(rest if rest and len(cells) == skipped else line and "none")
        return list(map(str.strip, left_out)), "\n".join(rests)

    def add_long_line(self, first: Run, runs: Iterator[Run]) -> None:
        """One line that comes in parts."""
        number, start, filled = first.line, self.numbers.count, bytearray()
        separator, skipped = self.dialect.separator, self.head.skipped
        for part in between_cells(first, runs, separator):
            if skipped:
                cells = self.dialect.split(part)
                self._check_names(cells[:1], number)
                part, skipped = (separator or " ").join(cells[skipped:]), max(skipped - len(cells), 0)
            if (parsed := self.numbers.read_quickly(part + "\n")) and len(parsed.values):
                self.numbers.add_parsed(parsed, part, number)
                filled += (np.ones(len(parsed.values), bool) if parsed.filled is None else parsed.filled).data
            elif row := self.numbers.read(cells := self.dialect.split(part)):
                self.numbers.add(row, number)
                filled += row.filled
            else:
                raise faults.not_numbers(
                    Line.of(number, part, cells, not separator), self.head.skipped, not start, None
                )
        if not filled:
            return
        if not self.settings.shape:
            self.columns.check_width(len(filled), number, start)
            self.columns.see_row(bytes(filled))
        elif not filled[-1]:
            self.numbers.buffer.size -= 8
        self.gaps.see_row(number, start)

    def table(self) -> Table:
        count = self.numbers.count
        if not count:
            raise DataError("there are no rows of numbers in it")
        floats = self.numbers.buffer.floats().reshape(-1, self.columns.width or 1)
        notes = [*self.head.notes, *self.notes.values(), *self.numbers.notes]
        table = Table(floats, self.numbers.large, self.gaps.finish(count), self.headings.counts(count), notes)
        if self.settings.shape:
            return table
        table = table.with_columns(self.columns.kept())
        if not self.first_bare_line:
            return table
        # A line of separators alone is a row of missing cells where the file writes those as empty, and else blank.
        are_rows = self.columns.has_empty_cells and table.blocks == (1, 1) and self.settings.read != "blocks"
        meaning = "a row of missing cells" if are_rows else "blank (nan marks missing cells)"
        notes.append(f"line {self.first_bare_line} has only separators; it was read as {meaning}")
        return table.with_bare_rows() if are_rows else table
