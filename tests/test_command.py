"""The real command, on one input."""

import json
import os
import pty
import re
import shutil
import signal
import stat
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import COMMAND, SAMPLES, assert_same, names_in, read_to_the_end, run
from PIL import Image

from poolconv import Pipeline

CASES = json.loads((Path(__file__).parent / "cases.json").read_text())
GRID, SHAPES = SAMPLES / "sample.dat", SAMPLES / "shapes.png"
POOLED = "5 7\n13 15\n"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_cases(case):
    result = run(*case["args"], stdin=case["stdin"], status=case.get("exit", 0))
    assert result.out == case.get("stdout", "")
    assert all(text in result.err for text in case.get("stderr_has", []))


def test_words_and_options_stand_anywhere():
    assert run("maxpool", "--to", "csv", GRID).out == "5,7\n13,15\n"
    assert run("-", "maxpool", "-o", "-", stdin=GRID.read_text()).out == POOLED
    shutil.copy(GRID, "maxpool")
    assert run("./maxpool", "maxpool").out == POOLED


@pytest.mark.parametrize(
    ("args", "status", "mentions"),
    [
        ([GRID, "sobel", "out.png"], 2, ["-o out.png"]),
        ([GRID, "out.png"], 2, ["-o out.png"]),
        (["absent.png", "sobel"], 2, ["absent.png"]),
        ([GRID, "Sobel"], 2, ["did you mean sobel"]),
        ([GRID, "gray sobel"], 2, ["without quotes"]),
        ([GRID, "-resize", "50%", "-o", "a.png"], 2, ["resize:scale=0.5"]),
        ([GRID, "resize", "50%"], 2, ["resize:scale=0.5"]),
        ([GRID, "gaussian", "1.5"], 2, ["gaussian:1.5"]),
        ([GRID, "-rotate", "90"], 2, ["rotate:90"]),
        ([GRID, "-open"], 2, ["did you mean open"]),
        ([GRID, "-posterize", "4"], 2, ["-posterize: there is no such option"]),
        ([GRID, "--grayscale"], 2, ["did you mean gray"]),
        ([GRID, "-quality", "80"], 2, ["--quality"]),
        ([GRID, "--tolerance", "1"], 2, ["--compare"]),
        ([GRID, "--compare", GRID, "--tolerance", "nan"], 2, ["--tolerance"]),
        ([GRID, "--compare", "absent.dat"], 2, ["absent.dat"]),
        (["--compare", "-"], 2, ["both"]),
        ([GRID, "--suffix", "a/b"], 2, ["--suffix"]),
        ([GRID, "--bogus"], 2, ["--bogus"]),
        ([GRID, "-o", "a.xcf"], 2, ["xcf", "--to"]),
        ([GRID, "-o", "a.jpg", "--depth", "16"], 2, ["depth"]),
        ([GRID, "--quality", "0"], 2, ["--quality is '0'", "1 to 100"]),
        ([GRID, "--range", "5,1"], 2, ["--range"]),
        ([GRID, "-o", "absent/a.dat"], 1, ["absent/a.dat"]),
        ([GRID, "--frame", "2"], 1, ["frame 2"]),
        ([GRID, GRID.with_name("sample3.dat")], 2, ["-o DIR"]),
        (
            [SHAPES, "gray", "avgpool:40", "maxpool:8", "-o", "a.png"],
            1,
            ["shapes.png: stage 3 (maxpool:8)", "4 rows x 6 columns", "stage 2 (avgpool:40) made"],
        ),
        ([GRID, "invert", "-o", "a.npy"], 1, ["stage 1 (invert)", "--white"]),
        ([GRID, "-o", "/dev/full"], 1, ["No space"]),
    ],
)
def test_refusals(args, status, mentions):
    result = run(*args, status=status)
    assert all(mention in result.err for mention in mentions), result.err
    assert result.out == "" and names_in() == []


