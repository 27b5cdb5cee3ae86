"""The files that whole commands run on, all made from the benchmark's photograph."""

import cv2
import numpy as np
import tifffile
from PIL import Image


def jpeg(photo, path):
    Image.fromarray(photo).save(path, quality=90)


def turned_jpeg(photo, path):
    """12 MP and lying on its side, as a phone stores it."""
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(photo[:3000, :4000]).save(path, quality=92, exif=exif)


def png(photo, path):
    Image.fromarray(photo).save(path)


def counts(photo, rows, cols, seed=0):
    """What a 16-bit camera gives."""
    return np.random.default_rng(seed).poisson(photo[:rows, :cols, 1] * 12.0 + 100).astype(np.uint16)


def scan(photo, path):
    tifffile.imwrite(path, counts(photo, 4000, 6000))


def dark(photo, path):
    tifffile.imwrite(path, counts(photo * 0, 4000, 6000, 1))


def stack(photo, path):
    slices = [counts(photo[index * 20 :], 1024, 1024, index) for index in range(100)]
    tifffile.imwrite(path, np.array(slices), imagej=True, metadata={"axes": "ZYX"})


def elevation(photo, path):
    heights = cv2.GaussianBlur(photo[..., 1].astype(np.float32), (0, 0), 6) * 9 + 200
    heights[cv2.GaussianBlur(photo[..., 2], (0, 0), 9) < 20] = -9999
    tags = [(33550, "d", 3, (30, 30, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0)), (42113, "s", 0, "-9999")]
    tifffile.imwrite(path, heights, tile=(256, 256), compression="zlib", predictor=True, extratags=tags, metadata=None)


def grid(side, form, scale=1.0):
    def save(photo, path):
        values = cv2.resize(photo[..., 1].astype(float), (side, side), interpolation=cv2.INTER_AREA) * scale
        np.savetxt(path, values, form, delimiter=" " if form[1] == "." else "")

    return save


def csv_with_gaps(photo, path):
    rows = ([f"{value / 7:.3f}" if value % 19 else "" for value in row] for row in photo[:1500, :1500, 1].tolist())
    path.write_text("".join(",".join(["1", *row[1:-1], "1"]) + "\n" for row in rows))


def folder(count, rows, cols, extension, least=1.0):
    """Each side is from `least` times the given one up to all of it."""

    def save(photo, path):
        path.mkdir()
        random = np.random.default_rng(0)
        corners = random.integers(0, (4001 - rows, 6001 - cols), (count, 2))
        sizes = (random.uniform(least, 1, (count, 2)) * (rows, cols)).astype(int)
        for index, ((top, left), (height, width)) in enumerate(zip(corners, sizes, strict=True)):
            Image.fromarray(photo[top : top + height, left : left + width]).save(
                path / f"{index:04}.{extension}", quality=90
            )

    return save


FILES = {
    "photo.jpg": jpeg,
    "phone.jpg": turned_jpeg,
    "photo.png": png,
    "scan.tif": scan,
    "dark.tif": dark,
    "stack.tif": stack,
    "elevation.tif": elevation,
    "plain.dat": grid(2000, "%.6f"),
    "padded.dat": grid(3000, "%4d"),
    "fortran.dat": grid(1500, "%15.7E", 1e-3),
    "gaps.csv": csv_with_gaps,
    "frames": folder(100, 1080, 1920, "jpg"),
    "holiday": folder(100, 2000, 3000, "jpg"),
    "icons": folder(5000, 64, 64, "png"),
    "dataset": folder(2000, 500, 500, "jpg", least=0.5),
    "kernel.mat": lambda _, path: path.write_text("3 3\n1 2 1\n0 0 0\n-1 -2 -1\n"),
}
