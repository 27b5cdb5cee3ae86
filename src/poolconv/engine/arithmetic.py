"""A formula, set up for its operands' types: what can be proven about its result, and computing it on blocks."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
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
                    value = self._call(term, self.fixed, float) if isinstance(term, Call) else operand or term
                self.fixed[place] = np.array(value, float)
                self.known.append(Known.of_numbers(self.fixed[place].reshape(-1).tolist()))
        wide = any(map(self._needs_float64, range(len(self.terms))))
        if all(spec.whole for spec in specs):  # whole numbers of unknown size may be large
            wide |= any(known.whole and not known.bounds for known in self.known)
        self.dtype = np.result_type(np.float64 if wide else np.float32, *(spec.work for spec in specs))
        self.fixed = {place: value.astype(self.dtype) for place, value in self.fixed.items()}
        self.last_use = {
            each: place for place, term in enumerate(self.terms) if isinstance(term, Call) for each in term.arguments
        }

    def _needs_float64(self, place: int) -> bool:
        known = self.known[place]
        if place not in self.fixed:
            return known.largest > (EXACT_FLOAT32 if known.whole else 1e38)
        sizes = np.abs(self.fixed[place])
        return bool(((sizes > 1e38) & (sizes < math.inf) | (sizes > 0) & (sizes < 1e-37)).any())

    def described(self, spec: Spec) -> Spec:
        known = self.known[-1]
        return spec._replace(dtype=self.dtype, whole=True, gaps=known.gaps).computed(known.bounds, known.whole)

    def __call__(self, blocks: Mapping[str, Array], into: Array | None = None) -> Array:
        """The blocks are of this type, and broadcast to one shape. The result may be one of them, or a number."""
        values = dict(self.fixed)
        for place, term in enumerate(self.terms):
            if isinstance(term, str) and place not in values:
                values[place] = blocks[term]
            elif isinstance(term, Call) and place not in values:
                spent = [each for each in set(term.arguments) if self.last_use[each] == place]
                spare = [
                    values[each] for each in spent if isinstance(self.terms[each], Call) and each not in self.fixed
                ]
                if place == len(self.terms) - 1:
                    widest = max((values[each] for each in term.arguments), key=attrgetter("size"))
                    target = place_for(into, widest, self.dtype) if widest.ndim == 3 else None
                    spare = spare if target is None else [target, *spare]
                values[place] = self._call(term, values, self.dtype, spare)
                self._check_exact(place, values[place])
                for each in spent:
                    del values[each]
        return values[len(self.terms) - 1]

    def _call(self, term: Call, values: Mapping[int, Any], dtype: Any, spare: Sequence[Array] = ()) -> Array:
        """`spare` are blocks of our own that are no longer needed, and may take the result."""
        function, given = BY_NAME[term.function], [values[each] for each in term.arguments]
        holes = [np.isnan(values[each]) for each in term.arguments if function.hides_nan and self.known[each].gaps]
        out = None
        if spare and isinstance(function.call, np.ufunc):
            shape = np.broadcast(*given).shape
            out = next((each for each in spare if each.shape == shape), None)
        result = np.asarray(function.call(*given) if out is None else function.call(*given, out=out), dtype)
        if holes and (missing := reduce(np.logical_or, holes)).any():
            return np.where(missing, np.nan, result)
        return result

    def _check_exact(self, place: int, values: Array) -> None:
        known = self.known[place]
        if known.whole and known.largest >= EXACT_FLOAT64 and (np.abs(values) >= EXACT_FLOAT64).any():
            raise DataError(
                "whole numbers reach 2^53, beyond which float64 rounds them",
                "put cast:float64 first if rounding is acceptable",
            )
