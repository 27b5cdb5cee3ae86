"""Steps. A step maps a grid to a grid by adding nodes to the graph behind it, and computes nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from poolconv.deferred import Array, np
from poolconv.engine.nodes import Computed, Node, Recipe
from poolconv.engine.ops import Apply, Op, RowOp, WholeOp
from poolconv.errors import blame
from poolconv.model.frames import Frame, Rows, as_frames, distinct
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec, check_cells
from poolconv.records import NamedTuple
from poolconv.runtime.strips import all_values

Numbers = tuple[float, ...]  # one for all channels, or one for each


class Context(NamedTuple):
    """What a step may know besides its grid."""

    stage: str  # names the stage in errors that arise while it runs
    missing: str
    max_held: int  # cells
    max_passing: int  # for frames that only pass through in strips
    named: dict[str, Grid | Numbers]  # by name, or by @PATH
    notes: list[str]

    def note(self, text: str) -> None:
        """Tell the user, once. A step may do so while it is planned or while it runs."""
        if (line := f"{self.stage}: {text}") not in self.notes:
            self.notes.append(line)

    def check_held(self, given: Spec) -> None:
        check_cells(given.cells, self.max_held, "the frame, which this stage needs whole,")


Step = Callable[[Grid, Context], Grid]


def node_of(grid: Grid) -> Node:
    if isinstance(grid.frames, Computed):
        return grid.frames.node
    frames = as_frames(grid.frames)
    return Node(frames.specs, (), frames)


def with_node(grid: Grid, node: Node) -> Grid:
    largest = max(grid.largest, *(spec.cells for spec in distinct(node.specs)))
    return grid._replace(frames=Computed(node), largest=largest, indices=None)


def checked(op: Op, context: Context) -> Op:
    if isinstance(op, RowOp) and op.apply:
        check_cells(op.spec.cells, context.max_passing, "the result")
    return op


def from_frames(
    grids: Sequence[Grid], picks: Sequence[Sequence[int]], context: Context, plan: Callable[..., Op]
) -> Node:
    """Frame i is made from frame picks[k][i] of each grid k. `plan` gets their specs, once for each different set."""
    inputs, count = [node_of(grid) for grid in grids], len(picks[0])
    if all(len(distinct(node.specs)) == 1 for node in inputs):
        op = checked(plan(*(node.specs[0] for node in inputs)), context)
        ops, specs = [op] * count, [op.spec] * count
    else:
        given = [
            tuple(node.specs[at] for node, at in zip(inputs, each, strict=True)) for each in zip(*picks, strict=True)
        ]
        planned = {each: checked(plan(*each), context) for each in dict.fromkeys(given)}
        ops = [planned[each] for each in given]
        specs = [op.spec for op in ops]

    def recipe(index: int) -> Recipe:
        return ops[index], [(place, pick[index]) for place, pick in enumerate(picks)]

    framewise = all(len(node.specs) == 1 or pick == range(count) for node, pick in zip(inputs, picks, strict=True))
    return Node(specs, inputs, recipe, context.stage, framewise)


def each_frame(plan: Callable[[Spec, Context], Op]) -> Step:
    """The step that does the same to every frame."""

    def step(grid: Grid, context: Context) -> Grid:
        every = range(len(grid.frames))
        return with_node(grid, from_frames([grid], [every], context, lambda spec: plan(spec, context)))

    return step


def described(describe: Callable[[Spec], Spec]) -> Step:
    """The same values in the same shape and type, under a new description."""
    return each_frame(lambda spec, _: RowOp(describe(spec), None))


def whole_frame(
    given: Spec, result: Spec, context: Context, then: Callable[[Array], Rows], for_batch: Apply | None = None
) -> WholeOp:
    """`then` sees all of the frame's values, and gives the rows of the result."""
    context.check_held(given)

    def read(frames: Iterator[Frame]) -> Rows:
        [values] = map(all_values, frames)  # this lets go of the frame, and of whatever it was computed from
        with blame(context.stage), np.errstate(all="ignore"):
            return then(values)

    return WholeOp(result, read, for_batch)


def chain(*steps: Step) -> Step:
    def step(grid: Grid, context: Context) -> Grid:
        for each in steps:
            grid = each(grid, context)
        return grid

    return step


def after_measuring(steps_for: Callable[[Array, Spec], Step], example: Step) -> Step:
    """A step that depends on the whole frame's values. It must plan as the `example` does, whatever they are."""

    def op(given: Spec, context: Context) -> WholeOp:
        def result_of(step: Step, values: Array) -> Grid:
            return step(Grid([Frame.viewing(given, values)]), context)

        result = result_of(example, np.empty(0)).spec
        return whole_frame(
            given, result, context, lambda values: result_of(steps_for(values, given), values).frames[0].open()
        )

    return each_frame(op)
