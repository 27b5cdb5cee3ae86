"""The options that decide what a result holds, shared by the command line and the Python API."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from poolconv.errors import UsageError
from poolconv.model.grid import LARGEST_WHITE, MAX_CELLS, Bounds

CHOICES = {
    "layout": ("chw", "hwc"),
    "missing": ("spread", "skip", "fill"),
    "alpha": ("coverage", "data", "last"),
    "depth": ("8", "16", "float"),
}


class Settings(NamedTuple):
    # Reading
    layout: str | None = None
    frame: int | None = None
    decimal_comma: bool = False
    skip_rows: int | None = None
    skip_cols: int | None = None
    shape: tuple[int, int] | None = None
    max_cells: int = MAX_CELLS
    # Computing
    nodata: float | None = None
    missing: str = "spread"
    white: float | None = None
    alpha: str = "coverage"
    # Writing
    decimals: int | None = None
    bare: bool = False
    depth: str | None = None
    range: str | Bounds | None = None
    quality: int = 90
    compression: int | None = None
    keep_metadata: bool = False

    @classmethod
    def checked(cls, **options: Any) -> Settings:
        """Settings from values or their text; None stands for the default."""
        values = {}
        for name, value in options.items():
            if name not in cls._fields:
                raise UsageError(f"there is no option named {name}", f"the options are {', '.join(cls._fields)}")
            if value is not None:
                convert, allowed = _RULES.get(name, (bool, ""))
                try:
                    values[name] = convert(value)
                except (ValueError, TypeError, OverflowError):
                    raise UsageError(f"--{name.replace('_', '-')} {value}: it must be {allowed}") from None
        return cls(**values)

    def changed(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}


Rule = tuple[Callable[[Any], Any], str]


def require(holds: object) -> None:
    if not holds:
        raise ValueError


def _whole(low: int, high: float = math.inf) -> Rule:
    def convert(value: Any) -> int:
        number = float(value)
        require(number.is_integer() and low <= number <= high)
        return int(number)

    return convert, f"a whole number from {low} " + (f"to {high}" if high < math.inf else "up")


def _choice(choices: tuple[str, ...]) -> Rule:
    return lambda value: choices[choices.index(str(value).lower())], f"one of {', '.join(choices)}"


def _shape(value: Any) -> tuple[int, int]:
    rows, cols = map(_whole(1)[0], value.lower().split("x") if isinstance(value, str) else value)
    return rows, cols


def _white(value: Any) -> float:
    require(0 < float(value) < LARGEST_WHITE)
    return float(value)


def _nodata(value: Any) -> float:
    try:
        return int(str(value))  # so that one beyond 2^53 still matches exactly
    except ValueError:
        return float(value)


def _range(value: Any) -> str | Bounds:
    if isinstance(value, str) and value.lower() in ("clip", "stretch"):
        return value.lower()
    low, high = map(float, value.split(",") if isinstance(value, str) else value)
    require(-math.inf < low < high < math.inf)
    return low, high


_RULES: dict[str, Rule] = {
    **{name: _choice(choices) for name, choices in CHOICES.items()},
    "frame": _whole(1),
    "skip_rows": _whole(0),
    "skip_cols": _whole(0),
    "shape": (_shape, "ROWSxCOLS, both at least 1"),
    "max_cells": _whole(1),
    "nodata": (_nodata, "a number"),
    "white": (_white, "a number above 0"),
    "decimals": _whole(0, 300),
    "range": (_range, "clip, stretch, or LO,HI with LO below HI"),
    "quality": _whole(1, 100),
    "compression": _whole(0, 9),
}
