"""Importing on first use, so that help, completion and usage errors answer at once, and a job loads what it needs."""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from threading import Lock, Timer
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "DType", "cv2", "np", "opencv_is_loaded", "preload_opencv", "submodules"]


_opencv_turn = Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit an import that another thread has half done
    os.register_at_fork(
        before=_opencv_turn.acquire, after_in_parent=_opencv_turn.release, after_in_child=_opencv_turn.release
    )


def _import_opencv() -> ModuleType:
    """OpenCV's loader adds its folder to LD_LIBRARY_PATH, which the caller's child processes would inherit."""
    with _opencv_turn:
        before = os.environ.get("LD_LIBRARY_PATH")
        module = import_module("cv2")
        if before is None:
            os.environ.pop("LD_LIBRARY_PATH", None)
        else:
            os.environ["LD_LIBRARY_PATH"] = before
        return module


class _LazyModule:
    def __init__(self, load: Callable[[], ModuleType]) -> None:
        self._load = load

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(self._load(), attribute)
        setattr(self, attribute, value)
        return value


if TYPE_CHECKING:
    import cv2
    import numpy as np

    Array = np.ndarray[Any, Any]
    DType = np.dtype[Any]
else:
    cv2 = _LazyModule(_import_opencv)
    np = _LazyModule(lambda: import_module("numpy"))
    Array = DType = Any


def submodules(package: str) -> Callable[[str], ModuleType]:
    """A package's `__getattr__`, which imports each of its modules when that is first named."""

    def module(name: str) -> ModuleType:
        if name.startswith("_"):  # tools probe for these
            raise AttributeError(name)
        return import_module(f"{package}.{name}")

    return module


def opencv_is_loaded() -> bool:
    """For work that NumPy can do as well, and that is too short to pay for the import."""
    return "cv2" in sys.modules


def preload_opencv(cells: int) -> None:
    """For a large frame, import OpenCV on another thread while this one waits for the decoder. The import holds the
    GIL, so it gives this thread a moment to get that far."""
    if cells > 2_000_000 and not opencv_is_loaded():
        Timer(0.006, _import_opencv).start()
