"""Arrays as NumPy, PyTorch, Mathematica, MATLAB, Julia and C print them."""

from __future__ import annotations

import re

from poolconv.errors import DataError, counted
from poolconv.formats.arrays import from_array
from poolconv.formats.text.cells import Line
from poolconv.formats.text.faults import not_numbers, quoted
from poolconv.formats.text.numbers import Numbers
from poolconv.model.grid import Grid
from poolconv.settings import Settings

_PIECE = r"[][{}]|[^][{}]{1,100000}(?![^][{}\s,])|[^][{}]+"
_ENDING = r"\s*+(?:,\s*\w+=.*)?\)?[\s;]*"  # such as ", dtype=float32)"


def parse(text: str, start: int, settings: Settings) -> Grid:
    """`start` is where the first bracket stands."""
    line = text.count("\n", 0, start) + 1
    if cut := re.search(r"\.\.\.|…|⋮", text):
        raise DataError(
            f"line {text.count(chr(10), 0, cut.start()) + 1}: the array was cut short with '...' when it was printed",
            "save it with numpy.save or numpy.savetxt instead",
        )
    text = _with_rows_in_brackets(text[start:])
    numbers = Numbers(None, False, settings.max_cells)
    sizes: dict[int, int] = {}  # by depth, as the first list at that depth has it
    counts: list[int] = []  # of the items so far in each open list
    axes = 0
    for piece in re.finditer(_PIECE, text):
        if piece[0] in "[{":
            counts.append(0)
            if len(counts) > (axes or 4):
                raise DataError(f"line {line}: its brackets are nested too deeply", "a grid has 2 to 4 axes")
        elif piece[0] in "]}":
            count = counts.pop()
            if count != sizes.setdefault(len(counts), count):
                raise DataError(
                    f"line {line}: a list has {counted(count, 'item')}, but the first has {sizes[len(counts)]:,}",
                    "rows must be of one length",
                )
            if not counts:
                break
            counts[-1] += 1
        else:
            if count := _add(numbers, piece[0], line):
                axes = axes or len(counts)
                if len(counts) != axes or max(sizes, default=0) >= axes:
                    raise DataError(f"line {line}: {quoted(piece[0])} stands beside lists, not in one")
                counts[-1] += count
            line += piece[0].count("\n")
    else:
        raise DataError(f"line {line - text.endswith(chr(10))}: it ends before its brackets are closed")
    rest = text[piece.end() :]
    if not re.fullmatch(_ENDING, rest, re.DOTALL) or re.search(r"\n\s*(\w+\()?\[", rest):
        line += rest.count("\n", 0, len(rest) - len(rest.lstrip(") \n")))
        raise DataError(
            f"line {line}: {quoted(rest.lstrip(') ').strip().partition(chr(10))[0])} follows the end of the array",
            "a file holds one",
        )
    grid = from_array(numbers.exact().reshape([sizes[depth] for depth in sorted(sizes)]), settings.layout)
    return grid._replace(meta=grid.meta.assuming(*numbers.notes))


def _with_rows_in_brackets(text: str) -> str:
    """[1 2; 3 4], or a list on each line, as [[1 2] [3 4]]. Where semicolons end rows, line breaks do too."""
    body, bracket, rest = text[1:].partition("]")
    if text[0] != "[" or "[" in body:
        return text
    if ";" not in body:
        return f"[{text}]" if re.match(r",?\s*\n\s*\[", rest) else text
    return (
        "["
        + re.sub(r"[^;\n]+", lambda row: f"[{row[0]}]" if row[0].strip() else "", body).replace(";", "")
        + bracket
        + rest
    )


def _add(numbers: Numbers, text: str, first_line: int) -> int:
    """Returns how many there were."""
    before = numbers.count
    if re.search(r",\s*,", text):
        raise DataError(f"line {first_line}: there is nothing between two commas in {quoted(text)}")
    for number, line in enumerate(text.split("\n"), first_line):
        if cells := line.replace(",", " ").split():
            if not (row := numbers.read(cells)) or row.width != len(cells):
                raise DataError(
                    not_numbers(Line.of(number, "", cells, may_touch=False), 0, at_top=False, width=None).message
                )
            numbers.add(row, number)
    return numbers.count - before
