"""Whether x and y coordinates lie on a lattice, and where on it."""

from __future__ import annotations

from poolconv.deferred import Array, np
from poolconv.records import NamedTuple

FEWEST_PLAIN_POINTS = 9  # three lines a side
_ROUNDING_NOISE = 1e-12  # of the largest coordinate: 0.1 + 0.2 lies on the same line as 0.3
_PRINTING_ERROR = 0.025  # of a step: 0.33, 0.67 and 1.00 are evenly spaced


class Ticks(NamedTuple):
    """The lattice's lines along one axis."""

    lines: Array  # for each point, the one that it lies on
    length: int
    first: float
    step: float | None  # None if they are unevenly spaced, and 0 for a single one


def distinct(coordinates: Array) -> Array:
    ordered = np.sort(coordinates)
    noise = _ROUNDING_NOISE * max(abs(ordered[0]), abs(ordered[-1]))
    return ordered[np.concatenate([[True], ordered[1:] - ordered[:-1] > noise])]


def ticks_of(coordinates: Array) -> Ticks:
    lines = distinct(coordinates)
    index, first = np.searchsorted(lines, coordinates, "right") - 1, float(lines[0])
    if len(lines) == 1:
        return Ticks(index, 1, first, 0)
    distances = np.diff(lines)
    steps = np.rint(distances / distances[distances < 1.5 * distances.min()].mean())
    places = np.concatenate([[0], np.cumsum(steps)])
    step = (lines[-1] - first) / places[-1]
    fits = np.abs(first + places * step - lines).max() <= _PRINTING_ERROR * step
    # 1, 10, 100 would fit steps of 9 as well, so absent lines must be the exception.
    if fits and (2 * len(lines) > places[-1] + 1 or 2 * (steps == 1).sum() > len(steps)):
        return Ticks(places.astype(np.int64)[index], int(places[-1]) + 1, first, float(step))
    return Ticks(index, len(lines), first, None)


def may_begin_lattice(rows: Array, total: int) -> bool:
    """Whether the first two columns of these rows can be the start of a list of `total` points."""
    if rows.shape[1] < 3 or not np.isfinite(rows[:, :2]).all():
        return False
    x, y = rows[:, 0].astype(float), rows[:, 1].astype(float)
    xs, ys = distinct(x), distinct(y)
    if len(xs) * len(ys) > total:
        return False
    places = np.sort(np.searchsorted(xs, x, "right") * len(ys) + np.searchsorted(ys, y, "right"))
    return bool(np.diff(places).all())


def lattice_size(rows: Array) -> tuple[int, int] | None:
    """How many values x and y take, if the first two columns list every point of a lattice once."""
    if len(rows) < 4 or not (may_begin_lattice(rows[:4096], len(rows)) and may_begin_lattice(rows, len(rows))):
        return None
    return len(distinct(rows[:, 0].astype(float))), len(distinct(rows[:, 1].astype(float)))


def is_plainly_points(rows: Array) -> bool:
    """Large enough a lattice to be no accident, even without blank lines between its scans."""
    return len(rows) >= FEWEST_PLAIN_POINTS and min(lattice_size(rows) or (0,)) >= 3
