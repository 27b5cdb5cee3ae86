"""Whole commands, from start-up to the finished file."""

import os
import shutil
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image

from benchmarks.harness import POOLCONV, Command, check_agreement, heading, row
from benchmarks.inputs import FILES

EDGES = "gray gaussian:1.5 sobel maxpool:2"
JPEG = "[Q=90,subsample-mode=on]"
SCRIPTS = {"OpenCV": "opencv", "pyvips": "pyvips", "Pillow": "pillow", "NumPy": "numpy"}


class Job(NamedTuple):
    source: str
    words: str
    extension: str
    script: str  # the job's name in peer_scripts.py
    libraries: str  # those that have a script for it
    tolerance: float  # the mean difference that is allowed
    lines: tuple[tuple[str, str], ...] = ()  # other peers, as shell commands


def blur_line(sigma):
    return (("vips", f"vips gaussblur {{source}} '{{target}}{JPEG}' {sigma} --min-ampl 0.001"),)


def text_line(load, middle="", first="a.v"):
    line = f"vips csvload {{source}} a.v {load}; {middle}vips shrink {first} b.v 2 2; vips csvsave b.v {{target}}"
    return (("vips", line),)


SPACED = "--whitespace ' ' --separator ';'"
CONV = "vips conv a.v b.v kernel.mat --precision float; vips crop b.v c.v 1 1 1998 1998; "
THUMBNAIL = f"vipsthumbnail -s 256 -o '{{target}}{JPEG}' {{source}}"
THUMBNAILS = f"ls {{source}}/* | xargs -P {os.cpu_count()} -n 50 vipsthumbnail -s 256 -o '{{target}}/%s.jpg{JPEG}'"
AVERAGE = (
    "gdal_translate -q -r average -outsize 25% 25% -co TILED=YES -co COMPRESS=DEFLATE -co PREDICTOR=3 {source} {target}"
)

FAMILIES = {
    "Photographs": [
        Job("photo.jpg", "thumbnail:256", "jpg", "thumbnail", "OpenCV pyvips Pillow", 6, (("vips", THUMBNAIL),)),
        Job("photo.jpg", "gaussian:20", "jpg", "gaussian20", "OpenCV pyvips", 2, blur_line(20)),
        Job("photo.jpg", "gaussian:3", "jpg", "gaussian3", "OpenCV pyvips", 1, blur_line(3)),
        Job("photo.jpg", "gray canny", "png", "canny", "OpenCV", 6),
        # OpenCV shrinks with a box and not a triangle, and sharpening brings the difference out.
        Job("phone.jpg", "resize:fit=1600 sharpen", "jpg", "phone", "OpenCV pyvips", 10),
        Job("photo.jpg", "sharpen", "jpg", "sharpen", "OpenCV pyvips", 1),
        Job("photo.jpg", "maxpool:2", "jpg", "maxpool", "OpenCV pyvips", 1),
        Job("photo.jpg", EDGES, "png", "edges", "OpenCV pyvips", 1.5),
        Job("photo.jpg", "median:5", "jpg", "median", "OpenCV", 1),
        Job("photo.jpg", "gray threshold:local", "png", "local", "OpenCV", 6),
    ],
    "Rasters": [
        Job("elevation.tif", "avgpool:4 --missing skip", "tif", "", "", 1e-3, (("GDAL", AVERAGE),)),
        Job("stack.tif", "project:max", "tif", "project", "NumPy", 0),
        Job("photo.png", "avgpool:4", "png", "avgpool4", "OpenCV pyvips Pillow", 1),
        Job("scan.tif", "subtract:@dark.tif", "tif", "subtract", "NumPy pyvips", 0),
        Job("scan.tif", "gaussian:2", "tif", "gaussian2", "OpenCV pyvips", 5),
        Job("scan.tif", "", "png", "", "OpenCV pyvips", 0),
        Job("photo.jpg", "", "png", "", "OpenCV pyvips", 0.5),
        Job("photo.png", "", "jpg", "", "OpenCV pyvips", 0.5),
    ],
    "Text": [
        Job("padded.dat", "avgpool:2", "dat", "pool", "NumPy", 1e-4, text_line(SPACED)),
        Job("fortran.dat", "avgpool:2", "dat", "pool", "NumPy", 1e-7, text_line(SPACED)),
        Job("gaps.csv", "avgpool:2", "csv", "gaps", "NumPy", 1e-6),
        Job(
            "plain.dat",
            "conv:1,2,1/0,0,0/-1,-2,-1 avgpool:2",
            "dat",
            "conv",
            "NumPy",
            1e-4,
            text_line(SPACED, CONV, "c.v"),
        ),
    ],
    "Folders": [
        Job("holiday", "thumbnail:256", "jpg", "thumbnail", "OpenCV pyvips Pillow", 6, (("vips", THUMBNAILS),)),
        Job("icons", "avgpool:2", "png", "avgpool2", "OpenCV Pillow", 1),
        Job("dataset", "resize:width=224:height=224", "jpg", "square", "OpenCV Pillow", 6),
        Job("frames", EDGES, "png", "edges", "OpenCV", 1.5),
    ],
}


