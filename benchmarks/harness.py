"""Timing contenders in turn, and the inputs that they share."""

import os
import platform
import statistics
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_info

POOLCONV = str(Path(sys.executable).parent / "poolconv")
_SLOW_SECONDS = 1.9  # a contender this slow is not timed again and again

# A process's peak memory starts from its parent's, so a small parent stands between.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - began, usage.ru_maxrss)
sys.exit(status != 0)
"""


class Bench:
    def __init__(self, photo_path, runs, only):
        self.photo_path, self.runs, self.only = photo_path, runs, only
        self.folder = Path("build/bench", photo_path.stem if photo_path else "mosaic").absolute()
        self.folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def photo(self):
        """4000x6000 RGB, as detailed as its source: that is repeated at its own scale, never enlarged."""
        if self.photo_path:
            picture = cv2.imread(str(self.photo_path), cv2.IMREAD_COLOR_RGB)
        else:
            from skimage import data

            tiles = [each()[:300, :450] for each in (data.astronaut, data.coffee, data.chelsea, data.rocket)]
            picture = np.vstack([np.hstack([tiles[(row + col) % 4] for col in range(4)]) for row in range(4)])
        rows, cols = (max(due - size, 0) for due, size in zip((4000, 6000), picture.shape, strict=False))
        return np.pad(picture, ((0, rows), (0, cols), (0, 0)), "symmetric")[:4000, :6000].copy()

    def input(self, name, make):
        path = self.folder / name
        if not path.exists():
            make(path)
        return path

    def race(self, contenders, runs=None):
        """Median seconds for each, after a warm-up. They take turns, so that drift affects all alike. A contender
        returns the seconds that it took."""
        samples = {name: [run()] for name, run in contenders.items()}
        # A warm-up stands as the time only for one that is too far behind to matter.
        limit = max(_SLOW_SECONDS, 3 * min(first for (first,) in samples.values()))
        quick = [name for name, (first,) in samples.items() if first < limit]
        for _ in range(runs or self.runs):
            for name in quick:
                samples[name].append(contenders[name]())
        return {name: statistics.median(times[1:] or times) for name, times in samples.items()}


class Call:
    """A function as a contender."""

    def __init__(self, function):
        self.function = function

    def __call__(self):
        self.result = None
        time.sleep(0.02)  # lets the previous contender's threads stop spinning
        began = time.perf_counter()
        self.result = self.function()
        return time.perf_counter() - began


class Command:
    """A whole process as a contender. Peak memory is that of its largest process."""

    def __init__(self, *args):
        self.args, self.peak_mb = [str(arg) for arg in args], 0

    def __call__(self):
        output = subprocess.check_output([sys.executable, "-SIc", _LAUNCHER, *self.args]).split()
        self.peak_mb = max(self.peak_mb, int(output[-1]) * 1024 / 1e6)
        return float(output[-2])


def check_agreement(job, peer, ours, theirs, tolerance, margin=0):
    """The mean absolute difference, away from the border, must be within `tolerance`."""
    ours, theirs = np.squeeze(ours), np.squeeze(np.asarray(theirs))
    if ours.shape != theirs.shape:
        sys.exit(f"{job}: poolconv's result is {ours.shape}, but that of {peer} is {theirs.shape}")
    inner = (slice(margin, -margin or None),) * min(ours.ndim, 2)
    difference = np.abs(ours[inner].astype(float) - theirs[inner]).mean()
    if not difference <= tolerance:
        sys.exit(f"{job}: poolconv and {peer} differ by {difference:g} on average")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    row(*cells)
    print("|" + "---|" * len(cells))


def describe_machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    model = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    kernels = {each.get("architecture") for each in threadpool_info() if "numpy" in each["filepath"]}
    blas = f"BLAS kernels: {', '.join(filter(None, kernels)) or 'unknown'}"
    versions = f"Python {platform.python_version()}, NumPy {np.__version__}, OpenCV {cv2.__version__}"
    return f"{model}, {os.cpu_count()} cores, {versions}, {blas}"
