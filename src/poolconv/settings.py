"""The options that decide what a result holds, shared by the command line and the Python API."""

import math
from typing import Annotated, Any, NamedTuple

from poolconv.errors import UsageError
from poolconv.model.spec import LARGEST_WHITE, MAX_CELLS, Bounds
from poolconv.value_kinds import CELL_VALUE, COUNT, FLAG, RANGE, Kind, choice, either, number, two, whole

_FRAMES = either(COUNT, two(COUNT, "", lambda first, last: first <= last, "-"), "N or FIRST-LAST, counting from 1")
_SHAPE = two(whole(1, math.inf), "ROWSxCOLS, both at least 1", between="x")
_WHITE = number("a number above 0", lambda value: 0 < value < LARGEST_WHITE)


class Settings(NamedTuple):
    # Reading
    layout: Annotated[str | None, choice("chw", "hwc", "nhw")] = None
    frame: Annotated[int | tuple[int, int] | None, _FRAMES] = None
    series: Annotated[int | None, COUNT] = None
    palette: Annotated[str | None, choice("rgb", "indices")] = None
    read: Annotated[str | None, choice("matrix", "blocks", "xyz")] = None
    decimal_comma: Annotated[bool, FLAG] = False
    skip_rows: Annotated[int | None, whole(0, math.inf)] = None
    skip_cols: Annotated[int | None, whole(0, math.inf)] = None
    shape: Annotated[tuple[int, int] | None, _SHAPE] = None
    max_cells: Annotated[int, whole(1, math.inf)] = MAX_CELLS
    # Computing
    nodata: Annotated[float | None, CELL_VALUE] = None
    missing: Annotated[str, choice("spread", "skip", "fill")] = "spread"
    white: Annotated[float | None, _WHITE] = None
    alpha: Annotated[str, choice("coverage", "data", "last")] = "coverage"
    # Writing
    decimals: Annotated[int | None, whole(0, 300)] = None
    bare: Annotated[bool, FLAG] = False
    depth: Annotated[str | None, choice("1", "8", "16", "float")] = None
    range: Annotated[str | Bounds | None, either(choice("clip", "stretch"), RANGE)] = None
    quality: Annotated[int, whole(1, 100)] = 90
    compression: Annotated[int | None, whole(0, 9)] = None
    keep_metadata: Annotated[bool, FLAG] = False

    @classmethod
    def kind(cls, name: str) -> Kind:
        if name not in cls._fields:
            raise UsageError(f"there is no option named {name}", f"the options are {', '.join(cls._fields)}")
        return cls.__annotations__[name].__metadata__[0]

    @classmethod
    def checked(cls, **options: Any) -> "Settings":
        """Settings from values or their text; None stands for the default."""
        values = {}
        for name, value in options.items():
            kind = cls.kind(name)
            if value is not None:
                values[name] = kind.read(value, f"--{name.replace('_', '-')}")
        return cls(**values)

    def changed(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}
