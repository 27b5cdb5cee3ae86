"""Stages for preparing pictures, against PyTorch, SciPy, scikit-image, Pillow and plain loops."""

import math

import numpy as np
import pytest
import rasterio
import reference
from helpers import SAMPLES, TYPES, assert_close, assert_same, convert, random_values, strips_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from skimage import exposure, filters, morphology, util

from poolconv import DataError, PoolconvError, apply, read

SHAPES = {
    "5:shape=disk": morphology.disk(2),
    "9:shape=disk": morphology.disk(4),
    "3:shape=cross": morphology.diamond(1),
}


def with_holes(values):
    values = values.astype(float)
    values.flat[::37] = np.nan
    return values


@pytest.mark.parametrize("name", ["box", "median", "std"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", TYPES)
def test_disks_and_crosses(name, shape, dtype):
    values, cells = random_values((13, 17), dtype), SHAPES[shape]
    reduce = {"box": np.nanmean, "median": lambda x: np.sort(x)[(~np.isnan(x)).sum() // 2], "std": np.nanstd}[name]
    assert_close(
        apply(values, f"{name}:{shape}"), ndimage.generic_filter(values.astype(float), reduce, footprint=cells), values
    )
    holed = with_holes(values)
    spoiled = ndimage.binary_dilation(np.isnan(holed), cells)
    assert_same(np.isnan(apply(holed, f"{name}:{shape}")), spoiled)
    if name != "median":
        assert_close(
            apply(holed, f"{name}:{shape}", missing="fill"),
            ndimage.generic_filter(holed, reduce, footprint=cells),
            holed,
        )


def test_a_ball_of_cells_and_a_disk_under_alpha():
    volume = random_values((6, 7, 8), float)
    for name, reduce in (("box", np.mean), ("median", np.median), ("std", np.std)):
        expected = ndimage.generic_filter(volume, reduce, footprint=morphology.ball(2))
        assert_close(apply(volume, f"{name}:5x5x5:shape=disk", layout="nhw"), expected, volume)
    grey, alpha = picture = random_values((2, 9, 9), "uint8") | 1
    sums = [ndimage.correlate(each, morphology.disk(2) * 1.0) for each in (1.0 * grey * alpha, 1.0 * alpha)]
    result = apply(picture, "box:5:shape=disk", alpha="last", white=255)
    assert_close(result, np.array([sums[0] / sums[1], sums[1] / 13]), picture)


def bilateral_by_hand(values, sigma, spread):
    radius = math.ceil(3 * sigma)
    squares = (np.mgrid[-radius : radius + 1, -radius : radius + 1] ** 2).sum(0)
    near = np.exp(-squares[squares <= radius**2] / 2 / sigma**2)

    def mean(cells):
        weights = near * np.exp(-((cells - cells[len(cells) // 2]) ** 2) / 2 / spread**2)
        return np.nan if np.isnan(cells[len(cells) // 2]) else np.nansum(weights * cells) / np.nansum(weights)

    return ndimage.generic_filter(values.astype(float), mean, footprint=squares <= radius**2)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("sigma", [0.5, 1.5])
def test_bilateral(dtype, sigma):
    values = random_values((14, 19), dtype)
    tenth = np.ptp(values.astype(float)) / 10
    with strips_of(4):
        assert_close(apply(values, f"bilateral:{sigma}"), bilateral_by_hand(values, sigma, tenth), values)
    assert_close(apply(values, f"bilateral:{sigma}", white=300), bilateral_by_hand(values, sigma, 30), values)
    holed = with_holes(values)
    assert_close(
        apply(holed, f"bilateral:{sigma}:spread=70", missing="skip"), bilateral_by_hand(holed, sigma, 70), holed
    )


def test_bilateral_in_tiles():
    values = random_values((300, 290), "uint8")
    assert_close(apply(values, "bilateral:0.3:spread=50"), bilateral_by_hand(values, 0.3, 50), values)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("size", [3, 4])
def test_tophat(dtype, size):
    values = random_values((12, 15), dtype)
    assert_close(apply(values, f"tophat:{size}"), ndimage.white_tophat(values.astype(float), size), values)
    assert_close(apply(values, f"tophat:{size}:dark"), ndimage.black_tophat(values.astype(float), size), values)
    expected = ndimage.black_tophat(values.astype(float), size, mode="constant")
    assert_close(apply(values, f"tophat:{size}:dark:border=zero"), expected, values)
    assert_close(
        apply(values, "tophat:5:shape=disk"), morphology.white_tophat(values.astype(float), morphology.disk(2)), values
    )


def test_thresholds():
    page = random_values((40, 50), "uint8")
    expected = page > filters.threshold_local(page, 31, "mean", offset=10.2)
    assert_same(apply(page, "threshold:local", white=255), expected * 255)
    assert_same(apply(page, "threshold:local:size=5"), page > filters.threshold_local(page, 5, "mean", offset=-1e-9))
    assert_same(apply(page, "threshold:local:offset=2%", white=510), expected * 510)
    assert_same(apply(page, "threshold:50%", white=255), (page > 127.5) * 255)
    holed = with_holes(page)
    mean = ndimage.generic_filter(holed, np.nanmean, 3)
    assert_same(apply(holed, "threshold:local:size=3:offset=0.01", missing="skip"), (holed > mean - 0.01) + 0 * holed)


def test_notes_for_thresholds_that_surprise():
    for stages, mention in (("threshold:99", "gray"), ("canny", "gray"), ("gray threshold:0.5", "threshold:50%")):
        assert any(mention in note for note in convert(SAMPLES / "shapes.png", "a.npy", stages))
    assert not convert(SAMPLES / "shapes.png", "a.png", "gray threshold:50%")


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("percent", [0, 0.5, 10])
def test_contrast(dtype, percent):
    values = random_values((3, 20, 31), dtype)

    def stretched(values, seen):
        ends = tuple(np.nanpercentile(seen.astype(float), (percent, 100 - percent)))
        return exposure.rescale_intensity(values.astype(float), ends, (0.0, 255.0))

    for each in (values, with_holes(values)):
        np.testing.assert_allclose(apply(each, f"contrast:{percent}", white=255), stretched(each, each), atol=1e-3)
    values[2] = np.arange(31) % 2
    result = apply(values, f"contrast:{percent}", white=255, alpha="last")
    np.testing.assert_allclose(result[:2], stretched(values[:2], values[:2, :, 1::2]), atol=1e-3)


def test_to_rgb():
    badge = Image.open(SAMPLES / "badge.png")
    for picture in (badge, badge.convert("LA"), badge.convert("L"), badge.convert("RGB")):
        picture.save("a.png")
        expected = Image.alpha_composite(Image.new("RGBA", badge.size, "white"), picture.convert("RGBA")).convert("RGB")
        result = apply(read("a.png", layout="hwc"), "to-rgb")
        assert (
            not result.alpha and result.shape == (96, 96, 3) and abs(result - np.asarray(expected, float)).max() <= 0.51
        )


@pytest.mark.parametrize("size", [(30, 47), (47, 30), (9, 9)])
def test_sizes_as_torchvision_has_them(size):
    values = random_values(size, "float32")
    long = int(20 * max(size) / min(size))
    height, width = (20, long) if size[0] <= size[1] else (long, 20)
    picture = Image.fromarray(values)
    assert_close(apply(values, "resize:short=20"), np.asarray(picture.resize((width, height), Image.BILINEAR)), values)
    assert apply(values, "resize:scale=0.3").shape == tuple(math.floor(side * 0.3) for side in size)
    for height, width in ((4, 6), (5, 5), (12, 50)):
        top, left = (
            round((side - due) / 2) if side >= due else -((due - side) // 2)
            for side, due in zip(size, (height, width), strict=True)
        )
        expected = picture.crop((left, top, left + width, top + height))
        assert_same(apply(values, f"crop:width={width}:height={height}:center"), np.asarray(expected))


def test_thumbnail_and_rotate():
    picture = Image.open(SAMPLES / "shapes.png").convert("L").convert("F")
    values = np.asarray(picture)
    assert_close(apply(values, "thumbnail:64"), np.asarray(picture.resize((64, 48), Image.LANCZOS)), values)
    assert_same(apply(values, "thumbnail:999"), values)
    for turns in (1, 2, 3):
        assert_same(apply(values, f"rotate:{90 * turns}"), np.rot90(values, -turns))
    assert apply(with_holes(values), "global-minpool", missing="skip") == np.nanmin(with_holes(values))


@given(reference.shapes, reference.geometries, st.booleans(), st.integers(1, 5))
def test_indices_point_to_the_first_maximum(shape, geometry, ceil, height):
    values = random_values(shape, "uint8") // 100
    word = "maxpool:{}x{}:".format(*geometry["size"]) + reference.geometry_keys(**geometry) + f":ceil={ceil}:indices"
    # With the place as a fraction that is taken off, the largest cell is the first of its value.
    places = np.arange(shape[1] * shape[2]).reshape(shape[1:])
    largest = reference.pool(values - places / 1024, reference.POOLS["maxpool"], ceil=ceil, **geometry)
    with strips_of(height):
        if largest is None:
            with pytest.raises(PoolconvError):
                apply(values, word, layout="chw")
        else:
            assert_same(apply(values, word, layout="chw"), (np.ceil(largest) - largest) * 1024)


def test_indices_equal_torch():
    torch = pytest.importorskip("torch")
    values = with_holes(random_values((6, 2, 9, 11), "uint8") // 50)
    values[0, 0, :3] = -np.inf
    _, flat = torch.nn.functional.max_pool2d(torch.tensor(values), 3, 2, 1, return_indices=True)
    _, deep = torch.nn.functional.max_pool3d(torch.tensor(values).transpose(0, 1), 3, 2, 1, return_indices=True)
    assert_same(apply(values, "maxpool:3:stride=2:pad=1:indices"), flat.numpy())
    assert_same(apply(values, "maxpool:3x3x3:stride=2:pad=1:indices"), deep.transpose(0, 1).numpy())


def test_indices_skip_holes_on_request():
    assert apply([[1, np.nan, 3, 2]], "maxpool:1x4:indices", missing="skip").tolist() == [[2]]


@pytest.mark.parametrize("name", [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)])
@pytest.mark.parametrize("source", ["float32", "float64", "int64", "uint64"])
def test_cast_rounds_and_saturates(name, source):
    numbers = [0.5, 1.5, 2.5, -0.5, -3.5, 127.5, 255.5, 7e4, -7e4, 2**31, 2**32, 2**63, 2**64, -(2**63), 1e30, -1e30]
    if "int" in source:
        numbers = [int(min(max(each, np.iinfo(source).min), np.iinfo(source).max)) for each in numbers]
    values, limits = np.array([numbers], source), np.iinfo(name)
    result = apply(values, f"cast:{name}")
    assert result.dtype == name
    assert result[0].tolist() == [min(max(round(each), limits.min), limits.max) for each in values[0].tolist()]


def test_cast_to_floats_and_its_note():
    result = apply([[1e9, -np.inf, np.nan, 0.1]], "cast:float16")
    assert_same(result, np.array([[65504, -np.inf, np.nan, 0.1]], np.float16))
    assert apply(np.array([[2**53 + 1]]), "cast:float64 add:0").tolist() == [[2.0**53]]
    np.save("a.npy", [[300, 1]])
    assert convert("a.npy", "b.npy", "cast:uint8") == ["stage 1 (cast:uint8): values outside 0..255 were saturated"]
    assert convert("a.npy", "b.npy", "cast:int16") == []


def test_cast_never_makes_a_hole_zero():
    with pytest.raises(DataError, match="missing cells"):
        apply([[1, np.nan]], "cast:int32")
    convert(SAMPLES / "terrain.asc", "a.tif", "cast:int16")
    with rasterio.open("a.tif") as ours, rasterio.open(SAMPLES / "terrain.asc") as given:
        assert ours.dtypes == ("int16",) and given.read_masks().min() == 0
        assert_same(ours.read_masks(), given.read_masks())


def test_montage():
    maps = random_values((5, 4, 6), float)
    expected = util.montage(maps, np.nan, grid_shape=(2, 3), padding_width=1)[1:-1, 1:-1]
    assert_same(apply(maps, "montage"), [expected])
    assert_same(apply(maps, "montage", layout="nhw"), [expected])
    film = random_values((2, 4, 5, 6), "uint8")
    assert_same(apply(film, "montage:gap=0", alpha="last", white=255), [np.concatenate(film, axis=2)])
    assert_same(apply(film, "montage:gap=0")[0, 0], np.block([list(frame) for frame in film]))


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint16"])
@pytest.mark.parametrize("shape", [(1, 5), (40, 40)])
def test_no_cell_of_a_flat_area_is_above_its_mean(dtype, shape):
    for value in (0.1, 0.3, 0.5, -7.7, 60001):
        for size in (3, 7, 31):
            assert not apply(
                np.full(shape, value).clip(0 if dtype == "uint16" else -9).astype(dtype), f"threshold:local:size={size}"
            ).any()


@pytest.mark.parametrize("shape", [(1, 1), (3, 4), (1, 30), (30, 2)])
def test_disks_far_larger_than_the_grid(shape):
    values = random_values(shape, float)
    padded = np.pad(values, 9, "symmetric")
    assert_close(apply(values, "bilateral:3:spread=90"), bilateral_by_hand(padded, 3, 90)[9:-9, 9:-9], values)
    mean = ndimage.correlate(padded, morphology.disk(9) / morphology.disk(9).sum())
    assert_close(apply(values, "box:19:shape=disk"), mean[9:-9, 9:-9], values)


def test_a_picture_that_is_cast_to_16_bits_is_written_so():
    assert not convert(SAMPLES / "edge.png", "a.png", "multiply:257 cast:uint16")
    assert_same(np.asarray(Image.open("a.png")), np.asarray(Image.open(SAMPLES / "edge.png")).astype(int) * 257)
