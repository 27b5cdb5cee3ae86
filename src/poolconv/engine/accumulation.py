"""Pools over sets that can be too large for a strip. They read their input once, and hold only the result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from poolconv.deferred import Array, np
from poolconv.engine.loops.reducers import beaten_by_all
from poolconv.engine.missing_and_alpha import Gather, Layer, combine
from poolconv.model.spec import Spec

Request = tuple[Layer, Any]  # what to derive from the input, and the ufunc that merges it


class Accumulation(Gather):
    """`combine` asks for one layer after another. A rehearsal on a single cell finds out which, so that one sweep of
    the input can then gather them all."""

    def __init__(self, given: Spec, how: str) -> None:
        self.given, self.how = given, how
        self.linear_mean = how == "mean"
        self.merge: Any = {"max": np.maximum, "min": np.minimum}.get(how, np.add)
        self.absent = 0 if self.merge is np.add else beaten_by_all(given.dtype, how == "max")
        self._requests: list[Request] = []
        self._answers: list[Any] | None = None

    def sweep(self, requests: Sequence[Request]) -> list[Any]:
        """Each layer, merged over each set."""
        raise NotImplementedError

    def complete(self, total: Any) -> Array:
        """The result from what `sweep` gathered, such as a mean from a sum."""
        return total

    def computed(self, result: Spec, missing: str) -> Array:
        with np.errstate(all="ignore"):
            combine(self, self.given, result, missing)
            self._answers = self.sweep(self._requests)
            self._requests = []  # they refer to this object, and a cycle would keep the input in memory
            return combine(self, self.given, result, missing)

    def reduce(self, layer: Layer, weights: bool = False) -> Array:
        return self._answer(layer, self.merge)

    def largest(self, layer: Layer, empty: float = 0) -> Array:
        return self._answer(layer, np.maximum)

    def finish(self, total: Array) -> Array:
        return total if self._answers is None else self.complete(total)

    def _answer(self, layer: Layer, merge: Any) -> Array:
        if self._answers is not None:
            return self._answers.pop(0)
        self._requests.append((layer, merge))
        return layer(np.ones((1, 1, self.given.channels), self.given.dtype))


def merged_type(values: Array, merge: Any) -> Any:
    return values.dtype if merge in (np.maximum, np.minimum) else np.float64
