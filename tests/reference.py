"""Slow, obvious layers on (channels, rows, columns). test_torch.py checks them against PyTorch."""

import math
from collections import Counter
from itertools import product

import numpy as np
from hypothesis import strategies as st


def window_starts(length, size, stride, dilation, before, after, ceil):
    room = length + before + after - (size - 1) * dilation - 1
    count = (math.ceil if ceil else math.floor)(room / stride) + 1
    starts = list(range(-before, count * stride - before, stride))
    return starts[:-1] if ceil and starts and starts[-1] >= length else starts


def pool(values, reduce, size, stride, dilation, pad, ceil=False):
    """reduce(real cells, cells counting the padding) for each window; None if the geometry is impossible."""
    windows = []
    for axis, length in enumerate(values.shape[1:]):
        starts = window_starts(length, size[axis], stride[axis], dilation[axis], pad[axis], pad[axis + 2], ceil)
        taps = [[start + k * dilation[axis] for k in range(size[axis])] for start in starts]
        windows.append(
            [([t for t in each if 0 <= t < length], sum(t < length + pad[axis + 2] for t in each)) for each in taps]
        )
    if not all(windows) or not all(real for each in windows for real, _ in each):
        return None
    result = np.empty((len(values), *map(len, windows)))
    for (i, (rows, height)), (j, (cols, width)) in product(*map(enumerate, windows)):
        for channel, plane in enumerate(values):
            result[channel, i, j] = reduce(plane[np.ix_(rows, cols)].astype(float).ravel(), height * width)
    return result


def mode(cells):
    counts = Counter(cells.tolist())
    return math.nan if np.isnan(cells).any() else min(counts, key=lambda value: (-counts[value], value))


POOLS = {
    "maxpool": lambda cells, _: cells.max(),
    "minpool": lambda cells, _: cells.min(),
    "sumpool": lambda cells, _: cells.sum(),
    "avgpool": lambda cells, count: cells.sum() / count,
    "avgpool:count-pad=false": lambda cells, _: cells.mean(),
    "medianpool": lambda cells, _: np.median(cells),
    "modepool": lambda cells, _: mode(cells),
    "stdpool": lambda cells, _: cells.std(),
    "lppool": lambda cells, _: np.sqrt((cells**2).sum()),
    "lppool:p=3": lambda cells, _: (np.abs(cells) ** 3).sum() ** (1 / 3),
}


def conv(values, weights, stride, dilation, pad, groups):
    padded = np.pad(values.astype(float), ((0, 0), pad[::2], pad[1::2]))
    starts = [
        window_starts(padded.shape[1 + k], weights.shape[2 + k], stride[k], dilation[k], 0, 0, False) for k in (0, 1)
    ]
    if not all(starts):
        return None
    result = np.empty((len(weights), *map(len, starts)))
    for (out, kernel), (i, top), (j, left) in product(enumerate(weights), *map(enumerate, starts)):
        first = out // (len(weights) // groups) * len(kernel)
        cells = padded[first : first + len(kernel), top :: dilation[0], left :: dilation[1]]
        result[out, i, j] = (cells[:, : kernel.shape[1], : kernel.shape[2]] * kernel).sum()
    return result


def adaptive(values, reduce, size):
    rows, cols = (
        [slice(math.floor(i * length / count), math.ceil((i + 1) * length / count)) for i in range(count)]
        for length, count in zip(values.shape[1:], size, strict=True)
    )
    return np.array([[[reduce(plane[row, col].astype(float)) for col in cols] for row in rows] for plane in values])


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


shapes = st.tuples(st.integers(1, 5), st.integers(1, 20), st.integers(1, 20))
geometries = st.fixed_dictionaries(
    {
        "size": pairs(1, 9) | pairs(1, 3),
        "stride": pairs(1, 4),
        "dilation": st.just((1, 1)) | pairs(1, 3),
        "pad": st.just((0, 0, 0, 0)) | st.tuples(*[st.integers(0, 2)] * 4),
    }
)


def geometry_keys(stride, dilation, pad, **_):
    return "stride={}x{}:dilation={}x{}:pad={},{},{},{}".format(*stride, *dilation, *pad)
