"""A result's density, for the formats that hold it as whole numbers."""

from __future__ import annotations

from poolconv.formats.saving import Output
from poolconv.model.grid import Grid


def whole_density(grid: Grid, output: Output, units: tuple[str, ...], most: int) -> tuple[int, int, str] | None:
    """Pixels across and down to the first of `units` in which both are from 1 to `most`. The unit "" gives only the
    shape of a pixel that has no size."""
    size = grid.meta.pixel_size and grid.meta.pixel_size.after(grid.spec)
    if not size:
        return None
    height, width = size
    for unit in sorted(units, key=lambda unit: unit != width.unit):
        if unit:
            across, down = round(width.per(unit) or 0), round(height.per(unit) or 0)
        elif width.unit or width == height:
            continue
        else:
            from fractions import Fraction

            across, down = Fraction(height.size / width.size).limit_denominator(1000).as_integer_ratio()
        if 0 < across <= most and 0 < down <= most:
            return across, down, unit
    output.drop("pixel size")
    return None
