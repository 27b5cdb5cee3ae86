"""How time and memory grow: a gigapixel TIFF, larger text grids, and many small files."""

import shutil
from functools import partial

import numpy as np
import tifffile

from benchmarks.commands import EDGES
from benchmarks.harness import POOLCONV, Command, heading, row
from benchmarks.inputs import FILES

_SIDE, _TILE = 32768, 512


def save_gigapixel(photo, path):
    corners = ((top % 3072, left % 5120) for top in range(0, _SIDE, _TILE) for left in range(0, _SIDE, _TILE))
    tiles = (photo[top : top + _TILE, left : left + _TILE] for top, left in corners)
    options = {"tile": (_TILE, _TILE), "compression": "zlib", "compressionargs": {"level": 1}, "predictor": True}
    tifffile.imwrite(path, tiles, shape=(_SIDE, _SIDE, 3), dtype=np.uint8, bigtiff=True, **options)


def save_half_gigapixel(photo, path):
    bands = (
        np.tile(photo[top % 3900 :][:100, :5000, 1], 5).astype(np.uint16).tobytes() for top in range(0, 20000, 100)
    )
    tifffile.imwrite(path, bands, shape=(20000, 25000), dtype=np.uint16, rowsperstrip=100)


def save_small_grids(photo, folder, count):
    folder.mkdir()
    for index, patch in enumerate(photo[..., 1].reshape(-1, 8, 8)[:count]):
        (folder / f"{index:06}.dat").write_text("".join(" ".join(map(str, line)) + "\n" for line in patch.tolist()))


def jobs(bench):
    yield "1 gigapixel RGB tiled TIFF, edges, TIFF", "giga.tif", save_gigapixel, EDGES.split(), "out.tif"
    bench.input("half-a.tif", lambda path: save_half_gigapixel(bench.photo, path))
    other = f"subtract:@{bench.folder}/half-a.tif"
    yield "One 500 MP 16-bit TIFF less another", "half-b.tif", save_half_gigapixel, [other], "out.tif"
    words = ["gaussian:1x1x1", "avgpool:2x2x2"]
    yield f"100 slices of 1024x1024, `{' '.join(words)}`", "stack.tif", FILES["stack.tif"], words, "out.tif"
    for rows in (400, 4000):

        def save(photo, path, rows=rows):
            np.savetxt(path, photo[:rows, :5000, 1] / 7, "%.6f")

        yield (
            f"{rows}x5000 .dat ({rows * 5000 * 8 // 10**6} MB as float64), `maxpool:2`",
            f"{rows}.dat",
            save,
            ["maxpool:2"],
            "out.dat",
        )
    for count in (10_000, 100_000):
        yield (
            f"{count:,} grids of 8x8, `maxpool:2`",
            f"small{count}",
            partial(save_small_grids, count=count),
            ["maxpool:2"],
            "out-small",
        )


def run(bench):
    heading("Job", "Time", "Peak memory")
    for name, file, save, stages, output in jobs(bench):
        if bench.only in name:
            source, target = bench.input(file, lambda path, save=save: save(bench.photo, path)), bench.folder / output
            command = Command(POOLCONV, source, *stages, "-qfo", target)
            times = []
            for _ in range(3):
                times.append(command())
                shutil.rmtree(target) if target.is_dir() else target.unlink()
            row(name, f"{np.median(times):.2f} s", f"{command.peak_mb:.0f} MB")
