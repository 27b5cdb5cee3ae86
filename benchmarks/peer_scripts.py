"""What a capable user would write instead: python peer_scripts.py LIBRARY JOB SOURCE TARGET EXTENSION

Each imports only what it uses. A folder runs on a thread pool.
"""

import os
import sys

SHARPEN = [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]


def fitted(width, height, side):
    return tuple(int(each * side / max(width, height) + 0.5) for each in (width, height))


def opencv(job, source, target):
    import cv2
    import numpy as np

    def halved(image):
        image = cv2.dilate(image, np.ones((2, 2), np.uint8), anchor=(0, 0))
        return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_NEAREST)

    def shrunk(image, side):
        return cv2.resize(image, fitted(*image.shape[1::-1], side), interpolation=cv2.INTER_AREA)

    flag = {"thumbnail": cv2.IMREAD_REDUCED_COLOR_8, "canny": 0, "edges": 0, "local": 0}.get(job, cv2.IMREAD_COLOR)
    image = cv2.imread(source, cv2.IMREAD_UNCHANGED if source.endswith("tif") else flag)
    if job == "edges":
        grey = cv2.GaussianBlur(image.astype(np.float32), (13, 13), 1.5, borderType=cv2.BORDER_REFLECT)
        image = halved(cv2.convertScaleAbs(cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))))
    elif job == "maxpool":
        image = halved(image)
    elif job.startswith("avgpool"):
        image = cv2.resize(image, None, fx=1 / int(job[7:]), fy=1 / int(job[7:]), interpolation=cv2.INTER_AREA)
    elif job.startswith("gaussian"):
        sigma = int(job[8:])
        image = cv2.GaussianBlur(image, (8 * sigma + 1,) * 2, sigma, borderType=cv2.BORDER_REFLECT)
    elif job == "canny":
        image = cv2.Canny(cv2.GaussianBlur(image, (9, 9), 1), 25.5, 51, L2gradient=True)
    elif job == "local":
        image = cv2.adaptiveThreshold(image, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 31, 10.2)
    elif job == "median":
        image = cv2.medianBlur(image, 5)
    elif job == "thumbnail":
        image = shrunk(image, 256)
    elif job == "square":
        image = cv2.resize(image, (224, 224), interpolation=cv2.INTER_AREA)
    elif job in ("sharpen", "phone"):
        image = cv2.filter2D(shrunk(image, 1600) if job == "phone" else image, -1, np.array(SHARPEN, np.float32))
    options = {"jpg": [cv2.IMWRITE_JPEG_QUALITY, 90], "tif": [cv2.IMWRITE_TIFF_COMPRESSION, 1]}
    cv2.imwrite(target, image, options.get(target[-3:], []))


def pyvips(job, source, target):
    import pyvips

    options = {"jpg": {"Q": 90, "subsample_mode": "on"}, "png": {"compression": 1}}.get(target[-3:], {})
    if job == "thumbnail":
        return pyvips.Image.thumbnail(source, 256).write_to_file(target, **options)
    # Its chain of windows sometimes reads too far back for sequential access.
    image = pyvips.Image.new_from_file(source, access="random" if job in ("edges", "phone") else "sequential")
    if job == "edges":
        bell = pyvips.Image.new_from_array([[2.718281828 ** (-x * x / 4.5) for x in range(-6, 7)]], scale=3.759904)
        grey = image.recomb([[0.299, 0.587, 0.114]]).convsep(bell, precision="float")
        kernel = pyvips.Image.new_from_array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
        across, down = grey.conv(kernel, precision="float"), grey.conv(kernel.rot90(), precision="float")
        image = ((across * across + down * down) ** 0.5 + 0.5).cast("uchar")
    if job in ("edges", "maxpool"):
        image = image.rank(2, 2, 3).crop(1, 1, image.width - 1, image.height - 1)
        image = image.embed(0, 0, image.width + 1, image.height + 1).subsample(2, 2)
    elif job.startswith("avgpool"):
        image = image.shrink(int(job[7:]), int(job[7:]))
    elif job.startswith("gaussian"):
        image = image.gaussblur(int(job[8:]), min_ampl=0.001)
    elif job in ("sharpen", "phone"):
        image = image.resize(1600 / image.width, kernel="linear").autorot() if job == "phone" else image
        image = image.conv(pyvips.Image.new_from_array(SHARPEN), precision="integer")
    elif job == "subtract":
        image = image - pyvips.Image.new_from_file(source.replace("scan.tif", "dark.tif"), access="sequential")
    image.write_to_file(target, **options)


def pillow(job, source, target):
    from PIL import Image

    image = Image.open(source)
    if job == "thumbnail":
        image.thumbnail((256, 256), Image.Resampling.LANCZOS)
    elif job == "square":
        image = image.resize((224, 224), Image.Resampling.BILINEAR)
    else:
        image = image.reduce(int(job[7:]))
    image.save(target, quality=90, compress_level=1)


def numpy(job, source, target):
    import numpy as np

    if source.endswith("tif"):
        import tifffile

        values = tifffile.imread(source)
        if job == "subtract":
            values = np.subtract(values, tifffile.imread(source.replace("scan.tif", "dark.tif")), dtype=np.int32)
        return tifffile.imwrite(target, values.max(axis=0) if job == "project" else values)
    if job == "gaps":
        with open(source) as file:
            values = np.loadtxt((line.replace(",,", ",nan,").replace(",,", ",nan,") for line in file), delimiter=",")
    else:
        values = np.loadtxt(source)
    if job == "conv":
        values = values[:-2] - values[2:]
        values = values[:, :-2] + 2 * values[:, 1:-1] + values[:, 2:]
    values = values[::2] + values[1::2]
    np.savetxt(target, (values[:, ::2] + values[:, 1::2]) / 4, "%.9g", "," if job == "gaps" else " ")


if __name__ == "__main__":
    library, job, source, target, extension = sys.argv[1:]
    work = {"opencv": opencv, "pyvips": pyvips, "pillow": pillow, "numpy": numpy}[library]
    if os.path.isdir(source):
        from concurrent.futures import ThreadPoolExecutor

        def one(name):
            work(job, f"{source}/{name}", f"{target}/{name[:-3]}{extension}")

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(one, os.listdir(source)))
    else:
        work(job, source, target)
