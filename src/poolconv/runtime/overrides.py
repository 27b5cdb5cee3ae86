"""Changing a library's global setting for only as long as poolconv needs it, since a Python caller shares it."""

from __future__ import annotations

import os
from collections.abc import Callable
from threading import Lock

Undo = Callable[[], object]


class Override:
    """A context for any number of threads. The first to come makes the change, and the last to leave undoes it."""

    def __init__(self, change: Callable[[], Undo]) -> None:
        self._change = change
        self._start_over()
        if hasattr(os, "register_at_fork"):  # the threads that were counted do not exist in the child
            os.register_at_fork(after_in_child=self._start_over)

    def _start_over(self) -> None:
        self._turn, self._users = Lock(), 0

    def __enter__(self) -> None:
        with self._turn:
            if not self._users:
                self._undo = self._change()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._users -= 1
            if not self._users:
                self._undo()
