"""Whole commands, from start-up to the finished file."""

import os
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import POOLCONV, Command, check_agreement, heading, row

EDGES = ["gray", "gaussian:1.5", "sobel", "maxpool:2"]
MAGICK_MAXPOOL = "-morphology Dilate 2x2+1+1:1,1,1,1 -define sample:offset=25 -sample 50%"
MAGICK_EDGES = (
    "-color-matrix '.299 .587 .114 .299 .587 .114 .299 .587 .114' -channel R -separate +channel -blur 6x1.5 "
    # Without floats there are no negative values, so the magnitude is the strongest of the kernel's rotations.
    "-define morphology:compose=Lighten -morphology Convolve Sobel:@"
)
VIPS_JPEG = "[Q=90,subsample-mode=on]"


def shell(line):
    return Command("sh", "-ec", line)


def script(library, job):
    return lambda source, target: Command(
        sys.executable, Path(__file__).with_name("peer_scripts.py"), library, job, source, target
    )


def vips(line):
    return lambda source, target: shell(line.format(source=source, target=target, folder=source.parent))


def magick(options):
    def command(source, target):
        if source.is_dir():
            each = f"convert NAME.jpg {options} {target}/NAME.png"
            return shell(f"cd {source}; ls | sed s/.jpg// | xargs -P {os.cpu_count()} -I NAME {each}")
        return shell(f"convert {source} {options} {target}")

    return command


def save_frames(photo, folder):
    folder.mkdir()
    half = cv2.resize(photo, (3000, 2000), interpolation=cv2.INTER_AREA)
    for index in range(100):
        top, left = index // 10 * 100, index % 10 * 115
        Image.fromarray(half[top : top + 1080, left : left + 1920]).save(folder / f"{index:03}.jpg", quality=90)


def save_grid(photo, path):
    np.savetxt(path, cv2.resize(photo[..., 1].astype(float), (2000, 2000), interpolation=cv2.INTER_AREA), "%.6f")


def jobs(bench):
    """Name, input, stages, output extension, peers, and the mean difference allowed in levels."""
    jpeg = bench.input("photo.jpg", lambda path: Image.fromarray(bench.photo).save(path, quality=90))
    png = bench.input("photo.png", lambda path: Image.fromarray(bench.photo).save(path))
    frames = bench.input("frames", lambda path: save_frames(bench.photo, path))
    grid = bench.input("grid.dat", lambda path: save_grid(bench.photo, path))
    bench.input("kernel.mat", lambda path: path.write_text("3 3\n1 2 1\n0 0 0\n-1 -2 -1\n"))
    edge_peers = {
        "OpenCV": script("opencv", "edges"),
        "pyvips": script("pyvips", "edges"),
        "SciPy": script("scipy", "edges"),
    }
    edge_peers["ImageMagick"] = magick(f"{MAGICK_EDGES} {MAGICK_MAXPOOL} -depth 8 -quality 10")
    yield "24 MP JPEG, edges, PNG", jpeg, EDGES, "png", edge_peers, 1.5
    yield "100 JPEGs of 1080p, edges, PNG", frames, EDGES, "png", edge_peers, 1.5
    grid_line = (
        "vips csvload {source} {folder}/a.v --separator ' ' --whitespace ''; "
        "vips conv {folder}/a.v {folder}/b.v {folder}/kernel.mat --precision float; "
        "vips crop {folder}/b.v {folder}/a.v 1 1 1998 1998; vips shrink {folder}/a.v {folder}/b.v 2 2; "
        "vips csvsave {folder}/b.v {target}"
    )
    peers = {"vips": vips(grid_line), "OpenCV": script("opencv", "grid")}
    yield (
        "2000x2000 .dat, 3x3 conv, avgpool:2, .dat",
        grid,
        ["conv:1,2,1/0,0,0/-1,-2,-1", "avgpool:2"],
        "dat",
        peers,
        1e-4,
    )
    peers = {
        "OpenCV": script("opencv", "maxpool"),
        "pyvips": script("pyvips", "maxpool"),
        "ImageMagick": magick(f"{MAGICK_MAXPOOL} -quality 90 -sampling-factor 4:2:0"),
    }
    yield "24 MP JPEG, maxpool:2, JPEG", jpeg, ["maxpool:2"], "jpg", peers, 1
    peers = {
        "OpenCV": script("opencv", "avgpool"),
        "pyvips": script("pyvips", "avgpool"),
        "vips": vips("vips shrink {source} '{target}[compression=1]' 4 4"),
    }
    yield "24 MP PNG, avgpool:4, PNG", png, ["avgpool:4"], "png", peers, 1
    peers = {
        "OpenCV": script("opencv", "gaussian"),
        "pyvips": script("pyvips", "gaussian"),
        "vips": vips(f"vips gaussblur {{source}} '{{target}}{VIPS_JPEG}' 3 --min-ampl 0.001"),
        "ImageMagick": magick("-blur 12x3 -quality 90 -sampling-factor 4:2:0"),
    }
    yield "24 MP JPEG, gaussian:3, JPEG", jpeg, ["gaussian:3"], "jpg", peers, 1


def load(path):
    if path.is_dir():
        return load(path / "042.png")
    return np.loadtxt(path) if path.suffix == ".dat" else np.asarray(Image.open(path).convert("RGB"))


def run(bench):
    heading("Job", "poolconv", "Fastest peer", "Ratio", "Others")
    for name, source, stages, extension, peers, tolerance in jobs(bench):
        if bench.only not in name:
            continue
        targets = {
            peer: bench.folder / (f"out-{peer}" + f".{extension}" * source.is_file()) for peer in ["poolconv", *peers]
        }
        for target in targets.values() if source.is_dir() else ():
            target.mkdir(exist_ok=True)
        commands = {peer: make(source, targets[peer]) for peer, make in peers.items()}
        commands["poolconv"] = Command(POOLCONV, source, *stages, "-qfo", targets["poolconv"], "--to", extension)
        times = bench.race(commands)
        for peer in peers:
            check_agreement(name, peer, load(targets["poolconv"]), load(targets[peer]), tolerance, margin=12)
        report(name, commands, times)
    if bench.only in (name := "4x4 grid, maxpool:2"):
        commands = {
            "poolconv": Command(POOLCONV, "sample_images/sample.dat", "maxpool:2"),
            "`import numpy, click`": Command(sys.executable, "-c", "import numpy, click"),
        }
        report(name, commands, bench.race(commands, 5 * bench.runs))


def report(name, commands, times):
    ours = times.pop("poolconv")
    best, *others = sorted(times, key=times.get)
    row(
        name,
        f"{ours:.3f} s, {commands['poolconv'].peak_mb:.0f} MB",
        f"{best} {times[best]:.3f} s, {commands[best].peak_mb:.0f} MB",
        f"**{times[best] / ours:.2f}x**",
        ", ".join(f"{peer} {times[peer]:.2f}" for peer in others),
    )
