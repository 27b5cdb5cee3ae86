"""What a formula can call. An operator is a function too, under the name of its node in Python's grammar."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from itertools import product
from typing import Any, Literal

from poolconv.deferred import np
from poolconv.model.spec import Bounds

RangeRule = Callable[["Function", Sequence[Bounds]], Bounds | None]


class Function:
    def __init__(
        self,
        call: str | Callable[..., Any],
        takes: int | range,
        bounds: RangeRule | None = None,
        whole: Literal["kept", "always", "never"] = "never",
        hides_nan: bool = False,
    ) -> None:
        """`call` may name a NumPy function. `bounds` gives the result's from the arguments', and by doing so promises
        that it is finite. `whole` says when it is a whole number. One that `hides_nan` may give a number for NaN."""
        self._call, self.bounds, self.whole, self.hides_nan = call, bounds, whole, hides_nan
        self.takes = takes if isinstance(takes, range) else range(takes, takes + 1)

    @cached_property
    def call(self) -> Callable[..., Any]:
        return getattr(np, self._call) if isinstance(self._call, str) else self._call


def _corners(function: Function, given: Sequence[Bounds]) -> Bounds | None:
    """For a function that is at its least and greatest where each argument is."""
    with np.errstate(all="ignore"):
        ends = [float(function.call(*map(float, corner))) for corner in product(*given)]
    return (min(ends), max(ends)) if all(map(math.isfinite, ends)) else None


def _ends(function: Function, given: Sequence[Bounds]) -> Bounds | None:
    """For a function that never falls as an argument rises."""
    low, high = (float(function.call(*map(float, each))) for each in zip(*given, strict=True))
    return low, high


def _quotient(function: Function, given: Sequence[Bounds]) -> Bounds | None:
    return None if given[1][0] <= 0 <= given[1][1] else _corners(function, given)


def _remainder(function: Function, given: Sequence[Bounds]) -> Bounds | None:
    low, high = given[1]
    return None if low <= 0 <= high else (min(low, 0), max(high, 0))


def _around_zero(function: Function, given: Sequence[Bounds]) -> Bounds | None:
    """For a function that also turns at 0."""
    return _corners(function, [(low, 0, high) if low < 0 < high else (low, high) for low, high in given])  # type: ignore[misc]


def _power(function: Function, given: Sequence[Bounds]) -> Bounds | None:
    """Only for exponents that keep whole numbers whole."""
    (base, _), (low, high) = given
    return _around_zero(function, given) if low >= 0 and (base >= 0 or (low == high and low % 1 == 0)) else None


def is_truth(function: Function, given: Sequence[Bounds]) -> Bounds:
    """For a test, whatever is known of its arguments."""
    return 0, 1


def _either(function: Function, given: Sequence[Bounds]) -> Bounds:
    return min(given[1][0], given[2][0]), max(given[1][1], given[2][1])


def _where(condition: Any, chosen: Any, other: Any) -> Any:
    result = np.where(condition != 0, chosen, other)
    missing = np.isnan(condition)
    return np.where(missing, np.nan, result) if missing.any() else result


def _test(name: str, takes: int = 2) -> Function:
    return Function(name, takes, is_truth, "always", hides_nan=True)


_TWO_OR_MORE = range(2, 1000)

OPERATORS = {
    "Add": Function("add", 2, _corners, "kept"),
    "Sub": Function("subtract", 2, _corners, "kept"),
    "Mult": Function("multiply", 2, _corners, "kept"),
    "Div": Function("divide", 2, _quotient),
    "FloorDiv": Function("floor_divide", 2, _quotient, "always"),
    "Mod": Function("mod", 2, _remainder, "kept"),
    "Pow": Function("power", 2, _power, "kept", hides_nan=True),
    "USub": Function("negative", 1, _corners, "kept"),
    "UAdd": Function("positive", 1, _corners, "kept"),
    "Lt": _test("less"),
    "LtE": _test("less_equal"),
    "Gt": _test("greater"),
    "GtE": _test("greater_equal"),
    "Eq": _test("equal"),
    "NotEq": _test("not_equal"),
    "And": _test("logical_and"),
    "Or": _test("logical_or"),
    "Not": _test("logical_not", 1),
}
FUNCTIONS = {
    "abs": Function("abs", 1, _around_zero, "kept"),
    "sqrt": Function("sqrt", 1, _corners),
    "exp": Function("exp", 1, _corners),
    "log": Function("log", 1, _corners),
    "log2": Function("log2", 1, _corners),
    "log10": Function("log10", 1, _corners),
    "floor": Function("floor", 1, _corners, "always"),
    "ceil": Function("ceil", 1, _corners, "always"),
    "round": Function("rint", 1, _corners, "always"),
    "min": Function(lambda *values: reduce(np.minimum, values), _TWO_OR_MORE, _ends, "kept"),
    "max": Function(lambda *values: reduce(np.maximum, values), _TWO_OR_MORE, _ends, "kept"),
    "clip": Function(lambda values, low, high: np.minimum(np.maximum(values, low), high), 3, _ends, "kept"),
    "where": Function(_where, 3, _either, "kept"),
    "hypot": Function("hypot", 2, _around_zero, hides_nan=True),
    "sin": Function("sin", 1),
    "cos": Function("cos", 1),
    "tan": Function("tan", 1),
    "atan": Function("arctan", 1),
    "atan2": Function("arctan2", 2),
    "degrees": Function("degrees", 1, _corners),
    "isnan": Function("isnan", 1, is_truth, "always"),
}
BY_NAME = OPERATORS | FUNCTIONS
