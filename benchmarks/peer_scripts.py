"""What a capable user would write instead: python peer_scripts.py LIBRARY JOB SOURCE TARGET

Each imports only what it uses. A folder runs on a thread pool.
"""

import os
import sys


def opencv(job, source, target):
    import cv2
    import numpy as np

    if job == "grid":
        values = cv2.filter2D(np.loadtxt(source), -1, np.array([[1.0, 2, 1], [0, 0, 0], [-1, -2, -1]]))[1:-1, 1:-1]
        return np.savetxt(target, cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), "%.9g")
    image = cv2.imread(source)
    if job == "edges":
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)
        grey = cv2.GaussianBlur(grey, (13, 13), 1.5, borderType=cv2.BORDER_REFLECT)
        image = cv2.convertScaleAbs(cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)))
    if job in ("edges", "maxpool"):
        image = cv2.dilate(image, np.ones((2, 2), np.uint8), anchor=(0, 0))
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_NEAREST)
    elif job == "avgpool":
        image = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    else:
        image = cv2.GaussianBlur(image, (25, 25), 3, borderType=cv2.BORDER_REFLECT)
    cv2.imwrite(target, image, [cv2.IMWRITE_JPEG_QUALITY, 90] if target.endswith("jpg") else [])


def pyvips(job, source, target):
    import pyvips

    # Its chain of windows sometimes reads too far back for sequential access.
    image = pyvips.Image.new_from_file(source, access="random" if job == "edges" else "sequential")
    if job == "edges":
        bell = pyvips.Image.new_from_array([[2.718281828 ** (-x * x / 4.5) for x in range(-6, 7)]], scale=3.759904)
        grey = image.recomb([[0.299, 0.587, 0.114]]).convsep(bell, precision="float")
        kernel = pyvips.Image.new_from_array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
        across, down = grey.conv(kernel, precision="float"), grey.conv(kernel.rot90(), precision="float")
        image = ((across * across + down * down) ** 0.5 + 0.5).cast("uchar")
    if job in ("edges", "maxpool"):
        image = image.rank(2, 2, 3).crop(1, 1, image.width - 1, image.height - 1)
        image = image.embed(0, 0, image.width + 1, image.height + 1).subsample(2, 2)
    elif job == "avgpool":
        image = image.shrink(4, 4)
    else:
        image = image.gaussblur(3, min_ampl=0.001)
    options = {"Q": 90, "subsample_mode": "on"} if target.endswith("jpg") else {"compression": 1}
    image.write_to_file(target, **options)


def scipy(job, source, target):
    import numpy as np
    from PIL import Image
    from scipy import ndimage

    grey = ndimage.gaussian_filter(np.asarray(Image.open(source).convert("L"), np.float32), 1.5)
    edges = np.hypot(ndimage.sobel(grey, 0), ndimage.sobel(grey, 1))
    edges = np.maximum(edges[::2], edges[1::2])
    edges = np.maximum(edges[:, ::2], edges[:, 1::2])
    Image.fromarray(edges.clip(0, 255).round().astype(np.uint8)).save(target, compress_level=1)


if __name__ == "__main__":
    library, job, source, target = sys.argv[1:]
    work = {"opencv": opencv, "pyvips": pyvips, "scipy": scipy}[library]
    if os.path.isdir(source):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda name: work(job, f"{source}/{name}", f"{target}/{name[:-3]}png"), os.listdir(source)))
    else:
        work(job, source, target)
