"""The kinds of value that only stages take: sizes, padding and weights."""

from __future__ import annotations

from typing import Any

from poolconv.deferred import Array, np
from poolconv.engine.window import MAX_SIDE, Sizes
from poolconv.errors import DataError, UsageError
from poolconv.records import NamedTuple
from poolconv.settings import Settings
from poolconv.value_kinds import COUNT, NUMBER, Kind, require, whole


def sizes(each: Kind, depth: bool = False) -> Kind:
    """One value for every axis, or one for each. They are kept as typed, since only a window knows how many it has."""

    def parse(text: str) -> tuple[Any, ...]:
        values = tuple(map(each.parse, text.lower().split("x")))
        require(len(values) <= 2 + depth)
        return values

    forms = "N, ROWSxCOLS or DEPTHxROWSxCOLS" if depth else "N or ROWSxCOLS"
    return Kind(parse, f"{forms}, each {each.allowed}", lambda values: "x".join(map(each.show, values)))


def sides(depth: bool = False) -> Kind:
    alike = sizes(whole(0), depth)

    def parse(text: str) -> Sizes:
        if "," not in text:
            return alike.parse(text)
        top, left, bottom, right = map(whole(0).parse, text.split(","))
        return top, left, bottom, right

    forms = f"N, ROWSxCOLS{', DEPTHxROWSxCOLS' if depth else ''} or TOP,LEFT,BOTTOM,RIGHT"
    allowed = f"{forms}, each a whole number from 0 up"
    return Kind(parse, allowed, lambda values: ("," if len(values) == 4 else "x").join(map(str, values)))


class Weights(NamedTuple):
    """Numbers that were typed in a stage word, or read from the file that it names."""

    text: str
    values: Array

    @property
    def path(self) -> str | None:
        return self.text[1:] if self.text.startswith("@") else None


def _parse_weights(text: str) -> Weights:
    if text.startswith("@"):
        from poolconv.formats.opening import read_numbers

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


SIZE = sizes(COUNT)
DEEP_SIZE = sizes(COUNT, depth=True)
SIDE = whole(1, MAX_SIDE)
KERNEL = Kind(_parse_weights, "finite numbers, as in 1,0/0,-1, or @PATH", lambda weights: weights.text)
