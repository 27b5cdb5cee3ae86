"""Formulas. Python's parser reads one, and it becomes a flat list of terms; nothing in it is ever run as Python."""

from __future__ import annotations

import ast
import math
import re
from itertools import pairwise

from poolconv.engine.functions import FUNCTIONS, OPERATORS
from poolconv.errors import UsageError, counted, excerpt, suggestion
from poolconv.model.spec import EXACT_FLOAT64
from poolconv.records import NamedTuple

CURRENT = "x"
_CONSTANTS = {"pi": math.pi, "nan": math.nan}
_LONGEST = 10_000  # characters
_INSTEAD = {
    "BitXor": "a power is **",
    "BitAnd": "write and",
    "BitOr": "write or",
    "Invert": "write not",
    "RShift": "a shift right by 3 is floor(x/8)",
    "LShift": "a shift left by 3 is x*8",
    "IfExp": "write where(test, then, otherwise)",
    "Subscript": "the channels are c1, c2 and so on",
}


class Call(NamedTuple):
    function: str
    arguments: tuple[int, ...]  # earlier terms, by their places


Term = float | str | Call  # a number, a name or a call


class Formula(NamedTuple):
    text: str
    terms: tuple[Term, ...]  # the last is the result; one that is written twice is there once

    @property
    def names(self) -> list[str]:
        """Those that stand for other grids."""
        return [term for term in self.terms if isinstance(term, str) and not is_reserved(term)]


def channel_number(name: str) -> int | None:
    return int(name[1:]) if re.fullmatch(r"c[0-9]{1,9}", name) else None


def is_reserved(name: str) -> bool:
    return name == CURRENT or name in _CONSTANTS or channel_number(name) is not None


def parse_formula(text: str) -> Formula:
    if len(text) > _LONGEST:
        raise UsageError(f"the formula is over the limit of {_LONGEST:,} characters")
    terms = _Terms()
    try:
        terms.read(ast.parse(text.strip(), mode="eval").body)
    except SyntaxError as error:
        raise UsageError(
            f"the formula '{excerpt(text)}' cannot be read: {error.msg.partition('. ')[0]}",
            "write it as in Python, such as 'calc:2*(x-1)', and in quotes, so that the shell leaves it alone",
        ) from None
    except (RecursionError, MemoryError):
        raise UsageError("the formula is nested too deeply", "split it over several calc stages") from None
    return Formula(text, tuple(terms.places))


class _Terms:
    def __init__(self) -> None:
        self.places: dict[Term, int] = {}

    def add(self, term: Term) -> int:
        return self.places.setdefault(term, len(self.places))

    def read(self, node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                if isinstance(value, int) and abs(value) > EXACT_FLOAT64 and (value > 1e308 or float(value) != value):
                    raise UsageError(f"{excerpt(str(value))} is too large for float64 to hold exactly")
                return self.add(float(value))
            case ast.Name(id=name):
                return self.add(_CONSTANTS.get(name, name))
            case ast.UnaryOp(op, operand):
                return self.operator(op, node, self.read(operand))
            case ast.BinOp(left, op, right):
                return self.operator(op, node, self.read(left), self.read(right))
            case ast.BoolOp(op, values):
                return self.joined(op, node, [self.read(each) for each in values])
            case ast.Compare(left, ops, others):
                pairs = pairwise([self.read(each) for each in (left, *others)])
                tests = [self.operator(op, node, *pair) for op, pair in zip(ops, pairs, strict=True)]
                return self.joined(ast.And(), node, tests)
            case ast.Call(ast.Name(id=name), arguments, []):
                _check_call(name, len(arguments))
                return self.add(Call(name, tuple(map(self.read, arguments))))
        raise _refusal(node, node)

    def operator(self, op: ast.AST, node: ast.expr, *arguments: int) -> int:
        if type(op).__name__ not in OPERATORS:
            raise _refusal(op, node)
        return self.add(Call(type(op).__name__, arguments))

    def joined(self, op: ast.AST, node: ast.expr, terms: list[int]) -> int:
        result, *rest = terms
        for term in rest:
            result = self.operator(op, node, result, term)
        return result


def _check_call(name: str, count: int) -> None:
    if name not in FUNCTIONS:
        hint = f"{suggestion(name, FUNCTIONS)}the functions are {' '.join(FUNCTIONS)}"
        raise UsageError(f"there is no function called {excerpt(name)}", hint)
    takes = FUNCTIONS[name].takes
    if count not in takes:
        due = counted(takes.start, "argument") if len(takes) == 1 else f"{takes.start} or more arguments"
        raise UsageError(f"{name} takes {due}, not {count}", "--describe calc shows what a formula may hold")


def _refusal(culprit: ast.AST, node: ast.expr) -> UsageError:
    return UsageError(
        f"a formula cannot hold '{excerpt(ast.unparse(node))}'",
        _INSTEAD.get(
            type(culprit).__name__, "it may have numbers, names, operators and the functions in --describe calc"
        ),
    )
