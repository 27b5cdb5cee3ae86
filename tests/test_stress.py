"""Random pipelines from the whole registry, and shapes and windows that are out of all proportion."""

import math
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from helpers import assert_close, assert_same, convert, peak_memory, random_values, strips_of
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import ndimage
from test_registry import WORDS

from poolconv import Pipeline, PoolconvError, apply
from poolconv.formats.arrays import from_array, to_array
from poolconv.model.frames import Frame
from poolconv.pipeline import parse
from poolconv.planner import Inputs, plan
from poolconv.runtime.blas import serial_matrix_products
from poolconv.runtime.threads import running
from poolconv.settings import Settings

EVERY_TYPE = [f"{kind}{bits}" for kind in ("uint", "int") for bits in (8, 16, 32, 64)] + ["float32", "float64"]
ODD_WORDS = [
    "threshold:0",
    "clip:0,1000",
    "clip:-5,100",
    "sumpool:4",
    "sumpool:3:stride=1",
    "maxpool:3:pad=1",
    "minpool:2:pad=same:stride=1",
    "avgpool:30:pad=same",
    "avgpool:2x2x2:ceil",
    "modepool:3:pad=1",
    "stdpool:3:pad=1",
    "lppool:2:p=1:ceil",
    "std:31",
    "box:25x3",
    "gaussian:4",
    "erode:30:shape=disk",
    "pad:1:value=0.5",
    "pad:2:border=wrap",
    "scale:-1",
    "flip:y",
    "normalize",
    "project:std",
    "project:median",
    "project:sum",
    "calc:x//3-(x>0)",
    "as:a flip concat:a",
    "cast:float16",
    "cast:uint64",
    "cast:int8",
    "montage",
    "cast:float32",
]


def one_by_one(grid, calls, options):
    """Each stage's result, computed in full and checked against its plan before the next stage starts."""

    def computed(grid):
        spec = grid.spec
        values = to_array(grid._replace(meta=grid.meta.with_origin(array_axes=4)), Settings(layout="hwc"))
        block = grid.frames[0].open()(0, spec.rows)
        assert (block.shape, block.dtype) == (spec.shape, spec.dtype)
        colours = values[..., : spec.colours].astype(float)
        assert spec.gaps or not np.isnan(colours).any()
        colours = colours[~np.isnan(colours)]
        if spec.bounds:
            slack = 1e-5 * max(map(abs, spec.bounds))
            assert ((spec.bounds[0] - slack <= colours) & (colours <= spec.bounds[1] + slack)).all()
        assert not spec.whole or (colours == colours.round()).all()
        return grid._replace(frames=[Frame.viewing(spec, frame.open()(0, spec.rows)) for frame in grid.frames])

    with np.errstate(all="ignore"):
        return list(plan(Inputs(grid), calls, options, computed))


@settings(max_examples=4 * settings.default.max_examples)
@given(
    st.lists(st.sampled_from(WORDS + ODD_WORDS), min_size=1, max_size=6),
    st.sampled_from(EVERY_TYPE),
    st.tuples(st.integers(1, 3), st.sampled_from([1, 3, 3, 2]), *[st.sampled_from([1, 2, 5, 12, 17, 33])] * 2),
    st.fixed_dictionaries(
        {},
        optional={
            "alpha": st.just("last"),
            "nodata": st.just(7),
            "white": st.sampled_from([255, 1000]),
            "missing": st.sampled_from(["skip", "fill"]),
        },
    ),
    st.integers(1, 9),
)
@example(["scale:2:offset=1", "avgpool:2"], "uint8", (1, 1, 5, 2), {"alpha": "last"}, 1)
@example(["canny"], "int8", (1, 1, 1, 1), {}, 1)
def test_random_pipelines_equal_their_stages_one_by_one(words, dtype, shape, options, height):
    frames, channels, *size = shape
    values = random_values((frames, channels + ("alpha" in options), *size), dtype)
    values.flat[::23] = 7
    if "alpha" in options:
        values[:, -1] = random_values(values[:, -1].shape, "uint8") % 3 * (50 if "white" in options else 0.5)
    words = " ".join(words).split()
    pipeline = Pipeline(words, layout="chw", max_cells=10**6, **options)
    try:
        calls = parse([(word, "") for word in words])
        grids = one_by_one(from_array(values, "chw"), calls, Settings.checked(max_cells=10**6, **options))
    except PoolconvError:
        return
    *earlier, expected = (to_array(grid, Settings(layout="chw")) for grid in grids)
    # The promised precision is relative to what goes into the stages, since a sum may cancel.
    size = max(np.abs(np.nan_to_num(each.astype(float), posinf=0, neginf=0)).max() for each in (*earlier, expected))
    allowed = size * (1e-12 if all(grid.spec.work == np.float64 for grid in grids) else 1e-5)
    with strips_of(height), pytest.MonkeyPatch.context() as patch:
        patch.setattr("poolconv.engine.nodes.ONE_STRIP_BYTES", 0)
        in_strips = pipeline(values)
    for result in (pipeline(values), in_strips):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result, expected, rtol=0, atol=allowed)


