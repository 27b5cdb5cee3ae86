"""Windows with depth, projections and the axes that frames run along."""

from itertools import product

import numpy as np
import pytest
import tifffile
from helpers import TYPES, assert_close, assert_same, convert, random_values, run, strips_of
from hypothesis import given
from hypothesis import strategies as st
from reference import POOLS, window_starts
from scipy import ndimage

import poolconv
from poolconv import DataError, UsageError, apply

volumes = st.builds(
    random_values, st.tuples(st.integers(1, 7), st.integers(1, 9), st.integers(1, 9)), st.sampled_from(TYPES)
)
BORDERS = {"reflect": "reflect", "mirror": "mirror", "nearest": "nearest", "wrap": "wrap", "zero": "constant"}


def triples(low, high):
    return st.tuples(*[st.integers(low, high)] * 3)


def spelled(sizes):
    return "x".join(map(str, sizes))


def pooled(volume, reduce, size, stride, dilation, pad, ceil):
    """A plain loop over the windows; None if the geometry is impossible."""
    windows = []
    for length, cells, step, gap, margin in zip(volume.shape, size, stride, dilation, pad, strict=True):
        starts = window_starts(length, cells, step, gap, margin, margin, ceil)
        taps = [range(start, start + cells * gap, gap) for start in starts]
        windows.append(
            [([t for t in each if 0 <= t < length], sum(t < length + margin for t in each)) for each in taps]
        )
    if not all(windows) or not all(real for each in windows for real, _ in each):
        return None
    cells = [
        reduce(volume[np.ix_(*(real for real, _ in window))].astype(float).ravel(), np.prod([n for _, n in window]))
        for window in product(*windows)
    ]
    return np.reshape(cells, [len(each) for each in windows])


@pytest.mark.parametrize("name", POOLS)
@given(volumes, triples(1, 3), triples(1, 3), triples(1, 2), triples(0, 1), st.booleans(), st.integers(1, 4))
def test_pools_equal_a_plain_loop(name, volume, size, stride, dilation, pad, ceil, height):
    word = (
        f"{name}:{spelled(size)}:stride={spelled(stride)}:dilation={spelled(dilation)}:pad={spelled(pad)}:ceil={ceil}"
    )
    expected = pooled(volume, POOLS[name], size, stride, dilation, pad, ceil)
    with strips_of(height):
        if expected is None:
            with pytest.raises(poolconv.PoolconvError):
                apply(volume, word, layout="nhw")
        else:
            assert_close(apply(volume, word, layout="nhw"), expected, volume, 27)


@pytest.mark.parametrize("ceil", [False, True])
@pytest.mark.parametrize(("size", "stride", "pad"), [((2, 2, 2), (2, 2, 2), 0), ((3, 2, 3), (2, 1, 3), 1)])
def test_pools_equal_torch(size, stride, pad, ceil):
    torch = pytest.importorskip("torch")
    values = random_values((8, 2, 9, 10), float)
    tensor, keys = (
        torch.tensor(values).transpose(0, 1),
        f"{spelled(size)}:stride={spelled(stride)}:pad={pad}:ceil={ceil}",
    )
    for name, expected in {
        "maxpool": torch.nn.functional.max_pool3d(tensor, size, stride, pad, ceil_mode=ceil),
        "avgpool": torch.nn.functional.avg_pool3d(tensor, size, stride, pad, ceil),
        "avgpool:count-pad=false": torch.nn.functional.avg_pool3d(tensor, size, stride, pad, ceil, False),
    }.items():
        assert_close(apply(values, f"{name}:{keys}"), expected.transpose(0, 1).numpy(), values)


FILTERS = {
    "box": ndimage.uniform_filter,
    "median": ndimage.median_filter,
    "std": lambda values, size, mode: ndimage.generic_filter(values, np.std, size, mode=mode),
    "erode": ndimage.grey_erosion,
    "dilate": ndimage.grey_dilation,
    "open": ndimage.grey_opening,
    "close": ndimage.grey_closing,
}


