"""The command line: the only layer that prints."""

import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from typing import NoReturn

from poolconv.cli import head_start

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


def _stop(number: int, frame: object) -> NoReturn:
    """Unwinds, so that drafts are removed. A closing terminal signals twice, which must not cut that short."""
    for each in STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> NoReturn:
    # poolconv brings its own threads, and these libraries' pools would only slow its start and compete with them.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    warnings.simplefilter("ignore")  # the libraries' warnings are for programmers
    gc.set_threshold(200_000)
    head_start.skip_numpy_docstrings()
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
            signal.signal(number, _stop)
    try:
        head_start.begin_decoding(*sys.argv[1:])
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
