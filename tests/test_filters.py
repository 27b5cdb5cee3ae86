import numpy as np
import pytest
import reference
from helpers import SAMPLES, TYPES, assert_close, assert_same, random_values, strips_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import feature, morphology

from poolconv import apply, read

MODES = {"reflect": "reflect", "mirror": "mirror", "nearest": "nearest", "wrap": "wrap", "zero": "constant"}
PADS = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap", "zero": "constant"}

situations = st.tuples(
    reference.shapes, st.sampled_from(TYPES), st.sampled_from(list(MODES)), st.integers(1, 25), st.booleans()
)
sizes = reference.pairs(1, 14) | st.sampled_from([(3, 3), (5, 5), (7, 7)])


def check(word, expect, situation, gain=1, margin=0):
    """`margin` pads by NumPy first: SciPy's own borders go wrong where a window is much larger than the grid."""
    shape, dtype, border, height, interleaved = situation
    values = random_values(shape, dtype)
    planes = [np.pad(plane.astype(float), margin, PADS[border]) for plane in values]
    expected = np.array(
        [expect(plane, mode=MODES[border])[margin : margin + shape[1], margin : margin + shape[2]] for plane in planes]
    )
    with strips_of(height):
        if interleaved:
            actual = apply(values.transpose(1, 2, 0).copy(), f"{word}:border={border}", layout="hwc").transpose(2, 0, 1)
        else:
            actual = apply(values, f"{word}:border={border}", layout="chw")
    assert_close(actual, expected, values, gain)


def magnitude(smoothing):
    kernel = np.outer(smoothing, [-1, 0, 1])
    return lambda x, mode: np.hypot(ndimage.correlate(x, kernel, mode=mode), ndimage.correlate(x, kernel.T, mode=mode))


def blur(x, sigma, mode):
    return ndimage.gaussian_filter(x, sigma, mode=mode)


FIXED = {
    "gaussian:0.1": (lambda x, mode: x, 1),
    "gaussian:1.5": (lambda x, mode: blur(x, 1.5, mode), 1),
    "gaussian:6x0.7": (lambda x, mode: blur(x, (6, 0.7), mode), 1),
    "sobel": (magnitude([1, 2, 1]), 8),
    "sobel:x": (lambda x, mode: ndimage.sobel(x, 1, mode=mode), 8),
    "sobel:y": (lambda x, mode: ndimage.sobel(x, 0, mode=mode), 8),
    "prewitt:y": (lambda x, mode: ndimage.prewitt(x, 0, mode=mode), 6),
    "scharr": (magnitude([3, 10, 3]), 32),
    "laplacian": (ndimage.laplace, 8),
    "laplacian:sigma=1.3": (lambda x, mode: ndimage.gaussian_laplace(x, 1.3, mode=mode), 1),
    "dog:1:ratio=2": (lambda x, mode: blur(x, 1, mode) - blur(x, 2, mode), 2),
    "unsharp:2:amount=0.5": (lambda x, mode: x + 0.5 * (x - blur(x, 2, mode)), 2),
    "sharpen": (lambda x, mode: x - ndimage.laplace(x, mode=mode), 9),
    "emboss": (lambda x, mode: ndimage.correlate(x, [[-2, -1, 0], [-1, 1, 1], [0, 1, 2]], mode=mode), 9),
}
SIZED = {
    "box": ndimage.uniform_filter,
    "median": ndimage.median_filter,
    "std": lambda x, size, mode: ndimage.generic_filter(x, np.std, size, mode=mode),
    "erode": ndimage.grey_erosion,
    "dilate": ndimage.grey_dilation,
    "open": ndimage.grey_opening,
    "close": ndimage.grey_closing,
}


@pytest.mark.parametrize("word", FIXED)
@given(situations)
def test_named_filters(word, situation):
    check(word, FIXED[word][0], situation, FIXED[word][1])


@pytest.mark.parametrize("name", SIZED)
@given(situations, sizes)
def test_windows_of_any_size(name, situation, size):
    margin = max(size) // 2 if name in ("median", "std") else 0
    check(
        "{}:{}x{}".format(name, *size), lambda x, mode: SIZED[name](x, size=size, mode=mode), situation, margin=margin
    )


