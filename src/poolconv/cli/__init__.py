"""The command line: the only layer that prints."""

import gc
import os
import re
import signal
import sys
import warnings
from contextlib import suppress
from types import ModuleType
from typing import NoReturn

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_PHOTO_BYTES = range(1 << 17, 1 << 26)
_MAY_NEED_LESS = ("thumbnail", "-p", "--pipeline", "--explain", "--max-cells")


def _stop(number: int, frame: object) -> NoReturn:
    """Unwinds, so that drafts are removed. A closing terminal signals twice, which must not cut that short."""
    for each in STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def _begin_decoding(first: str = "", second: str = "", *others: str) -> None:
    """Where the command seems to be on one large JPEG. Parsing it properly would take the time that is to be gained."""
    if not first.lower().endswith((".jpg", ".jpeg")) or not os.path.isfile(first) or os.path.exists(second):
        return
    thumbnail = re.fullmatch(r"thumbnail:(\d{1,9})", second)
    is_plain = not any(word.startswith(_MAY_NEED_LESS) for word in (others if thumbnail else (second, *others)))
    if is_plain and os.path.getsize(first) in _PHOTO_BYTES:
        from poolconv.formats.jpeg import ahead

        ahead.begin(first, int(thumbnail[1]) if thumbnail else None)


def _skip_numpy_docstrings() -> None:
    """These two modules only attach docstrings, which no command shows, and take a tenth of NumPy's import."""
    for name in ("numpy._core._add_newdocs", "numpy._core._add_newdocs_scalars"):
        sys.modules.setdefault(name, ModuleType(name))


def main() -> NoReturn:
    # poolconv brings its own threads, and these libraries' pools would only slow its start and compete with them.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    warnings.simplefilter("ignore")  # the libraries' warnings are for programmers
    gc.set_threshold(200_000)
    _skip_numpy_docstrings()
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
            signal.signal(number, _stop)
    try:
        _begin_decoding(*sys.argv[1:])
        from poolconv.cli.command import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    except SystemExit as leaving:
        status = int(leaving.code or 0)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)  # all files are closed, and tearing down NumPy would add a fifth to a small job
