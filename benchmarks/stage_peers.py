"""Each stage as other libraries compute it, on (rows, columns, channels): OpenCV first, then the rest. A peer
returns None for a type that it cannot treat as poolconv does."""

from functools import partial

import cv2
import numpy as np
import torch
from scipy import ndimage, stats
from skimage import exposure, feature, filters, measure, morphology
from torch.nn import functional

REFLECT = {"borderType": cv2.BORDER_REFLECT}
KERNELS = {
    "sharpen": np.array([[0.0, -1, 0], [-1, 5, -1], [0, -1, 0]]),
    "emboss": np.array([[-2.0, -1, 0], [-1, 1, 1], [0, 1, 2]]),
    "laplacian": np.array([[0.0, 1, 0], [1, -4, 1], [0, 1, 0]]),
}


def floats(x):
    return x.astype(np.result_type(x.dtype, np.float32), copy=False)


def depth(x):
    return cv2.CV_64F if x.dtype == np.float64 else cv2.CV_32F


def white(x):
    return 65535 if x.dtype == np.uint16 else 255


def planes(function, convert=floats):
    return lambda x: (
        np.dstack([function(convert(x[..., c])) for c in range(x.shape[2])])
        if x.shape[2] > 1
        else function(convert(x[..., 0]))
    )


def picked(function):
    return planes(function, lambda x: x)


def layer(function, *args, **options):
    return lambda x: (
        function(torch.from_numpy(floats(x)).permute(2, 0, 1)[None], *args, **options)[0].permute(1, 2, 0).numpy()
    )


def depthwise(kernel, **options):
    def call(x):
        weights = torch.tensor(kernel, dtype=x.dtype).expand(x.shape[1], 1, -1, -1)
        return functional.conv2d(x, weights, groups=x.shape[1], **options)

    return call


def blocks(function, size):
    return lambda x: measure.block_reduce(x, (size, size, 1), function)


def mode(values, axis):
    return stats.mode(values.reshape(*values.shape[:3], -1), axis=-1).mode


def pixel_mode(size, x):
    """In a colour picture, whole pixels vote."""
    if x.shape[2] == 1:
        return blocks(mode, size)(x)
    shifts = np.array([16, 8, 0], np.int32)
    return (blocks(mode, size)((x @ (1 << shifts))[..., None]) >> shifts).astype(np.uint8)


def pools(size):
    def opencv_max(function):
        return lambda x: function(x, np.ones((size, size), np.uint8), anchor=(0, 0))[::size, ::size].copy()

    def area(x):
        return cv2.resize(floats(x), None, fx=1 / size, fy=1 / size, interpolation=cv2.INTER_AREA)

    yield f"maxpool:{size}", (opencv_max(cv2.dilate), layer(functional.max_pool2d, size), blocks(np.max, size))
    yield (
        f"minpool:{size}",
        (opencv_max(cv2.erode), layer(lambda x: -functional.max_pool2d(-x, size)), blocks(np.min, size)),
    )
    yield f"avgpool:{size}", (area, layer(functional.avg_pool2d, size), blocks(np.mean, size))
    yield f"sumpool:{size}", (None, layer(functional.avg_pool2d, size, divisor_override=1), blocks(np.sum, size))
    yield f"medianpool:{size}", (None, blocks(np.median, size))
    yield f"modepool:{size}", (None, partial(pixel_mode, size))
    yield f"stdpool:{size}", (None, blocks(np.std, size))
    yield f"lppool:{size}", (None, layer(functional.lp_pool2d, 2, size))


def windows(size):
    square = np.ones((size, size), np.uint8)

    def deviation(x):
        x = x.astype(float)
        return np.sqrt(np.maximum(ndimage.uniform_filter(x * x, size) - ndimage.uniform_filter(x, size) ** 2, 0))

    def opencv_box(x):  # its running sums are exact, and so local, only in integers
        return cv2.boxFilter(x, cv2.CV_32F, (size, size), **REFLECT) if x.dtype.kind == "u" else None

    yield f"box:{size}", (opencv_box, planes(lambda x: ndimage.uniform_filter(x, size)))
    yield f"std:{size}", (None, planes(deviation))
    operations = {"erode": "erosion", "dilate": "dilation", "open": "opening", "close": "closing"}
    for name, operation in operations.items():
        code, scipy = getattr(cv2, f"MORPH_{name.upper()}"), getattr(ndimage, f"grey_{operation}")
        yield (
            f"{name}:{size}",
            (lambda x, code=code: cv2.morphologyEx(x, code, square), picked(lambda x, scipy=scipy: scipy(x, size))),
        )


