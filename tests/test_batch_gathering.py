"""--suffix and --stack."""

import os
import shutil
from pathlib import Path

import numpy as np
import tifffile
from helpers import SAMPLES, assert_same, names_in, random_values, run
from PIL import Image


def picture(name, shape=(8, 8), dtype="uint8", seed=0, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    values = random_values(shape, dtype, seed)
    Image.fromarray(values).save(name, **options)
    return values


def visible():
    return [name for name in names_in() if ".poolconv" not in name]


def test_results_beside_their_inputs_are_no_inputs():
    picture("in/a.png")
    picture("in/deep/b.ome.tif")
    expected = ["in/a.png", "in/a_s.png", "in/deep/b.ome.tif", "in/deep/b_s.ome.tif"]
    for more in ([], ["-f"], ["--resume"], ["-f", "-o", os.path.abspath("in")]):
        run("in", "-r", "maxpool", "--suffix", "_s", *more)
        assert visible() == expected
    run("in/a.png", "in/a_s.png", "minpool", "--suffix", "_s", "-f")
    assert visible() == expected and Image.open("in/a_s.png").size == (4, 4)
    assert "a_s.png" not in run("in", "--suffix", "_s", "--explain").out
    assert "--resume" in run("in", "maxpool", "--suffix", "_s", status=1).err


def test_an_original_with_the_suffix_is_an_input():
    kept = picture("in/a_s.png")
    run("in", "maxpool", "--suffix", "_s", "--to", "npy")
    assert visible() == ["in/a_s.png", "in/a_s_s.npy"]
    picture("in/a.png")
    assert "another suffix" in run("in", "maxpool", "--suffix", "_s", "-f", status=1).err
    assert_same(np.asarray(Image.open("in/a_s.png")), kept)
    picture("other/c.png")
    assert "-o DIR" in run("in", "other", "--suffix", "_t", status=2).err


def test_the_order_of_a_stack():
    names = ["in/s9/t1.dat", "in/s10/t1.dat", "in/t1.dat", "in/t02.dat", "in/t3.dat", "in/t10.dat"]
    for index, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{index}\n")
    run(names[5], "in", names[0], "-r", "--stack", "-o", "a.npy")
    assert_same(np.load("a.npy").ravel(), [5, 0, 1, 2, 3, 4, 5, 0])


def test_a_stack_has_one_white():
    picture("a.png")
    picture("b.png", dtype="uint16")
    assert "65535" in run("a.png", "b.png", "--stack", "-o", "a.npy", status=1).err
    assert np.isnan(np.load("a.npy")[1]).all()
    run("a.png", "b.png", "--white", "4095", "--stack", "-o", "b.npy")
    np.save("c.npy", np.ones((1, 8, 8)))
    assert "plain data" in run("c.npy", "a.png", "--stack", "-o", "d.npy").err
    run("c.npy", "a.png", "b.png", "--stack", "-o", "e.npy", status=1)


def test_the_hint_for_mixed_shapes_is_true():
    for channels in (2, 3, 4):
        picture(f"in/{channels}.png", (6 + channels, 8, channels))
    error = run("in", "--stack", "-o", "a.npy", status=1).err
    assert "to-rgb gray" in error and "adaptive-avgpool:N" in error
    run("in", "to-rgb", "adaptive-avgpool:4", "--stack", "-o", "b.npy")
    run("in", "to-rgb", "gray", "resize:width=4:height=4", "--stack", "-o", "c.npy")
    assert (np.load("b.npy").shape, np.load("c.npy").shape) == ((3, 3, 4, 4), (3, 4, 4))


def test_a_tiff_stack():
    frames = [picture(f"in/t{index}.png", (8, 6, 4), seed=index, dpi=(300, 300)) for index in (1, 2, 10)]
    run("in", "--stack", "-o", "a.tif")
    with Image.open("a.tif") as image:
        assert image.mode == "RGBA" and round(image.info["dpi"][0]) == 300
    assert_same(tifffile.imread("a.tif", key=slice(None)), frames)
    picture("in/t11.png", (8, 6, 4), dpi=(72, 72))
    assert "the inputs differ" in run("in", "--stack", "-o", "b.tif").err


def test_a_tiff_stack_keeps_measurements_and_the_place_of_a_failure():
    first, last = picture("1.png", dtype="uint16"), picture("3.png", dtype="uint16", seed=1)
    Path("2.png").write_text("x")
    run("1.png", "2.png", "3.png", "avgpool", "--stack", "-o", "a.tif", status=1)
    expected = np.stack([first, first * np.nan, last]).reshape(3, 4, 2, 4, 2).mean(axis=(2, 4))
    assert_same(tifffile.imread("a.tif", key=slice(None)), expected)
    shutil.copy(SAMPLES / "terrain.asc", "t.asc")
    run("t.asc", "t.asc", "--stack", "-o", "b.tif")
    assert run("b.tif", "--frame", "2", "--to", "asc").out == Path("t.asc").read_text()


def test_z_stacks_follow_one_another_in_time():
    values = random_values((2, 3, 8, 8), "uint16")
    for index, volume in enumerate(values):
        tifffile.imwrite(f"{index}.tif", volume, imagej=True, metadata={"axes": "ZYX", "spacing": 2, "unit": "um"})
    run("0.tif", "1.tif", "--stack", "-o", "a.tif")
    with tifffile.TiffFile("a.tif") as tiff:
        assert (tiff.series[0].axes, tiff.imagej_metadata["spacing"]) == ("TZYX", 2)
        assert_same(tiff.asarray(), values)
