"""Draws the files in sample_images/."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

FOLDER = Path(__file__).parent.parent / "sample_images"
OVERSAMPLING = 4


def shapes() -> Image.Image:
    """Coloured shapes and stripes on a gradient."""
    width, height = 256 * OVERSAMPLING, 192 * OVERSAMPLING
    sky = np.linspace((205, 228, 250), (250, 238, 210), height)[:, None].repeat(width, axis=1)
    image = Image.fromarray(sky.astype(np.uint8))
    draw = ImageDraw.Draw(image)
    draw.ellipse((70, 70, 390, 390), (215, 50, 50))
    draw.polygon([(560, 400), (760, 60), (960, 400)], (30, 130, 70))
    draw.rectangle((280, 280, 620, 560), (35, 75, 185))
    for index in range(9):
        left = 660 + index * 36
        draw.rectangle((left, 480, left + 20 - 2 * index, 700), (40, 40, 40))
    draw.line((60, 700, 240, 480, 420, 700, 600, 630), (120, 50, 140), 14, "curve")
    return image.reduce(OVERSAMPLING)


def edge() -> Image.Image:
    """Thin lines at several slopes, which a one-pixel shift moves clean off themselves."""
    image = Image.new("L", (64, 64))
    draw = ImageDraw.Draw(image)
    draw.rectangle((9, 9, 30, 40), 200)
    draw.line((38, 6, 57, 57), 255)
    draw.ellipse((10, 46, 34, 60), outline=255)
    return image


def zone_plate() -> Image.Image:
    """Rings that reach the highest frequency at the edge, so that aliasing shows as false rings."""
    y, x = np.ogrid[-128:128, -128:128]
    return Image.fromarray(np.rint(127.5 + 127.5 * np.cos(np.pi * (x * x + y * y) / 256)).astype(np.uint8))


def badge() -> Image.Image:
    """Its clear pixels are green, which bleeds into any blur that ignores alpha."""
    y, x = np.ogrid[-48:48, -48:48]
    radius = np.hypot(x + 0.5, y + 0.5)
    alpha = np.clip(40 - radius, 0, 1) * np.clip(radius - 16, 0, 1)
    colour = np.where(alpha[..., None] > 0, (235, 110, 30), (0, 255, 0))
    return Image.fromarray(np.dstack([colour, np.rint(alpha * 255)]).astype(np.uint8))


def spots(seed: int, side: int) -> Image.Image:
    """Faint 16-bit spots in noise, as from a microscope."""
    random = np.random.default_rng(seed)
    y, x = np.ogrid[:side, :side]
    glow = sum(np.exp(-((y - row) ** 2 + (x - col) ** 2) / 14) for row, col in random.uniform(6, side - 6, (9, 2)))
    return Image.fromarray(random.poisson(400 + 2600 * glow).astype(np.uint16))


def terrain() -> str:
    """A hill as an ESRI grid, with a gap in the survey."""
    y, x = np.ogrid[:8, :8]
    heights = np.rint(100 + 60 * np.exp(-((y - 3) ** 2 + (x - 4) ** 2) / 9)).astype(int)
    heights[6:, :2] = heights[2, 5] = -9999
    header = "ncols 8\nnrows 8\nxllcorner 500000\nyllcorner 4100000\ncellsize 10\nNODATA_value -9999\n"
    return header + rows(heights)


def rows(values: np.ndarray) -> str:
    return "".join(" ".join(map(str, row)) + "\n" for row in values)


def main() -> None:
    ramp = np.arange(16).reshape(4, 4)
    (FOLDER / "sample.dat").write_text(rows(ramp))
    (FOLDER / "sample3.dat").write_text(rows(np.arange(9).reshape(3, 3)))
    (FOLDER / "channels.dat").write_text(f"# channel 1 of 2\n{rows(ramp)}# channel 2 of 2\n{rows(ramp + 1)}")
    (FOLDER / "terrain.asc").write_text(terrain())
    pictures = {
        "shapes": shapes(),
        "edge": edge(),
        "zoneplate": zone_plate(),
        "badge": badge(),
        "spots16": spots(0, 96),
    }
    for name, picture in pictures.items():
        picture.save(FOLDER / f"{name}.png", optimize=True)
    first, *rest = (spots(seed, 48) for seed in (1, 2, 3))
    first.save(FOLDER / "stack.tif", save_all=True, append_images=rest)


if __name__ == "__main__":
    main()
