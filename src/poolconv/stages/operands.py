"""The kinds of value that refer to other grids: names, files, and formulas over them."""

from __future__ import annotations

import keyword

from poolconv.engine import steps
from poolconv.engine.formula import CURRENT, is_reserved, parse_formula
from poolconv.engine.graph import Context, Numbers
from poolconv.errors import UsageError
from poolconv.model.grid import Grid
from poolconv.records import NamedTuple
from poolconv.value_kinds import NUMBER, Kind, require

INPUT = "input"


class NewName(NamedTuple):
    text: str


class Operand(NamedTuple):
    text: str  # numbers, a name or @PATH
    numbers: Numbers = ()

    @property
    def path(self) -> str | None:
        return self.text[1:] if self.text.startswith("@") else None

    @property
    def name(self) -> str | None:
        return None if self.numbers or self.path or self.text == CURRENT else self.text

    def found(self, grid: Grid, context: Context) -> steps.joining.Named | Numbers:
        found = self.numbers or (grid if self.text == CURRENT else context.named[self.text])
        return steps.joining.Named(self.path or self.text, found, bool(self.path)) if isinstance(found, Grid) else found


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def check_free(name: str) -> None:
    if is_reserved(name) or name == INPUT:
        raise UsageError(f"the name {name} is taken", "choose another; x, c1, c2..., pi, nan and input have a meaning")


def _parse_new_name(text: str) -> NewName:
    require(_is_name(text))
    check_free(text)
    return NewName(text)


def _parse_grid(text: str) -> Operand:
    require(_is_name(text) or (text.startswith("@") and text[1:]))
    return Operand(text)


def _parse_operand(text: str) -> Operand:
    if text[:1] in "@_" or text[0].isalpha():
        return _parse_grid(text)
    return Operand(text, tuple(map(NUMBER.parse, text.split(","))))


def _text(value: NewName | Operand) -> str:
    return value.text


NEW_NAME = Kind(_parse_new_name, "a name of letters, digits and _ that starts with a letter", _text)
GRID = Kind(_parse_grid, "a name or @PATH", _text, (INPUT,))
OPERAND = Kind(_parse_operand, "a number, one number a channel as in 1,0,2, a name or @PATH", _text, (INPUT,))
FORMULA = Kind(parse_formula, "a formula such as 2*x+1", lambda formula: formula.text)
