"""The `stage` decorator. Parsing, checks, help, completion, the reference page and tests all read its record."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar, get_type_hints

from poolconv.engine.graph import Step
from poolconv.records import NamedTuple
from poolconv.value_kinds import Kind

REQUIRED = inspect.Parameter.empty

Builder = TypeVar("Builder", bound=Callable[..., Step])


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
    any_key: bool = False  # declared as **name: it takes all keys that no other parameter has, as a dict

    @property
    def key(self) -> str:
        return self.name.rstrip("_").replace("_", "-")


class Example(NamedTuple):
    """Grids are written with / between rows, | between channels and || between frames."""

    words: str
    given: str
    result: str


class Stage:
    def __init__(self, function: Callable[..., Step], example: Example, known_as: str = "") -> None:
        self.function, self.example, self.known_as = function, example, known_as.split()
        self.name = function.__name__.rstrip("_").replace("_", "-")

    @property
    def family(self) -> str:
        """Its heading in the reference: its module's docstring up to the colon, or else the module's name."""
        module = sys.modules[self.function.__module__]
        title, colon, _ = (module.__doc__ or "").partition(":")
        return title if colon else module.__name__.rpartition(".")[2].capitalize()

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

    @property
    def keywords(self) -> dict[str, Parameter]:
        """The parameters that have a key of their own."""
        return {key: parameter for key, parameter in self.parameters.items() if not parameter.any_key}

    @property
    def any_key(self) -> Parameter | None:
        return next((parameter for parameter in self.parameters.values() if parameter.any_key), None)

    def build(self, values: dict[str, Any]) -> Step:
        more = values[self.any_key.name] if self.any_key else None
        return _call(self.function, values, more or {})


_MODULES = "pooling convolution filters morphology values thresholds casting branches colour geometry"
_declared: dict[str, Stage] = {}


class _Stages(Mapping[str, Stage]):
    """By name, in the order that help shows. A search imports modules only until it finds its stage."""

    def __getitem__(self, name: str) -> Stage:
        for module in _MODULES.split() if name.replace("-", "_").isidentifier() else ():
            if name not in _declared:
                import_module(f"poolconv.stages.{module}")
        return _declared[name]

    def __iter__(self) -> Iterator[str]:
        for module in _MODULES.split():
            import_module(f"poolconv.stages.{module}")
        return iter(_declared)

    def __len__(self) -> int:
        return sum(1 for _ in self)


STAGES = _Stages()


def stage(words: str, given: str, result: str, known_as: str = "") -> Callable[[Builder], Builder]:
    """Declare a stage, with a worked example: `words` turn the grid `given` into `result`. Someone who types one of
    the names that it is `known_as` elsewhere is pointed to it."""

    def register(function: Builder) -> Builder:
        declared = Stage(function, Example(words, given, result), known_as)
        _declared[declared.name] = declared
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
            any_key = declared.kind is declared.VAR_KEYWORD
            default = None if any_key else rest[1] if len(rest) > 1 else declared.default
            yield Parameter(name, kind, rest[0], default, declared.kind is declared.POSITIONAL_OR_KEYWORD, any_key)
        else:
            yield from _parameters(kind)


def _call(function: Callable[..., Any], values: dict[str, Any], more: dict[str, Any]) -> Any:
    code = function.__code__
    named = {
        name: _metadata(function)[name][0] for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    }
    return function(
        **{name: values[name] if isinstance(kind, Kind) else _call(kind, values, {}) for name, kind in named.items()},
        **more,
    )
