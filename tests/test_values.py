"""Value and geometry stages, and alpha."""

from itertools import product

import numpy as np
import pytest
from helpers import SAMPLES, TYPES, assert_close, assert_same, random_values, strips_of
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu

from poolconv import DataError, apply, read
from poolconv.model.blocks import copy_into, empty_planes, planar

EXPECTED = {
    "gray": lambda x: np.tensordot([0.299, 0.587, 0.114], x, 1)[None],
    "channel:3": lambda x: x[2:],
    "relu": lambda x: np.maximum(x, 0),
    "abs": np.abs,
    "scale:-0.5:offset=3": lambda x: 3 - x / 2,
    "clip:-7,100.5": lambda x: x.clip(-7, 100.5),
    "clip:70000,inf": lambda x: x.clip(70000),
    "threshold:50.5": lambda x: (x > 50.5) * 1.0,
    "threshold:-40000": lambda x: (x > -40000) * 1.0,
    "normalize:-1,1": lambda x: (x - x.min((1, 2), keepdims=True)) / np.ptp(x, (1, 2), keepdims=True) * 2 - 1,
    "shift:2,-3": lambda x: ndimage.shift(x, (0, 2, -3), order=0),
    "shift:-20,0": np.zeros_like,
    "shift:20,-3:border=wrap": lambda x: np.roll(x, (20, -3), (1, 2)),
    "pad:1,2,30,4:border=reflect": lambda x: np.pad(x, ((0, 0), (1, 30), (2, 4)), "symmetric"),
    "pad:2:value=-0.5": lambda x: np.pad(x, ((0, 0), (2, 2), (2, 2)), constant_values=-0.5),
    "crop:width=4:height=5:top=2:left=1": lambda x: x[:, 2:7, 1:5],
    "crop:top=3": lambda x: x[:, 3:],
    "flip": lambda x: x[..., ::-1],
    "flip:y": lambda x: x[:, ::-1],
    "transpose": lambda x: x.swapaxes(1, 2),
    "flatten": lambda x: x.reshape(1, 1, -1),
}


@pytest.mark.parametrize("word", EXPECTED)
@pytest.mark.parametrize("dtype", [*TYPES, "int64"])
def test_against_numpy(word, dtype):
    values = random_values((3, 9, 8), dtype)
    expected = EXPECTED[word](values.astype(float))
    tolerance = 1e-12 if values.itemsize == 8 else 1e-6
    with strips_of(2):
        for actual in (
            apply(values, word),
            apply(values.transpose(1, 2, 0).copy(), word, layout="hwc").transpose(2, 0, 1),
        ):
            assert actual.shape == expected.shape
            np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max(), rtol=0)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_greys_keep_their_value(dtype):
    levels = np.arange(np.iinfo(dtype).max + 1, dtype=dtype).reshape(16, -1)
    assert_same(apply(np.stack([levels] * 3, axis=2), "gray", layout="hwc")[..., 0], levels)


def test_white():
    values = np.array([[0, 51, 255]], np.uint8)
    assert_same(apply(values, "invert", white=255), [[255, 204, 0]])
    assert_same(apply(values, "invert", white=100), [[100, 49, -155]])
    assert_same(apply(values, "threshold:51", white=1000), [[0, 0, 1000]])
    assert_same(apply(values, "normalize", white=10), [[0, 2, 10]])
    np.testing.assert_allclose(apply(values, "gamma:2", white=255), [[0, 10.2, 255]], rtol=1e-6)
    for word in ("invert", "gamma:2"):
        with pytest.raises(DataError, match=r"(?s)stage 1.*51.*--white"):
            apply(values, word)


@pytest.mark.parametrize("dtype", TYPES)
def test_otsu(dtype):
    random = np.random.default_rng(3)
    values = np.concatenate([random.normal(60, 15, 500), random.normal(150, 25, 300)]).reshape(20, 40).astype(dtype)
    assert_same(apply(values, "threshold:otsu"), values > threshold_otsu(values))


def test_statistics_ignore_missing_cells():
    values = np.array([[2, np.nan, 4, 10, np.inf]])
    assert_same(apply(values, "normalize"), [[0, np.nan, 0.25, 1, np.inf]])
    assert_same(apply(values, "threshold:otsu"), [[0, np.nan, 0, 1, 1]])
    assert_same(apply(np.full((1, 2), 7.0), "normalize"), [[0, 0]])


