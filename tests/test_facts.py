"""Every pair of formats: each fact of the input is read back from the output by another reader, or named in a note."""

import io
import re
import struct
import warnings
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import rasterio
import tifffile
from helpers import random_values
from PIL import Image, ImageCms, ImageSequence, PngImagePlugin

from poolconv.formats.outputs import Outputs
from poolconv.formats.registry import FORMATS, format_for
from poolconv.job import Job
from poolconv.pipeline import parse
from poolconv.settings import Settings

fits = pytest.importorskip("astropy.io.fits")
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

PLACE = rasterio.Affine(30, 0, 500000, 0, -30, 4000000)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
TABLE = [(250, 10, 10), (10, 250, 10), (10, 10, 250), (0, 0, 0)]
CLASSES = np.kron([[3, 1], [2, 1]], np.ones((16, 16), "u1")).astype("u1")  # 3 is no-data, where there is any
STAGE = "modepool:2"  # which halves the density, and doubles the cells' size


def exif():
    tags = Image.Exif()
    tags[315] = "An artist"
    return tags


def classes():
    image = Image.fromarray(CLASSES)
    image.putpalette(bytes(np.ravel(TABLE).tolist()))
    return image


def photo(name, mode="RGB", **options):
    classes().convert(mode).save(name, **options)


def movie(name, **options):
    first, *rest = (classes().convert("RGB").rotate(angle) for angle in (0, 90, 180))
    first.save(name, save_all=True, append_images=rest, duration=[20, 50, 90], **options)


def by_gdal(name, driver, dress=lambda file: None, **options):
    with rasterio.open(name, "w", driver, 32, 32, 1, "EPSG:32633", PLACE, "uint8", **options) as file:
        file.write(CLASSES, 1)
        dress(file)


def describe(file):
    file.descriptions, file.scales, file.offsets = ("height",), (0.5,), (7,)


def linear_png(name):
    info = PngImagePlugin.PngInfo()
    info.add(b"gAMA", struct.pack(">I", 100_000))
    classes().save(name, pnginfo=info, dpi=(600, 600), exif=exif())


def stack(name, **options):
    facts = {
        "spacing": 3,
        "finterval": 2,
        "unit": "um",
        "cf": 0,
        "c0": 7,
        "c1": 0.5,
        "Labels": ["height", "b", "c"] * 4,
    }
    if "ome" in options:
        facts = {"PhysicalSizeZ": 3, "TimeIncrement": 2, "Channel": {"Name": ["height", "b", "c"]}}
        facts |= {"PhysicalSizeX": 25400 / 600, "PhysicalSizeY": 25400 / 600}
    values, per_unit = np.tile(CLASSES, (2, 2, 3, 1, 1)), 600 / 25400
    tifffile.imwrite(
        name,
        values,
        photometric="minisblack",
        resolution=(per_unit,) * 2,
        metadata={"axes": "TZCYX", **facts},
        **options,
    )


def p3_heic(name):
    tags = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6, "full_range_flag": 1}
    pillow_heif.from_pillow(classes().convert("RGB")).save(name, exif=exif().tobytes(), **tags)


def sky(name):
    fits.PrimaryHDU(CLASSES.astype("i2"), fits.Header({"OBJECT": "M 31", "BLANK": 3})).writeto(name)


def as_text(text):
    return lambda name: Path(name).write_text(text)


