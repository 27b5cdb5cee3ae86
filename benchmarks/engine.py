"""Pipelines on arrays in memory."""

from functools import partial

import cv2
import numpy as np
from scipy import ndimage

import poolconv
from benchmarks.harness import Call, check_agreement, heading, row

DARK, FLAT = np.random.default_rng(0).uniform(1, 2, (2, 4000, 6000)).astype(np.float32)


def opencv_edges(grey):
    grey = cv2.GaussianBlur(grey, (9, 9), 1, borderType=cv2.BORDER_REFLECT)
    edges = cv2.magnitude(*(cv2.Sobel(grey, -1, *order, borderType=cv2.BORDER_REFLECT) for order in ((1, 0), (0, 1))))
    return np.ascontiguousarray(cv2.dilate(edges, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2])


def residual(count, values):
    for _ in range(count):
        blurred = cv2.GaussianBlur(values, (9, 9), 1, borderType=cv2.BORDER_REFLECT)
        values = cv2.addWeighted(np.maximum(blurred, 0, out=blurred), 0.5, values, 0.5, 0)
    return values


def jobs(bench):
    import torch
    from torch.nn import functional

    def layer(function, *args, **options):
        def call(values):
            tensor = torch.from_numpy(values)
            return function(tensor[None] if values.ndim == 2 else tensor, *args, **options).numpy()

        return call

    def on_colour(call):
        return lambda values: call(values.transpose(2, 0, 1)[None])[0].transpose(1, 2, 0)

    rgb, grey = bench.photo, cv2.cvtColor(bench.photo.astype(np.float32), cv2.COLOR_RGB2GRAY)
    name = "4000x6000 float32"
    yield name, grey, "maxpool:2", "PyTorch", layer(functional.max_pool2d, 2)
    yield name, grey, "maxpool:3:stride=2:pad=1", "PyTorch", layer(functional.max_pool2d, 3, 2, 1)
    yield name, grey, "avgpool:3:stride=2", "PyTorch", layer(functional.avg_pool2d, 3, 2)
    yield name, grey, "gaussian:1 sobel maxpool:2", "OpenCV", opencv_edges
    yield "4000x6000 8-bit RGB", rgb, "maxpool:2", "PyTorch", on_colour(layer(functional.max_pool2d, 2))
    yield "8x3000000 float32", grey.reshape(8, -1), "gaussian:1 sobel maxpool:2", "OpenCV", opencv_edges
    yield "3000000x8 float32", grey.reshape(-1, 8), "gaussian:1 sobel maxpool:2", "OpenCV", opencv_edges
    yield "4000x6000 float32", grey, "subtract:dark divide:flat", "NumPy", lambda values: (values - DARK) / FLAT
    volume = np.stack([grey[index * 20 :][:1024, :1024] for index in range(100)])[:, None]
    name = "100 slices of 1024x1024"
    yield name, volume, "avgpool:2x2x2", "NumPy", lambda values: values.reshape(50, 2, 512, 2, 512, 2).mean((1, 3, 5))
    yield name, volume, "gaussian:1x1x1", "SciPy", lambda values: ndimage.gaussian_filter(values[:, 0], 1)
    for count in (1, 5, 20):
        block = "as:a gaussian:1 relu add:a scale:0.5"
        yield "2000x3000 float32", grey[:2000, :3000].copy(), f"{count} x {block}", "OpenCV", partial(residual, count)
    digits = grey[:, :1960].reshape(10000, 1, 28, 28)
    yield "10000 frames of 28x28", digits, "maxpool:2", "PyTorch", layer(functional.max_pool2d, 2)
    weights = np.random.default_rng(0).normal(0, 0.04, (64, 64, 3, 3)).astype(np.float32)
    path = bench.input("weights.npy", lambda path: np.save(path, weights))
    maps = grey[:2048, :2048].reshape(1, 64, 256, 256)
    yield (
        "64x256x256 float32",
        maps,
        f"conv:@{path}:pad=1",
        "PyTorch",
        layer(functional.conv2d, torch.tensor(weights), padding=1),
    )
    yield "64x256x256 float32", maps, "maxpool:2", "PyTorch", layer(functional.max_pool2d, 2)


def run(bench):
    heading("Array", "Stages", "poolconv", "Peer", "Ratio")
    for name, values, stages, peer, function in jobs(bench):
        if bench.only in f"{name} {stages}":
            count, _, words = stages.rpartition(" x ")
            layout = "hwc" if values.ndim == 3 else "chw"
            pipeline = poolconv.Pipeline(
                words.split() * int(count or 1), layout=layout, operands={"dark": DARK, "flat": FLAT}
            )
            calls = {"poolconv": Call(partial(pipeline, values)), peer: Call(partial(function, values))}
            ours, theirs = bench.race(calls).values()
            check_agreement(name, peer, calls["poolconv"].result, calls[peer].result, 1e-3)
            shown = stages.replace(f"{bench.folder}/", "")
            row(
                name, f"`{shown}`", f"{ours * 1e3:.1f} ms", f"{peer} {theirs * 1e3:.1f} ms", f"**{theirs / ours:.2f}x**"
            )
