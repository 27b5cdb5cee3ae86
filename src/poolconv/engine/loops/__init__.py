"""Inner loops: the arithmetic on clean, padded blocks.

A stage that names one as `loops.ranks.Median` leaves its import to the commands that use it.
"""

from typing import TYPE_CHECKING

from poolconv.deferred import submodules

if TYPE_CHECKING:
    from poolconv.engine.loops import banded, bilateral, correlate, deviation, kernels, ranks  # noqa: F401
else:
    __getattr__ = submodules(__name__)
