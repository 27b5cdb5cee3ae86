"""Shortcuts through the command's start, most of which goes on importing NumPy. None of them changes a result."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType

_PHOTO_BYTES = range(1 << 17, 1 << 26)
_MAY_NEED_LESS = ("thumbnail", "-p", "--pipeline", "--explain", "--max-cells")


def skip_numpy_docstrings() -> None:
    """These two modules only attach docstrings, which no command shows, and take a tenth of NumPy's import."""
    for name in ("numpy._core._add_newdocs", "numpy._core._add_newdocs_scalars"):
        sys.modules.setdefault(name, ModuleType(name))


def begin_decoding(first: str = "", second: str = "", *others: str) -> None:
    """Where the command seems to be on one large JPEG. Parsing it properly would take the time that is to be gained."""
    if not first.lower().endswith((".jpg", ".jpeg")) or not os.path.isfile(first) or os.path.exists(second):
        return
    thumbnail = re.fullmatch(r"thumbnail:(\d{1,9})", second)
    is_plain = not any(word.startswith(_MAY_NEED_LESS) for word in (others if thumbnail else (second, *others)))

    def begin() -> None:
        with suppress(Exception):  # the reader then decodes in its turn
            from poolconv.formats.jpeg import ahead

            ahead.begin(first, int(thumbnail[1]) if thumbnail else None)

    if is_plain and os.path.getsize(first) in _PHOTO_BYTES:
        # The decoder needs only NumPy's arrays, which are ready by the time that NumPy turns to its library.
        sys.meta_path.insert(0, _BeforeImport("numpy.lib", begin))
        import numpy  # noqa: F401


class _BeforeImport:
    """A finder that finds nothing, and calls `action` when a module is about to be imported."""

    def __init__(self, module: str, action: Callable[[], None]) -> None:
        self.actions = {module: action}

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if action := self.actions.pop(name, None):
            action()
