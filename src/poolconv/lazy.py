"""NumPy and OpenCV, imported on first use, so that help, completion and usage errors answer at once."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "DType", "cv2", "np", "preload_opencv"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


if TYPE_CHECKING:
    import cv2
    import numpy as np

    Array = np.ndarray[Any, Any]
    DType = np.dtype[Any]
else:
    cv2 = _LazyModule("cv2")
    np = _LazyModule("numpy")
    Array = DType = Any


def preload_opencv(cells: int) -> None:
    """For a large frame, import OpenCV on another thread while this one waits for the decoder."""
    if cells > 2_000_000 and "cv2" not in sys.modules:
        from threading import Thread

        Thread(target=import_module, args=("cv2",)).start()
