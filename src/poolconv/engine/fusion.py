"""Running operations. Row operations are fused: a strip passes through all of them while it is still in cache, and
each is computed once a strip however many others read it.

A pass is one sweep of strips: over a result, or over what a whole-frame operation reads. Whatever several passes read
is held in memory if there is room, and otherwise computed again. Nothing is freed by hand: a part that is held lets go
of its inputs, so values live exactly as long as a part that is yet to be computed refers to them.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from threading import Lock
from typing import NamedTuple, TypeVar
from weakref import ref

from poolconv.deferred import Array
from poolconv.engine.ops import Op, RowOp, Strip, WholeOp
from poolconv.errors import blame
from poolconv.model.blocks import copy_into, empty_like
from poolconv.model.frames import Filling, Frame, Rows, rows_of
from poolconv.runtime.strips import map_strips

T = TypeVar("T")
Run = tuple[int, int]  # of rows

ROOM_TO_HOLD = 128 << 20  # bytes that are held only to save work
# A long pipeline's overlaps add up. Past this many rows, it is cheaper to hold a frame and start a new pass.
_LONGEST_OVERLAP = 48
_SEVERAL = object()


def inputs_first(last: T, inputs: Callable[[T], Sequence[T]]) -> list[T]:
    """`last` and all that it depends on, each once. By recursion, a long pipeline would overflow the stack."""
    order, seen, path = [], {id(last)}, [(last, iter(inputs(last)))]
    while path:
        for each in path[-1][1]:
            if id(each) not in seen:
                seen.add(id(each))
                path.append((each, iter(inputs(each))))
                break
        else:
            order.append(path.pop()[0])
    return order


class Memory:
    """What the parts of one run hold by choice."""

    def __init__(self) -> None:
        self.held = 0
        self.decoded: deque[tuple[ref[Part], int]] = deque()  # frames of stacks with their sizes, oldest first
        self.decoded_bytes = 0

    def close_oldest(self, in_use: Sequence[Part]) -> None:
        """A projection passes over every frame, and a later step may want them all again. They cannot all stay."""
        while self.decoded_bytes > ROOM_TO_HOLD and (oldest := self.decoded[0][0]()) not in in_use:
            self.decoded_bytes -= self.decoded.popleft()[1]
            if oldest:
                oldest.rows = None


class Part:
    """One frame, or one batch, of one node: a frame from a reader, or an operation on other parts."""

    rows: Rows | None = None  # once it is open or held
    reader: object = None  # the pass that reads it, or _SEVERAL
    must_hold = False
    charged = 0

    def __init__(self, op: Op | Frame, inputs: Sequence[Part], stage: str, memory: Memory, one_of_many: bool) -> None:
        self.op, self.inputs, self.stage, self.memory = op, list(inputs), stage, memory
        self.spec, self.one_of_many, self.turn = op.spec, one_of_many, Lock()
        self.size = op.spec.rows * op.spec.row_bytes
        self.in_memory = isinstance(op, Frame) and op.in_memory
        self.row_cost = op.row_cost if isinstance(op, Frame) else 0
        self.overlap = 0.0
        if isinstance(op, RowOp):
            self._add_up_costs(op)

    def _add_up_costs(self, op: RowOp) -> None:
        overlap = max(0, op.extent - op.step)
        for each in self.inputs:
            too_long = overlap and each.overlap > _LONGEST_OVERLAP and each.size < ROOM_TO_HOLD
            each.must_hold |= bool(op.holds_input or too_long)
        fused = [each for each in self.inputs if not each.must_hold and each.spec.rows > 1]
        width = self.spec.dtype.itemsize
        row_bytes = sum(
            each.spec.cols * each.spec.channels * max(each.spec.dtype.itemsize, width) for each in self.inputs
        )
        self.row_cost = max([row_bytes * op.room, *(each.row_cost for each in fused)]) * op.step
        if op.skims and all(each.in_memory for each in self.inputs):  # then reading them twice costs little either
            overlap /= 4
        self.overlap = (max((each.overlap for each in fused), default=0) + overlap) / op.step

    def __del__(self) -> None:
        self.memory.held -= self.charged

    @property
    def worth_holding(self) -> bool:
        cheap = isinstance(self.op, WholeOp) or self.in_memory or (isinstance(self.op, Frame) and self.op.decodes)
        return not cheap and (self.must_hold or (self.reader is _SEVERAL and self.size <= ROOM_TO_HOLD))

    def frame(self, open: Callable[[], Rows]) -> Frame:
        return Frame(self.spec, open, self.row_cost, self.overlap, self.in_memory)

    def open(self) -> Rows:
        due = inputs_first(self, Part._awaited)[::-1]
        while due:
            due.pop()._prepare()
        return _fused(self)

    def _awaited(self) -> Sequence[Part]:
        """A whole-frame operation opens its later inputs only as it comes to them."""
        return self.inputs[:1] if isinstance(self.op, WholeOp) else self.inputs

    def _prepare(self) -> None:
        with self.turn:
            if self.rows:
                return
            if isinstance(self.op, WholeOp):
                self.rows = self.op.read(self._given())
            elif self.worth_holding and (self.must_hold or self.memory.held + self.size <= ROOM_TO_HOLD):
                self.rows = rows_of(_held(self.frame(lambda: _fused(self))))
                self.charged = 0 if self.must_hold else self.size
                self.memory.held += self.charged
            else:
                return
            self.inputs = []

    def _given(self) -> Iterator[Frame]:
        waiting, self.inputs = self.inputs[::-1], []
        while waiting:
            part = waiting.pop()
            yield part.frame(part.open)

    def ready_rows(self) -> Rows | None:
        """Its rows, unless they are to be computed strip by strip."""
        if not self.rows and isinstance(self.op, Frame):
            self.rows = self.op.open()
            if self.one_of_many and self.reader is _SEVERAL and self.op.decodes:
                self.memory.decoded.append((ref(self), self.size))
                self.memory.decoded_bytes += self.size
        return self.rows


def find_readers(parts: Sequence[Part], results: Iterable[Part]) -> None:
    """Work out which parts are read by several passes. `parts` has inputs before their readers."""
    for part in results:
        part.reader = object()
    for part in reversed(parts):
        if part.reader is None:  # nothing needs it
            continue
        own_pass = object() if part.worth_holding else part.reader
        for each in part.inputs:
            reader = object() if isinstance(part.op, WholeOp) else own_pass
            every_strip = each.spec.rows == 1 < part.spec.rows
            each.reader = reader if each.reader in (None, reader) and not every_strip else _SEVERAL


def _held(frame: Frame) -> Array:
    """All values, in the memory order that strips have: OpenCV's last bit can depend on that."""
    found: list[Array] = []
    turn = Lock()

    def keep(block: Array, start: int) -> None:
        with turn:
            if not found:
                found.append(empty_like(block, frame.spec.shape, block.dtype))
        copy_into(found[0][start : start + len(block)], block)

    deque(map_strips(frame, keep), 0)
    return found[0]


