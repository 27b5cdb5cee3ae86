"""The kinds of step that stages are made of.

A stage that names one as `steps.montage.tiled` leaves its import to the commands that use it.
"""

from typing import TYPE_CHECKING

from poolconv.deferred import submodules

if TYPE_CHECKING:
    from poolconv.engine.steps import adaptive, calculating, canny, indices, joining, montage, projection, resample  # noqa: F401
else:
    __getattr__ = submodules(__name__)