def load(path):
    if path.is_dir():
        return load(next(path.glob("0042.*")))
    if path.suffix in (".dat", ".csv"):
        return np.nan_to_num(np.loadtxt(path, delimiter="," if path.suffix == ".csv" else None), nan=-1)
    return tifffile.imread(path) if path.suffix == ".tif" else np.asarray(Image.open(path))


class Fresh(Command):
    """A command that makes its result anew each time, as it would for a user."""

    def __init__(self, target, is_folder, *args):
        super().__init__(*args)
        self.target, self.is_folder = target, is_folder

    def __call__(self):
        if self.is_folder:
            shutil.rmtree(self.target, ignore_errors=True)
            self.target.mkdir()
        else:
            self.target.unlink(missing_ok=True)
        return super().__call__()


def contenders(bench, job):
    source = bench.folder / job.source

    def command(name, *args):
        target = bench.folder / (f"out-{name}" if source.is_dir() else f"out-{name}.{job.extension}")
        filled = (str(arg).replace("{source}", str(source)).replace("{target}", str(target)) for arg in args)
        return name, Fresh(target, source.is_dir(), *filled)

    words = job.words.replace("@", f"@{bench.folder}/").split()
    yield command("poolconv", POOLCONV, source, *words, "-qo", "{target}", "--to", job.extension)
    script = Path(__file__).with_name("peer_scripts.py")
    for name in job.libraries.split():
        yield command(name, sys.executable, script, SCRIPTS[name], job.script, source, "{target}", job.extension)
    for name, line in job.lines:
        yield command(name, "sh", "-ec", f"cd {bench.folder}; {line}")


def run(bench):
    for name, save in FILES.items():
        bench.input(name, lambda path, save=save: save(bench.photo, path))
    heading("Input", "Stages", "Output", "poolconv", "Fastest peer", "Ratio")
    means = {}
    for family, jobs in FAMILIES.items():
        chosen = [job for job in jobs if bench.only in f"{family} {job.source} {job.words} {job.extension}"]
        means[family] = [race(bench, job) for job in chosen]
    if bench.only in "sample.dat":
        commands = {
            "poolconv": Command(POOLCONV, "sample_images/sample.dat", "maxpool:2"),
            "`import numpy, click`": Command(sys.executable, "-c", "import numpy, click"),
        }
        report(Job("sample.dat", "maxpool:2", "text", "", "", 0), commands, bench.race(commands, 5 * bench.runs))
    means["All"] = [ratio for ratios in means.values() for ratio in ratios]
    print(
        "\nGeometric means:",
        ", ".join(f"{name} {statistics.geometric_mean(each):.2f}x" for name, each in means.items() if each),
    )


def race(bench, job):
    commands = dict(contenders(bench, job))
    times = bench.race(commands)
    ours = load(commands["poolconv"].target)
    for peer in list(commands)[1:]:
        check_agreement(
            f"{job.source} {job.words}", peer, ours, load(commands[peer].target), job.tolerance, min(len(ours) // 8, 80)
        )
    return report(job, commands, times)


def report(job, commands, times):
    ours = times.pop("poolconv")
    best = min(times, key=times.get)
    row(
        job.source,
        f"`{job.words}`" if job.words else "none",
        job.extension,
        f"{ours:.3f} s, {commands['poolconv'].peak_mb:.0f} MB",
        f"{best} {times[best]:.3f} s, {commands[best].peak_mb:.0f} MB",
        f"**{times[best] / ours:.2f}x**",
    )
    return times[best] / ours