def test_sums_of_signed_types_that_are_known_to_be_small():
    values = np.array([[-5, -9, 3, 1], [-1, 0, -2, 2000]], np.int16)
    assert apply(values, "threshold:0 avgpool:2").tolist() == [[0, 0.75]]
    assert apply(values, "clip:0,1000 sumpool:2").tolist() == [[0, 1004]]
    assert apply(np.stack([values] * 3), "clip:0,1000 sumpool:3x2x2", layout="nhw").tolist() == [[[0, 3012]]]


def test_a_type_that_cannot_hold_opaque():
    values = np.array([[[-3, 4]], [[10, 127]]], np.int8)
    assert apply(values, "maxpool:3:pad=1", alpha="last", white=255).tolist() == [[[4]], [[127]]]
    assert apply(values, "pad:0x1:value=1", alpha="last", white=255)[1].tolist() == [[255, 10, 127, 255]]


@pytest.mark.parametrize(
    ("shape", "word", "expected"),
    [
        ((1, 1000000, 4), "avgpool:1000000x4", 0.1),
        ((1, 4, 1000000), "avgpool:4x1000000", 0.1),
        ((1, 1000000, 4), "sumpool:1000000x4", 400000),
        ((1, 1000000, 4), "lppool:1000000x4", 200),
        ((1, 1000000, 4), "resize:height=1:width=1", 0.1),
        ((1, 4, 1000000), "resize:height=1:width=1", 0.1),
        ((1, 2560, 3), "resize:height=20:width=3", 0.1),
        ((1, 1000000, 4), "global-avgpool", 0.1),
        ((4000, 1, 2), "avgpool:4000x1x1", 0.1),
        ((4000, 1, 2), "project:mean", 0.1),
        ((1, 500, 500), "conv:@ones.npy:divide=sum", 0.1),
    ],
)
def test_long_float32_sums_keep_their_precision(shape, word, expected):
    np.save("ones.npy", np.full((500, 500), 0.3))
    result = apply(np.full(shape, 0.1, np.float32), word, layout="nhw")
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def disk(size):
    return ((np.mgrid[:size, :size] - size // 2) ** 2).sum(0) <= (size // 2) ** 2


def padded_reference(values, size, border, reduce):
    mode = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap", "zero": "constant"}[border]
    padded = np.pad(values.astype(float), (size // 2, (size - 1) // 2), mode)
    return reduce(np.lib.stride_tricks.sliding_window_view(padded, (size, size)))


BELL = np.exp(-(np.arange(-20, 21) ** 2) / 50)
OVERSIZED = {
    "gaussian:5": (41, lambda cells: cells @ BELL @ BELL / BELL.sum() ** 2),
    "box:40": (40, lambda cells: cells.mean((2, 3))),
    "std:41": (41, lambda cells: cells.std((2, 3))),
    "median:41": (41, lambda cells: np.median(cells, (2, 3))),
    "median:40": (40, lambda cells: np.sort(cells.reshape(*cells.shape[:2], -1))[..., 800] + 0 * cells.sum((2, 3))),
    "median:31:shape=disk": (31, lambda cells: np.median(cells[..., disk(31)], 2)),
    "std:31:shape=disk": (31, lambda cells: cells[..., disk(31)].std(2)),
    "box:31:shape=disk": (31, lambda cells: cells[..., disk(31)].mean(2)),
    "erode:40": (40, lambda cells: cells.min((2, 3))),
    "dilate:15:shape=disk": (15, lambda cells: cells[..., disk(15)].max(2)),
}


@pytest.mark.parametrize("word", OVERSIZED)
@pytest.mark.parametrize("border", ["reflect", "mirror", "nearest", "wrap", "zero"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 4), (1, 50), (50, 2), (6, 30)])
def test_a_window_far_larger_than_the_grid(word, border, shape):
    values = random_values(shape, float)
    size, reduce = OVERSIZED[word]
    assert_close(apply(values, f"{word}:border={border}"), padded_reference(values, size, border, reduce), values)
    values[0, 0] = np.nan
    assert_close(apply(values, f"{word}:border={border}"), padded_reference(values, size, border, reduce), values)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    ("shape", "word", "expected"),
    [
        ((1, 2000000), "gaussian:10", lambda x: ndimage.gaussian_filter(x, 10)),
        ((3, 200000), "dog:3", lambda x: ndimage.gaussian_filter(x, 3) - ndimage.gaussian_filter(x, 4.8)),
        ((2, 300000), "box:81", lambda x: ndimage.uniform_filter(x, 81)),
        ((1, 100000), "median:15", lambda x: ndimage.median_filter(x, [15 if n > 1 else 1 for n in x.shape])),
        ((3, 4), "avgpool:20000:pad=same", lambda x: x.sum(keepdims=True) / 20000**2),
        ((3, 3), "sumpool:20000:pad=19999", lambda x: np.add.reduceat(np.add.reduceat(x, [0, 1]), [0, 1], 1)),
        ((3, 4), "medianpool:20000:pad=same", lambda x: np.median(x, keepdims=True)),
        ((3, 4), "median:4095:border=zero", lambda x: 0 * x),
        (
            (1, 1000000),
            "resize:scale=1.5",
            lambda x: ndimage.zoom(x, [1.5 if n > 1 else 1 for n in x.shape], order=1, mode="nearest", grid_mode=True),
        ),
        ((3, 4), "dilate:4096:shape=disk", lambda x: np.full(x.shape, x.max())),
    ],
)
def test_memory_follows_the_grid_and_not_the_window(shape, word, expected, turned):
    values = random_values(shape[::-1] if turned else shape, "uint8")
    found = []
    assert peak_memory(lambda: found.append(apply(values, word))) < 50e6
    assert_close(found[0], expected(values.astype(float)), values, 2)


@pytest.mark.parametrize(
    "word", ["avgpool:3:pad=1:ceil", "maxpool:2x5:stride=1x3:pad=same", "std:2x4", "gaussian:2:border=zero", "sobel"]
)
def test_a_very_wide_frame_equals_its_parts(word, monkeypatch):
    values = random_values((2, 5, 70001), float)
    values[0].flat[::97], values[1] = np.nan, abs(values[1])
    pipeline = Pipeline(word, missing="skip", alpha="last", white=1000)
    in_slabs = pipeline(values)
    monkeypatch.setattr("poolconv.engine.sliding_window._WIDE", math.inf)
    assert_close(in_slabs, pipeline(values), values, 8)


@pytest.mark.parametrize("axis", ["x", "y"])
def test_flips_stream(axis):
    values = random_values((6000, 4000), "uint16")
    np.save("a.npy", values)
    assert peak_memory(lambda: convert("a.npy", "b.npy", f"flip:{axis}", max_cells=1000)) < 20e6
    assert_same(np.load("b.npy"), np.flip(values, 1 if axis == "x" else 0))


def test_any_thread_can_hold_blas_to_one_and_let_it_go():
    def threads():
        return {each["num_threads"] for each in threadpoolctl.threadpool_info() if "numpy" in each["filepath"]}

    before = threads()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        for first, last in [(one, other), (other, one)]:
            inside = serial_matrix_products()
            first.submit(inside.__enter__).result()
            assert threads() == {1}
            last.submit(inside.__exit__, None, None, None).result()
            assert threads() == before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_while_another_thread_mixes_channels():
    np.save("w.npy", np.ones((1, 2, 1, 1)))
    inside, forked = threading.Event(), threading.Event()

    def mix():
        with running(1), serial_matrix_products():
            inside.set()
            forked.wait()

    def child():
        assert apply(np.ones((2, 1, 1)), "conv:@w.npy").tolist() == [[[2]]]

    threading.Thread(target=mix).start()
    inside.wait()
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    forked.set()
    process.join(20)
    assert process.exitcode == 0


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_weights_that_cancel_make_no_wild_value(dtype):
    values = (random_values((60, 60), "uint8") | 1).astype(dtype)
    values[random_values((60, 60), "uint8", 1) < 180] = 0
    result = apply(values, "resize:width=170:method=lanczos", nodata=0, missing="skip")
    assert np.nanmin(result) >= -0.8 * 255 and np.nanmax(result) <= 1.8 * 255 + 1e-3


def test_a_folded_median_skips_holes():
    values = random_values((2, 3), float)
    values[0, 1] = np.nan
    expected = padded_reference(values, 21, "reflect", lambda cells: np.nanmedian(cells, (2, 3)))
    assert_close(apply(values, "median:21", missing="fill"), expected, values)
