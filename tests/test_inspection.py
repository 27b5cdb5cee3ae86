"""--stats, --compare and --show."""

import json
import os
import re
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import SAMPLES, TYPES, assert_same, names_in, peak_memory, random_values, run, strips_of
from PIL import Image

from poolconv.formats.arrays import from_array
from poolconv.formats.opening import open_grid
from poolconv.report.compare import compared
from poolconv.report.miniature import miniature
from poolconv.report.preview import Screen, preview
from poolconv.report.stats import channel_statistics
from poolconv.settings import Settings

GRID = SAMPLES / "sample.dat"


def reported(*args, **options):
    return [json.loads(line) for line in run(*args, "--to", "json", **options).out.splitlines()]


@pytest.mark.parametrize("dtype", [*TYPES, "int64"])
@pytest.mark.parametrize("shape", [(1, 3, 40, 9), (5, 2, 7, 3), (1, 1, 9, 20_000)])
def test_statistics_are_numpys(dtype, shape):
    values = random_values(shape, dtype)
    if values.dtype.kind == "f":
        values[values > 120] = values[0, 0, :4] = np.nan
    with strips_of(4):
        found = channel_statistics(from_array(values, "chw"))
    for channel, cells in zip(found, values.swapaxes(0, 1), strict=True):
        wide = cells.astype(float)
        assert_same(np.array([channel["min"], channel["max"]], dtype), [np.nanmin(cells), np.nanmax(cells)])
        assert [channel["mean"], channel["std"]] == pytest.approx([np.nanmean(wide), np.nanstd(wide)], rel=1e-11)
        assert channel["missing"] == np.isnan(wide).sum()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1e12 + 1, 1e12 + 3], [1e12 + 1, 1e12 + 3, 1e12 + 2, 1, 0]),
        ([-1.5e308, 1.5e308], [-1.5e308, 1.5e308, 0, 1.5e308, 0]),
        ([np.nan, np.nan], [None, None, None, None, 2]),
        ([np.inf, 1, 3], [1, "Infinity", 2, 1, 0]),
        (np.float32([0.1] * 3), [0.1, 0.1, 0.1, 0, 0]),
        ([2**62 + 1, 2**62 + 1], [2**62 + 1] * 3 + [0, 0]),
    ],
)
def test_statistics_at_the_extremes(cells, expected):
    np.save("a.npy", np.array([cells]))
    assert list(reported("a.npy", "--stats")[0]["channels"][0].values()) == expected


def test_statistics_and_pictures_stream():
    tifffile.imwrite("a.tif", np.ones((8000, 8000), "u1"), tile=(256, 256), compression="zlib")
    with open_grid("a.tif", Settings()) as grid:
        assert peak_memory(lambda: channel_statistics(grid)) < 32e6
        assert peak_memory(lambda: preview(grid, "a", Screen(80, 24, "true", True))) < 32e6


def test_statistics_of_a_folder_go_on_after_a_bad_file():
    shutil.copytree(SAMPLES, "in")
    Path("in/bad.png").write_text("x")
    found = {each["input"]: each for each in reported("in", "--stats", status=1)}
    assert len(found) == 10 and found["in/terrain.asc"]["channels"][0]["missing"] == 5
    alpha = found["in/badge.png"]["channels"][3]
    assert alpha["alpha"] and alpha["mean"] == pytest.approx(np.asarray(Image.open("in/badge.png"))[..., 3].mean())


def test_where_a_report_and_its_result_go():
    assert run(GRID, "--stats", "-o", "s.json").out == "" and json.loads(Path("s.json").read_text())["shape"] == [4, 4]
    assert reported(GRID, "maxpool", "--stats", "-o", "a.npy")[0]["shape"] == [2, 2]
    assert_same(np.load("a.npy"), [[5, 7], [13, 15]])
    assert "4x4" in run(GRID, "--stats", "-o", "out/").out and os.path.exists("out/sample.dat")
    assert "7.5" in run("--stats", "-o", "b.npy", stdin=GRID.read_text()).out and np.load("b.npy").mean() == 7.5
    assert "input" in run(GRID, "--compare", "b.npy", "-fo", "b.npy", status=1).err


def test_differences_are_counted_and_placed():
    ours = random_values((2, 3, 20, 7), "int16")
    theirs = ours.astype(float)
    theirs[1, 2, 13, 4] += 9
    theirs[0, 0, 0, 0] -= 2
    theirs[0, 1, 19, 6] = np.nan
    np.save("ref.npy", theirs)
    for tolerance, count in ((0, 3), (2, 2), (9, 1)):
        with strips_of(3):
            found = compared(from_array(ours, "chw"), "ref.npy", tolerance, Settings()).found
        assert (found.cells, found.one_sided, found.first_one_sided[:4]) == (count, 1, (1, 2, 20, 7))
        assert found.largest == (2, 3, 14, 5, ours[1, 2, 13, 4], theirs[1, 2, 13, 4], 9)


@pytest.mark.parametrize(
    ("ours", "theirs", "difference"),
    [
        (np.uint8([0]), np.uint8([255]), 255),
        (np.int64([2**62]), np.int64([2**62 + 1]), 1),
        (np.int64([2**62 + 1]), np.float64([2**62]), 1),
        (np.int64([-(2**63)]), np.uint64([2**63]), 2**64),
        (np.float32([0.1]), np.float64([0.1]), float(Fraction(float(np.float32(0.1))) - Fraction(0.1))),
        ([np.inf], [1.0], "Infinity"),
        ([np.nan, np.inf, -0.0], [np.nan, np.inf, 0.0], None),
    ],
)
def test_differences_are_exact(ours, theirs, difference):
    np.save("a.npy", np.array([ours]))
    np.save("b.npy", np.array([theirs]))
    largest = reported("a.npy", "--compare", "b.npy", status=int(difference is not None))[0]["largest"]
    assert (largest and largest["difference"]) == difference


