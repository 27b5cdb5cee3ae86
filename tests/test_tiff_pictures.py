"""TIFFs that are there to be looked at."""

import numpy as np
import pytest
import tifffile
from helpers import assert_same, convert, peak_memory, random_values, read_hwc
from PIL import Image

import poolconv
from poolconv import apply


@pytest.mark.parametrize(
    "stages",
    ["unsharp", "sharpen", "gaussian", "resize:width=31:method=lanczos", "gamma:0.5", "gray", "sharpen invert"],
)
@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("uint16", 3), ("uint8", 1)])
def test_a_photograph_keeps_its_type(dtype, channels, stages):
    values, white = random_values((12, 14, channels), dtype), np.iinfo(dtype).max
    tifffile.imwrite("a.tif", values.squeeze(), photometric="rgb" if channels == 3 else None)
    notes = convert("a.tif", "b.tif", stages)
    result = np.atleast_3d(tifffile.imread("b.tif"))
    assert result.dtype == dtype and not any("stretch" in note or "--depth" in note for note in notes)
    assert_same(result, np.rint(apply(values, stages, layout="hwc", white=white).clip(0, white)))


@pytest.mark.parametrize("stages", ["scale:2", "sumpool", "dog", "normalize:0,1", "subtract:100", "pad:1:value=300"])
def test_what_is_computed_from_a_photograph_loses_nothing(stages):
    values = random_values((12, 14, 3), "uint8")
    tifffile.imwrite("a.tif", values)
    convert("a.tif", "b.tif", stages)
    assert_same(tifffile.imread("b.tif"), apply(values, stages, layout="hwc", white=255))


@pytest.mark.parametrize("stages", ["", "channel:1", "to-rgb"])
def test_deep_grey_is_a_measurement(stages):
    Image.fromarray(np.array([[1000, 1001]], "u2")).save("a.png")
    convert("a.png", "b.tif", f"{stages} avgpool:1x2")
    assert (tifffile.imread("b.tif") == 1000.5).all()


def test_sums_that_come_down_a_pipe_are_not_clipped():
    tifffile.imwrite("a.tif", np.full((4, 4), 201, "u1"))
    convert("a.tif", "b.dat", "sumpool")
    convert("b.dat", "c.tif", "avgpool")
    assert tifffile.imread("c.tif").item() == 804


@pytest.mark.parametrize("stages", ["gaussian", "sobel:x", "sobel", "normalize:0,1"])
@pytest.mark.parametrize("channels", [1, 4])
def test_floats_read_back_on_their_scale(stages, channels):
    Image.fromarray(random_values((9, 9, channels), "uint8").squeeze()).save("a.png")
    convert("a.png", "direct.png", stages)
    convert("a.png", "b.tif", stages, depth="float")
    convert("b.tif", "later.png")
    assert poolconv.read("b.tif").white == 255
    assert np.abs(read_hwc("later.png") - read_hwc("direct.png").astype(int)).max() <= 1


@pytest.mark.parametrize("bits", [4, 8])
def test_a_palette(bits):
    indices, table = random_values((5, 6), "uint8") % 16, random_values((2**bits, 3), "uint8")
    tags = [(320, "H", table.size, (table.T.astype("u2") * 257).ravel())]
    tifffile.imwrite("a.tif", indices, bitspersample=bits, extratags=tags, metadata=None)
    with tifffile.TiffFile("a.tif", mode="r+b") as tiff:
        tiff.pages[0].tags["PhotometricInterpretation"].overwrite(3)
    assert_same(read_hwc("a.tif"), table[indices])
    assert_same(poolconv.read("a.tif", palette="indices"), indices)
    convert("a.tif", "b.tif", "transpose")
    with Image.open("b.tif") as image:
        assert_same(np.asarray(image), indices.T)
        assert_same(np.asarray(image.convert("RGB")), table[indices.T])


def test_luma_and_chroma():
    image = Image.fromarray(random_values((6, 7, 3), "uint8")).convert("YCbCr")
    image.save("a.tif")
    assert np.abs(read_hwc("a.tif") - np.asarray(image.convert("RGB")).astype(int)).max() <= 1
    # Video's black, white and red, with its narrower range.
    video = np.array([[[16, 128, 128], [235, 128, 128], [81, 90, 240]]], "u1")
    levels = (16, 1, 235, 1, 128, 1, 240, 1, 128, 1, 240, 1)
    tifffile.imwrite("a.tif", video, photometric="ycbcr", subsampling=(1, 1), extratags=[(532, "2I", 6, levels)])
    assert np.abs(read_hwc("a.tif") - [[0, 0, 0], [255, 255, 255], [255, 0, 0]]).max() <= 1


def test_alpha_need_not_be_the_last_sample():
    for kind, red in (("unassalpha", 50), ("assocalpha", 250)):
        tifffile.imwrite(
            "a.tif",
            np.array([[[50, 0, 0, 51, 7]]], "u1"),
            photometric="rgb",
            planarconfig="contig",
            extrasamples=[kind, "unspecified"],
        )
        assert read_hwc("a.tif").tolist() == [[[red, 0, 0, 7, 51]]] and poolconv.read("a.tif").alpha


def test_turning_swaps_the_resolutions():
    tifffile.imwrite("a.tif", np.zeros((4, 6), "u1"), resolution=(200, 100), extratags=[(274, "H", 1, 6)])
    convert("a.tif", "b.tif")
    with Image.open("b.tif") as image:
        assert (image.size, image.info["dpi"]) == ((4, 6), (100, 200))


def test_one_density_is_not_put_on_pages_of_another():
    with tifffile.TiffWriter("a.tif") as tiff:
        for dpi in (100, 300):
            tiff.write(np.ones((4, 4), "u1"), resolution=(dpi, dpi), metadata=None)
    assert "densities were dropped" in convert("a.tif", "b.png", frame=2)[0]


@pytest.mark.parametrize("stages", ["flip:y", "shift:9000,0 add:input"])
def test_tiles_stream_in_any_order(stages):
    values = np.tile(random_values((1000, 1000), "uint8"), (60, 1))
    tifffile.imwrite("a.tif", values, tile=(256, 256), compression="zstd")
    assert peak_memory(lambda: convert("a.tif", "b.npy", stages, max_cells=10**6)) < values.nbytes / 2
    assert_same(np.load("b.npy"), apply(values, stages))
