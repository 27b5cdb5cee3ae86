"""A node is one step's result, for all of its frames. This turns a graph of nodes into frames that can be opened."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from poolconv.deferred import Array
from poolconv.engine.fusion import Costs, Memory, Part, find_readers, inputs_first
from poolconv.engine.ops import Op, RowOp, Strip, WholeOp
from poolconv.model.blocks import joined_rows, unstacked
from poolconv.model.frames import Frame, Frames, Rows, distinct, rows_of
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple
from poolconv.runtime.strips import ONE_STRIP_BYTES, STRIP_BYTES, all_rows

_LARGEST_SIDE_BY_SIDE = 4 << 20  # bytes; a larger frame keeps all threads busy by itself

Recipe = tuple[Op, Sequence[tuple[int, int]]]  # an operation, and the input and the frame of each thing that it reads


class Node(NamedTuple):
    specs: Sequence[Spec]  # of each frame
    inputs: Sequence[Node]
    make: Frames | Callable[[int], Recipe]  # a reader's frames, or how each frame is computed
    stage: str = ""
    framewise: bool = True  # each frame reads the frame of the same number from each input, or that input's only one


def nodes_under(last: Node) -> list[Node]:
    return inputs_first(last, lambda node: node.inputs)


def rebound(last: Node, sources: Mapping[Frames, Frames], times: int = 1) -> Node:
    """The same graph on other frames with the same specs. One that takes a single frame to a single frame can take
    so many `times` as many."""
    new: dict[int, Node] = {}
    for node in nodes_under(last):
        specs, inputs, make, stage, framewise = node
        if isinstance(make, Frames):
            make = sources[make]
        elif times > 1:
            make = ([make(0)] * times).__getitem__
        specs = [*specs] * times if times > 1 else specs
        new[id(node)] = Node(specs, [new[id(each)] for each in inputs], make, stage, framewise)
    return new[id(last)]


class Computed(Frames):
    """A node's frames. Opened in order, they share whatever they have in common, such as the slices under a window."""

    def __init__(self, node: Node) -> None:
        self.node, self.specs = node, node.specs
        self._waiting: dict[int, Part] = {}
        self._costs: list[Costs] = []
        self._latest: tuple[int, Part] | None = None
        self._latest_batch: tuple[int, Array] | None = None

    @cached_property
    def _nodes(self) -> list[Node]:
        return nodes_under(self.node)

    @cached_property
    def any_order(self) -> bool:  # type: ignore[override]
        sources = (node.make for node in self._nodes if isinstance(node.make, Frames))
        sizes = (node.specs[0].rows * node.specs[0].row_bytes for node in self._nodes)
        return all(source.any_order for source in sources) and max(sizes) <= _LARGEST_SIDE_BY_SIDE

    @cached_property
    def _batch_size(self) -> int:
        """Setting a small frame up costs more than computing it, so as many as fill a strip go together."""
        if len(self) == 1 or not all(node.framewise and len(distinct(node.specs)) == 1 for node in self._nodes):
            return 1
        parts, _ = _parts(self._nodes, lambda count: [range(1)])
        widest = max(max(part.size, part.spec.rows * part.row_cost) for part in parts)
        return int(STRIP_BYTES / widest) if widest <= ONE_STRIP_BYTES else 1

    def _spans(self, count: int) -> list[range]:
        return [range(start, min(start + self._batch_size, count)) for start in range(0, count, self._batch_size)]

    def _start_over(self) -> None:
        parts, results = _parts(self._nodes, self._spans)
        find_readers(parts, results)
        self._waiting = dict(enumerate(results))
        self._costs = [part.costs for part in results]

    def _take(self, index: int) -> Part:
        """Parts are given up as they are opened, which frees what only they needed. A second sweep makes new ones."""
        if not self._latest or self._latest[0] != index:
            self._latest = None
            if index not in self._waiting:
                self._start_over()
            self._latest = index, self._waiting.pop(index)
        return self._latest[1]

    def frame(self, index: int) -> Frame:
        if self._batch_size > 1:
            return Frame(self.specs[index], partial(self._open_in_batch, index), in_memory=True)
        if not self._costs:
            self._start_over()
        return Frame(self.specs[index], lambda: self._take(index).open(), *self._costs[index])

    def _open_in_batch(self, index: int) -> Rows:
        number, place = divmod(index, self._batch_size)
        if not self._latest_batch or self._latest_batch[0] != number:
            part = self._take(number)
            self._latest_batch = number, all_rows(part.frame(part.open))
        height = self.specs[index].rows
        return rows_of(self._latest_batch[1][place * height : (place + 1) * height])

    def batches(self) -> Iterator[tuple[range, Frame]]:
        for number, span in enumerate(self._spans(len(self))):
            part = self._take(number)
            yield span, part.frame(part.open)


def _parts(nodes: Sequence[Node], spans: Callable[[int], list[range]]) -> tuple[list[Part], list[Part]]:
    """All parts, inputs first, and those of the last node. `spans` divides a node's frames among its parts."""
    memory = Memory()
    every: list[Part] = []
    by_node: dict[int, list[Part]] = {}
    for node in nodes:
        inputs = [by_node[id(each)] for each in node.inputs]
        by_node[id(node)] = own = []
        for number, span in enumerate(spans(len(node.specs))):
            op: Op | Frame
            if isinstance(node.make, Frames):
                op, read = _read(node.make, span), []
            else:
                op, frames = node.make(span.start)
                read = [
                    inputs[each][min(number, len(inputs[each]) - 1) if node.framewise else at] for each, at in frames
                ]
                if isinstance(op, RowOp) and not op.apply:
                    own.append(read[0])
                    continue
                if len(span) > 1:
                    op = _for_batch(op, len(span), [each.specs[0] for each in node.inputs], read[0].in_memory)
            own.append(Part(op, read, node.stage, memory, in_stack=len(node.specs) > 1))
            every.append(own[-1])
    return every, own


def _taller(spec: Spec, frames: int) -> Spec:
    return spec._replace(rows=spec.rows * frames)


def _read(frames: Frames, span: range) -> Frame:
    first = frames.frame(span.start)
    if len(span) == 1:
        return first
    return Frame(_taller(first.spec, len(span)), lambda: rows_of(frames.batch(span)), in_memory=first.in_memory)


def _for_batch(op: Op, frames: int, given: Sequence[Spec], in_memory: bool) -> RowOp:
    """The operation on a whole batch. One that cannot take a batch gets the frames one by one."""
    height = op.spec.rows

    def one_frame(block: Array) -> Array:
        if isinstance(op, WholeOp):
            return op.read(iter([Frame.viewing(given[0], block)._replace(in_memory=in_memory)]))(0, height)
        assert op.apply
        return op.apply([block[slice(*op.needs(0, height))]], Strip(0, height))

    def apply(blocks: Sequence[Array], strip: Strip) -> Array:
        if op.apply and (isinstance(op, WholeOp) or op.takes_batches):
            batch = op.apply(blocks, Strip(0, height, frames))
        else:
            batch = joined_rows([one_frame(block) for block in unstacked(blocks[0], frames)])
        return batch[strip.start : strip.stop]

    return RowOp(_taller(op.spec, frames), apply, lambda start, stop: (0, sys.maxsize))