def blurs(sigma):
    def opencv(x, sigma=sigma):
        bell = cv2.getGaussianKernel(2 * int(4 * sigma + 0.5) + 1, sigma)
        return cv2.sepFilter2D(x, depth(x), bell, bell, **REFLECT)

    def scipy(x, sigma=sigma):
        return ndimage.gaussian_filter(x, sigma)

    yield f"gaussian:{sigma}", (opencv, planes(scipy))
    yield (
        f"dog:{sigma}",
        (lambda x: opencv(x) - opencv(x, 1.6 * sigma), planes(lambda x: scipy(x) - scipy(x, 1.6 * sigma))),
    )
    yield (
        f"unsharp:{sigma}",
        (lambda x: cv2.addWeighted(floats(x), 2, opencv(x), -1, 0), planes(lambda x: 2 * x - scipy(x))),
    )
    yield f"laplacian:{sigma}", (None, planes(lambda x: ndimage.gaussian_laplace(x, sigma)))


def correlations(kernel):
    def opencv(x):  # larger kernels go through an FFT
        return cv2.filter2D(x, depth(x), kernel, **REFLECT) if kernel.size < 50 else None

    return opencv, planes(lambda x: ndimage.correlate(x, kernel))


def gradient(smoothing):
    slope, kernel = np.array([-1.0, 0, 1]), np.outer(smoothing, [-1, 0, 1])
    pairs = ((slope, np.array(smoothing, float)), (np.array(smoothing, float), slope))
    return (
        lambda x: cv2.magnitude(*(cv2.sepFilter2D(x, depth(x), *pair, **REFLECT) for pair in pairs)),
        planes(lambda x: np.hypot(ndimage.correlate(x, kernel), ndimage.correlate(x, kernel.T))),
    )


def median(size):
    def opencv(x):
        return cv2.medianBlur(x, size) if x.dtype == np.uint8 or (x.dtype == np.uint16 and size <= 5) else None

    def skimage(x):
        return picked(lambda p: filters.rank.median(p, np.ones((size, size))))(x) if x.dtype == np.uint8 else None

    return opencv, picked(lambda x: ndimage.median_filter(x, size)), skimage


def blurpool(row):
    kernel, pad = np.outer(row, row) / sum(row) ** 2, [len(row) // 2] * 4
    return None, layer(lambda x: depthwise(kernel, stride=2)(functional.pad(x, pad, "reflect")))


def canny(x):
    return feature.canny(x, 1, 0.1 * np.ptp(x), 0.2 * np.ptp(x), mode="reflect")


def colormap(x):
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_VIRIDIS)[:, 0, ::-1]
    return palette[exposure.rescale_intensity(floats(x[..., 0]), out_range=(0.0, 255.0)).round().astype(np.uint8)]


