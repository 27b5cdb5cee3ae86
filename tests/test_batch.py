"""Folders, with real processes."""

import csv
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import COMMAND, assert_same, names_in, random_values, run
from PIL import Image

import poolconv

SLOW = ["median:9", "maxpool"]


def make(*names, text="1 2\n3 4\n"):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if name.lower().endswith((".png", ".jpg")):
            Image.fromarray(random_values((8, 8), "uint8")).save(name)
        else:
            Path(name).write_text(text)


def make_slow(count):
    Path("in").mkdir()
    for index in range(count):
        Image.fromarray(random_values((300, 300), "uint16", index)).save(f"in/{index:03}.png", compress_level=1)


def visible(folder):
    return {name: Path(folder, name).read_bytes() for name in names_in(folder) if not Path(name).name.startswith(".")}


def started(*args, after=1):
    """The command, once it has made `after` more files in out/."""

    def count():
        return len(list(Path("out").glob("[!.]*")))

    wanted, process = (
        count() + after,
        subprocess.Popen([COMMAND, *args], stderr=subprocess.PIPE, text=True, process_group=0),
    )
    while count() < wanted and process.poll() is None:
        time.sleep(0.002)
    return process


def test_a_tree_is_mirrored():
    make("in/a.DAT", "in/b.JPG", "in/sub/c.png", "in/.hidden.dat", "in/.git/d.dat", "in/notes.txt", "in/out/old.dat")
    os.mkfifo("in/pipe.dat")
    os.symlink("..", "in/sub/loop")
    error = run("in", "-r", "maxpool", "-o", "in/out").err
    assert list(visible("in/out")) == ["a.DAT", "b.JPG", "old.dat", "sub/c.png"]
    assert "3 done, 0 skipped, 0 failed, 0 clipped" in error and "1 .txt" in error and error.count("\n") == 1
    assert Image.open("in/out/b.JPG").format == "JPEG" and Path("in/out/a.DAT").read_text() == "4\n"
    assert run("in", "--glob", "*.TXT", "--to", "json", "-o", "other", "-q").err == ""
    assert list(visible("other")) == ["notes.json"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\0"])
def test_files_from(end):
    make("a/x.dat", "b/y.grid")
    result = run("--files-from", "-", "-o", "out", stdin=end.join(["a/x.dat", "b/y.grid", "gone.dat", ""]), status=1)
    assert list(visible("out")) == ["x.dat", "y.grid"] and "gone.dat" in result.err


@pytest.mark.parametrize(
    ("names", "args"),
    [
        (["in/a.png", "in/a.jpg"], ["in", "--to", "png"]),
        (["in/a.dat", "in/A.dat"], ["in"]),
        (["x/a.dat", "y/a.dat"], ["x", "y"]),
        (["in/a.dat", "in/a.png/b.dat"], ["in", "-r", "--to", "png"]),
        (["in/a.dat"], ["in", "--report", "out/a.dat"]),
    ],
)
def test_collisions_are_refused_before_any_work(names, args):
    make(*names)
    assert names[0] in run(*args, "-o", "out", "-f", status=1).err and not os.path.exists("out")


@pytest.mark.parametrize("option", ["-f", "--resume"])
def test_no_option_overwrites_an_input(option):
    make("in/a.dat", "in/b.dat")
    os.symlink("in", "link")
    os.mkdir("out")
    os.symlink("../in/a.dat", "out/b.dat")
    before = visible("in")
    for args in (["-o", "in"], ["-o", "link"], ["-o", "out"], ["-o", "new", "--report", "in/a.dat"]):
        assert "input" in run("in", "maxpool", *args, option, status=1).err
    assert visible("in") == before


def test_a_bad_file_is_named_and_the_rest_finish():
    make("in/a.png", "in/b.png", "in/d.dat")
    Path("in/b.png").write_bytes(Path("in/b.png").read_bytes()[:60])
    os.symlink("nowhere", "in/c.dat")
    error = run("in", "maxpool", "-o", "out", "--report", "report.jsonl", "-q", status=1).err
    assert "in/b.png" in error and "in/c.dat" in error and list(visible("out")) == ["a.png", "d.dat"]
    report = [json.loads(line) for line in Path("report.jsonl").read_text().splitlines()]
    assert [entry["status"] for entry in report] == ["done", "failed", "failed", "done"]
    make("in/b.png")
    assert (
        "1 done, 2 skipped, 1 failed"
        in run("in", "maxpool", "-o", "out", "--report", "report.jsonl", "--resume", status=1).err
    )


def test_clipping_is_summed_up():
    make("in/a.png", "in/b.png")
    error = run("in", "scale:9", "-o", "out").err
    assert "2 clipped" in error and error.count("--range LO,HI") == 1


def test_resume_trusts_only_its_own_files():
    make("in/a.dat", "in/b.dat")
    make("k.dat", text="2\n")
    command = ["in", "conv:@k.dat", "-o", "out"]
    run(*command)
    assert "--resume" in run(*command, status=1).err
    assert "0 done, 2 skipped" in run(*command, "--resume").err
    times = os.stat("in/a.dat")
    make("in/a.dat", text="5 6\n7 8\n")
    os.utime("in/a.dat", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "1 done, 1 skipped" in run(*command, "--resume").err
    assert Path("out/a.dat").read_text() == "10 12\n14 16\n"
    before = visible("out")
    run(*command, "relu", "--resume", status=1)
    run(*command, "--decimals", "1", "--resume", status=1)
    make("k.dat", text="3\n")
    assert "did not make it" in run(*command, "--resume", status=1).err
    assert visible("out") == before
    assert "2 done" in run(*command, "--resume", "-f").err
    Path("out/b.dat").write_text("edited by hand")
    run(*command, "--resume", status=1)
    assert Path("out/b.dat").read_text() == "edited by hand"


def test_resume_after_kills_gives_the_bytes_of_an_unbroken_run():
    make_slow(70)
    run("in", *SLOW, "-o", "whole", "-j", "1")
    whole, chance = visible("whole"), random.Random(0)
    for attempt in range(4):
        with started("in", *SLOW, "-o", "out", "-j", "2", *["--resume"] * bool(attempt)) as process:
            time.sleep(chance.uniform(0, 0.03))
            (os.killpg if attempt % 2 else os.kill)(process.pid, signal.SIGKILL)
            process.stderr.read()  # ends only when the workers, which share the pipe, are gone too
        assert visible("out").items() <= whole.items()
        assert attempt or len(visible("out")) < len(whole)
    run("in", *SLOW, "-o", "out", "--resume")
    assert visible("out") == whole and names_in("out") == [".poolconv-resume", *whole]


def test_ctrl_c_leaves_only_whole_files():
    make_slow(60)
    with started("in", *SLOW, "-o", "out", "-j", "2") as process:
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(10) == 130 and process.stderr.read().count("\n") == 1
    assert names_in("out") == [".poolconv-resume", *visible("out")]
    assert all(poolconv.read(f"out/{name}").shape == (150, 150) for name in visible("out"))


def test_a_dead_worker_costs_nothing():
    make_slow(40)
    with started("in", *SLOW, "-o", "out", "-j", "2") as process:
        psutil.Process(process.pid).children()[-1].kill()
        assert process.wait(60) == 0
    assert len(visible("out")) == 40 == len(names_in("out")) - 1


def test_a_full_disk_loses_nothing():
    make("in/small.dat")
    make("in/large.dat", text="1 2 3 4\n" * 2000)
    make("out/large.dat", text="precious")
    assert "out/large.dat: cannot write" in run("in", "-o", "out", "-f", status=1, limits={"FSIZE": 4000}).err
    assert visible("out") == {"large.dat": b"precious", "small.dat": b"1 2\n3 4\n"} and len(names_in("out")) == 3


ODD_NAMES = sorted(
    ["a b.dat", "new\nline.dat", "\x1b[31m.dat", "-dash.dat", "=SUM(1,2).dat", "格子.dat", os.fsdecode(b"\xff.dat")]
)


def test_json_lines_in_name_order():
    make(*(f"in/{name}" for name in ODD_NAMES))
    output = run("in", "maxpool", "--to", "json").out
    entries = [json.loads(line) for line in output.splitlines()]
    assert [entry["input"] for entry in entries] == [f"in/{name}" for name in ODD_NAMES]
    assert all(entry["data"] == [[4]] for entry in entries) and "\x1b" not in output


def test_stack_as_a_table():
    make(*ODD_NAMES)
    run("--stack", "-o", "out.csv", "--", *ODD_NAMES)
    text = Path("out.csv").read_text()
    header, *rows = csv.reader(text.splitlines())
    assert header == ["input", "v1", "v2", "v3", "v4"] and "\x1b" not in text
    assert [row[0] for row in rows] == [
        "\\x1b[31m.dat",
        "./-dash.dat",
        "./=SUM(1,2).dat",
        "a b.dat",
        "new\\nline.dat",
        "格子.dat",
        "\\udcff.dat",
    ]
    assert_same(poolconv.read("out.csv"), [[1, 2, 3, 4]] * 7)


def test_stack_keeps_the_place_of_a_failed_input():
    make("in/a.dat", text="x")
    make("in/b.png")
    make("in/c.dat", text="0.1 0.1\n" * 2)
    make("in/d.dat", text="1 2\n" * 4)
    run("in", "crop:top=0", "maxpool:8:ceil", "--stack", "-o", "one.npy", status=1)
    assert_same(np.load("one.npy").ravel(), [np.nan, random_values((8, 8), "uint8").max(), 0.1, 2])
    assert "in/d.dat" in run("in/c.dat", "in/d.dat", "--stack", "-o", "two.npy", status=1).err
    assert np.load("two.npy").shape == (2, 2, 2) and np.isnan(np.load("two.npy")[1]).all()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_cluster_that_loses_a_worker_gives_the_same_bytes(tmp_path):
    from distributed import Client

    make_slow(60)
    run("in", *SLOW, "-o", "local")
    port, dask = free_port(), [str(Path(sys.executable).parent / "dask")]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    commands = [["scheduler", "--port", str(port), *local]] + [
        ["worker", address, "--nthreads", "1", "--no-nanny", *local]
    ] * 2
    os.mkdir("elsewhere")
    servers = [subprocess.Popen(dask + command, cwd="elsewhere", stderr=subprocess.DEVNULL) for command in commands]
    try:
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        with started("in", *SLOW, "-o", "out", "--scheduler", address) as process:
            servers[-1].kill()
            assert len(visible("out")) < 60
            assert process.wait(100) == 0, process.stderr.read()
    finally:
        for server in servers:
            server.kill()
            server.wait()
    assert visible("out") == visible("local") and len(names_in("out")) == 61


def test_an_unreachable_scheduler_and_a_missing_extra(monkeypatch):
    make("in/a.dat")
    command = ["in", "-o", "out", "--scheduler", f"127.0.0.1:{free_port()}"]
    assert "cannot reach" in run(*command, status=1).err and not os.path.exists("out")
    make("shadow/distributed.py", text="raise ImportError")
    monkeypatch.setenv("PYTHONPATH", "shadow")
    assert "poolconv[cluster]" in run(*command, status=2).err
