"""The first lines of a text grid: enough of them to tell its dialect and its head."""

from __future__ import annotations

from collections.abc import Iterator

from poolconv.formats.text.cells import READABLE, Kind, is_stars, kinds_of, without_comment
from poolconv.formats.text.numerals import plain_floats
from poolconv.formats.text.runs import Run
from poolconv.records import NamedTuple

ENOUGH_ROWS = 40
_ENOUGH_CHARACTERS = 10_000
_WEIGHT_WITH_WORDS = 0.05  # such a line may be a named row, but also one of many settings above the rows
_MOST_LINES = 20_000
_MOST_RUNS = 32
_MOST_RUNS_OF_LONG_ROWS = 4


class Sample(NamedTuple):
    runs: list[Run]  # all that was read for it
    lines: list[tuple[int, str]]  # those with more than a comment or separators
    numeric: list[str]  # those of them that are numbers alone, whatever separates them
    cut: set[int]  # lines of which only the beginning is here
    gave_up_at: int = 0  # the line at which the search for rows was abandoned


def take_sample(runs: Iterator[Run], skip_rows: int) -> Sample:
    sample = Sample([], [], [], set())
    rows = characters = 0.0
    for run in runs:
        continues = bool(sample.runs) and sample.runs[-1].is_cut
        wanted = run.split_before(skip_rows + 1)[1]
        if not wanted.text:
            continue
        sample.runs.append(run)
        for number, line in () if continues or wanted.text.isspace() else wanted.lines():
            weight = _add_line(sample, number, without_comment(line), run.is_cut)
            rows, characters = rows + weight, characters + weight * len(line)
            if rows >= ENOUGH_ROWS or (characters > _ENOUGH_CHARACTERS and len(sample.lines) > 2):
                return sample
            if len(sample.lines) == len(sample.numeric) == 3 and _has_no_head(sample.numeric):
                return sample
        most_runs = _MOST_RUNS_OF_LONG_ROWS if sample.cut and rows else _MOST_RUNS
        if len(sample.runs) >= most_runs or len(sample.lines) > _MOST_LINES:
            return sample._replace(gave_up_at=run.line + run.text.count("\n"))
    return sample


def tokens_of(line: str) -> list[str]:
    """Its cells, by every separator at once."""
    return line.replace(",", " ").replace(";", " ").replace('"', " ").split()


def _add_line(sample: Sample, number: int, line: str, is_cut: bool) -> float:
    """Returns how much it counts as a row."""
    if is_cut:
        line = line[: max(0, *map(line.rfind, " \t,;"))] or line
    if not (tokens := tokens_of(line)) and line != '""':
        return 0
    sample.lines.append((number, line))
    if is_cut:
        sample.cut.add(number)
    kinds = {Kind.NUMBER} if plain_floats(tokens) else set(kinds_of(tokens, may_touch=True))
    if kinds and kinds <= READABLE and not is_stars(line):
        sample.numeric.append(line)
        return 1
    return _WEIGHT_WITH_WORDS if kinds - {Kind.NAME} else 0


def _has_no_head(lines: list[str]) -> bool:
    """Whether more lines could change nothing: there is no header of numbers, and no tabs to make sense of."""
    first = lines[0].lstrip(" -")
    return first[:1].isdigit() and not first.startswith(("0,", "0;")) and not any("\t" in line for line in lines)