@pytest.mark.parametrize(
    ("option", "stages"),
    [
        ("-resize 3x5!", "resize:width=3:height=5"),
        ("-resize 64x64>", "resize:fit=64"),
        ("-crop 4x3+2+1", "crop:width=4:height=3:left=2:top=1"),
        ("-blur 0x1.5", "gaussian:1.5"),
        ("-gamma 2", "gamma:0.5"),
        ("-threshold 50%", "threshold:50%"),
        ("-colorspace Gray", "gray"),
        ("-flip", "flip:y"),
    ],
)
def test_imagemagick_options_get_stages_that_parse(option, stages):
    assert f"write {stages} instead" in run(GRID, *option.split(), status=2).err and Pipeline(stages)


def test_short_options_still_run_together_and_take_any_value():
    run(GRID, "-qfoa.dat")
    run(GRID, "-qo", "-flip.dat")
    run(GRID, "-oout/", "--suffix", "-resize")
    assert {"a.dat", "-flip.dat", "out/sample-resize.dat"} <= set(names_in())


@pytest.mark.parametrize(
    ("line", "idle"),
    [
        ("--decimals 0 -o a.npy", ["--decimals"]),
        ("--quality 90 --compression 3 -o a.png", ["--quality"]),
        ("--quality 50 --compression 3 --bare -o a.jpg", ["--bare", "--compression"]),
        ("--range clip --keep-metadata --compression 3 -o a.dat.gz", ["--range", "--keep-metadata"]),
        ("--range clip --depth float -o a.tif", ["--range"]),
        ("--skip-rows 0 --palette rgb --missing skip -r -f", ["--overwrite", "--missing", "--palette", "--recursive"]),
        ("--stats --decimals 1 --to csv", ["--to"]),
        ("--stats --to json", []),
        ("--show --to json", ["--to"]),
        ("--explain --stack -o a.npy", ["--output", "--stack"]),
        ("--suffix x -o a.png", ["--suffix"]),
        ("--decimals 1 --to png -o out/", ["--decimals"]),
        (f"{SHAPES} --decimals 1 --compression 1 --quality 5 -o out/", ["--quality"]),
        ("--decimals 0 -q -o a.npy", []),
    ],
)
def test_an_option_without_effect_gets_a_note(line, idle):
    subjects = re.findall("(.*) no effect", run(GRID, *line.split()).err)
    assert re.findall("--[a-z-]+", " ".join(subjects)) == idle


def test_a_file_with_the_name_of_a_stage():
    shutil.copy(GRID, "median")
    assert "./median" in run("median", status=1).err
    status, seen = on_a_terminal("median", "maxpool")
    assert status == 2 and b"./median" in seen
    assert run("median", stdin="1\n").out == "1\n" and "./" not in run("relu", status=1).err


def test_overwriting():
    shutil.copy(GRID, "in.dat")
    Path("out.dat").write_text("precious")
    os.chmod("out.dat", 0o600)
    assert "-f" in run("in.dat", "-o", "out.dat", status=1).err
    run("in.dat", "maxpool:9", "-o", "out.dat", "-f", status=1)
    assert Path("out.dat").read_text() == "precious"
    run("in.dat", "maxpool", "-o", "out.dat", "-f")
    assert Path("out.dat").read_text() == POOLED and stat.S_IMODE(os.stat("out.dat").st_mode) == 0o600
    run("in.dat", "-o", "new.dat")
    assert os.stat("new.dat").st_mode == (Path("plain").touch() or os.stat("plain").st_mode)


def test_an_input_is_never_overwritten():
    shutil.copyfile(GRID, "in.dat")
    os.symlink("in.dat", "soft.dat")
    os.link("in.dat", "hard.dat")
    Path("steps.txt").write_text("relu")
    for args in (
        ["in.dat", "-o", "soft.dat"],
        ["in.dat", "-o", "hard.dat"],
        [GRID, "conv:@in.dat", "-o", "in.dat"],
        [GRID, "-p", "steps.txt", "-o", "steps.txt"],
    ):
        assert "input" in run(*args, "-f", status=1).err
    for line in ("maxpool -f -o in.dat < in.dat", "in.dat >> in.dat"):
        assert subprocess.run(f"{COMMAND} {line}", shell=True, capture_output=True).returncode == 1
    assert Path("in.dat").read_text() == GRID.read_text()