WITH_HOLE = np.where(CLASSES == 3, np.nan, CLASSES)
POINTS = "".join(
    f"{500015 + 30 * col} {3999985 - 30 * row} {value}\n" for (row, col), value in np.ndenumerate(WITH_HOLE)
)
MAP = "position system hole"
SOURCES = {
    "classes.tif": (
        lambda name: by_gdal(name, "GTiff", lambda file: file.write_colormap(1, dict(enumerate(TABLE))), nodata=3),
        f"{MAP} table",
    ),
    "scaled.tif": (lambda name: by_gdal(name, "GTiff", describe, nodata=3), f"{MAP} name scale"),
    "masked.tif": (lambda name: by_gdal(name, "GTiff", lambda file: file.write_mask(CLASSES != 3)), MAP),
    "photo.tif": (
        lambda name: photo(name, dpi=(600, 600), icc_profile=PROFILE, artist="An artist"),
        "density profile exif",
    ),
    "imagej.tif": (lambda name: stack(name, imagej=True), "density name scale spacing"),
    "stack.ome.tif": (lambda name: stack(name, ome=True), "density name spacing"),
    "linear.png": (linear_png, "density colour exif"),
    "clear.png": (lambda name: classes().save(name, transparency=3), "clear"),
    "placed.png": (lambda name: by_gdal(name, "PNG", describe), "position system name scale"),
    "movie.png": (lambda name: movie(name, loop=3, icc_profile=PROFILE), "timing profile"),
    "photo.jpg": (lambda name: photo(name, dpi=(600, 600), icc_profile=PROFILE, exif=exif()), "density profile exif"),
    "movie.webp": (lambda name: movie(name, loop=3, icc_profile=PROFILE, exif=exif()), "timing profile exif"),
    "movie.gif": (lambda name: movie(name, loop=2), "timing"),
    "clear.gif": (lambda name: classes().save(name, transparency=3, optimize=False), "clear"),
    "movie.avif": (lambda name: movie(name, icc_profile=PROFILE, exif=exif()), "timing profile exif"),
    "p3.avif": (
        lambda name: Path(name).write_bytes(imagecodecs.avif_encode(random_values((32, 32, 3), "u1"), primaries=12)),
        "colour",
    ),
    "p3.heic": (p3_heic, "colour exif"),
    "photo.bmp": (lambda name: photo(name, dpi=(600, 600)), "density"),
    "placed.pgm": (lambda name: by_gdal(name, "PNM"), "position system"),
    "holed.pfm": (lambda name: Image.fromarray(WITH_HOLE.astype("f4")).save(name), "hole"),
    "sky.fits": (sky, "cards hole"),
    "placed.asc": (lambda name: by_gdal(name, "AAIGrid", nodata=3), MAP),
    "placed.xyz": (as_text(POINTS), "position hole"),
    "holed.npy": (lambda name: np.save(name, WITH_HOLE), "hole"),
    "holed.json": (as_text(str(WITH_HOLE.tolist()).replace("nan", "null")), "hole"),
    **{
        f"holed.{end}": (lambda name, gap=gap: np.savetxt(name, WITH_HOLE, delimiter=gap), "hole")
        for end, gap in (("dat", " "), ("txt", " "), ("csv", ","), ("tsv", "\t"))
    },
}
TARGETS = [format.extensions[0] for format in FORMATS.values() if format.writer] + ["ome.tif"]


def gdal(path, get):
    with rasterio.open(path) as file:
        return get(file)


def microscopy(path):
    """ImageJ's entries, or OME's attributes."""
    with tifffile.TiffFile(path) as tiff:
        return tiff.imagej_metadata or dict(reversed(re.findall(r'(\w+)="([^"]*)"', tiff.ome_metadata or "")))


def points_in(path):
    return np.loadtxt(Path(path).read_text().removeprefix("x y z").splitlines())


def has_position(path):
    if path.endswith("xyz"):
        return points_in(path)[-2:, :2].tolist() == [[500870, 3999070], [500930, 3999070]]
    if path.endswith("avif"):  # for which GDAL may have no driver
        numbers = ElementTree.parse(f"{path}.aux.xml").findtext("GeoTransform").split(",")
        return list(map(float, numbers)) == [500000, 60, 0, 4000000, 0, -60]
    return gdal(path, lambda file: file.transform) == rasterio.Affine(60, 0, 500000, 0, -60, 4000000)


def has_system(path):
    if path.endswith(("xyz", "avif")):
        return rasterio.CRS.from_user_input(ElementTree.parse(f"{path}.aux.xml").findtext("SRS")).to_epsg() == 32633
    return gdal(path, lambda file: file.crs.to_epsg()) == 32633


def has_hole(path):
    extension = path.rpartition(".")[2]
    if extension == "xyz":
        return np.isfinite(points_in(path)[:, 2]).sum() == 16 * 16 * 3 / 4
    if extension in ("dat", "txt", "csv", "tsv", "json"):
        return bool(re.search(r"\b(nan|null)\b", Path(path).read_text()))
    if extension == "tif" and not tifffile.TiffFile(path).is_geotiff and not gdal(path, lambda file: file.nodata):
        return np.isnan(tifffile.imread(path)).any()
    if extension in ("npy", "fits", "pfm"):
        return np.isnan({"npy": np.load, "fits": fits.getdata, "pfm": Image.open}[extension](path)).any()
    if extension in ("tif", "asc"):
        return gdal(path, lambda file: file.read_masks(1)[[0, -1], 0].tolist()) == [0, 255]
    return is_clear(path)


def is_clear(path):
    if path.endswith(("dat", "txt", "csv", "tsv", "json", "xyz", "npy", "fits")):  # numbers have alpha as a channel
        numbers = np.load(path) if path.endswith("npy") else fits.getdata(path) if path.endswith("fits") else None
        if numbers is not None:
            return numbers[3, 0, 0] == 0
        text = Path(path).read_text()
        return "channel 4 of 4" in text or '"alpha": true' in text or bool(re.search(r"(?m)^(\S+ ){5}0$", text))
    return np.asarray(Image.open(path).convert("RGBA"))[[0, -1], 0, 3].tolist() == [0, 255]


