import logging
import os
import pickle
import subprocess
import sys
import tracemalloc
import warnings

import cv2
import numpy as np
import pytest
from helpers import SAMPLES, assert_close, assert_same, convert, random_values
from PIL import Image
from threadpoolctl import threadpool_info

import poolconv
from poolconv import DataError, Pipeline, UsageError, apply
from poolconv.settings import Settings


@pytest.mark.parametrize(
    ("shape", "layout", "expected"),
    [
        ((8, 6), None, (4, 3)),
        ((1, 8, 6), None, (1, 4, 3)),
        ((8, 6, 3), "hwc", (4, 3, 3)),
        ((2, 8, 6, 1), "hwc", (2, 4, 3, 1)),
        ((8, 6, 4), "chw", (8, 3, 2)),
    ],
)
def test_axes_are_kept(shape, layout, expected):
    assert apply(np.zeros(shape), "maxpool", layout=layout).shape == expected


def test_a_stored_colour_image_needs_its_layout():
    with pytest.raises(DataError, match="layout"):
        apply(np.zeros((8, 6, 3)), "maxpool")


def test_the_result_is_a_new_plain_array():
    values = random_values((4, 4), float)
    for stages in ("", "crop", "flip"):
        result = apply(values, stages)
        assert type(result) is np.ndarray and result.flags.c_contiguous and not np.shares_memory(result, values)


def test_views_lists_and_masks():
    values = random_values((20, 30, 6), "uint16")
    pipeline = Pipeline("median gaussian maxpool", layout="hwc")
    for view in (values[::-1, ::2, 1:4], values[..., 2::-1], np.asfortranarray(values), values.astype(">u2")):
        assert_close(pipeline(view), pipeline(view.astype("u2", order="C")), values)
    assert apply([[1, 2], [3, 4]], ["sumpool"]).tolist() == [[10]]
    assert apply(np.ma.masked_equal([[1, 9], [3, 5]], 9), "avgpool", missing="skip") == 3


@pytest.mark.parametrize("stages", ["gaussian maxpool", "normalize", "gray", "conv:1,2:bias=1,2,3", "flatten", "canny"])
@pytest.mark.parametrize("layout", ["chw", "hwc"])
def test_a_batch_equals_its_frames(stages, layout):
    values = random_values((40, 3, 9, 3), "float32") if layout == "chw" else random_values((40, 8, 9, 3), "float32")
    assert_same(apply(values, stages, layout=layout), [apply(frame, stages, layout=layout) for frame in values])


def test_a_pipeline_is_parsed_once_and_travels():
    pipeline = pickle.loads(pickle.dumps(Pipeline("conv:1,1 avgpool:1x2", nodata=0)))
    assert pipeline([[1, 2, 3]]).tolist() == [[4]] and np.isnan(pipeline([[0, 2, 3]]))


def test_errors():
    for call in (
        lambda: Pipeline("maxpol"),
        lambda: Pipeline("relu", colour=1),
        lambda: Pipeline("relu", missing="no"),
    ):
        with pytest.raises(UsageError):
            call()
    for array in ([1, 2], [[1], [2, 3]], [["a"]], None):
        with pytest.raises(DataError):
            apply(array, "relu")
    with pytest.raises(DataError, match=r"absent\.png"):
        poolconv.read("absent.png")
    poolconv.write("a.dat", [[1]])
    with pytest.raises(DataError, match="exists"):
        poolconv.write("a.dat", [[2]])


@pytest.mark.parametrize(("source", "target"), [("badge.png", "png"), ("spots16.png", "png"), ("terrain.asc", "asc")])
def test_read_apply_write_is_the_command(source, target, tmp_path):
    poolconv.write(f"a.{target}", apply(poolconv.read(SAMPLES / source), "gaussian maxpool"))
    convert(SAMPLES / source, f"b.{target}", "gaussian maxpool")
    assert (tmp_path / f"a.{target}").read_bytes() == (tmp_path / f"b.{target}").read_bytes()


