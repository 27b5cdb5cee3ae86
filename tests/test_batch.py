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
from contextlib import contextmanager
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


@pytest.mark.parametrize(("number", "lines"), [(signal.SIGINT, 1), (signal.SIGHUP, 0)])
def test_ctrl_c_or_a_closed_terminal_leaves_only_whole_files(number, lines):
    make_slow(60)
    with started("in", *SLOW, "-o", "out", "-j", "2") as process:
        os.killpg(process.pid, number)
        assert process.wait(10) == 128 + number and process.stderr.read().count("\n") == lines
    assert names_in("out") == [".poolconv-resume", *visible("out")]
    assert all(poolconv.read(f"out/{name}").shape == (150, 150) for name in visible("out"))


def test_a_run_leaves_the_drafts_of_one_that_is_under_way():
    make_slow(40)
    make("other/a.dat")
    with started("in", *SLOW, "-o", "out", "-j", "2") as process:
        os.kill(process.pid, signal.SIGSTOP)  # its workers go on drafting
        try:
            run("other", "-o", "out")
        finally:
            os.kill(process.pid, signal.SIGCONT)
        assert process.wait(60) == 0
    assert len(visible("out")) == 41


def with_a_closed_pipe(*args):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        return subprocess.run([COMMAND, *args], stdout=pipe, stderr=subprocess.PIPE, text=True)


def test_a_closed_pipe_never_hides_undone_or_failed_work():
    make(*(f"in/{index}.dat" for index in range(300)))
    assert with_a_closed_pipe("in", "-o", "out", "--report", "-").returncode == 0 and len(visible("out")) == 300
    assert with_a_closed_pipe("in", "--stack", "-o", "all.npy", "--report", "-").returncode == 0
    assert np.load("all.npy").shape == (300, 2, 2)
    assert with_a_closed_pipe("in", "--stack", "--report", "whole.jsonl").returncode == 0
    assert len(Path("whole.jsonl").read_text().splitlines()) == 300
    assert with_a_closed_pipe("in/1.dat", "--sheet", "sheet.png", "--to", "dat").returncode == 0
    assert Image.open("sheet.png").format == "PNG"
    stopped = with_a_closed_pipe("in", "--to", "json", "--report", "part.jsonl")
    assert stopped.returncode == 141 and "300 inputs left" in stopped.stderr and not os.path.exists("part.jsonl")
    make("in/99.dat", text="x")
    assert with_a_closed_pipe("in", "-o", "again", "--report", "-").returncode == 1
    assert with_a_closed_pipe("in", "--stack").returncode == 1


@pytest.mark.parametrize(
    "line",
    [
        "in --stack -o x.csv --report ./x.csv",
        "in --stack -o x.csv --report link.csv",
        "in --stack -o x.csv --report here/X.csv",
        "in --stack --report x.csv >> x.csv",
        "in --stack -o x.csv --report - >> x.csv",
        "in --to json --report -",
        "in --to json --report /dev/fd/1",
        "in -o new --report ./new/",
        "in/a.dat -o x.png --sheet here/x.png",
        "in/a.dat --to dat --sheet x.png >> x.png",
        "in/a.dat --sheet x.png --report x.csv",
    ],
)
def test_outputs_that_would_lose_each_other_are_refused(line):
    make("in/a.dat")
    Path("x.csv").touch()
    Path("x.png").touch()
    os.symlink("x.csv", "link.csv")
    os.symlink(".", "here")
    result = subprocess.run(f"{COMMAND} {line} -f", shell=True, capture_output=True, text=True)
    assert result.returncode in (1, 2) and "unexpected" not in result.stderr and not result.stdout
    assert os.path.getsize("x.csv") == os.path.getsize("x.png") == 0 and not os.path.exists("new")


def test_a_report_may_go_to_standard_error_beside_the_results():
    make("in/a.dat")
    both = subprocess.check_output(f"{COMMAND} in --to json --report /dev/stderr -q 2>&1", shell=True, text=True)
    assert [json.loads(line)["input"] for line in both.splitlines()] == ["in/a.dat"] * 2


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


@contextmanager
def cluster(workers):
    """Its address, and the processes of the scheduler and the workers, whose folder is not the command's."""
    from distributed import Client

    port, dask = free_port(), [str(Path(sys.executable).parent / "dask")]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", str(port), *local]]
    commands += [["worker", address, "--nthreads", "1", "--no-nanny", *local] for _ in range(workers)]
    os.mkdir("elsewhere")
    servers = [subprocess.Popen(dask + command, cwd="elsewhere", stderr=subprocess.DEVNULL) for command in commands]
    try:
        with Client(address, timeout=60) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address, servers
    finally:
        for server in servers:
            server.kill()
            server.wait()


def test_a_cluster_that_loses_a_worker_gives_the_same_bytes():
    make_slow(60)
    Path("in/007.pgw").write_text("1 0 0 -1 0 0")
    make("one.dat", text="1\n")
    stages = [*SLOW, "add:@one.dat"]
    run("in", *stages, "-o", "local")
    with cluster(2) as (address, servers), started("in", *stages, "-o", "out", "--scheduler", address) as process:
        servers[-1].kill()
        assert len(visible("out")) < 60
        assert process.wait(100) == 0, process.stderr.read()
    assert visible("out") == visible("local") and "007.pgw" in visible("out") and len(names_in("out")) == 62


def test_a_lost_scheduler_is_named():
    make_slow(60)
    with cluster(1) as (address, servers), started("in", *SLOW, "-o", "out", "--scheduler", address) as process:
        servers[0].kill()
        assert process.wait(100) == 1
        message, hint = process.stderr.read().splitlines()
    assert f"scheduler at {address} was lost" in message and "--resume" in hint and "version" not in hint


def test_an_unreachable_scheduler_and_a_missing_extra(monkeypatch):
    make("in/a.dat")
    command = ["in", "-o", "out", "--scheduler", f"127.0.0.1:{free_port()}"]
    assert "cannot reach" in run(*command, status=1).err and not os.path.exists("out")
    make("shadow/distributed.py", text="raise ImportError")
    monkeypatch.setenv("PYTHONPATH", "shadow")
    assert "poolconv[cluster]" in run(*command, status=2).err


def test_a_name_without_a_number_is_stacked_first():
    Path("scans").mkdir()
    for value, name in enumerate(["scan", "scan2", "scan10"]):
        Path(f"scans/{name}.dat").write_text(f"{value}\n")
    run("scans", "--stack", "-o", "all.npy")
    assert np.load("all.npy").ravel().tolist() == [0, 1, 2]


def test_each_of_a_file_s_notes_is_told_once():
    Path("in").mkdir()
    for name in "ab":
        Image.new("RGB", (4, 4)).save(f"in/{name}.png")
    said = run("in", "threshold:0.5", "-o", "out/").err
    assert (said.count("put gray first"), said.count("threshold:50%"), said.count("1 other file")) == (1, 1, 2)
