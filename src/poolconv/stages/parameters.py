"""The kinds of value that only stages take: sizes, padding and weights."""

from __future__ import annotations

from typing import Any, NamedTuple

from poolconv.deferred import Array, np
from poolconv.engine.window import MAX_SIDE, Padding, Sides
from poolconv.errors import DataError, UsageError
from poolconv.settings import Settings
from poolconv.value_kinds import COUNT, NUMBER, Kind, whole


def pair(each: Kind) -> Kind:
    def parse(text: str) -> tuple[Any, Any]:
        rows, cols = text.lower().split("x") if "x" in text.lower() else (text, text)
        return each.parse(rows), each.parse(cols)

    def show(value: tuple[Any, Any]) -> str:
        return "x".join(map(each.show, value[:1] if value[0] == value[1] else value))

    return Kind(parse, f"N or ROWSxCOLS, each {each.allowed}", show)


def _parse_sides(text: str) -> Padding:
    if "," not in text:
        rows, cols = pair(whole(0)).parse(text)
        return rows, cols, rows, cols
    top, left, bottom, right = map(whole(0).parse, text.split(","))
    return top, left, bottom, right


def _show_sides(sides: Sides) -> str:
    return SIZE.show(sides[:2]) if sides[:2] == sides[2:] else ",".join(map(str, sides))


class Weights(NamedTuple):
    """Numbers that were typed in a stage word, or read from the file that it names."""

    text: str
    values: Array

    @property
    def path(self) -> str | None:
        return self.text[1:] if self.text.startswith("@") else None


def _parse_weights(text: str) -> Weights:
    if text.startswith("@"):
        from poolconv.formats import read_numbers

        try:
            values = read_numbers(text[1:], Settings(layout="chw"))
        except DataError as error:
            raise UsageError(error.message, error.hint) from None
        if not np.isfinite(values).all():
            raise UsageError(f"{text[1:]} has missing or infinite cells, and weights must be finite")
        return Weights(text, values)
    rows = [[NUMBER.parse(cell) for cell in row.split(",")] for row in text.split("/")]
    for index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise UsageError(
                f"the kernel is ragged: row {index + 1} has length {len(row)}, but row 1 has length {len(rows[0])}",
                "every row must have the same number of cells, with , between cells and / between rows",
            )
    return Weights(text, np.array(rows))


SIZE = pair(COUNT)
FILTER_SIZE = pair(whole(1, MAX_SIDE))
SIDES = Kind(_parse_sides, "N, ROWSxCOLS or TOP,LEFT,BOTTOM,RIGHT, each a whole number from 0 up", _show_sides)
KERNEL = Kind(_parse_weights, "finite numbers, as in 1,0/0,-1, or @PATH", lambda weights: weights.text)
