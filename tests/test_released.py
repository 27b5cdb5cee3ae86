"""Files that version 0.1.0 wrote open as they did."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import SAMPLES, assert_same, run
from PIL import Image

from poolconv import DataError, read

RELEASED = Path(__file__).parent / "released"
LATTICE = [[index % 3, index // 3, index + 5] for index in range(9)]
FRAMES = [[[[0, 1, 2], [0.5, 1.5, 2.5]]], [[[3, np.nan, 5], [np.inf, 7, 8]]]]


def largest_of(values, side):
    *rest, rows, cols = values.shape
    return values.reshape(*rest, rows // side, side, cols // side, side).max(axis=(-3, -1))


@pytest.mark.parametrize("extension", ["dat", "csv", "tsv", "json", "npy", "tif"])
def test_a_stack(extension):
    """From `stack.tif maxpool:16`."""
    expected = largest_of(tifffile.imread(SAMPLES / "stack.tif"), 16)
    assert_same(read(RELEASED / f"stack.{extension}", layout="chw"), expected[:, None])


@pytest.mark.parametrize("extension", ["dat", "json", "png", "tif"])
def test_a_picture_with_alpha(extension):
    """From `badge.png maxpool:24`."""
    picture = read(RELEASED / f"badge.{extension}")
    assert_same(picture, largest_of(np.asarray(Image.open(SAMPLES / "badge.png")).transpose(2, 0, 1), 24))
    assert (picture.white, picture.alpha) == (255, True)


@pytest.mark.parametrize("extension", ["asc", "tif"])
def test_a_placed_grid_with_holes(extension):
    """From `terrain.asc maxpool:2`."""
    heights = np.loadtxt(SAMPLES / "terrain.asc", skiprows=6)
    assert_same(read(RELEASED / f"terrain.{extension}"), largest_of(np.where(heights == -9999, np.nan, heights), 2))
    assert (
        "xllcorner 500000\nyllcorner 4100000\ncellsize 20\n"
        in run(RELEASED / f"terrain.{extension}", "--to", "asc").out
    )


@pytest.mark.parametrize(
    ("name", "option", "expected"),
    [
        ("lattice.dat", {"read": "matrix"}, LATTICE),
        ("lattice_picture.dat", {}, LATTICE),
        ("counting.csv", {"skip_rows": 0}, [[0, 1, 2], [0.5, np.nan, 2.5]]),
        ("frames.csv", {}, FRAMES),
        ("frames.json", {}, FRAMES),
        ("large.asc", {}, [[9007199254740993, 1]]),
        ("gathered.csv", {}, [[1, 2], [3, np.nan], [5, 6]]),
    ],
)
def test_text_that_could_be_taken_for_something_else(name, option, expected):
    path = RELEASED / name
    for key, value in option.items():
        with pytest.raises(DataError, match=f"--{key.replace('_', '-')} {value}"):
            read(path)
    assert str(read(path, **option).tolist()) == str(np.array(expected, None if "asc" in name else float).tolist())


def test_a_pipeline_file():
    """It has the words that 0.1.0's --explain spelled out, and steps.npy is what that version made of zoneplate.png."""
    run(SAMPLES / "zoneplate.png", "-p", RELEASED / "steps.txt", "-o", "now.npy")
    np.testing.assert_allclose(np.load("now.npy"), np.load(RELEASED / "steps.npy"), rtol=1e-5)
