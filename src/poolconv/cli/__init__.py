"""The command line: the only layer that prints."""

import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from typing import NoReturn


def main() -> NoReturn:
    # poolconv brings its own threads, and these libraries' pools would only slow its start and compete with them.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    warnings.simplefilter("ignore")  # the libraries' warnings are for programmers
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwinds, so drafts are removed
    try:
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
