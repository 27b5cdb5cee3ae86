"""Matrix products on the calling thread alone. BLAS's own threads would compete with the strips'."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any


class _Users:
    """The first to come sets the limit, and the last to leave restores what was set before."""

    def __init__(self) -> None:
        self.turn, self.count = Lock(), 0
        self.limit: Any = None


_users = _Users()
if hasattr(os, "register_at_fork"):  # the threads that were counted do not exist in the child
    os.register_at_fork(after_in_child=lambda: _Users.__init__(_users))


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _any_thread() -> Any:
    """From version 3.8, threadpoolctl obeys only the thread that first set a limit, until that thread leaves a `with`
    block. This block changes nothing itself, so the limit outlasts it, and another thread can lift that."""
    return _libraries().select(user_api=[]).limit()


@contextmanager
def serial_matrix_products() -> Iterator[None]:
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":  # as the command has it
        yield
        return
    with _users.turn:
        if not _users.count:
            with _any_thread():
                _users.limit = _libraries().limit(limits=1)
        _users.count += 1
    try:
        yield
    finally:
        with _users.turn:
            _users.count -= 1
            if not _users.count:
                with _any_thread():
                    _users.limit.restore_original_limits()
