"""Files that change, drafts and their permissions, and what differs on Windows."""

import os
import stat
import struct
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import tifffile
from helpers import assert_same, names_in

from poolconv.batch import locks, workers
from poolconv.cli import command, words
from poolconv.job import Job
from poolconv.runtime.files import writing

ONES = np.ones((300, 300), "f4")
SAVE = {"npy": np.save, "tif": tifffile.imwrite, "dat": np.savetxt}


def run_while(meddle, *args):
    """The command's exit status, if `meddle` acts after the input is opened and before its rows are read."""
    save = Job.save

    def meddling(*args, **facts):
        meddle()
        return save(*args, **facts)

    with mock.patch.object(Job, "save", meddling):
        return command.run(list(args))


def rewrite(path, keep_times=False):
    before = os.stat(path)
    while os.stat(path).st_ctime_ns == before.st_ctime_ns:  # the file system's clock is coarse
        SAVE[path[-3:]](path, ONES * 2)
    if keep_times:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("keep_times", [False, True])
@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.dat"])
@pytest.mark.parametrize("output", ["-o b.npy --sheet b.png", "-o out/", "--stack -o b.npy"])
def test_nothing_is_made_from_an_input_that_is_rewritten(name, keep_times, output, capsys):
    SAVE[name[-3:]](name, ONES)
    assert run_while(lambda: rewrite(name, keep_times), name, *output.split()) == 1
    assert f"{name}: it changed while it was being read" in capsys.readouterr().err
    assert [each for each in names_in() if each != "out/.poolconv-resume"] == [name]


@pytest.mark.parametrize("output", ["-o c.npy", "-o out/", "--stack -o c.npy"])
def test_nothing_is_made_from_an_operand_that_is_rewritten(output, capsys):
    np.save("a.npy", ONES)
    np.save("b.npy", ONES)
    assert run_while(lambda: rewrite("b.npy"), "a.npy", "add:@b.npy", *output.split()) == 1
    assert "b.npy: it changed" in capsys.readouterr().err
    assert [each for each in names_in() if each != "out/.poolconv-resume"] == ["a.npy", "b.npy"]


def test_a_stack_never_mixes_two_versions_of_an_operand(capsys):
    for name in ("a.npy", "b.npy", "dark.npy"):
        np.save(name, ONES)
    with mock.patch("poolconv.cli.terminal.Progress.show", lambda *_: rewrite("dark.npy")):  # between two inputs
        assert command.run(["a.npy", "b.npy", "add:@dark.npy", "--stack", "-o", "c.npy", "-j", "1"]) == 1
    assert "dark.npy: it changed" in capsys.readouterr().err and not os.path.exists("c.npy")


def test_an_input_that_is_cut_short_is_not_called_damaged(capsys):
    np.save("a.npy", ONES)
    assert run_while(lambda: os.truncate("a.npy", 500), "a.npy", "-o", "b.npy") == 1
    assert "it changed" in capsys.readouterr().err


@pytest.mark.parametrize(
    "meddle",
    [
        lambda: os.chmod("a.npy", 0o400),
        lambda: os.rename("a.npy", "moved.npy"),
        lambda: os.link("a.npy", "linked.npy"),
        lambda: os.replace("twos.npy", "a.npy"),
    ],
)
def test_what_leaves_the_open_file_whole_is_no_change(meddle):
    np.save("a.npy", ONES)
    np.save("twos.npy", ONES * 2)
    assert run_while(meddle, "a.npy", "-o", "b.npy") == 0
    assert_same(np.load("b.npy"), ONES)


def test_a_draft_is_as_private_as_the_file_it_replaces():
    Path("a.dat").touch(0o600)
    with writing("a.dat", overwrite=True) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
    os.chmod("a.dat", 0o664)
    with writing("a.dat", overwrite=True):
        pass
    assert stat.S_IMODE(os.stat("a.dat").st_mode) == 0o664


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
@pytest.mark.parametrize(("may_chown", "expected"), [(True, (1234, 5678, 0o640)), (False, (0, os.getegid(), 0o600))])
def test_a_replaced_file_keeps_its_owner_or_opens_to_no_new_group(may_chown, expected, monkeypatch):
    Path("a.dat").touch(0o640)
    os.chown("a.dat", 1234, 5678)
    if not may_chown:
        monkeypatch.setattr(os, "chown", mock.Mock(side_effect=PermissionError))
    with writing("a.dat", overwrite=True):
        pass
    status = os.stat("a.dat")
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == expected


def test_a_replaced_file_keeps_its_access_list():
    # The owner, one other user, no group, the mask and nobody else, in the form that Linux stores.
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    Path("a.dat").touch()
    try:
        os.setxattr("a.dat", "system.posix_acl_access", access)
    except (OSError, AttributeError):
        pytest.skip("this file system has no access lists")
    with writing("a.dat", overwrite=True):
        pass
    assert os.getxattr("a.dat", "system.posix_acl_access") == access


@pytest.mark.parametrize(("output", "result"), [("b.dat", "b.dat"), ("out/", "out/a.dat")])
def test_only_a_replacement_waits_for_the_disk_and_before_it_takes_the_name(output, result, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_size, Path(result).read_text())))
    Path("a.dat").write_text("1 2\n")
    assert command.run(["a.dat", "-o", output]) == 0 and synced == []
    assert command.run(["a.dat", "scale:10", "-o", output, "-f"]) == 0 and synced[0] == (len("10 20\n"), "1 2\n")


WINDOWS = SimpleNamespace(platform="win32")


def test_wildcards_are_expanded_on_windows_alone(monkeypatch):
    for name in ("b.png", "a.png", "[1] c.png", "sobel"):
        Path(name).touch()
    with pytest.raises(Exception, match="no such file"):
        words.sort_words(["*.png"])
    monkeypatch.setattr(words, "sys", WINDOWS)
    assert words.sort_words(["?.png", "[1]*", "sob*", "gray"]) == (
        ["a.png", "b.png", "[1] c.png", "sobel"],
        ["gray"],
    )


def test_windows_gets_no_more_workers_than_it_allows(monkeypatch):
    monkeypatch.setattr(workers, "sys", WINDOWS)
    with mock.patch("concurrent.futures.ProcessPoolExecutor") as executor, mock.patch("multiprocessing.get_context"):
        workers.Processes(None, 128, 128)
    assert executor.call_args.args[0] == 61


def test_runs_on_windows_know_of_each_other(monkeypatch):
    held = set()  # as msvcrt's locks: of bytes from the file's position, and never overlapping

    def locking(descriptor, mode, count):
        start = os.lseek(descriptor, 0, os.SEEK_CUR)
        if mode == "unlock":
            held.remove((start, start + count))
        elif any(start < stop and first < start + count for first, stop in held):
            raise PermissionError
        else:
            held.add((start, start + count))

    def as_process(number, action):
        with mock.patch("os.getpid", lambda: number):
            return action(journal.fileno())

    monkeypatch.setattr(locks, "sys", WINDOWS)
    monkeypatch.setitem(
        sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_UNLCK="unlock", LK_LOCK=1, LK_NBLCK=2)
    )
    with open("journal", "wb") as journal:
        as_process(40, locks.hold_shared)
        as_process(44, locks.hold_shared)
        assert [as_process(number, locks.hold_alone) for number in (40, 44)] == [False, True]