class _Link(NamedTuple):
    """A part, as one pass sees it."""

    make: Rows | RowOp
    stage: str
    height: int
    inputs: list[int]  # by their places in the pass
    last_to_read: list[int]  # the inputs that no later link reads


def _fused(last: Part) -> Rows:
    found: dict[int, Rows | Sequence[Part]] = {}

    def inputs(part: Part) -> Sequence[Part]:
        given = part.inputs  # taken first, since another thread may be about to hold the part
        rows = part.ready_rows()
        found[id(part)] = rows or given
        return () if rows else given

    parts = inputs_first(last, inputs)
    last.memory.close_oldest(parts)
    if callable(rows := found[id(last)]):
        return rows
    places = {id(part): place for place, part in enumerate(parts)}
    links: list[_Link] = []
    last_readers: dict[int, _Link] = {}
    for part in parts:
        source = found[id(part)]
        read = [] if callable(source) else [places[id(each)] for each in source]
        links.append(_Link(source if callable(source) else part.op, part.stage, part.spec.rows, read, []))  # type: ignore[arg-type]
        last_readers |= dict.fromkeys(read, links[-1])
    for place, link in last_readers.items():
        link.last_to_read.append(place)
    return Filling(partial(_strip, links))


def _strip(links: Sequence[_Link], start: int, stop: int, into: Array | None) -> Array:
    """Goes backwards to find the rows that each link must make, and then forwards to make them."""
    wanted: list[list[Run]] = [[] for _ in links]
    wanted[-1].append((start, stop))
    tasks: list[list[tuple[Run, list[Run]]]] = []
    for link, runs in zip(reversed(links), reversed(wanted), strict=True):
        tasks.append([])
        for run in _merged(runs):
            low, high = link.make.needs(*run) if isinstance(link.make, RowOp) else run
            needs = [(min(low, links[each].height - 1), min(high, links[each].height)) for each in link.inputs]
            tasks[-1].append((run, needs))
            for each, need in zip(link.inputs, needs, strict=True):
                wanted[each].append(need)
    made: list[list[tuple[int, Array]]] = []
    for link in links:
        target = into if link is links[-1] else None
        made.append([(run[0], _make(link, Strip(*run, 1, target), needs, made)) for run, needs in tasks.pop()])
        for each in link.last_to_read:
            made[each].clear()
    return made[-1][0][1]


def _make(link: _Link, strip: Strip, needs: Sequence[Run], made: Sequence[Sequence[tuple[int, Array]]]) -> Array:
    if not isinstance(link.make, RowOp):
        return link.make(strip.start, strip.stop)
    blocks = []
    for each, (low, high) in zip(link.inputs, needs, strict=True):
        first, block = next(piece for piece in reversed(made[each]) if piece[0] <= low)
        blocks.append(block[low - first : high - first])
    assert link.make.apply
    with blame(link.stage):
        return link.make.apply(blocks, strip)


def _merged(runs: list[Run]) -> list[Run]:
    """Runs that touch become one. Those far apart, as after a large shift, stay apart."""
    merged: list[Run] = []
    for start, stop in sorted(runs):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], stop)
        else:
            merged.append((start, stop))
    return merged
