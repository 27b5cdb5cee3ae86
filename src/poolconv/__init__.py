"""Filter and pool images and number grids, with PyTorch's and SciPy's numbers."""

from typing import TYPE_CHECKING, Any

from poolconv.errors import DataError, PoolconvError, UsageError

if TYPE_CHECKING:
    from poolconv.api import Pipeline, Raster, apply, read, write

__version__ = "0.2.0"
__all__ = ["DataError", "Pipeline", "PoolconvError", "Raster", "UsageError", "apply", "read", "write"]


def __getattr__(name: str) -> Any:
    # The API needs NumPy, which the command's help must not wait for.
    if name not in __all__:
        raise AttributeError(f"module 'poolconv' has no attribute {name!r}")
    from poolconv import api

    return getattr(api, name)
