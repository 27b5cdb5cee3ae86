"""Branches and arithmetic: stages that name a result, or read a second one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

from poolconv.engine import steps
from poolconv.engine.formula import CURRENT, Call, Formula
from poolconv.engine.graph import Context, Step
from poolconv.engine.steps.joining import Named
from poolconv.errors import UsageError
from poolconv.model.grid import Grid
from poolconv.model.spec import Look, Spec
from poolconv.stages.declare import stage
from poolconv.stages.operands import FORMULA, GRID, NEW_NAME, OPERAND, NewName, Operand, check_free

Other = Annotated[Operand, OPERAND, "the second value"]


@stage("as:a scale:10 add:a", "1 2", "11 22")
def as_(name: Annotated[NewName, NEW_NAME, "what later stages call it"]) -> Step:
    """Name the result so far, and pass it on.

    A name may be given again, and then means the later result. The pipeline's input is always called input.
    """

    def step(grid: Grid, context: Context) -> Grid:
        context.named[name.text] = grid
        return grid

    return step


@stage("as:small scale:10 as:big use:small concat:big", "1 2", "1 2 | 10 20")
def use(source: Annotated[Operand, GRID, "the grid to go on from"]) -> Step:
    """Go on from a named result, the input or a file."""

    def step(grid: Grid, context: Context) -> Grid:
        found = source.found(grid, context)
        if not isinstance(found, Named):
            raise UsageError(f"{source.text} is a number, not a grid")
        return found.grid

    return step


def _with_operand(operator: str, operand: Operand, look: Callable[..., Look]) -> Step:
    formula = Formula("", (CURRENT, "other", Call(operator, (0, 1))))

    def step(grid: Grid, context: Context) -> Grid:
        return steps.calculating.calculated(grid, formula, {"other": operand.found(grid, context)}, context, look)

    return step


def _look_of_sum(*specs: Spec) -> Look:
    looks = {spec.look for spec in specs}
    return "off-scale" if "off-scale" in looks else "signed" if looks == {"signed"} and len(specs) > 1 else "plain"


def _look_of_product(first: Spec, *others: Spec) -> Look:
    return "off-scale" if others else "plain" if first.look == "two-level" else first.look


@stage("add:10", "1 2", "11 12")
def add(operand: Other) -> Step:
    """Add a number or another grid, cell by cell."""
    return _with_operand("Add", operand, _look_of_sum)


@stage("as:a dilate:1x3 subtract:a", "1 5 2", "4 0 3", known_as="sub minus diff difference")
def subtract(operand: Other) -> Step:
    """Subtract a number or another grid, cell by cell.

    Unsigned values go below zero; they never wrap.
    """
    return _with_operand("Sub", operand, _look_of_sum)


@stage("multiply:3", "1 2 3", "3 6 9")
def multiply(operand: Other) -> Step:
    """Multiply by a number or another grid, cell by cell."""
    return _with_operand("Mult", operand, _look_of_product)


@stage("divide:4", "1 2 8", "0.25 0.5 2")
def divide(operand: Other) -> Step:
    """Divide by a number or another grid, cell by cell.

    As in NumPy, 1/0 is infinite and 0/0 is missing.
    """
    return _with_operand("Div", operand, _look_of_product)


@stage("as:a scale:10 concat:a", "1 2", "10 20 | 1 2", known_as="cat append merge")
def concat(operand: Annotated[Operand, OPERAND, "what is appended; a number makes a constant channel"]) -> Step:
    """Append another grid's channels.

    Values are not rescaled, and alpha stays last.
    """
    return lambda grid, context: steps.calculating.concatenated(grid, operand.found(grid, context), context)


@stage("calc:where(x>k,x-k,0):k=2", "1 2 5", "0 0 3", known_as="formula expr eval fx math sqrt log exp")
def calc(
    formula: Annotated[Formula, FORMULA, "what each cell becomes"],
    **name: Annotated[Operand, OPERAND, "what a name in the formula stands for"],
) -> Step:
    """Compute each cell from a formula.

    A formula has x (the result so far), its channels c1, c2..., input and other names, numbers, pi and nan; the
    operators + - * / // % ** < <= > >= == != and or not, where true is 1; and the functions abs sqrt exp log log2
    log10 floor ceil round min max clip where hypot sin cos tan atan atan2 degrees isnan. All give missing from
    missing, except isnan and the branch of where that is not chosen. Put the word in quotes for the shell.
    """
    for each in name:
        check_free(each)
        if each not in formula.names:
            raise UsageError(f"the formula does not use {each}", "check its spelling, or leave it out")

    def step(grid: Grid, context: Context) -> Grid:
        bound = {each: name.get(each, Operand(each)).found(grid, context) for each in formula.names}
        return steps.calculating.calculated(grid, formula, bound, context, lambda *_: "off-scale")

    return step
