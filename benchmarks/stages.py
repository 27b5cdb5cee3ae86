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

_HEAVY = ("median:15", "medianpool", "modepool", "disk", "@large", "bilateral")  # peers need minutes at full size
# Of the largest value. Canny's peers pick other cells on ties, and PyTorch adds large bins and places taps in float32.
_TOLERANCES = {"canny": 0.05, "colormap": 2e-3, "adaptive-avg": 1e-3, "global-avg": 1e-3, "resize": 1e-4}
_TOLERANCES["threshold:otsu"] = 1e-3  # scikit-image weighs the histogram in float32, and can land a level away
_TOLERANCES |= {"bilateral": 0.02, "thumbnail": 0.05}  # scikit-image has other windows for these


def run(bench):
    from benchmarks.everyday_peers import PEERS
    from benchmarks.stage_peers import peers_by_word

    table = peers_by_word(bench) | PEERS
    assert {word.partition(":")[0] for word in table} == set(STAGES) - {"as", "use"}  # which compute nothing
    photo = cv2.resize(bench.photo, (3000, 2000), interpolation=cv2.INTER_AREA)
    grey = photo @ np.array([0.299, 0.587, 0.114])
    inputs = {"8-bit RGB": photo, "16-bit grey": (grey[..., None] * 257).astype(np.uint16), "float64": grey[..., None]}
    heading("Stage", *inputs)
    ratios = {"OpenCV": {}, "the others": {}}
    for word, (opencv, *others) in table.items():
        if any(part in word for part in bench.only.split("|")):
            heavy = any(part in word.replace(f"{bench.folder}/", "") for part in _HEAVY)
            cells = [
                _cell(bench, word, values[:1000, :1000].copy() if heavy else values, opencv, others, ratios)
                for values in inputs.values()
            ]
            row(f"`{word.replace(f'{bench.folder}/', '')}`" + " (1 MP)" * heavy, *cells)
    for peer, found in ratios.items():
        worst = ", ".join(f"{job} {found[job]:.1f}x" for job in sorted(found, key=found.get)[:5])
        wins = sum(ratio >= 1 for ratio in found.values())
        median = np.median([*found.values()] or 0)
        print(f"\nAgainst {peer}: {wins} of {len(found)} won, median {median:.1f}x; worst: {worst}")


def _cell(bench, word, values, opencv, others, ratios):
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
    shown = []
    for found, seconds in zip(ratios.values(), (times.pop(0, None), min(times.values(), default=None)), strict=True):
        if seconds:
            found[f"`{word.replace(f'{bench.folder}/', '')}` on {values.dtype}"] = seconds / ours
        shown.append(f"{seconds / ours:.1f}x" if seconds else "-")
    return ", ".join([f"{ours * 1e3:.1f} ms", *shown])