def test_derived_arrays_forget_their_origin():
    picture = poolconv.read(SAMPLES / "badge.png")
    assert picture.alpha and picture.white == 255
    assert not picture[:3].alpha and type(picture / 2) is np.ndarray and isinstance(picture.max(), np.uint8)


def test_the_library_is_silent_and_changes_no_setting(capfd):
    def settings():
        loggers = [list(logging.getLogger(name).filters) for name in ("tifffile", "imagecodecs")]
        loggers.append([pool["num_threads"] for pool in threadpool_info()])
        return cv2.getNumThreads(), Image.MAX_IMAGE_PIXELS, np.geterr(), list(warnings.filters), loggers

    before = settings()
    np.save("weights.npy", np.ones((2, 2, 1, 1)))
    apply(np.ones((2, 2, 2)), "conv:@weights.npy")
    for name in ("stack.tif", "shapes.png"):
        poolconv.write("a.gif", apply(poolconv.read(SAMPLES / name), "scale:1e38 sobel"), overwrite=True)
    assert settings() == before and capfd.readouterr() == ("", "")


@pytest.mark.parametrize("side", [9, 1500])  # a large frame imports OpenCV on another thread
@pytest.mark.parametrize("library_path", [{}, {"LD_LIBRARY_PATH": "/opt/lib"}])
def test_the_environment_is_left_as_it_was(side, library_path):
    script = f"""
import os, numpy, poolconv
before = dict(os.environ)
poolconv.apply(numpy.ones(({side}, {side})), "gaussian")
print(dict(os.environ) == before)
"""
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"} | library_path
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "True\n"


def test_a_mask_never_rounds_large_whole_numbers():
    assert_same(apply(np.ma.masked_equal([[2**53 + 1, 3]], 2**53 + 1), ""), [[np.nan, 3]])
    with pytest.raises(DataError, match="9007199254740993"):
        apply(np.ma.masked_equal([[2**53 + 1, 3]], 3), "")


def test_options_are_checked_as_parameters_are():
    for options in ({"keep_metadata": "maybe"}, {"threads": 0}, {"quality": 2.5}, {"range": (5, 1)}, {"shape": 5}):
        with pytest.raises(UsageError, match="must be"):
            Pipeline("relu", **options)
    assert Settings.checked(keep_metadata="false", bare=np.True_, depth=8, max_cells=1e3, range=[0, 1]).changed() == {
        "bare": True,
        "depth": "8",
        "max_cells": 1000,
        "range": (0, 1),
    }


def test_the_limit_counts_one_frame_of_a_batch():
    assert apply(np.ones((50, 1, 4, 4)), "normalize pad:1", max_cells=36, layout="chw").shape == (50, 1, 6, 6)


def test_a_pipeline_reuses_a_large_result_only_once_every_view_of_it_is_gone():
    # A helper thread would let go of a result a moment after the call returns.
    values, double = np.ones((3000, 3000), np.float32), poolconv.Pipeline("scale:2", threads=1)
    first = double(values)
    place, corner = first.ctypes.data, first[:2, :2].T
    del first
    second = double(values + 1)
    assert second.ctypes.data != place and (corner == 2).all()
    del corner
    third = double(values + 2)
    assert third.ctypes.data == place and third.flags.writeable and third.flags.c_contiguous
    assert (second == 4).all() and (third == 6).all()
    del third
    assert double(values.astype(float)).dtype == float


def test_a_pipeline_keeps_one_spare_result_and_frees_it_with_itself():
    values, double = np.ones((3000, 3000), np.float32), poolconv.Pipeline("scale:2", threads=1)
    tracemalloc.start()
    try:
        results = [double(values) for _ in range(4)]
        del results[1:]
        assert tracemalloc.get_traced_memory()[0] // values.nbytes == 2
        del double
        assert tracemalloc.get_traced_memory()[0] // values.nbytes == 1
    finally:
        tracemalloc.stop()
