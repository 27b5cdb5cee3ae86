"""One strip's way through the fused operations of a pass."""

from __future__ import annotations

from collections.abc import Sequence

from poolconv.deferred import Array
from poolconv.engine.ops import RowOp, Strip, same_rows
from poolconv.errors import blame
from poolconv.model.frames import Rows
from poolconv.model.spec import Spec
from poolconv.records import NamedTuple

Run = tuple[int, int]  # of rows


class Link(NamedTuple):
    spec: Spec
    make: Rows | RowOp
    stage: str = ""
    inputs: Sequence[int] = ()  # by their places in the chain


class Chain:
    def __init__(self, links: Sequence[Link]) -> None:
        """Inputs come before their readers, and the last link is the result."""
        self.links = links
        self.last_readers = {each: place for place, link in enumerate(links) for each in link.inputs}
        self.in_target = self._made_in_target()
        self.keeps_rows = len({link.spec.rows for link in links}) == 1 and all(
            link.make.needs is same_rows for link in links if isinstance(link.make, RowOp)
        )

    def _made_in_target(self) -> set[int]:
        """The last link, and each before it whose values the next one can overwrite."""
        read = [each for link in self.links for each in link.inputs]
        places, link = {len(self.links) - 1}, self.links[-1]
        while isinstance(link.make, RowOp) and link.make.in_place and read.count(link.inputs[0]) == 1:
            before = self.links[link.inputs[0]]
            if (before.spec.shape, before.spec.dtype) != (link.spec.shape, link.spec.dtype):
                break
            places.add(link.inputs[0])
            link = before
        return places

    def strip(self, start: int, stop: int, into: Array | None) -> Array:
        """Goes backwards to find the rows that each link must make, and then forwards to make them."""
        made: list[list[tuple[int, Array]]] = []
        for place, tasks in enumerate(self._tasks(start, stop)):
            _, make, stage, inputs = self.links[place]
            if not isinstance(make, RowOp):
                made.append([(run[0], make(*run)) for run, _ in tasks])
                continue
            assert make.apply
            made.append([])
            for run, needs in tasks:
                blocks = [_rows_among(made[each], *need) for each, need in zip(inputs, needs, strict=True)]
                with blame(stage):
                    strip = Strip(*run, 1, into if place in self.in_target else None)
                    made[place].append((run[0], make.apply(blocks, strip)))
            for each in inputs:
                if self.last_readers[each] == place:
                    made[each].clear()
        return made[-1][0][1]

    def _tasks(self, start: int, stop: int) -> list[list[tuple[Run, list[Run]]]]:
        """For each link, the runs that it must make, each with the rows that it needs of each input."""
        links = self.links
        if self.keeps_rows:  # every link needs just these rows
            return [[((start, stop), [(start, stop)] * len(link.inputs))] for link in links]
        wanted: list[list[Run]] = [[] for _ in links]
        wanted[-1].append((start, stop))
        tasks: list[list[tuple[Run, list[Run]]]] = []
        for _, make, _, inputs in reversed(links):
            tasks.append([])
            for run in _merged(wanted.pop()):
                low, high = make.needs(*run) if isinstance(make, RowOp) else run
                needs = []
                for each in inputs:
                    height = links[each].spec.rows
                    needs.append((min(low, height - 1), min(high, height)))
                    wanted[each].append(needs[-1])
                tasks[-1].append((run, needs))
        return tasks[::-1]


def _rows_among(pieces: Sequence[tuple[int, Array]], low: int, high: int) -> Array:
    """Each piece is a block with the number of its first row."""
    first, block = pieces[0] if len(pieces) == 1 else next(piece for piece in reversed(pieces) if piece[0] <= low)
    return block[low - first : high - first]


def _merged(runs: list[Run]) -> list[Run]:
    """Runs that touch become one. Those far apart, as after a large shift, stay apart."""
    if len(runs) == 1:
        return runs
    merged: list[Run] = []
    for start, stop in sorted(runs):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], stop)
        else:
            merged.append((start, stop))
    return merged
