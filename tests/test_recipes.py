"""The recipes' own commands, with their numbers checked against other tools."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import ROOT, SAMPLES, assert_same, run
from PIL import Image
from scipy import ndimage, special
from test_docs import commands_in, output_of

KERNEL_IN_C = r"""
#include <stdio.h>
int main(void) {
    int in[64][64], k[3][3] = {{1, 0, -1}, {2, 0, -2}, {1, 0, -1}};
    for (int i = 0; i < 64 * 64; i++) if (scanf("%d", &in[i / 64][i % 64]) != 1) return 1;
    for (int y = 0; y < 62; y++) for (int x = 0; x < 62; x++) {
        int sum = 0;
        for (int i = 0; i < 9; i++) sum += k[i / 3][i % 3] * in[y + i / 3][x + i % 3];
        sum = SCALED;
        printf("%d%c", sum > 127 ? 127 : sum < -128 ? -128 : sum, x < 61 ? ' ' : '\n');
    }
}
"""


def follow(title):
    """Runs a recipe, and returns what its last command printed."""
    shutil.copytree(SAMPLES, "sample_images")
    section = (ROOT / "docs" / "recipes.md").read_text().split(f"\n## {title}")[1].split("\n## ")[0]
    return [output_of(command) for command, _ in commands_in(section)][-1]


def pixels(path):
    return np.asarray(Image.open(path)).astype(float)


def pages(path):
    return tifffile.imread(path, key=slice(None)).astype(float).squeeze()


def terrain():
    heights = np.loadtxt(SAMPLES / "terrain.asc", skiprows=6)
    return np.where(heights == -9999, np.nan, heights)


def test_a_data_set_against_torch():
    torch = pytest.importorskip("torch")
    follow("A data set")
    for name, found in zip(("badge", "edge", "shapes"), np.load("train.npy"), strict=True):
        rgba = np.asarray(Image.open(SAMPLES / f"{name}.png").convert("RGBA")) / 255
        rgb = torch.tensor(rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:]).permute(2, 0, 1)[None]
        width = 224 * rgb.shape[3] // rgb.shape[2]
        resized = torch.nn.functional.interpolate(rgb, (224, width), mode="bilinear", antialias=True)[0].numpy()
        middle = resized[..., round((width - 224) / 2) :][..., :224].transpose(1, 2, 0)
        expected = (middle - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        np.testing.assert_allclose(found.transpose(1, 2, 0), expected, atol=2e-4)


def test_a_first_block_against_torch():
    torch = pytest.importorskip("torch")
    follow("A network's first block")
    w, gain, offset = (torch.tensor(np.load(f"{name}.npy")) for name in ("w", "gain", "offset"))
    x, functions = torch.tensor(pixels(SAMPLES / "shapes.png")).permute(2, 0, 1), torch.nn.functional
    maps = functions.max_pool2d(
        (functions.conv2d(x, w, stride=2, padding=3) * gain[:, None, None] + offset[:, None, None]).relu(), 3, 2, 1
    ).numpy()
    tiles = np.pad(pixels("maps.png")[..., 0], (0, 1)).reshape(8, 49, 8, 65)[:, :-1, :, :-1].swapaxes(1, 2)
    spans = np.ptp(maps, axis=(1, 2), keepdims=True)
    lively = spans.ravel() > np.abs(gain.numpy()).ravel() * 100  # stretching the others magnifies float32's rounding
    expected = (maps - maps.min(axis=(1, 2), keepdims=True))[lively] / spans[lively] * 255
    assert lively.sum() > 16 and np.abs(tiles.reshape(64, 48, 64)[lively] - expected).max() < 0.6


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
@pytest.mark.parametrize(("scaled", "status"), [("sum >> 2", 0), ("sum / 4", 1)])
def test_golden_vectors_against_c(scaled, status):
    follow("Golden vectors")
    Path("kernel.c").write_text(KERNEL_IN_C)
    subprocess.run(["cc", f"-DSCALED={scaled}", "kernel.c", "-o", "kernel"], check=True)
    output = subprocess.check_output(["./kernel"], input=Path("input.dat").read_bytes())
    run("--compare", "golden.dat", stdin=output, status=status)


def test_a_scanned_page():
    follow("A scanned page")
    page = pixels("page.png")
    with Image.open("clean.tif") as clean:
        assert (clean.mode, clean.info["compression"]) == ("1", "group4")
        assert_same(np.asarray(clean), page > ndimage.uniform_filter(page, 31) - 0.08 * 255)


def test_dark_and_flat():
    follow("Dark and flat")
    dark, flat = pages("dark.tif"), pages("flat.tif")
    np.testing.assert_allclose(pages("even.tif"), (pages(SAMPLES / "stack.tif") - dark) / (flat - dark), rtol=1e-5)


def test_backgrounds():
    follow("Removing a background")
    spots = pixels(SAMPLES / "spots16.png")
    assert_same(pages("spots.tif"), ndimage.white_tophat(spots, footprint=np.hypot(*np.ogrid[-7:8, -7:8]) <= 7))
    np.testing.assert_allclose(pages("foreground.tif"), (spots - ndimage.gaussian_filter(spots, 20)).clip(0), atol=0.01)


def test_filling_holes():
    follow("Filling holes")
    heights, filled = terrain(), pages("filled.tif")
    holes = np.isnan(heights)
    assert_same(filled[~holes], heights[~holes])
    np.testing.assert_allclose(filled[holes], ndimage.generic_filter(heights, np.nanmean, 5)[holes])


@pytest.mark.skipif(not shutil.which("gdaldem"), reason="GDAL's commands are absent")
def test_slope():
    follow("Slope in degrees")
    subprocess.run(["gdaldem", "slope", "-q", SAMPLES / "terrain.asc", "gdal.tif"], check=True)
    np.testing.assert_allclose(pages("slope.tif")[1:-1, 1:-1], pages("gdal.tif")[1:-1, 1:-1], rtol=1e-6)


def test_ndvi():
    follow("NDVI")
    _, infrared, red = pixels(SAMPLES / "shapes.png").transpose(2, 0, 1)
    np.testing.assert_allclose(pages("ndvi.tif"), (infrared - red) / (infrared + red), rtol=1e-6)


def test_softmax_pooling():
    found = np.loadtxt(follow("Softmax pooling").splitlines())
    windows = np.arange(16).reshape(2, 2, 2, 2)
    np.testing.assert_allclose(found, (special.softmax(windows, axis=(1, 3)) * windows).sum(axis=(1, 3)), atol=5e-5)
