"""The `stage` decorator. Parsing, checks, help, completion, the reference page and tests all read its record."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, get_type_hints

from poolconv.engine.graph import Step
from poolconv.engine.steps.accumulate import Projection
from poolconv.value_kinds import Kind

REQUIRED = inspect.Parameter.empty

Builder = TypeVar("Builder", bound=Callable[..., Step | Projection])


class SameAs(NamedTuple):
    """In an annotation: a parameter that is left out takes another's value."""

    name: str


class Parameter(NamedTuple):
    """Declared as `name: Annotated[type, kind, meaning] = default`. An annotation that holds a function in place of a
    kind stands for that function's parameters, and receives its result."""

    name: str
    kind: Kind
    meaning: str
    default: Any
    positional: bool  # its value may be given without its key

    @property
    def key(self) -> str:
        return self.name.rstrip("_").replace("_", "-")


class Example(NamedTuple):
    """Grids are written with / between rows, | between channels and || between frames."""

    word: str
    given: str
    result: str


class Stage:
    def __init__(self, function: Callable[..., Step | Projection], example: Example, independent: bool) -> None:
        self.function, self.example, self.independent = function, example, independent
        self.name = function.__name__.rstrip("_").replace("_", "-")
        self.family = function.__module__.rpartition(".")[2]

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").partition("\n")[0]

    @property
    def details(self) -> str:
        return " ".join((self.function.__doc__ or "").partition("\n")[2].split())

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {parameter.key: parameter for parameter in _parameters(self.function)}

    @property
    def positional(self) -> Parameter | None:
        return next((parameter for parameter in self.parameters.values() if parameter.positional), None)

    def build(self, values: dict[str, Any]) -> Step | Projection:
        return _call(self.function, values)


STAGES: dict[str, Stage] = {}


def stage(word: str, given: str, result: str, independent: bool = True) -> Callable[[Builder], Builder]:
    """Declare a stage, with a worked example: `word` turns the grid `given` into `result`. A stage is
    `independent` if it treats every channel of every frame alike, whatever the others hold."""

    def register(function: Builder) -> Builder:
        declared = Stage(function, Example(word, given, result), independent)
        STAGES[declared.name] = declared
        return function

    return register


_annotations: dict[Any, dict[str, tuple[Any, ...]]] = {}


def _metadata(function: Callable[..., Any]) -> dict[str, tuple[Any, ...]]:
    if function not in _annotations:
        hints = get_type_hints(function, include_extras=True)
        _annotations[function] = {name: hint.__metadata__ for name, hint in hints.items() if name != "return"}
    return _annotations[function]


def _parameters(function: Callable[..., Any]) -> Iterator[Parameter]:
    for name, declared in inspect.signature(function).parameters.items():
        kind, *rest = _metadata(function)[name]
        if isinstance(kind, Kind):
            default = rest[1] if len(rest) > 1 else declared.default
            yield Parameter(name, kind, rest[0], default, declared.kind is not declared.KEYWORD_ONLY)
        else:
            yield from _parameters(kind)


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    return function(
        **{
            name: values[name] if isinstance(kind, Kind) else _call(kind, values)
            for name, (kind, *_) in _metadata(function).items()
        }
    )
