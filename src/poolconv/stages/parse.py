"""Stage words, `name[:value][:key=value]...`: parsing them and printing them back."""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import Any, TypeVar

from poolconv.engine.formula import Formula
from poolconv.engine.graph import Step
from poolconv.errors import UsageError, excerpt, suggestion
from poolconv.stages.declare import REQUIRED, STAGES, Parameter, SameAs, Stage
from poolconv.stages.operands import Operand
from poolconv.stages.parameters import Weights
from poolconv.value_kinds import FLAG

T = TypeVar("T")


class Call:
    """A stage with a value for every parameter."""

    def __init__(self, word: str, name: str, values: dict[str, Any]) -> None:
        self.word, self.name, self.values = word, name, values
        self.step: Step = STAGES[name].build(values)  # the declaration checks how the parameters go together

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the plain data, and builds the step again."""
        return Call, (self.word, self.name, self.values)

    @property
    def spelled_out(self) -> str:
        """The word with its defaults filled in."""
        pieces = [self.name]
        for parameter in STAGES[self.name].parameters.values():
            if (value := self.values[parameter.name]) is None:
                continue
            for key, each in value.items() if parameter.any_key else [(parameter.key, value)]:
                pieces.append(("" if parameter.positional else f"{key}=") + parameter.kind.show(each))
        return ":".join(pieces)

    def given(self, type_: type[T]) -> list[T]:
        """Its values of one type, such as Weights."""
        groups = (value.values() if isinstance(value, dict) else [value] for value in self.values.values())
        return [value for group in groups for value in group if isinstance(value, type_)]

    @cached_property
    def operands(self) -> list[Operand]:
        return self.given(Operand)

    @property
    def weights(self) -> list[Weights]:
        return self.given(Weights)

    @cached_property
    def names_read(self) -> list[str]:
        """The names that must have been given before this stage."""
        own = {key for value in self.values.values() if isinstance(value, dict) for key in value}
        in_formulas = [name for formula in self.given(Formula) for name in formula.names if name not in own]
        return in_formulas + [operand.name for operand in self.operands if operand.name]


def is_stage_word(word: str) -> bool:
    return word.partition(":")[0] in STAGES


def stage_meant(word: str) -> str:
    """A "did you mean" for a word that is no stage, by its meaning or else by its spelling."""
    from difflib import get_close_matches

    names = {other: name for name, stage in STAGES.items() for other in stage.known_as} | {
        name: name for name in STAGES
    }
    plain = {re.sub("[-_]", "", other): name for other, name in names.items()}
    typed = re.sub(r"[-_]|[23]d$", "", word.partition(":")[0].lower())
    nearest = get_close_matches(typed, plain, n=1, cutoff=0.7)
    return f"did you mean {plain[nearest[0]]}? " if nearest else ""


def parse_word(word: str, folder: str = "") -> Call:
    """Parse and check a word. Its @PATHs are relative to `folder`."""
    name, *pieces = word.split(":")
    if name not in STAGES:
        raise UsageError("there is no such stage", f"{stage_meant(name)}poolconv --list shows them all")
    stage = STAGES[name]
    values: dict[str, Any] = {}
    for piece in _with_paths_rejoined(stage, pieces):
        parameter, key, text = _assignment(
            stage, piece, bare_taken=bool(stage.positional and stage.positional.name in values)
        )
        found, name_in_found = (
            (values.setdefault(parameter.name, {}), key) if parameter.any_key else (values, parameter.name)
        )
        if name_in_found in found:
            raise UsageError(f"{key} is given twice", _usage(stage))
        if text.startswith("@") and text[1:]:
            text = "@" + os.path.join(folder, os.path.expanduser(text[1:]))
        found[name_in_found] = parameter.kind.read(text, key)
    for parameter in stage.parameters.values():
        default = parameter.default
        if default is REQUIRED and parameter.name not in values:
            raise UsageError(
                f"it needs its {parameter.key}: {parameter.kind.allowed}", f"for example {stage.example.words}"
            )
        values.setdefault(parameter.name, values[default.name] if isinstance(default, SameAs) else default)
    return Call(word, name, values)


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


def _assignment(stage: Stage, piece: str, bare_taken: bool) -> tuple[Parameter, str, str]:
    """The parameter that a piece of a word is for, the key that it goes by, and its value's text."""
    key, equals, text = piece.partition("=")
    if not re.fullmatch(r"[\w-]*", key) or text.startswith("="):  # the = is part of a formula or a path
        key, equals = piece, ""
    parameter, bare = stage.keywords.get(key.lower()), stage.positional
    if parameter and equals:
        return parameter, parameter.key, text
    if parameter and parameter.kind is FLAG:
        return parameter, parameter.key, "true"
    if equals and stage.any_key:
        return stage.any_key, key, text
    is_word = not equals and not parameter and re.fullmatch(r"[a-zA-Z][a-zA-Z_-]+", piece)
    flags = [key for key, each in stage.keywords.items() if each.kind is FLAG]
    if is_word and (bare_taken or not bare or (not _suits(bare, piece) and suggestion(piece, flags))):
        raise UsageError(f"there is no flag '{excerpt(piece)}'", suggestion(piece, stage.keywords) + _usage(stage))
    if bare and not equals and (not piece[:1].isalpha() or _suits(bare, piece) or not suggestion(key, stage.keywords)):
        return bare, bare.key, piece
    if parameter:
        raise UsageError(f"{key} needs a value: {parameter.kind.allowed}", f"write {key}=VALUE")
    problem = (
        f"there is no key '{excerpt(key)}'" if equals or bare else f"it takes no bare value such as '{excerpt(piece)}'"
    )
    raise UsageError(problem, suggestion(key, stage.parameters) + _usage(stage))


def _suits(parameter: Parameter, text: str) -> bool:
    try:
        parameter.kind.parse(text)
    except ValueError:
        return False
    return True


def _usage(stage: Stage) -> str:
    if not stage.parameters:
        return f"{stage.name} has no parameters"
    keys = (key if each.kind is FLAG else f"{key}=" for key, each in stage.parameters.items())
    return f"{stage.name} takes {', '.join(keys)} (see --describe {stage.name})"
