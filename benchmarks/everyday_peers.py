"""Peers for arithmetic and for the stages that prepare pictures, in the form of `stage_peers`."""

import cv2
import numpy as np
from scipy import ndimage
from skimage import color, exposure, filters, morphology, restoration, transform, util
from torch.nn import functional

from benchmarks.stage_peers import REFLECT, depth, floats, layer, picked, planes, white


def whole_numbers(function):
    return lambda x: function(x) if x.dtype.kind == "u" else None


def arithmetic():
    yield "add:input", (lambda x: cv2.add(x, x, dtype=depth(x)), lambda x: np.add(x, x, dtype=floats(x[:1]).dtype))
    yield "subtract:7", (lambda x: cv2.subtract(x, (7.0,) * 4, dtype=depth(x)), lambda x: floats(x) - 7)
    yield "multiply:0.3", (lambda x: cv2.multiply(x, (0.3,) * 4, dtype=depth(x)), lambda x: floats(x) * 0.3)
    yield "divide:7", (lambda x: cv2.divide(x, (7.0,) * 4, dtype=depth(x)), lambda x: floats(x) / 7)
    yield "calc:sqrt(x)*2+x", (None, lambda x: np.sqrt(floats(x)) * 2 + x)
    yield "concat:input", (None, lambda x: np.concatenate([x, x], axis=2))


def windows():
    disk = morphology.disk(3)
    mean = disk / disk.sum()

    def deviation(x):
        x = x.astype(float)
        return np.sqrt(np.maximum(ndimage.correlate(x * x, mean) - ndimage.correlate(x, mean) ** 2, 0))

    def opencv_local(x):
        level = cv2.boxFilter(x, cv2.CV_32F, (31, 31), **REFLECT).reshape(x.shape) - 0.04 * white(x)
        return (x > level) * x.dtype.type(white(x))

    def skimage_local(x):
        return planes(lambda plane: plane > filters.threshold_local(plane, 31, "mean", 0.04 * white(x)))(x) * white(x)

    def bilateral(x):
        options = {"win_size": 7, "sigma_color": white(x) / 10, "sigma_spatial": 1, "mode": "symmetric"}
        return planes(lambda plane: restoration.denoise_bilateral(plane, **options))(x)

    yield (
        "box:7:shape=disk",
        (lambda x: cv2.filter2D(x, depth(x), mean, **REFLECT), planes(lambda x: ndimage.correlate(x, mean))),
    )
    yield "median:7:shape=disk", (None, picked(lambda x: filters.median(x, disk, mode="reflect")))
    yield "std:7:shape=disk", (None, planes(deviation))
    for size in (5, 31):
        square = np.ones((size, size), np.uint8)
        parts = morphology.footprint_rectangle((size, size), decomposition="separable")
        yield (
            f"tophat:{size}",
            (
                lambda x, square=square: cv2.morphologyEx(x, cv2.MORPH_TOPHAT, square),
                picked(lambda x, parts=parts: morphology.white_tophat(x, parts)),
            ),
        )
    yield "threshold:local", (whole_numbers(opencv_local), skimage_local)
    # OpenCV's rounds to the input's type, or looks its weights up in a table.
    yield "bilateral:1", (None, bilateral)
    yield "maxpool:2:indices", (None, layer(lambda x: functional.max_pool2d(x, 2, return_indices=True)[1]))


def pictures():
    def contrast(x):
        return exposure.rescale_intensity(floats(x), tuple(np.percentile(x, (0.5, 99.5))), (0.0, float(white(x))))

    def grey_only(function):
        return lambda x: function(x) if x.shape[2] == 1 else None

    def shrunk(x):
        size = [round(side * 300 / max(x.shape[:2])) for side in x.shape[:2]]
        return transform.resize(floats(x), size, order=3, anti_aliasing=True, preserve_range=True)

    yield "contrast", (None, contrast)
    yield "thumbnail:300", (None, shrunk)
    yield "rotate:90", (lambda x: cv2.rotate(x, cv2.ROTATE_90_CLOCKWISE), lambda x: np.rot90(x, -1).copy())
    yield (
        "to-rgb",
        (
            grey_only(whole_numbers(lambda x: cv2.cvtColor(x, cv2.COLOR_GRAY2RGB))),
            grey_only(lambda x: color.gray2rgb(x[..., 0])),
        ),
    )
    yield (
        "cast:int8",
        (
            lambda x: cv2.add(x, (0.0,) * 4, dtype=cv2.CV_8S),
            lambda x: np.rint(floats(x)).clip(-128, 127).astype(np.int8),
        ),
    )
    yield "global-minpool", (None, layer(lambda x: x.amin((2, 3), keepdim=True)))
    yield "montage:columns=3:gap=0", (None, lambda x: util.montage(x.transpose(2, 0, 1), 0, grid_shape=(1, x.shape[2])))


PEERS = dict([*arithmetic(), *windows(), *pictures()])
