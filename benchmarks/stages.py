"""Every stage, at a small and a large window, on 8-bit RGB, 16-bit grey and float64.

A cell of the table gives poolconv's time, then its speed over OpenCV, where OpenCV computes the same thing at the same
precision, and over the fastest of SciPy, scikit-image, PyTorch and NumPy.
"""

from functools import partial

import cv2
import numpy as np

import poolconv
from benchmarks.harness import Call, check_agreement, heading, row
from poolconv.stages import STAGES

_HEAVY = ("median:15", "medianpool", "modepool", "disk", "@large")  # peers need minutes at full size
# Of the largest value. Canny's peers pick other cells on ties, and PyTorch adds large bins and places taps in float32.
_TOLERANCES = {"canny": 0.05, "colormap": 2e-3, "adaptive-avg": 1e-3, "global-avg": 1e-3, "resize": 1e-4}
_TOLERANCES["threshold:otsu"] = 1e-3  # scikit-image weighs the histogram in float32, and can land a level away


def run(bench):
    from benchmarks.stage_peers import peers_by_word

    table = peers_by_word(bench)
    assert {word.partition(":")[0] for word in table} == set(STAGES)
    photo = cv2.resize(bench.photo, (3000, 2000), interpolation=cv2.INTER_AREA)
    grey = photo @ np.array([0.299, 0.587, 0.114])
    inputs = {"8-bit RGB": photo, "16-bit grey": (grey[..., None] * 257).astype(np.uint16), "float64": grey[..., None]}
    heading("Stage", *inputs)
    for word, (opencv, *others) in table.items():
        if bench.only in word:
            heavy = any(part in word.replace(f"{bench.folder}/", "") for part in _HEAVY)
            cells = [
                _cell(bench, word, values[:1000, :1000].copy() if heavy else values, opencv, others)
                for values in inputs.values()
            ]
            row(f"`{word.replace(f'{bench.folder}/', '')}`" + " (1 MP)" * heavy, *cells)


def _cell(bench, word, values, opencv, others):
    if word.startswith("colormap"):
        values = values[..., :1].copy()
    elif word == "gray":
        values = np.broadcast_to(values, (*values.shape[:2], 3)).copy()
    elif word.startswith("project"):
        values = values.reshape(8, -1, *values.shape[1:])
    white = 65535 if values.dtype == np.uint16 else 255
    calls = {"poolconv": Call(partial(poolconv.Pipeline(word, layout="hwc", white=white), values))}
    for index, peer in enumerate([opencv, *others]):
        if peer and peer(values[..., :200, :200, :].copy()) is not None:
            calls[index] = Call(partial(peer, values))
    times = bench.race(calls, min(bench.runs, 3))
    ours, result = times.pop("poolconv"), calls["poolconv"].result
    scale = np.abs(result).max()
    for index in times:
        tolerance = next((value for start, value in _TOLERANCES.items() if word.startswith(start)), 1e-5)
        check_agreement(
            f"{word} on {values.dtype}",
            f"peer {index}",
            result,
            calls[index].result,
            tolerance * scale,
            margin=8 * (min(result.shape[:2]) > 16),
        )
    over_opencv = f"{times.pop(0) / ours:.1f}x" if 0 in times else "-"
    return f"{ours * 1e3:.1f} ms, {over_opencv}, " + (f"{min(times.values()) / ours:.1f}x" if times else "-")
