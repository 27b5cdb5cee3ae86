"""The terminal: messages and progress on standard error, and what standard output can show."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from poolconv.errors import PoolconvError, printable

if TYPE_CHECKING:
    from poolconv.report.preview import Screen

_QUIET_SECONDS = 0.7  # short work needs no bar
_REDRAW_SECONDS = 0.1


def _emit(text: str) -> None:
    with suppress(OSError, AttributeError):
        sys.stderr.write(text)
        sys.stderr.flush()


def say(message: str, hint: str = "") -> None:
    _emit(f"poolconv: {printable(message)}\n" + (f"  {printable(hint)}\n" if hint else ""))


def complain(error: PoolconvError) -> None:
    say(error.message, error.hint)


def screen() -> Screen:
    import shutil

    from poolconv.report.preview import Screen

    size, kind = shutil.get_terminal_size(), os.environ.get("TERM", "")
    has_blocks = getattr(sys.stdout, "encoding", "").lower() == "utf-8"
    if os.environ.get("NO_COLOR") or kind == "dumb":
        return Screen(*size, "none", has_blocks)
    is_true = os.environ.get("COLORTERM") in ("truecolor", "24bit") or kind.endswith("-direct")
    return Screen(*size, "true" if is_true else "256", has_blocks)


def _columns() -> int:
    with suppress(OSError):  # the terminal may have closed, and the work goes on without it
        return os.get_terminal_size(2).columns or 80
    return 80


class Progress:
    """A bar with the rate and the time left, drawn only on a terminal."""

    def __init__(self, unit: str, quiet: bool) -> None:
        self.unit, self.enabled = unit, not quiet and os.isatty(2)
        self.began = time.monotonic()
        self.next_draw = self.began + _QUIET_SECONDS
        self.done = 0
        self.drawn = False

    def show(self, done: int, total: int) -> None:
        now = time.monotonic()
        if done < self.done:  # another frame, or another pass
            self.began = now
        self.done = done
        if not self.enabled or now < self.next_draw or now == self.began or not done:
            return
        rate = done / (now - self.began)
        minutes, seconds = divmod(round((total - done) / rate), 60)
        text = f" {done:,}/{total:,} {self.unit}  {rate:,.{int(rate < 100)}f}/s  {minutes}:{seconds:02} left"
        columns = _columns() - 1
        width = max(min(columns - len(text) - 2, 30), 0)
        _emit("\r" + f"[{'#' * (width * done // total):-<{width}}]{text}"[:columns] + "\x1b[K")
        self.next_draw, self.drawn = now + _REDRAW_SECONDS, True

    def close(self) -> None:
        """Take the bar away; it comes back at the next `show`."""
        if self.drawn:
            _emit("\r\x1b[K")
            self.drawn = False
