"""Kinds of value: how an option or a stage's parameter is typed, checked and printed back."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from poolconv.errors import UsageError, excerpt, listed
from poolconv.records import NamedTuple

LARGEST_COUNT = 2**31 - 1


class Kind(NamedTuple):
    parse: Callable[[str], Any]  # raises ValueError for anything but what `allowed` says
    allowed: str
    show: Callable[[Any], str] = str
    words: tuple[str, ...] = ()  # for completion

    def read(self, value: Any, name: str) -> Any:
        """Text is parsed. A Python value is spelled first, so that both meet the same checks."""
        try:
            return self.parse(self.show(tuple(value)) if _is_sequence(value) else str(value))
        except (ValueError, TypeError, OverflowError):
            raise UsageError(f"{name} is '{excerpt(str(value))}', but must be {self.allowed}") from None


def _is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0


def require(holds: object) -> None:
    if not holds:
        raise ValueError


def show_number(value: float) -> str:
    return repr(float(value) + 0).removesuffix(".0")


def choice(*words: str) -> Kind:
    allowed = listed(words, "or")
    return Kind(lambda text: words[words.index(text.lower())], allowed, words=words)


def number(allowed: str, holds: Callable[[float], bool]) -> Kind:
    def parse(text: str) -> float:
        require("_" not in text and holds(float(text)))
        return float(text)

    return Kind(parse, allowed, show_number)


def whole(low: int, high: float = LARGEST_COUNT) -> Kind:
    allowed = f"a whole number from {low:,} " + (f"to {high:,}" if high < math.inf else "up")
    checked = number(allowed, lambda value: value.is_integer() and low <= value <= high)
    return Kind(lambda text: int(checked.parse(text)), allowed)


def two(each: Kind, allowed: str, holds: Callable[[Any, Any], bool] = lambda *_: True, between: str = ",") -> Kind:
    def parse(text: str) -> tuple[Any, Any]:
        first, second = map(each.parse, text.lower().split(between))
        require(holds(first, second))
        return first, second

    return Kind(parse, allowed, lambda value: between.join(map(each.show, value)))


def either(first: Kind, second: Kind, allowed: str = "") -> Kind:
    """`first` is the plainer kind, such as a word; pairs and numbers are shown by `second`."""

    def parse(text: str) -> Any:
        try:
            return first.parse(text)
        except ValueError:
            return second.parse(text)

    return Kind(
        parse,
        allowed or f"{', '.join(first.words)}, or {second.allowed}",
        lambda value: value if value in first.words else second.show(value),
        first.words,
    )


def word_or(word: str, other: Kind) -> Kind:
    return either(choice(word), other)


def _parse_flag(text: str) -> bool:
    return ("false", "true", "no", "yes", "0", "1").index(text.lower()) % 2 == 1


NUMBER = number("a finite number", math.isfinite)
POSITIVE = number("a number above 0", lambda value: 0 < value < math.inf)
RANGE = two(NUMBER, "LO,HI, two finite numbers with LO below HI", lambda low, high: low < high)
COUNT = whole(1)
FLAG = Kind(_parse_flag, "true or false", lambda value: str(value).lower(), ("true", "false"))
# A whole number stays an int, so that one beyond 2^53 still matches a cell exactly.
CELL_VALUE = either(Kind(int, ""), number("", lambda _: True), "a number")