@given(st.sampled_from(list(FILTERS)), volumes, triples(1, 4), st.sampled_from(list(BORDERS)), st.integers(1, 4))
def test_filters_equal_scipy(name, volume, size, border, height):
    with strips_of(height):
        result = apply(volume, f"{name}:{spelled(size)}:border={border}", layout="nhw")
    assert_close(result, FILTERS[name](volume.astype(float), size, mode=BORDERS[border]), volume)


@given(volumes, st.tuples(*[st.sampled_from([0, 0.5, 1, 2.2])] * 3).filter(any), st.sampled_from(list(BORDERS)))
def test_gaussian_equals_scipy(volume, sigma, border):
    result = apply(volume, f"gaussian:{spelled(sigma)}:border={border}", layout="nhw")
    assert_close(result, ndimage.gaussian_filter(volume.astype(float), sigma, mode=BORDERS[border]), volume)


def test_a_ball_and_a_cross():
    volume = random_values((7, 8, 9), "uint8")
    ball = (np.mgrid[-2:3, -2:3, -2:3] ** 2).sum(axis=0) <= 4
    for word, footprint in (("5x5x5:shape=disk", ball), ("3x3x3:shape=cross", ndimage.generate_binary_structure(3, 1))):
        assert_same(apply(volume, f"erode:{word}", layout="nhw"), ndimage.grey_erosion(volume, footprint=footprint))


@pytest.mark.parametrize(("name", "reduce"), [("box", np.nanmean), ("erode", np.nanmin), ("std", np.nanstd)])
def test_holes_under_a_window_with_depth(name, reduce):
    volume = random_values((5, 6, 7), float)
    volume[2, 3, 3] = volume[0, 0, 0] = np.nan
    filled, holes = ndimage.generic_filter(volume, reduce, 3), np.isnan(volume)
    for missing, spoiled in {"fill": False, "skip": holes, "spread": ndimage.maximum_filter(holes, 3)}.items():
        result = apply(volume, f"{name}:3x3x3", layout="nhw", missing=missing)
        assert_close(result, np.where(spoiled, np.nan, filled), volume)


def test_alpha_weighs_a_mean_with_depth():
    values = random_values((4, 2, 4, 4), "uint8") | 1
    colour, alpha = (each.reshape(2, 2, 2, 2, 2, 2).astype(float) for each in values.swapaxes(0, 1))
    expected = [(colour * alpha).sum((1, 3, 5)) / alpha.sum((1, 3, 5)), alpha.mean((1, 3, 5))]
    assert_close(apply(values, "avgpool:2x2x2", alpha="last", white=255), np.stack(expected, 1), values)


HOWS = ["max", "min", "mean", "sum", "median", "std"]


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("key", "axis"), [("", 0), (":axis=c", 1)])
@pytest.mark.parametrize("count", [1, 4, 11])
def test_projections_equal_numpy(how, dtype, key, axis, count):
    values = random_values((count, count, 5, 6), dtype)
    with strips_of(2):
        result = apply(values, f"project:{how}{key}")
        assert_close(result, getattr(np, how)(values.astype(float), axis, keepdims=True), values, count)
        if values.dtype.kind == "f" and count > 1:
            values[1, 1, 2, 3] = np.nan
            for missing, prefix in (("spread", ""), ("skip", "nan")):
                expected = getattr(np, prefix + how)(values.astype(float), axis, keepdims=True)
                assert_close(apply(values, f"project:{how}{key}", missing=missing), expected, values, count)


def save_stack(axes="TZYX"):
    values = random_values((3, 4, 6, 8), "uint16")
    if axes == "TZYX":
        tifffile.imwrite("a.tif", values, imagej=True, metadata={"axes": axes, "spacing": 0.5, "unit": "um"})
    else:
        tifffile.imwrite("a.tif", values.swapaxes(0, 1), ome=True, metadata={"axes": axes}, photometric="minisblack")
    return values


