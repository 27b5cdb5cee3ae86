"""Text grids out: dat, txt, csv and tsv."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

from poolconv.deferred import Array, np
from poolconv.formats.saving import Output, placed
from poolconv.formats.text import marks
from poolconv.formats.text.lattice import FEWEST_PLAIN_POINTS, is_plainly_points, may_begin_lattice
from poolconv.formats.text.numerals import pieces_of, printed, printed_rows, rounded
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.metadata import Position
from poolconv.model.placement import Geo
from poolconv.model.spec import Spec
from poolconv.runtime.files import is_draft
from poolconv.runtime.forks import Forks
from poolconv.runtime.strips import all_values, map_strips

SEPARATORS = {"dat": b" ", "txt": b" ", "csv": b",", "tsv": b"\t"}
NOT_FINITE = (b"nan", b"inf", b"-inf")
_LARGEST_HELD = 4 << 20  # bytes
_WORTH_A_FORK = 800_000  # cells


def write_rows(file: BinaryIO, plane: Array, separator: bytes, decimals: int | None, nan: bytes = b"nan") -> None:
    file.writelines(printed_rows(plane, separator, decimals, (nan, *NOT_FINITE[1:])))


def channel_strips(frame: Frame, output: Output) -> list[Iterator[Array]]:
    """Each channel's strips. Whatever can fail has done so on return, so that no half grid goes down a pipe."""
    spec = frame.spec
    if spec.channels > 1 or spec.rows * spec.row_bytes < _LARGEST_HELD:
        values = all_values(frame)
        return [iter([values[..., channel]]) for channel in range(spec.channels)]
    frame = frame.reading(frame.open())
    if not is_draft(output.file):
        for _ in map_strips(frame, lambda *_: None):
            pass
    return [map_strips(frame, lambda block, _: block[..., 0])]


def position_or_index(grid: Grid, output: Output) -> Geo:
    """Where the result lies on the map or, failing that, on its input, with the first row at the highest y."""
    spec = grid.spec
    position = placed(grid) or Position(Geo(0, 1, 0, spec.place.source_rows, 0, -1)).after(spec)
    return position.geo if position else Geo(0, 1, 0, spec.rows, 0, -1)


def write(grid: Grid, output: Output) -> None:
    spec, frames = grid.uniform("a text grid needs them alike"), len(grid.frames)
    separator, settings = SEPARATORS[output.extension], output.settings
    opening = marks.own_line(grid) if separator == b" " and not settings.bare else ""
    print_piece = partial(printed, separator=separator, decimals=settings.decimals, words=NOT_FINITE)
    with Forks(print_piece, spec.rows * spec.cols >= _WORTH_A_FORK) as forks:  # before the strips start any threads
        for frame_number, frame in enumerate(grid.frames, 1):
            for channel, strips in enumerate(channel_strips(frame, output), 1):
                comments, opening = opening + marks.heading(frame_number, frames, channel, spec.channels), ""
                output.file.write(comments.encode())
                if not comments:
                    strips = _settled(strips, spec, output)
                output.file.writelines(text for _, text in forks.map(chain.from_iterable(map(pieces_of, strips))))


def _settled(strips: Iterator[Array], spec: Spec, output: Output) -> Iterator[Array]:
    """The strips that are left to write, after whatever keeps a bare matrix from being refused on reading."""
    decimals, held, count = output.settings.decimals, [], 0
    for strip in strips:  # as many as it takes to rule out a list of points; nearly always one
        held.append(strip)
        count += len(strip)
        is_due = len(held).bit_count() == 1
        if spec.rows < FEWEST_PLAIN_POINTS or count < 3 or not is_due:
            continue
        if not may_begin_lattice(_first_columns(held, decimals), spec.rows):
            break
    if count == spec.rows and not output.settings.bare and is_plainly_points(_first_columns(held, decimals)):
        output.file.write(marks.MATRIX_LINE.encode())
    elif output.extension == "csv" and _looks_like_pandas(rounded(np.concatenate([s[:2] for s in held])[:2], decimals)):
        output.file.write(",".join(f"{column}.0" for column in range(spec.cols)).encode() + b"\n")
        held[0] = held[0][1:]
    return chain(held, strips)


def _first_columns(strips: list[Array], decimals: int | None) -> Array:
    return rounded(np.concatenate([strip[:, :3] for strip in strips]), decimals)


def _looks_like_pandas(rows: Array) -> bool:
    """Whether the first row is 0,1,2 and so on, and the second shows no whole number that would make it data."""
    if len(rows) < 2 or rows.shape[1] < 3 or (rows[0] != np.arange(rows.shape[1])).any():
        return False
    second = rows[1, :1000]
    return not ((np.floor(second) == second) & (np.abs(second) < 1e7)).any()