@pytest.mark.parametrize("extension", ["dat", "png", "tif", "npy", "jpg", "bmp"])
def test_a_full_disk_leaves_nothing(extension):
    result = run(SHAPES, "-o", f"a.{extension}", status=1, limits={"FSIZE": 2000})
    assert f"a.{extension}: cannot write" in result.err and names_in() == []


@pytest.mark.parametrize("extension", ["png", "tif", "npy", "json", "dat"])
def test_any_format_goes_through_a_pipe(extension):
    run("invert", "--white", "255", "-o", "a.png", stdin=run(SHAPES, "--to", extension).stdout)
    assert_same(np.asarray(Image.open("a.png")), 255 - np.asarray(Image.open(SHAPES)))


def test_the_white_line():
    assert run(SHAPES, "gray", "global-maxpool").out.startswith("# poolconv white=255\n")
    assert run(SAMPLES / "badge.png", "global-maxpool").out.startswith("# poolconv white=255 alpha\n# channel 1 of 4\n")
    for option in (["--bare"], ["--to", "csv"]):
        assert "#" not in run(SHAPES, "gray", "global-maxpool", *option).out


def test_streams_are_written_to():
    os.mkfifo("fifo")
    with subprocess.Popen([COMMAND, GRID, "maxpool", "-o", "fifo"]):
        assert Path("fifo").read_text() == POOLED
    assert run(GRID, "-o", "/dev/null").out == ""
    subprocess.run(f"(echo a; {COMMAND} {GRID} maxpool -o /dev/stdout; echo b) > log", shell=True, check=True)
    assert Path("log").read_text() == f"a\n{POOLED}b\n"
    assert subprocess.check_output(["bash", "-c", f"{COMMAND} <(cat {GRID}) maxpool"], text=True) == POOLED