@pytest.mark.parametrize("axes", ["TZYX", "ZTYX"])
def test_time_and_depth_stay_apart(axes):
    values = save_stack(axes).astype(float)
    stack = poolconv.read("a.tif")

    def in_file_order(expected):
        return (expected if axes == "TZYX" else expected.swapaxes(0, 1)).reshape(-1, 1, *expected.shape[2:])

    for stages, expected in {
        "project:max:axis=z": values.max(1, keepdims=True),
        "project:median:axis=t": np.median(values, 0, keepdims=True),
        "project:sum:axis=all": values.sum((0, 1), keepdims=True),
        "project:max:axis=t project:min": values.max(0, keepdims=True).min(1, keepdims=True),
        "project:min:axis=t calc:input-x": values - values.min(0, keepdims=True),
        "project:min:axis=z calc:input-x": values - values.min(1, keepdims=True),
        "maxpool:2x1x1": values.reshape(3, 2, 2, 6, 8).max(2),
    }.items():
        assert_same(apply(stack, stages), in_file_order(expected))
    with pytest.raises(DataError, match="axis=z or axis=t"):
        apply(stack, "project")
    with pytest.raises(DataError, match="no z axis"):
        apply(stack, "project:axis=z project:axis=z")


def test_frame_ranges():
    values = save_stack()
    assert_same(poolconv.read("a.tif", frame="2-5")[:, 0], values.reshape(12, 6, 8)[1:5])
    assert_same(apply(poolconv.read("a.tif", frame=(5, 12)), "project:axis=z")[:, 0], values[1:].max(1))
    with pytest.raises(DataError, match="no frame 13"):
        poolconv.read("a.tif", frame="2-13")
    with pytest.raises(UsageError, match="FIRST-LAST"):
        poolconv.read("a.tif", frame="5-2")


def test_an_array_of_three_axes_as_frames():
    volume = random_values((4, 6, 3), "uint8")
    np.save("v.npy", volume)
    convert("v.npy", "out.npy", "maxpool:2x1x1", layout="nhw")
    assert_same(np.load("out.npy"), np.maximum(volume[::2], volume[1::2]))
    assert_same(poolconv.read("v.npy", layout="nhw", frame=2), volume[1])
    assert apply(volume, "concat:1", layout="nhw").shape == (4, 2, 6, 3)
    assert all(hint in run("v.npy", "project").err for hint in ("--layout nhw", "axis=c"))
    assert "--layout nhw" in run("v.npy", "maxpool:2x2x2", status=1).err


@pytest.mark.parametrize("word", ["maxpool:2:stride=1x2x2", "maxpool:2x2x2:pad=1x1", "pad:1x1x1", "box:1x1x1x1"])
def test_depth_where_it_has_no_meaning(word):
    with pytest.raises(UsageError, match="ROWSxCOLS"):
        apply([[1]], word)


def test_the_slice_spacing_follows_the_stride():
    values = save_stack()
    convert("a.tif", "b.tif", "maxpool:2x2x2")
    with tifffile.TiffFile("b.tif") as file:
        assert (file.series[0].axes, file.imagej_metadata["spacing"]) == ("TZYX", 1)
        assert_same(file.asarray(), values.reshape(3, 2, 2, 3, 2, 4, 2).max((2, 4, 6)))


@pytest.mark.parametrize("axes", ["TZYX", "ZTYX"])
@pytest.mark.parametrize("form", ["dat", "json"])
def test_time_and_depth_stay_apart_in_a_pipe(axes, form):
    values = save_stack(axes)
    piped = run("a.tif", "--to", form).stdout
    run("project:max:axis=z", "-o", "b.npy", stdin=piped)
    assert_same(np.load("b.npy")[:, 0], values.max(1))
    run("-o", "b.tif", stdin=piped)
    with tifffile.TiffFile("b.tif") as file:
        assert_same(file.asarray(), values if file.series[0].axes == "TZYX" else values.swapaxes(0, 1))
    assert "do not make" in run(stdin=piped.replace(b"z=4", b"z=5").replace(b'"z": 4', b'"z": 5'), status=1).err
    assert "t and z axes" in convert("a.tif", "b.npy")[0]