def values_and_geometry():
    def tensor(function):
        return lambda x: function(torch.from_numpy(floats(x))).numpy()

    def stretch(x):
        return exposure.rescale_intensity(floats(x), out_range=(0.0, float(white(x))))

    yield (
        "gray",
        (
            lambda x: cv2.transform(floats(x), np.array([[0.299, 0.587, 0.114]])),
            tensor(lambda x: x @ torch.tensor([0.299, 0.587, 0.114], dtype=x.dtype)),
        ),
    )
    yield "channel:1", (lambda x: cv2.extractChannel(x, 0), tensor(lambda x: x[..., 0].clone()))
    yield "relu", (None, tensor(torch.relu))
    yield "abs", (None, tensor(torch.abs))
    yield (
        "scale:0.5:offset=1",
        (lambda x: cv2.addWeighted(x, 0.5, x, 0, 1, dtype=depth(x)), tensor(lambda x: (x * 0.5).add_(1))),
    )
    yield "clip:20,200", (None, tensor(lambda x: x.clamp(20, 200)))
    yield (
        "threshold:100",
        (lambda x: cv2.threshold(x, 100, white(x), cv2.THRESH_BINARY)[1], lambda x: (x > 100) * x.dtype.type(white(x))),
    )
    yield "threshold:otsu", (None, picked(lambda x: (x > filters.threshold_otsu(x)) * x.dtype.type(white(x))))
    yield (
        "invert",
        (lambda x: cv2.bitwise_not(x) if x.dtype.kind == "u" else None, lambda x: tensor(lambda t: white(x) - t)(x)),
    )
    yield "gamma:2.2", (None, lambda x: tensor(lambda t: (t / white(x)).pow_(2.2).mul_(white(x)))(x))
    yield (
        "normalize",
        (picked(lambda x: cv2.normalize(x, None, 0, white(x), cv2.NORM_MINMAX, depth(x))), picked(stretch)),
    )
    yield "colormap:viridis", (None, colormap)
    yield "shift:3,5", (None, lambda x: ndimage.shift(x, (3, 5, 0), order=0))
    yield (
        "pad:8",
        (
            lambda x: cv2.copyMakeBorder(x, 8, 8, 8, 8, cv2.BORDER_CONSTANT),
            tensor(lambda x: functional.pad(x, (0, 0, 8, 8, 8, 8))),
        ),
    )
    yield "crop:top=8:left=8", (None, tensor(lambda x: x[8:, 8:].clone()))
    yield "flip", (lambda x: cv2.flip(x, 1), tensor(lambda x: x.flip(1)))
    yield "transpose", (cv2.transpose, tensor(lambda x: x.transpose(0, 1).contiguous()))
    yield "flatten", (None, tensor(lambda x: x.permute(2, 0, 1).flatten().clone()))
    for size in ((1400, 2100), (200, 300)):
        yield (
            "resize:height={}:width={}".format(*size),
            (None, layer(functional.interpolate, size, mode="bilinear", antialias=True)),
        )


def peers_by_word(bench):
    table = dict(sorted([*pools(2), *pools(20)], key=lambda item: item[0].partition(":")[0]))
    for size in (7, 700):
        table[f"adaptive-maxpool:{size}"] = None, layer(functional.adaptive_max_pool2d, size)
        table[f"adaptive-avgpool:{size}"] = None, layer(functional.adaptive_avg_pool2d, size)
    table["global-maxpool"] = None, layer(lambda x: x.amax((2, 3), keepdim=True))
    table["global-avgpool"] = (
        lambda x: np.array(cv2.mean(x)[: x.shape[2]]),
        layer(lambda x: x.mean((2, 3), keepdim=True)),
    )
    table["project:max"] = None, lambda x: torch.from_numpy(floats(x)).amax(0).numpy()
    table["blurpool:3"], table["blurpool:7"] = blurpool([1, 2, 1]), blurpool([1, 6, 15, 20, 15, 6, 1])
    for name, size in (("small", 3), ("large", 15)):
        kernel = np.random.default_rng(0).normal(size=(size, size))
        path = bench.input(f"{name}.npy", lambda path, kernel=kernel: np.save(path, kernel))
        table[f"conv:@{path}"] = None, layer(depthwise(kernel))
        table[f"filter:@{path}"] = correlations(kernel)
    table |= dict(
        sorted([*windows(5), *windows(101), *blurs(1), *blurs(8)], key=lambda item: item[0].partition(":")[0])
    )
    disk = morphology.disk(10)
    table["dilate:21:shape=disk"] = (
        lambda x: cv2.dilate(x, disk),
        picked(lambda x: ndimage.grey_dilation(x, footprint=disk)),
    )
    table |= {f"median:{size}": median(size) for size in (3, 15)}
    table |= {"sobel": gradient([1, 2, 1]), "scharr": gradient([3, 10, 3]), "prewitt": gradient([1, 1, 1])}
    table |= {name: correlations(kernel) for name, kernel in KERNELS.items()}
    table["canny"] = None, lambda x: planes(canny)(x) * float(white(x))
    return table | dict(values_and_geometry())