def test_nodata_matches_in_the_stored_type():
    assert_same(apply(np.array([[-9999.9, 1]], "f4"), "", nodata=-9999.9), [[np.nan, 1]])
    assert_same(apply(np.array([[2**63 - 1, 1]]), "", nodata=2**63 - 1), [[np.nan, 1]])
    assert_same(apply(np.array([[241, 1]], "u1"), "", nodata=-9999), [[241, 1]])


def test_colormap_ends():
    assert apply([[3.0, 9.0]], "colormap:viridis")[:, 0].T.tolist() == [[68, 1, 84], [253, 231, 37]]


@pytest.mark.parametrize(
    ("method", "pillow"), [("linear", "BILINEAR"), ("cubic", "BICUBIC"), ("lanczos", "LANCZOS"), ("nearest", "NEAREST")]
)
@pytest.mark.parametrize("size", [(7, 5), (40, 61), (23, 9), (1, 1)])
def test_resize_against_pillow(method, pillow, size):
    values = random_values((23, 31), "float32")
    expected = np.asarray(Image.fromarray(values).resize(size[::-1], getattr(Image.Resampling, pillow)))
    with strips_of(3):
        assert_close(apply(values, "resize:height={}:width={}:method={}".format(*size, method)), expected, values)


@pytest.mark.parametrize(
    ("word", "shape"), [("width=15", (10, 15)), ("height=40", (40, 60)), ("fit=6", (4, 6)), ("fit=99", (20, 30))]
)
def test_resize_keeps_the_aspect(word, shape):
    assert apply(np.zeros((20, 30)), f"resize:{word}").shape == shape


@pytest.mark.parametrize(
    "word", ["gaussian:3", "box:5", "avgpool:5", "blurpool", "resize:width=30", "adaptive-avgpool:7"]
)
def test_clear_pixels_lend_no_colour(word):
    badge = read(SAMPLES / "badge.png")
    result = np.asarray(apply(badge, word))
    np.testing.assert_allclose(result[:3, result[3] > 0].T - [235, 110, 30], 0, atol=1e-3)
    assert_close(result[3], apply(np.asarray(badge)[3], word), np.asarray(badge))


def test_alpha_under_other_stages():
    badge = read(SAMPLES / "badge.png")
    plain = np.asarray(badge)
    for word in ("sobel", "invert", "median:5", "conv:1,-1:pad=same", "canny", "normalize"):
        assert_same(apply(badge, word)[3], plain[3])
    assert_same(apply(badge, "minpool:3")[3], apply(plain[3], "maxpool:3"))
    assert_same(apply(badge, "pad:1")[3], np.pad(plain[3], 1))
    assert_same(apply(badge, "pad:1:value=9")[3], np.pad(plain[3], 1, constant_values=255))
    assert_same(apply(badge, "transpose")[3], plain[3].T)
    assert_same(apply(badge, "channel:4"), plain[3:])
    assert_same(apply(badge, "gaussian", alpha="data"), apply(plain, "gaussian"))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float64"])
def test_whole_pixels_vote_on_a_colour_picture(dtype):
    red, green, blue = np.eye(3, dtype=dtype) * 200
    picture = np.array([[red, green, blue, blue], [blue, green, red, green]])
    assert_same(apply(picture, "modepool:2", layout="hwc", white=255), [[green, blue]])
    assert_same(apply(picture, "modepool:2", layout="hwc"), np.zeros((1, 2, 3)))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_large_blocks_change_their_memory_order_unharmed(dtype, channels):
    import cv2  # noqa: F401  # these copies use it once it is loaded

    picture = random_values((150, 170, channels), dtype)
    sources = [picture, planar(picture), np.broadcast_to(picture[..., :1], picture.shape), picture[:, ::2]]
    for source, down, across, turned in product(sources, (1, -1), (1, -1), (False, True)):
        block = (source.swapaxes(0, 1) if turned else source)[::down, ::across]
        for target in (np.zeros((300, 200, channels), dtype), empty_planes((300, 200, channels), dtype)):
            assert_same(copy_into(target[5 : 5 + len(block), 3 : 3 + block.shape[1]], block), block)
