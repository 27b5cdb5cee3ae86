"""Matrix products on the calling thread alone. BLAS's own threads would compete with the strips'."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from poolconv.runtime.overrides import Override, Undo


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _any_thread() -> Any:
    """From version 3.8, threadpoolctl obeys only the thread that first set a limit, until that thread leaves a `with`
    block. This block changes nothing itself, so the limit outlasts it, and another thread can lift that."""
    return _libraries().select(user_api=[]).limit()


def _limit_to_one() -> Undo:
    with _any_thread():
        limit = _libraries().limit(limits=1)

    def undo() -> None:
        with _any_thread():
            limit.restore_original_limits()

    return undo


_one_thread = Override(_limit_to_one)


def serial_matrix_products() -> AbstractContextManager[None]:
    return nullcontext() if os.environ.get("OPENBLAS_NUM_THREADS") == "1" else _one_thread  # the command sets it
