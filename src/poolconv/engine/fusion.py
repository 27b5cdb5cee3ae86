"""Running operations. Row operations are fused: a strip passes through all of them while it is still in cache, and
each is computed once a strip however many others read it.

A pass is one sweep of strips: over a result, or over what a whole-frame operation reads. Whatever several passes read
is held in memory if there is room, and otherwise computed again. A part that is held lets go of its inputs, so values
are freed as soon as no part that is yet to be computed refers to them. The exception is a stack that is read again
after a projection: its frames cannot all stay, so they keep their inputs and may be closed and opened anew.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from threading import Lock
from typing import TypeVar

from poolconv.deferred import Array
from poolconv.engine.chain import Chain, Link
from poolconv.engine.ops import Op, RowOp, WholeOp
from poolconv.model.blocks import copy_into, empty_like
from poolconv.model.frames import Filling, Frame, Rows, rows_of
from poolconv.runtime.strips import map_strips

T = TypeVar("T")
Costs = tuple[float, float, bool, bool, bool, bool]  # the fields of a Frame that follow `open`

ROOM_TO_HOLD = 128 << 20  # bytes that are held only to save work
# A long pipeline's overlaps add up. Past this many rows, it is cheaper to hold a frame and start a new pass.
_LONGEST_OVERLAP = 48
_MOST_LIGHT_STEPS = 4
_MOST_SLIGHT_BYTES = 4 << 20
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
    """The bytes that the parts of one run hold by choice."""

    held = 0


class Part:
    """One frame, or one batch, of one node: a frame from a reader, or an operation on other parts."""

    rows: Rows | None = None  # once it is open or held
    reader: object = None  # a token for the pass that reads it, or _SEVERAL
    must_hold = False
    reopens = False  # it keeps its inputs, so that it can be closed and opened anew
    charged = 0  # its bytes in Memory.held

    def __init__(self, op: Op | Frame, inputs: Sequence[Part], stage: str, memory: Memory, in_stack: bool) -> None:
        self.op, self.inputs, self.stage, self.memory = op, list(inputs), stage, memory
        self.spec, self.in_stack, self.lock = op.spec, in_stack, Lock()
        self.size = op.spec.rows * op.spec.row_bytes
        self.largest: int = max([self.size, *(each.largest for each in inputs)])  # in bytes, on the way to it
        self.in_memory = isinstance(op, Frame) and op.in_memory
        self.row_cost = op.row_cost if isinstance(op, Frame) else 0
        self.overlap = self.effort = 0.0
        self.from_memory = not isinstance(op, Frame) or op.in_memory or op.decodes or op.from_memory
        if isinstance(op, RowOp):
            self._add_up_costs(op)

    def _add_up_costs(self, op: RowOp) -> None:
        overlap = max(0, op.extent - op.step)
        for each in self.inputs:
            too_long = overlap and each.overlap > _LONGEST_OVERLAP and each.size < ROOM_TO_HOLD
            each.must_hold |= bool(op.holds_input or too_long)
        fused = [each for each in self.inputs if not each.must_hold and each.spec.rows > 1]
        self.from_memory = all(each.from_memory for each in fused)
        self.effort = sum(each.effort for each in fused) + (1 if op.light else math.inf)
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

    @property
    def costs(self) -> Costs:
        light = self.from_memory and self.effort <= _MOST_LIGHT_STEPS
        slight = light and self.largest <= _MOST_SLIGHT_BYTES
        return self.row_cost, self.overlap, self.from_memory, light, slight, self.in_memory

    def frame(self, open: Callable[[], Rows]) -> Frame:
        return Frame(self.spec, open, *self.costs)

    def open(self) -> Rows:
        due = inputs_first(self, Part._awaited)[::-1]
        while due:
            due.pop()._prepare()
        return self._fused()

    def _fused(self) -> Rows:
        """It and whatever it is made from, as far back as parts that have rows of their own."""
        found: dict[Part, Rows | Sequence[Part]] = {}

        def inputs(part: Part) -> Sequence[Part]:
            given = part.inputs  # taken first, since another thread may be about to hold the part
            rows = part._take_rows()
            found[part] = rows or given
            return () if rows else given

        places = {part: place for place, part in enumerate(inputs_first(self, inputs))}
        if callable(rows := found[self]):
            return rows
        links = []
        for part in places:
            if callable(source := found[part]):
                links.append(Link(part.spec, source))
            else:
                assert isinstance(part.op, RowOp)
                links.append(Link(part.spec, part.op, part.stage, [places[each] for each in source]))
        return Filling(Chain(links).strip)

    def _awaited(self) -> Sequence[Part]:
        """A whole-frame operation opens its later inputs only as it comes to them."""
        return self.inputs[:1] if isinstance(self.op, WholeOp) else self.inputs

    def _prepare(self) -> Rows | None:
        """Computes it, if it is one that is not fused."""
        with self.lock:
            rows = self.rows
            if not rows and isinstance(self.op, WholeOp):
                rows = self.op.read(self._given())
            elif not rows and self.worth_holding and (self.must_hold or self._charge()):
                rows = rows_of(_held(self.frame(self._fused)))
            if rows:
                self.rows, self.inputs = rows, self.inputs if self.reopens else []
            return rows

    def _charge(self) -> bool:
        """Whether there is room to hold it, which it then takes."""
        if not self.charged and self.memory.held + self.size <= ROOM_TO_HOLD:
            self.charged = self.size
            self.memory.held += self.size
        return bool(self.charged)

    def _given(self) -> Iterator[Frame]:
        waiting, self.inputs = self.inputs[::-1], self.inputs if self.reopens else []
        while waiting:
            part = waiting.pop()
            yield part.frame(part.open)
            if waiting:
                part._close_all_but(waiting[-1])

    def _close_all_but(self, following: Part) -> None:
        """After a projection has read this frame: closes what there is no room for, unless the next one needs it."""
        needed = set(inputs_first(following, Part._awaited))
        for part in inputs_first(self, Part._awaited):
            costs_memory = not isinstance(part.op, Frame) or part.op.decodes
            if part.reopens and part.rows and costs_memory and part not in needed and not part._charge():
                part.rows = None

    def _take_rows(self) -> Rows | None:
        """Its rows for one pass, unless they are to be computed strip by strip."""
        rows = self.rows
        if not rows and isinstance(self.op, Frame):
            rows = self.rows = self.op.open()
        elif not rows and isinstance(self.op, WholeOp):  # it was closed in the meantime
            rows = self._prepare()
        if self.reopens and self.reader is not _SEVERAL:
            self.rows = None
        return rows


def find_readers(parts: Sequence[Part], results: Iterable[Part]) -> None:
    """Work out which parts are read by several passes. `parts` has inputs before their readers."""
    projected: set[Part] = set()  # whatever a projection's frames are made from
    for part in results:
        part.reader = object()
    for part in reversed(parts):
        if part.reader is None:  # nothing needs it
            continue
        whole = isinstance(part.op, WholeOp)
        projects = whole and len(part.inputs) > 1
        part.reopens = (
            (part.reopens or (part in projected and part.reader is _SEVERAL)) and part.in_stack and not projects
        )
        own_pass = object() if part.worth_holding else part.reader
        for each in part.inputs:
            reader = object() if whole else own_pass
            broadcast = each.spec.rows == 1 < part.spec.rows  # then every strip is as good as another reader
            each.reader = reader if each.reader in (None, reader) and not broadcast else _SEVERAL
            each.reopens |= part.reopens
            if projects or part in projected:
                projected.add(each)


def _held(frame: Frame) -> Array:
    """All values, in the memory order that strips have: OpenCV's last bit can depend on that."""
    found: list[Array] = []
    lock = Lock()

    def keep(block: Array, start: int) -> None:
        with lock:
            if not found:
                found.append(empty_like(block, frame.spec.shape, block.dtype))
        copy_into(found[0][start : start + len(block)], block)

    deque(map_strips(frame, keep), 0)
    return found[0]