def has_density(path):
    if path.endswith("tif") and (facts := microscopy(path)):
        across = (
            1 / tifffile.TiffFile(path).pages[0].resolution[0] if "unit" in facts else float(facts["PhysicalSizeX"])
        )
        unit = {"in": 25400, "m": 1e6}.get(facts.get("PhysicalSizeXUnit"), 1)
        return 25400 / (across * unit) == pytest.approx(300, rel=1e-3)
    return Image.open(path).info["dpi"] == pytest.approx((300, 300), rel=1e-3)


def has_colour(path):
    image = Image.open(path)
    if profile := image.info.get("icc_profile"):
        grey = Image.new("RGB", (1, 1), (200, 100, 50))
        return ImageCms.profileToProfile(grey, io.BytesIO(profile), io.BytesIO(PROFILE)).tobytes() != grey.tobytes()
    return image.info.get("gamma") == 1 or b"nclx\0\x0c" in Path(path).read_bytes()


def has_timing(path):
    image = Image.open(path)
    delays = [(frame.load(), frame.info["duration"])[1] for frame in ImageSequence.Iterator(image)]
    return delays == [20, 50, 90]


# How another reader sees each fact, and what a note calls it.
FACTS = {
    "position": (has_position, "map position"),
    "system": (has_system, "coordinate system"),
    "hole": (has_hole, "no-data mask|transparency"),
    "clear": (is_clear, "transparency"),
    "table": (
        lambda path: Image.open(path).convert("RGB").getpixel((15, 15)) == pytest.approx(TABLE[1], abs=6),
        "colour table",
    ),
    "name": (
        lambda path: (
            gdal(path, lambda file: file.descriptions[0]) == "height"
            or "height" in str(microscopy(path))
            or 'Name="height"' in tifffile.TiffFile(path).ome_metadata
        ),
        "channel names",
    ),
    "scale": (
        lambda path: (
            gdal(path, lambda file: file.scales[:1] + file.offsets[:1]) == (0.5, 7)
            or (microscopy(path)["c1"], microscopy(path)["c0"]) == (0.5, 7)
        ),
        "scale and offset",
    ),
    "density": (has_density, "density|pixel size"),
    "profile": (lambda path: Image.open(path).info["icc_profile"] == PROFILE, "colour profile"),
    "colour": (has_colour, "colour tags"),
    "exif": (lambda path: Image.open(path).getexif()[315] == "An artist", "EXIF"),
    "spacing": (
        lambda path: (
            [
                float(microscopy(path)[key])
                for key in ("spacing", "finterval", "PhysicalSizeZ", "TimeIncrement")
                if key in microscopy(path)
            ]
            == [3, 2]
        ),
        "slice spacing.*time step",
    ),
    "timing": (has_timing, "timing"),
    "cards": (lambda path: fits.getheader(path)["OBJECT"] == "M 31", "FITS header"),
}


def test_every_format_is_a_source():
    extensions = {name.rpartition(".")[2] for name in SOURCES}
    assert all(extensions & set(format.extensions) for format in FORMATS.values())


@pytest.mark.parametrize("source", SOURCES)
def test_each_fact_is_kept_or_named(source):
    make, facts = SOURCES[source]
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        make(source)
    faults = []
    for index, extension in enumerate(TARGETS):
        target, wanted, words = f"out{index}.{extension}", facts.split(), [STAGE]
        one_frame = not FORMATS["tiff" if "tif" in extension else "jpeg" if extension == "jpg" else extension].frames
        if one_frame and "timing" in wanted:
            wanted.remove("timing")
        if extension == "asc":  # which holds one channel, and no alpha
            words += ["to-rgb", "gray"] if {"clear", "timing"} & set(facts.split()) else ["channel:1"]
            wanted = [fact for fact in wanted if fact != "clear"]
        job = Job(parse([(word, "") for word in words]), Settings(keep_metadata=True, frame=1 if one_frame else None))
        with Outputs(overwrite=False) as outputs, job.open(source) as given:
            notes = outputs.write_grid(job.result(given), target, format_for(target, None), job.save)
        told = " ".join(note.text for note in notes if "dropped" in note.text)
        for fact in wanted:
            is_there, name = FACTS[fact]
            kept = False
            with suppress(Exception), warnings.catch_warnings(action="ignore"):  # a reader that finds no such thing
                kept = is_there(target)
            if not kept and not re.search(name, told):
                faults.append(f"{extension} lost the {fact} in silence")
            if kept and re.search(name, told) and fact != "hole":
                faults.append(f"{extension} has the {fact}, but says: {told}")
    assert not faults