@pytest.mark.parametrize("extension", ["dat", "json", "npy"])
@pytest.mark.parametrize("source", ["badge.png", "terrain.asc", "stack.tif"])
def test_a_result_matches_what_it_was_written_as(source, extension):
    run(SAMPLES / source, "gaussian:1", "-o", f"a.{extension}")
    run(SAMPLES / source, "gaussian:1", "--compare", f"a.{extension}")
    run(SAMPLES / source, "gaussian:1.01", "--compare", f"a.{extension}", status=1)


def test_references():
    assert "4x4, but" in run(GRID, "--compare", SAMPLES / "sample3.dat", status=1).err
    column = "".join(f"{value}\n" for value in range(16))
    assert "flatten transpose" in run(GRID, "--compare", "-", stdin=column, status=1).err
    run(GRID, "flatten", "transpose", "--compare", "-", stdin=column)
    Path("marked.dat").write_text("-1 -1\n")
    run("calc:x-2", "--nodata", "-1", "--compare", "marked.dat", stdin="-1 1\n")
    error = run("cast:int8", "--compare", "marked.dat", stdin="nan 1\n", status=1).err
    assert "stage 1" in error and "marked.dat" not in error


def test_a_folder_of_references():
    shutil.copytree(SAMPLES, "in")
    run("in", "maxpool", "--to", "npy", "-o", "ref/")
    assert "0 different" in run("in", "maxpool", "--compare", "ref").err
    np.save("ref/sample.npy", [[5, 7], [13, 16]])
    assert "1 different" in run("in", "maxpool", "--compare", "ref", status=1).err
    run("in/sample.dat", "maxpool", "--compare", "ref", "--tolerance", "1")
    os.remove("ref/sample.npy")
    assert "ref/sample.dat" in run("in", "maxpool", "--compare", "ref", status=1).err


def test_a_miniature_is_a_mean_that_holes_and_clear_cells_stay_out_of():
    values = np.abs(random_values((3, 12, 20), "float32")) / 400
    values[0, :4, :3], values[0, 5, 5], values[2, 8:, :2] = np.nan, np.nan, 0
    with strips_of(5):
        small = miniature(from_array(values, "chw", white=1, alpha=True).frames[0], 3, 5, 2)
    cells = values.reshape(3, 3, 4, 5, 4).astype(float)
    weights = np.where(np.isnan(cells[:2]), 0, cells[2].clip(0, 1))
    expected = np.nansum(cells[:2] * weights, axis=(2, 4)) / weights.sum(axis=(2, 4))
    expected[0, 0, 0] = np.nan
    np.testing.assert_allclose(small.colours.transpose(2, 0, 1), expected, rtol=1e-6)
    assert (small.missing, small.found) == (13, (np.nanmin(values[:2]), np.nanmax(values[:2])))


@pytest.mark.parametrize(
    ("environment", "first"),
    [
        ({"COLORTERM": "truecolor"}, "\x1b[38;2;255;0;0;48;2;255;0;0m▀▀▀▀\x1b[38;2;0;0;255;48;2;0;0;255m▀▀▀▀\x1b[0m"),
        ({}, "\x1b[38;5;196;48;5;196m▀▀▀▀\x1b[38;5;21;48;5;21m▀▀▀▀\x1b[0m"),
        ({"PYTHONIOENCODING": "ascii"}, "\x1b[48;5;196m    \x1b[48;5;21m    \x1b[0m"),
        ({"NO_COLOR": "1", "COLORTERM": "truecolor"}, "--------"),
        ({"TERM": "dumb"}, "--------"),
    ],
)
def test_the_picture_suits_the_terminal(environment, first, monkeypatch):
    for name, value in (
        {"COLORTERM": "", "NO_COLOR": "", "TERM": "xterm", "PYTHONIOENCODING": "utf-8"} | environment
    ).items():
        monkeypatch.setenv(name, value)
    Image.fromarray(np.uint8([[(255, 0, 0), (0, 0, 255)]])).save("a.png")
    assert run("a.png", "--show").out.splitlines() == [first, first, "a.png: 1x2, 3 channels, uint8, from 0 to 255"]
    assert names_in() == ["a.png"]


def test_signs_and_holes_show_without_colour():
    text = preview(from_array(np.array([[-5, 0, np.nan, 5]]), None), "a\x1b", Screen(80, 24, "none", True))
    assert text.splitlines()[::2] == ["OOOO    ????####", "a\\x1b: 1x4, float64, from -5 to 5, 1 missing"]


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 5000), (1, 5000, 1), (3, 90, 70), (40, 9, 9), (5, 300, 2)])
@pytest.mark.parametrize(
    "screen", [Screen(80, 24, "true", True), Screen(31, 15, "none", True), Screen(1, 1, "256", False)]
)
@pytest.mark.parametrize("fill", [None, 0, np.nan, np.inf])
def test_any_result_fits_the_screen(shape, screen, fill):
    values = random_values(shape, float) if fill is None else np.full(shape, fill, float)
    picture = preview(from_array(values, "chw", white=255), "name", screen).split("\nname: ")[0]
    lines = re.sub("\x1b.*?m", "", picture).split("\n")
    assert screen.columns == 1 or (len(lines) <= screen.lines - 6 and max(map(len, lines)) <= screen.columns)
