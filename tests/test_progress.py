"""The progress bar, on a terminal whose clock the test sets."""

import os
import pty
import subprocess
import termios
import time
from types import SimpleNamespace

import pytest
from helpers import COMMAND, read_to_the_end

from poolconv.cli import terminal

CLEAR = "\r\x1b[K"


@pytest.fixture
def screen(monkeypatch):
    state = SimpleNamespace(now=100.0, columns=80, shown=[])
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: state.now))
    monkeypatch.setattr(terminal, "_emit", state.shown.append)
    monkeypatch.setattr(os, "isatty", lambda _: True)
    monkeypatch.setattr(os, "get_terminal_size", lambda _: os.terminal_size((state.columns, 24)))
    return state


def test_the_bar_gives_the_share_the_rate_and_the_time_left(screen):
    bar = terminal.Progress("files", quiet=False)
    screen.now += 0.5
    bar.show(10, 3000)
    assert screen.shown == []
    screen.now += 49.5
    bar.show(1000, 3000)
    bar.show(1001, 3000)
    bar.close()
    assert screen.shown == [f"\r[{'#' * 10}{'-' * 20}] 1,000/3,000 files  20.0/s  1:40 left\x1b[K", CLEAR]


@pytest.mark.parametrize("columns", [1, 10, 41, 50])
def test_the_bar_never_wraps(screen, columns):
    screen.columns, bar = columns, terminal.Progress("rows", quiet=False)
    screen.now += 1
    bar.show(1000, 3000)
    assert len(screen.shown[0].removeprefix("\r").removesuffix("\x1b[K")) < columns


def test_quiet_draws_no_bar(screen):
    bar = terminal.Progress("rows", quiet=True)
    screen.now += 9
    bar.show(1, 2)
    bar.close()
    assert screen.shown == []


@pytest.mark.parametrize("on_terminal", [True, False])
def test_the_command_draws_it_on_a_terminal_only_and_clears_it(on_terminal):
    os.mkfifo("a.dat")
    ours, theirs = pty.openpty() if on_terminal else os.pipe()
    if on_terminal:
        termios.tcsetwinsize(theirs, (24, 80))
    with subprocess.Popen([COMMAND, "a.dat", "-o", "out/"], stderr=theirs):
        os.close(theirs)
        with open("a.dat", "w") as pipe:
            time.sleep(0.8)
            pipe.write("1 2\n")
        seen = read_to_the_end(ours).decode()
    bar, _, summary = seen.rpartition(CLEAR)
    assert summary.strip() == "poolconv: 1 done, 0 skipped, 0 failed, 0 clipped"
    assert bar.startswith(f"\r[{'#' * 30}] 1/1 files") if on_terminal else not bar
