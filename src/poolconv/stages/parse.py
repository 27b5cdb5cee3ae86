"""Stage words, `name[:value][:key=value]...`: parsing them and printing them back."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from poolconv.engine.graph import Step
from poolconv.engine.steps.accumulate import Projection
from poolconv.errors import UsageError, excerpt, suggestion
from poolconv.stages.declare import REQUIRED, STAGES, Parameter, SameAs, Stage
from poolconv.stages.parameters import Weights
from poolconv.value_kinds import FLAG


class Call(NamedTuple):
    """A stage with a value for every parameter. Plain data, so that it can be sent to a worker."""

    word: str
    name: str
    values: dict[str, Any]

    def step(self) -> Step | Projection:
        return STAGES[self.name].build(self.values)

    @property
    def spelled_out(self) -> str:
        """The word with its defaults filled in."""
        pieces = [self.name]
        for parameter in STAGES[self.name].parameters.values():
            if (value := self.values[parameter.name]) is not None:
                pieces.append(("" if parameter.positional else f"{parameter.key}=") + parameter.kind.show(value))
        return ":".join(pieces)

    @property
    def independent(self) -> bool:
        """As declared, unless weights or a list of biases tell channels apart."""
        bias = self.values.get("bias")
        apart = any(each.values.ndim > 2 for each in self.weights) or (bias is not None and bias.values.size > 1)
        return STAGES[self.name].independent and not apart

    @property
    def weights(self) -> list[Weights]:
        return [value for value in self.values.values() if isinstance(value, Weights)]


def is_stage_word(word: str) -> bool:
    return word.partition(":")[0] in STAGES


def parse_word(word: str, folder: str = "") -> Call:
    """Parse and check a word. Its @PATHs are relative to `folder`."""
    name, *pieces = word.split(":")
    if name not in STAGES:
        raise UsageError("there is no such stage", f"{suggestion(name, STAGES)}poolconv --list shows them all")
    stage = STAGES[name]
    values: dict[str, Any] = {}
    for piece in _with_paths_rejoined(stage, pieces):
        parameter, text = _assignment(stage, piece)
        if parameter.name in values:
            raise UsageError(f"{parameter.key} is given twice", _usage(stage))
        if text.startswith("@"):
            text = "@" + os.path.join(folder, os.path.expanduser(text[1:]))
        values[parameter.name] = parameter.kind.read(text, parameter.key)
    for parameter in stage.parameters.values():
        default = parameter.default
        if default is REQUIRED and parameter.name not in values:
            raise UsageError(
                f"it needs its {parameter.key}: {parameter.kind.allowed}", f"for example {stage.example.word}"
            )
        values.setdefault(parameter.name, values[default.name] if isinstance(default, SameAs) else default)
    call = Call(word, name, values)
    call.step()  # a declaration checks how its parameters go together
    return call


def _with_paths_rejoined(stage: Stage, pieces: list[str]) -> list[str]:
    """A path may hold colons, as after a drive letter: it runs on until one of the stage's keys."""
    joined: list[str] = []
    for piece in pieces:
        in_path = joined and (joined[-1].startswith("@") or joined[-1].partition("=")[2].startswith("@"))
        if in_path and piece.partition("=")[0] not in stage.parameters and ("=" not in piece or piece[0] in "/\\"):
            joined[-1] += ":" + piece
        else:
            joined.append(piece)
    return joined


def _assignment(stage: Stage, piece: str) -> tuple[Parameter, str]:
    key, equals, text = piece.partition("=")
    parameter = stage.parameters.get(key.lower())
    if parameter and equals:
        return parameter, text
    if parameter and parameter.kind is FLAG:
        return parameter, "true"
    if parameter:
        raise UsageError(f"{key} needs a value: {parameter.kind.allowed}", f"write {key}=VALUE")
    bare = stage.positional
    if bare and (piece.startswith("@") or piece.lower() in bare.kind.words):
        return bare, piece
    if bare and not equals and not (piece[:1].isalpha() and suggestion(key, stage.parameters)):
        return bare, piece
    problem = (
        f"there is no key '{excerpt(key)}'" if equals or bare else f"it takes no bare value such as '{excerpt(piece)}'"
    )
    raise UsageError(problem, suggestion(key, stage.parameters) + _usage(stage))


def _usage(stage: Stage) -> str:
    if not stage.parameters:
        return f"{stage.name} has no parameters"
    return f"{stage.name} takes {', '.join(f'{key}=' for key in stage.parameters)} (see --describe {stage.name})"
