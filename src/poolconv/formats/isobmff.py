"""The few boxes of an AVIF file that Pillow neither reports nor sets: colour, delays and the number of plays."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from poolconv.model.metadata import Timing

_REPEATS = 1  # a flag of the edit list

Data = bytes | bytearray


def _boxes(data: Data, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each box's kind, and where its body starts and ends."""
    while start + 8 <= end:
        size, kind = struct.unpack_from(">I4s", data, start)
        head = 16 if size == 1 else 8
        size = struct.unpack_from(">Q", data, start + 8)[0] if size == 1 else size or end - start
        yield kind, start + head, min(start + size, end)
        start += max(size, head)


def _bodies(data: Data, path: bytes, start: int = 0, end: int | None = None) -> list[int]:
    """Where the boxes at a path, such as moov/trak, start."""
    wanted, _, rest = path.partition(b"/")
    # What comes before the boxes within: a version, a count as well, or the description of a sample.
    lead = {b"meta": 4, b"stsd": 8, b"av01": 78}.get(wanted, 0)
    found = [
        (body, stop) for kind, body, stop in _boxes(data, start, len(data) if end is None else end) if kind == wanted
    ]
    if not rest:
        return [body for body, _ in found]
    return [inner for body, stop in found for inner in _bodies(data, rest, body + lead, stop)]


def properties(data: Data, kind: bytes) -> list[int]:
    """Where the pictures' boxes of a kind start. The main picture's come first."""
    return _bodies(data, b"meta/iprp/ipco/" + kind) + _bodies(data, b"moov/trak/mdia/minf/stbl/stsd/av01/" + kind)


def _code_point_places(data: Data) -> list[int]:
    return [start + 4 for start in properties(data, b"colr") if data.startswith(b"nclx", start)]


def read_code_points(data: bytes) -> tuple[int, int] | None:
    places = _code_point_places(data)
    return struct.unpack_from(">HH", data, places[0]) if places else None


def set_code_points(data: bytearray, points: tuple[int, int]) -> None:
    for place in _code_point_places(data):
        struct.pack_into(">HH", data, place, *points)


def _time_field(data: Data, body: int, before: int) -> tuple[str, int]:
    """The format and place of a duration, which follows the version, two dates and `before` other bytes."""
    return (">Q", body + 20 + before) if data[body] else (">I", body + 12 + before)


def _one_play(data: Data, edits: int) -> int:
    return struct.unpack_from(">Q" if data[edits] else ">I", data, edits + 8)[0]


def read_timing(data: Data, count: int) -> Timing:
    if count < 2:
        return Timing()
    header, table = (_bodies(data, b"moov/trak/mdia/" + path)[0] for path in (b"mdhd", b"minf/stbl/stts"))
    (ticks,) = struct.unpack_from(">I", data, _time_field(data, header, 0)[1])
    (runs,) = struct.unpack_from(">I", data, table + 4)
    durations: list[float] = []
    for frames, length in struct.iter_unpack(">II", data[table + 8 : table + 8 + 8 * runs]):
        durations += [1000 * length / (ticks or 1)] * min(frames, count - len(durations))
    edits = _bodies(data, b"moov/trak/edts/elst")
    if not edits or not data[edits[0] + 3] & _REPEATS:
        return Timing(durations, 1 if edits else 0)
    field, place = _time_field(data, _bodies(data, b"moov/trak/tkhd")[0], 8)
    plays = -(-struct.unpack_from(field, data, place)[0] // (_one_play(data, edits[0]) or 1))
    endless = data[place : place + 4] == b"\xff" * 4
    return Timing(durations, 0 if endless else plays)


def set_plays(data: bytearray, plays: int) -> bool:
    """The whole duration, against that of one play, gives their number. False if there is no edit list to say so."""
    edits = _bodies(data, b"moov/trak/edts/elst")
    for start in edits:
        data[start + 3] = _REPEATS if plays > 1 else 0
    for path, before in ((b"moov/mvhd", 4), (b"moov/trak/tkhd", 8)) if edits else ():
        for body in _bodies(data, path):
            field, place = _time_field(data, body, before)
            struct.pack_into(field, data, place, plays * _one_play(data, edits[0]))
    return bool(edits)
