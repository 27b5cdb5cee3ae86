import json

import numpy as np
import pytest
from helpers import SAMPLES, names_in, random_values, run
from PIL import Image
from scipy import ndimage

from poolconv import apply
from poolconv.stages import STAGES


@pytest.mark.parametrize(
    "stages", ["gaussian:1 maxpool:2 box:3x5", "conv:1,1,1:dilation=2:stride=1x2 sumpool:3:stride=2 blurpool:4"]
)
def test_the_receptive_field_is_what_an_impulse_reaches(stages):
    np.save("a.npy", np.zeros((64, 64)))
    last = json.loads(run("a.npy", *stages.split(), "--explain", "--to", "json").out)["stages"][-1]
    for axis in (0, 1):
        impulses = np.broadcast_to(np.eye(64)[:, None, :, None], (64, 1, 64, 64))
        results = apply(impulses.swapaxes(2, 3) if axis else impulses, stages)[:, 0]
        assert list(results.shape[1:]) == last["shape"]
        here, beside = (np.flatnonzero(results[:, middle, middle]) for middle in (4, 5))
        assert (np.ptp(here) + 1, beside[0] - here[0]) == (last["field"][axis], last["stride"][axis])


def test_explain_fills_in_defaults_and_computes_nothing():
    data = (SAMPLES / "shapes.png").read_bytes()
    result = run("gray", "maxpool:3", "--explain", "-o", "a.png", stdin=data[:100] + bytes(200) + data[300:])
    assert "maxpool:3:stride=3:pad=0:dilation=1:ceil=false" in result.out and "64x85" in result.out
    assert names_in() == []


def stability(values, *stages):
    np.save("a.npy", values)
    return json.loads(run("a.npy", *stages, "--stability", "--to", "json").out)["stages"]


def test_a_constant_image_is_stable():
    assert [each["change"] for each in stability(np.full((20, 30), 7, "u1"), "gaussian", "sobel", "maxpool")] == [
        0,
        0,
        0,
    ]


def test_stability_matches_a_direct_calculation():
    values = random_values((9, 9), float)

    def change(stage):
        pairs = [
            (stage(values[down:, right:]), stage(values[: 9 - down, : 9 - right]))
            for down, right in ((0, 1), (1, 0), (1, 1))
        ]
        return pytest.approx(np.mean([np.linalg.norm(a - b) / np.linalg.norm(a) for a, b in pairs]))

    assert stability(values, "sobel:x", "maxpool:2") == [
        {"stage": "sobel:x", "change": change(ndimage.sobel)},
        {
            "stage": "maxpool:2",
            "change": change(lambda x: ndimage.sobel(x)[:8, :8].reshape(4, 2, 4, 2).max(axis=(1, 3))),
        },
    ]


@pytest.mark.parametrize(
    "source", ["sample.dat", "channels.dat", "terrain.asc", "shapes.png", "badge.png", "stack.tif"]
)
def test_sheets(source):
    result = run(SAMPLES / source, "laplacian", "maxpool", "flatten", "--sheet", "sheet.png")
    pixels = np.asarray(Image.open("sheet.png")).astype(int)
    assert result.out == "" and pixels.shape[1] > 4 * 340
    assert (pixels == (255, 214, 10)).all(axis=2).any() == (source == "terrain.asc")
    signed = pixels[:, 384:724]
    assert (signed[..., 2] - signed[..., 0] > 60).any() and (signed[..., 0] - signed[..., 2] > 60).any()


def test_a_sheet_shows_64_channels():
    def sheet(marked):
        values = np.ones((70, 30, 30)).cumsum(axis=1)
        values[marked, 5:25, 5:25] = np.nan
        np.save("a.npy", values)
        run("a.npy", "--sheet", "s.png", "-f")
        return (np.asarray(Image.open("s.png")) == (255, 214, 10)).all(axis=2).sum()

    assert sheet(63) > sheet(64) + 400


def test_explain_names_every_input():
    paths = [str(SAMPLES / name) for name in ("sample.dat", "stack.tif")]
    np.save("k.npy", [[2]])
    lines = run(*paths, "maxpool", "add:@k.npy", "--explain", "--to", "json").out.splitlines()
    found = [
        (each["name"], each["stages"][-1]["shape"], each["operands"][0]["name"]) for each in map(json.loads, lines)
    ]
    assert found == [(paths[0], [2, 2], "k.npy"), (paths[1], [3, 1, 24, 24], "k.npy")]
    assert run(SAMPLES, "--explain", "-o", "out/").out.count(":\n") == 10 and names_in() == ["k.npy"]
    deep = json.loads(run(paths[1], "maxpool:2x3x3:stride=1x2x2", "--explain", "--to", "json").out)["stages"][0]
    assert (deep["field"], deep["stride"]) == ([2, 3, 3], [1, 2, 2])


def test_a_sheet_beside_the_result():
    run("maxpool", "--sheet", "s.png", "-o", "a.dat", stdin="1 2\n3 4\n")
    assert names_in() == ["a.dat", "s.png"]
    assert "-f" in run("--sheet", "s.png", stdin="1\n", status=1).err


def test_list_and_describe():
    listed = [line.split()[0] for line in run("--list").out.splitlines() if line.startswith("  ")]
    assert listed == list(STAGES)
    text = run("--describe", "avgpool").out
    assert "count-pad" in text and "12.5" in text
    assert "did you mean sobel" in run("--describe", "sobol", status=2).err
