"""A formula, set up for its operands' types: what can be proven about its result, and computing it on blocks."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import attrgetter
from typing import Any

from poolconv.deferred import Array, np
from poolconv.engine.formula import Call, Formula
from poolconv.engine.functions import BY_NAME, Function, is_truth
from poolconv.errors import DataError
from poolconv.model.blocks import place_for
from poolconv.model.spec import EXACT_FLOAT32, EXACT_FLOAT64, Bounds, Spec
from poolconv.records import NamedTuple


class Known(NamedTuple):
    """What is proven about a term's values."""

    bounds: Bounds | None
    whole: bool
    gaps: bool

    @classmethod
    def of_numbers(cls, numbers: Sequence[float]) -> Known:
        real = [number for number in numbers if not math.isnan(number)] or [0]
        finite = all(map(math.isfinite, real))
        bounds = (min(real), max(real)) if finite else None
        return cls(bounds, finite and all(number % 1 == 0 for number in real), any(map(math.isnan, numbers)))

    @property
    def largest(self) -> float:
        return max(map(abs, self.bounds)) if self.bounds else 0


def _result_of(function: Function, given: Sequence[Known]) -> Known:
    ranges = [each.bounds for each in given if each.bounds]
    provable = len(ranges) == len(given) or function.bounds is is_truth
    bounds = function.bounds(function, ranges) if function.bounds and provable else None
    whole = function.whole == "always" or (function.whole == "kept" and all(each.whole for each in given))
    gaps = function is not BY_NAME["isnan"] and any(each.gaps for each in given)
    return Known(bounds, whole, gaps or bounds is None)


class Arithmetic:
    def __init__(self, formula: Formula, operands: Mapping[str, Spec | Sequence[float]]) -> None:
        """Each name in the formula stands for a grid, or for one number a channel."""
        self.terms = formula.terms
        self.known: list[Known] = []
        self.fixed: dict[int, Any] = {}  # the terms that need no grid, worked out in float64
        specs = [each for each in operands.values() if isinstance(each, Spec)]
        for place, term in enumerate(self.terms):
            operand = operands[term] if isinstance(term, str) else None
            if isinstance(operand, Spec):
                self.known.append(Known(operand.bounds, operand.whole, operand.gaps))
            elif isinstance(term, Call) and not all(each in self.fixed for each in term.arguments):
                self.known.append(_result_of(BY_NAME[term.function], [self.known[each] for each in term.arguments]))
            else:
                with np.errstate(all="ignore"):
                    value = self._folded(term) if isinstance(term, Call) else operand or term
                self.fixed[place] = np.array(value, float)
                self.known.append(Known.of_numbers(self.fixed[place].reshape(-1).tolist()))
        wide = any(map(self._needs_float64, range(len(self.terms))))
        if all(spec.whole for spec in specs):  # whole numbers of unknown size may be large
            wide |= any(known.whole and not known.bounds for known in self.known)
        self.dtype = np.result_type(np.float64 if wide else np.float32, *(spec.work for spec in specs))
        self.fixed = {place: value.astype(self.dtype) for place, value in self.fixed.items()}
        self.grids = {at: term for at, term in enumerate(self.terms) if isinstance(term, str) and at not in self.fixed}
        self.instructions = self._instructions()

    def _folded(self, term: Call) -> Array:
        function = BY_NAME[term.function]
        hidden = term.arguments if function.hides_nan else ()
        return _Instruction(-1, function.call, term.arguments, (), (), hidden, False).run(self.fixed, float, None)

    def _needs_float64(self, place: int) -> bool:
        known = self.known[place]
        if place not in self.fixed:
            return known.largest > (EXACT_FLOAT32 if known.whole else 1e38)
        sizes = np.abs(self.fixed[place])
        return bool(((sizes > 1e38) & (sizes < math.inf) | (sizes > 0) & (sizes < 1e-37)).any())

    def described(self, spec: Spec) -> Spec:
        known = self.known[-1]
        return spec._replace(dtype=self.dtype, whole=True, gaps=known.gaps).computed(known.bounds, known.whole)

    def _instructions(self) -> list[_Instruction]:
        calls = {at: term for at, term in enumerate(self.terms) if isinstance(term, Call) and at not in self.fixed}
        last_use = {each: place for place, term in calls.items() for each in term.arguments}
        instructions = []
        for place, term in calls.items():
            function, known = BY_NAME[term.function], self.known[place]
            spent = [each for each in dict.fromkeys(term.arguments) if last_use[each] == place]
            instructions.append(
                _Instruction(
                    place,
                    function.call,
                    term.arguments,
                    spent,
                    [each for each in spent if each in calls],
                    [each for each in term.arguments if function.hides_nan and self.known[each].gaps],
                    known.whole and known.largest >= EXACT_FLOAT64,
                )
            )
        return instructions

    def __call__(self, blocks: Mapping[str, Array], into: Array | None = None) -> Array:
        """The blocks are of this type, and broadcast to one shape. The result may be one of them, or a number."""
        values, last = dict(self.fixed), len(self.terms) - 1
        for place, name in self.grids.items():
            values[place] = blocks[name]
        for instruction in self.instructions:
            values[instruction.place] = instruction.run(values, self.dtype, into if instruction.place == last else None)
        return values[last]


class _Instruction(NamedTuple):
    """A call in the formula, with all that need not be worked out again for each strip. Terms go by their places."""

    place: int
    function: Callable[..., Any]
    arguments: Sequence[int]
    spent: Sequence[int]  # the arguments that no later call reads
    spare: Sequence[int]  # those of them that are blocks of our own, and may take the result
    hidden: Sequence[int]  # the arguments whose NaN the function would not pass on
    may_round: bool

    def run(self, values: dict[int, Any], dtype: Any, into: Array | None) -> Array:
        given = list(map(values.__getitem__, self.arguments))
        missing = reduce(np.logical_or, [np.isnan(values[each]) for each in self.hidden]) if self.hidden else None
        out = self._room(given, values, dtype, into) if isinstance(self.function, np.ufunc) else None
        result = np.asarray(self.function(*given) if out is None else self.function(*given, out=out), dtype)
        for each in self.spent:
            del values[each]
        if missing is not None and missing.any():
            result = np.where(missing, np.nan, result)
        if self.may_round and (np.abs(result) >= EXACT_FLOAT64).any():
            raise DataError(
                "whole numbers reach 2^53, beyond which float64 rounds them",
                "put cast:float64 first if rounding is acceptable",
            )
        return result

    def _room(self, given: Sequence[Array], values: Mapping[int, Any], dtype: Any, into: Array | None) -> Array | None:
        shape, widest = np.broadcast(*given).shape, max(given, key=attrgetter("size"))
        target = place_for(into, widest, dtype) if widest.ndim == 3 else None
        for block in (target, *map(values.__getitem__, self.spare)):
            if block is not None and block.shape == shape:
                return block
        return None