@given(situations, sizes, st.booleans())
def test_own_kernel(situation, size, flip):
    kernel = random_values(size, float, 2).round()
    word = f"filter:{'/'.join(','.join(map(str, row)) for row in kernel)}:flip={flip}:divide=4:bias=2"
    scipy = ndimage.convolve if flip else ndimage.correlate
    check(word, lambda x, mode: scipy(x, kernel, mode=mode) / 4 + 2, situation, np.abs(kernel).sum(), margin=7)


@pytest.mark.parametrize("name", ["erode", "dilate"])
@given(situations, st.integers(1, 11), st.booleans())
def test_shapes(name, situation, size, disk):
    if disk:
        size |= 1
        footprint = morphology.disk(size // 2)
    else:
        footprint = np.zeros((size, size))
        footprint[size // 2] = footprint[:, size // 2] = 1
    word = f"{name}:{size}:shape={'disk' if disk else 'cross'}"
    check(word, lambda x, mode: SIZED[name](x, footprint=footprint, mode=mode), situation, margin=6)


@pytest.mark.parametrize(
    ("word", "reduce"),
    [("box", np.nanmean), ("median", np.nanmedian), ("std", np.nanstd), ("erode", np.nanmin), ("dilate", np.nanmax)],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_missing_cells_are_skipped_or_filled(word, reduce):
    values = random_values((14, 15), float)
    values[values > 40] = values[2:7, 3:8] = np.nan
    filled = ndimage.generic_filter(values, reduce, 3)
    with strips_of(3):
        assert_close(apply(values, word, missing="fill"), filled, values)
        assert_close(apply(values, word, missing="skip"), np.where(np.isnan(values), np.nan, filled), values)
        assert_same(np.isnan(apply(values, word)), ndimage.maximum_filter(np.isnan(values), 3))


def test_a_hole_under_every_weight_stays_missing():
    assert_same(apply([[1, np.nan, 3.0]], "filter:0,1,0", missing="fill"), [[1, np.nan, 3]])


def test_gaussian_reweighs_around_missing_cells():
    values = random_values((20, 20), float)
    there = values < 60
    expected = blur(values * there, 1, "reflect") / blur(there * 1.0, 1, "reflect")
    assert_close(apply(np.where(there, values, np.nan), "gaussian:1", missing="fill"), expected, values)


@pytest.mark.parametrize(("dtype", "size"), [("float64", 9), ("float32", 13), ("float32", 31)])
def test_large_kernels_stay_local_and_exact(dtype, size):
    values, kernel = random_values((70, 70), "uint8").astype(dtype), random_values((size, size), "uint8", 1) % 5
    np.save("kernel.npy", kernel)
    expected = ndimage.correlate(values.astype(float), kernel)
    values[0, 0], expected[: size // 2 + 1, : size // 2 + 1] = np.nan, np.nan
    assert_same(apply(values, "filter:@kernel.npy"), expected)


@pytest.mark.parametrize("size", [7, 101, 201, 255, 257])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_large_medians_of_bytes(size, channels):
    values = random_values((5, 6, channels), "uint8") // 64
    padded = np.pad(values, ((size // 2,) * 2, (size // 2,) * 2, (0, 0)), "symmetric")
    expected = np.median(np.lib.stride_tricks.sliding_window_view(padded, (size, size), (0, 1)), axis=(3, 4))
    assert_same(apply(values, f"median:{size}", layout="hwc"), expected)


def test_a_very_wide_grid_has_no_seams():
    values = random_values((3, 150_001), "uint16")
    assert_close(apply(values, "gaussian:1"), blur(values.astype(float), 1, "reflect"), values)
    assert_same(apply(values, "maxpool:3"), values[:, :-1].reshape(1, 3, -1, 3).max(axis=(1, 3)))
    assert_same(apply(values, "median:3"), ndimage.median_filter(values, 3))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("word", ["sobel", "scharr", "prewitt", "sobel:y"])
def test_a_flat_area_has_no_gradient_at_all(dtype, word):
    assert not apply(np.full((9, 70), 0.1, dtype), word).any()


def test_dilation_keeps_infinity_and_wide_integers():
    assert_same(apply(np.full((3, 3), -np.inf, "f4"), "dilate"), np.full((3, 3), -np.inf))
    assert apply(np.array([[2**60 + 1, 0]]), "dilate").tolist() == [[2**60 + 1] * 2]


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("size", [37, 101, 301])
def test_large_deviations_of_bright_integers(dtype, size):
    values = np.iinfo(dtype).max - random_values((4, 5), dtype) % 3
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, size // 2, "symmetric"), (size, size))
    assert_close(apply(values, f"std:{size}"), windows.std(axis=(2, 3)), values)


def test_deviation_survives_a_large_mean():
    noise = random_values((9, 9), float).round() / 128
    np.testing.assert_allclose(apply(noise + 2.0**30, "std"), ndimage.generic_filter(noise, np.std, 3), atol=1e-6)


@pytest.mark.parametrize("value", [1e30, 1e-30])
def test_gradients_of_extreme_values(value):
    np.testing.assert_allclose(apply(np.array([[0, value]], "f4"), "sobel"), [[4 * value] * 2], rtol=1e-6)


def test_canny_finds_the_edges_of_scikit_image():
    picture = np.asarray(apply(read(SAMPLES / "shapes.png"), "gray")[0], float)
    ours = apply(picture, "canny:1.5:low=25:high=50") > 0
    theirs = feature.canny(picture, 1.5, 25, 50, mode="reflect")
    assert 0.8 < ours.sum() / theirs.sum() < 1.2
    assert ndimage.binary_dilation(theirs, np.ones((3, 3)))[ours].mean() > 0.99
    assert ndimage.binary_dilation(ours, np.ones((3, 3)))[theirs].mean() > 0.99


@pytest.mark.parametrize(("dtype", "height"), [("u1", 200), ("u2", 300), ("i2", -5), ("f4", 1e-6), ("f8", 1e9)])
def test_canny_suits_any_range_and_any_strip(dtype, height):
    values, expected = np.zeros((12, 12), dtype), np.zeros((12, 12))
    values[6:], expected[5] = height, 1
    with strips_of(2):
        assert_same(apply(values, "canny"), expected)
    assert not apply(np.full((12, 40), height, dtype), "canny").any()


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("layout", ["chw", "hwc"])
@pytest.mark.parametrize("sigma", [(1.5, 3), (12, 7), (0.5, 150)])
def test_long_kernels_on_large_frames(dtype, layout, sigma):
    """These run as matrix products."""
    values = random_values((3, 301, 703), dtype)
    if dtype != "uint8":
        values[0, 40, 50], values[1, 40, 50], values[1, 45, 60], values[2, 200, 600] = np.nan, np.inf, -np.inf, np.inf
    expected = ndimage.gaussian_filter(values.astype(float), (0, *sigma))
    given = values if layout == "chw" else np.ascontiguousarray(values.transpose(1, 2, 0))
    result = apply(given, "gaussian:{}x{}".format(*sigma), layout=layout)
    assert_close(result if layout == "chw" else result.transpose(2, 0, 1), expected, values)


@pytest.mark.parametrize("word", ["gaussian:6", "blurpool:45:stride=3", "resize:width=300:method=lanczos"])
def test_an_infinity_stays_in_its_window_under_matrix_products(word):
    values = random_values((400, 700), "float32")
    clean = apply(values, word)
    values[200, 350] = np.inf
    changed = apply(values, word) != clean
    assert 0 < changed.sum() <= 49 * 49 and np.isinf(apply(values, word)[changed]).all()


@pytest.mark.parametrize("height", [1, 2, 7])
def test_canny_follows_weak_edges_across_strips(height):
    values = ndimage.gaussian_filter(random_values((90, 70), float), 2)
    weak, strong = (apply(values, f"canny:low={level}:high={level}") > 0 for level in (5, 45))
    expected = ndimage.binary_propagation(strong, np.ones((3, 3)), weak)
    assert strong.sum() < expected.sum() < weak.sum()
    with strips_of(height):
        assert_same(apply(values, "canny:low=5:high=45"), expected)