def test_a_closed_pipe_ends_quietly():
    result = subprocess.run(["bash", "-o", "pipefail", "-c", f"{COMMAND} {SHAPES} | head -1"], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def on_a_terminal(*args):
    ours, theirs = pty.openpty()
    with subprocess.Popen([COMMAND, *args], stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        seen = read_to_the_end(ours)
    return process.returncode, seen


def test_terminals():
    status, seen = on_a_terminal()
    assert status == 0 and b"maxpool:2:stride=1" in seen
    assert on_a_terminal("-o", "a.png")[0] == 2
    status, seen = on_a_terminal(GRID, "--to", "png")
    assert status == 2 and b"-o -" in seen
    status, seen = on_a_terminal(SHAPES)
    assert status == 0 and b"192x256, 3 channels, uint8, from " in seen and seen.count(b"\n") < 50
    assert on_a_terminal(SHAPES, "-o", "-")[1].count(b"\n") > 3 * 192 and "\x1b" not in run(SHAPES).out
    assert on_a_terminal(GRID, "--to", "png", "-o", "-")[1].startswith(b"\x89PNG")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_interruption_leaves_nothing(number, status):
    np.save("a.npy", np.zeros((4000, 4000), "f4"))
    with subprocess.Popen([COMMAND, "a.npy", "median:41", "-o", "b.npy"], stderr=subprocess.PIPE) as process:
        while len(names_in()) < 2 and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.05)
        process.send_signal(number)
        assert (process.wait(20), process.stderr.read(), names_in()) == (status, b"", ["a.npy"])


def test_nohup_is_respected():
    os.mkfifo("pipe")
    with subprocess.Popen(["nohup", COMMAND, "pipe", "-o", "a.dat"], stdout=subprocess.DEVNULL) as process:
        with open("pipe", "w") as pipe:  # opens once the command has
            process.send_signal(signal.SIGHUP)
            pipe.write(POOLED)
        assert process.wait(20) == 0 and Path("a.dat").read_text() == POOLED


def test_a_closed_standard_output_is_an_error():
    result = subprocess.run(f"{COMMAND} {GRID} -o out/ --report - >&-", shell=True, capture_output=True, text=True)
    assert result.returncode == 1 and "standard output is closed" in result.stderr


def huge_headers():
    side = 200_000
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    yield b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IEND\xaeB`\x82"
    yield b"P5 200000 200000 255\n\0"
    yield b"GIF89a\xff\xff\xff\xff\0\0\0;"
    yield b"BM" + struct.pack("<IIIIiiHH", 54, 0, 54, 40, side, side, 1, 24) + bytes(24)
    yield b"ncols 200000\nnrows 200000\nxllcorner 0\nyllcorner 0\ncellsize 1\n1\n"
    with open("h.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (side, side)})
    yield Path("h.npy").read_bytes()
    for compression in (None, "zlib"):
        tifffile.imwrite("h.tif", np.zeros((4, 4), "u1"), compression=compression, metadata=None)
        with tifffile.TiffFile("h.tif", mode="r+") as tiff:
            for tag in (256, 257, 278):
                tiff.pages[0].tags[tag].overwrite(side)
        yield Path("h.tif").read_bytes()


def test_limits_hold_under_a_memory_cap():
    cap = {"AS": 3 << 30}
    for data in huge_headers():
        result = run("-o", "out.tif", stdin=data, status=1, limits=cap)
        assert "limit" in result.err or "truncated" in result.err
    for source in (GRID, SAMPLES / "stack.tif"):
        for word in ("pad:9999999", "resize:width=9999999", "adaptive-avgpool:9999999", "conv:1:pad=9999999"):
            assert "--max-cells" in run(source, word, "-o", "out.tif", status=1, limits=cap).err
    assert "neither text nor" in run(stdin=np.random.default_rng(0).bytes(10**6), status=1, limits=cap).err
    assert "limit of 15" in run(GRID, "--max-cells", "15", status=1).err
    assert "out.tif" not in names_in()


def test_names_stay_text():
    name = "a\x1b[31m\nb.dat"
    Path(name).write_text("1 2\n3 \x1b]0;x\x07\n")
    error = run(name, status=1).err
    assert "a\\x1b[31m\\nb.dat" in error and "\x1b" not in error and "\x07" not in error


@pytest.mark.parametrize(
    ("args", "absent"),
    [
        (["--help"], "numpy"),
        (["maxpol"], "numpy"),
        (["maxpool:0"], "numpy"),
        (["--list"], "numpy"),
        ([GRID, "maxpool"], "cv2"),
    ],
)
def test_only_what_is_needed_is_imported(args, absent):
    log = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "poolconv", *args], capture_output=True, text=True
    ).stderr
    assert "click" in log and absent not in log and "PIL" not in log


def test_pipeline_files():
    Path("steps").mkdir()
    Path("steps/my kernel.dat").write_text("2\n")
    Path("steps/p.txt").write_text("\ufeff# it's a comment\r\nconv:@'my kernel.dat'  # doubles\r\n\r\nrelu maxpool\r\n")
    assert run(GRID, "-p", "steps/p.txt", "flip").out == "14 10\n30 26\n"
    Path("bad.txt").write_text("relu\nmaxpol\n")
    assert "did you mean maxpool" in run(GRID, "-p", "bad.txt", status=2).err


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("max", ["maxpool"]),
        ("x maxpool:2:st", ["stride="]),
        ("box:3:border=m", ["mirror"]),
        ("conv:@ke", ["@kernel.dat"]),
        ("--to we", ["webp"]),
        ("--to=w", ["webp"]),
        ("--missing=", ["spread", "skip", "fill"]),
    ],
)
@pytest.mark.parametrize("compopt", ["compopt() { :; }", "enable -n compopt"])  # macOS's Bash has none
def test_completion_in_bash(line, offered, compopt):
    Path("kernel.dat").touch()
    script = f"""{compopt}; eval "$(_POOLCONV_COMPLETE=bash_source {COMMAND})"
        COMP_LINE='poolconv {line}'; COMP_POINT=${{#COMP_LINE}}
        _poolconv_completion {COMMAND}; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script], text=True, stderr=subprocess.STDOUT).split() == offered


def test_without_compopt_bash_still_completes_paths():
    script = f'enable -n compopt; eval "$(_POOLCONV_COMPLETE=bash_source {COMMAND})"; complete -p poolconv'
    assert "-o default" in subprocess.check_output(["bash", "-c", script], text=True)
