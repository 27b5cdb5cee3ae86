"""Palettes, depths, looks, density and colour, against second decoders."""

import io
import itertools
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import png
import pytest
import tifffile
from helpers import SAMPLES, assert_same, convert, random_values, read_hwc, run
from PIL import Image, ImageCms, JpegImagePlugin, PngImagePlugin

import poolconv
from poolconv import DataError, UsageError

SHAPES = SAMPLES / "shapes.png"


def by_pypng(rows, cols, **options):
    with open("a.png", "wb") as file:
        png.Writer(cols, len(rows), **options).write(file, rows.reshape(len(rows), -1).tolist())


def as_rgba(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGBA"))


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("channels", [3, 4])
def test_a_palette_png(bits, interlace, channels):
    table = random_values((min(2**bits, 11), channels), "uint8")
    indices = random_values((9, 13), "uint8", 1) % len(table)
    by_pypng(indices, 13, palette=list(map(tuple, table.tolist())), bitdepth=bits, interlace=interlace)
    assert_same(read_hwc("a.png"), table[indices])
    assert_same(poolconv.read("a.png", palette="indices"), indices)
    for options in ({}, {"palette": "indices"}):
        assert convert("a.png", "b.png", "flip:y", **options) == []
        _, _, rows, info = png.Reader("b.png").read()
        assert_same([list(row) for row in rows], indices[::-1])
        assert_same(info["palette"], table)
    convert("a.png", "b.png", palette="rgb")
    assert_same(np.asarray(Image.open("b.png")), table[indices])


CLASSES = [(1, 0, 0), (0, 1, 200), (9, 9, 9), (0, 1, 200)]


@pytest.mark.parametrize("extension", ["png", "gif", "bmp", "tif"])
def test_nodata_is_an_index_of_a_palette_picture(extension):
    indices = np.array([[0, 1], [2, 3]])
    by_pypng(indices, 2, palette=CLASSES, bitdepth=2)
    convert("a.png", f"b.{extension}")
    colours = np.array(CLASSES, float)[indices]
    assert_same(read_hwc(f"b.{extension}", nodata=1), np.where(indices[..., None] == 1, np.nan, colours))
    assert_same(read_hwc(f"b.{extension}", nodata=1, palette="rgb"), np.where(colours == 1, np.nan, colours))
    assert "--palette rgb" in convert(f"b.{extension}", "c.png", nodata=1)[0]
    assert_same(as_rgba("c.png")[..., 3], [[255, 0], [255, 255]])


def test_stability_leaves_out_a_missing_index():
    by_pypng(np.array([[0, 0, 2, 0, 0]]), 5, palette=CLASSES, bitdepth=2)
    assert run("a.png", "--stability", "--nodata", "2").out.split()[-1] == "0.000"


@pytest.mark.parametrize("extension", ["png", "gif", "bmp", "tif"])
def test_indices_keep_their_table_through_python(extension):
    indices = np.array([[0, 1], [2, 3]])
    by_pypng(indices, 2, palette=CLASSES, bitdepth=2)
    classes = poolconv.apply(poolconv.read("a.png", palette="indices"), "flip:x")
    assert poolconv.write(f"b.{extension}", classes) == []
    with Image.open(f"b.{extension}") as image:
        assert_same(np.asarray(image), indices[:, ::-1])
        assert_same(image.getpalette()[:12], np.ravel(CLASSES))
    classes[0, 0] = 4
    assert "colour table was dropped" in poolconv.write("c.png", classes)[0]


def test_classes_with_holes_keep_their_type_and_table_through_python():
    indices = np.array([[0, 1], [2, 3]])
    by_pypng(indices, 2, palette=CLASSES, bitdepth=2)
    assert poolconv.write("b.tif", poolconv.read("a.png", palette="indices", nodata=2)) == []
    with tifffile.TiffFile("b.tif") as tiff:
        page = tiff.pages.first
        assert (page.dtype, page.nodata) == (np.uint8, 2)
        assert_same(page.asarray(), indices)
        assert_same(page.colormap.T[:4] >> 8, CLASSES)


@pytest.mark.parametrize(("bits", "channels"), [(2, 1), (8, 1), (16, 1), (8, 3), (16, 3)])
@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("clear", [False, True])
def test_interlacing_and_a_transparent_colour(bits, channels, interlace, clear):
    values = random_values((9, 13, channels), "uint16") >> 16 - bits
    key = tuple(values[2, 3].tolist()) if clear else None
    by_pypng(values, 13, greyscale=channels == 1, bitdepth=bits, interlace=interlace, transparent=key)
    white = max(2**bits - 1, 255)
    expected = values * (white // (2**bits - 1))
    assert_same(read_hwc("a.png"), np.dstack([expected, white * (values != key).any(axis=2)]) if clear else expected)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(["png", "gif", "tif", "bmp"], repeat=2)))
def test_a_vote_keeps_indices_and_table(source, target):
    table = [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 0, 0, 128]
    image = Image.fromarray(np.array([[1, 4, 2, 2], [2, 4, 3, 1]], "u1"))
    image.putpalette(table)
    image.save(f"a.{source}", optimize=False)
    convert(f"a.{source}", f"b.{target}", "modepool:2")
    with Image.open(f"b.{target}") as result:
        assert (np.asarray(result).tolist(), result.getpalette()[:15]) == ([[4, 2]], table)
    convert(f"a.{source}", "c.png", "avgpool:2")
    assert as_rgba("c.png")[0, 0].tolist() == [32, 32, 64, 255]


def test_a_table_that_the_format_cannot_hold_is_applied():
    by_pypng(np.array([[0, 1]]), 2, palette=[(9, 8, 7, 100), (1, 2, 3, 255)])
    for name in ("b.tif", "b.webp"):
        convert("a.png", name, quality=100)
        assert as_rgba(name).tolist() == [[[9, 8, 7, 100], [1, 2, 3, 255]]]
    assert "partial transparency was dropped" in convert("a.png", "b.gif")[0]


@pytest.mark.parametrize(
    "content",
    [
        b"P1\n3 2\n101\n0 1 0\n",
        b"P1 3 2 101010\n\nscanned on 1 May, 10:01\n",
        b"P4\n# note\n3 2\n\xbf\x5f",
        b"P2 3 2 255 0 255 0 255 0 255 end",
    ],
)
def test_pbm(content):
    Path("a.pbm").write_bytes(content)
    assert poolconv.read("a.pbm").tolist() == [[0, 255, 0], [255, 0, 255]]


@pytest.mark.parametrize(
    "content", [b"P1 3 2 101010 1", b"P1 3 2 101 x 010", b"P1 3 2 101010\nP1 3 2 101010", b"P2 2 1 9 1 2x"]
)
def test_samples_that_do_not_match_the_header(content):
    Path("a.pbm").write_bytes(content)
    with pytest.raises(DataError):
        poolconv.read("a.pbm")


@pytest.mark.parametrize(("order", "scale"), [("<", b"-1.0"), (">", b"1")])
@pytest.mark.parametrize(("kind", "channels"), [(b"Pf", 1), (b"PF", 3)])
def test_pfm_runs_from_the_bottom_up(order, scale, kind, channels):
    values = random_values((2, 5, channels), "float32")
    Path("a.pfm").write_bytes(kind + b"\n5 2\n" + scale + b"\n" + values[::-1].astype(order + "f4").tobytes())
    assert_same(read_hwc("a.pfm"), values)


@pytest.mark.parametrize("extension", ["png", "tif", "bmp", "pnm", "pbm", "gif"])
def test_one_bit_on_request(extension):
    values = random_values((700, 1501), "uint8")
    Image.fromarray(values).save("a.png")
    assert convert("a.png", f"b.{extension}", depth="1") == []
    with Image.open(f"b.{extension}") as image:
        assert image.mode == "1" or extension == "gif"
        assert extension != "tif" or image.info["compression"] == "group4"
        assert_same(np.asarray(image.convert("L")), 255 * (values > 127))
    assert_same(read_hwc(f"b.{extension}")[..., 0], 255 * (values > 127))
    with pytest.raises(DataError, match="gray"):
        convert(SHAPES, f"b.{extension}", depth="1")


@pytest.mark.parametrize("name", ["b.jpg", "b.pgm", "b.dat"])
def test_one_bit_where_there_is_none(name):
    with pytest.raises(UsageError, match="depth 1"):
        convert(SHAPES, name, "gray", depth="1")


@pytest.mark.parametrize("extension", ["png", "tif"])
@pytest.mark.parametrize(
    ("stages", "mode"),
    [("", "1"), ("median:3 invert", "1"), ("gaussian threshold", "1"), ("gaussian", "L"), ("pad:1:value=99", "L")],
)
def test_a_one_bit_input_stays_so_while_it_can(extension, stages, mode):
    Image.fromarray(random_values((9, 9), "uint8") > 127).save(f"a.{extension}")
    convert(f"a.{extension}", f"b.{extension}", stages)
    with Image.open(f"b.{extension}") as image:
        assert image.mode == mode
        assert_same(np.asarray(image.convert("L")), np.rint(poolconv.apply(poolconv.read(f"a.{extension}"), stages)))


@pytest.mark.parametrize(
    ("text", "stages", "options", "pixels"),
    [
        ("# poolconv white=255\n0 10 50 30 30", "conv:-1,1", {}, [159, 255, 64, 128]),
        ("# poolconv white=255\n0 10 50 30 30", "conv:-1,1", {"range": "clip"}, [10, 40, 0, 0]),
        ("0 10 20 60", "conv:1,-1", {}, [96, 96, 0]),
        ("7 7 7", "conv:1,-1", {}, [128, 128]),
        ("# poolconv white=255\n10 100 200", "add:100", {}, [110, 200, 255]),
        ("# poolconv white=255\n0 51 255", "normalize:0,0.5", {}, [0, 51, 255]),
        ("# poolconv white=255\n0 10 20", "calc:x*x", {}, [0, 64, 255]),
        ("# poolconv white=255\n0 10 12", "calc:x*x", {}, [0, 100, 144]),
        ("1 5 9", "threshold:4", {}, [0, 255, 255]),
        ("5 9", "threshold:4", {}, [255, 255]),
    ],
)
def test_results_look_right(text, stages, options, pixels):
    Path("a.dat").write_text(text)
    convert("a.dat", "a.png", stages, **options)
    assert np.asarray(Image.open("a.png")).ravel().tolist() == pixels


def test_overshoot_gets_no_advice():
    [note] = convert(SHAPES, "a.png", "sharpen")
    assert note.startswith("clipped") and "stretch" not in note


def test_what_a_format_without_alpha_loses_is_named():
    assert "transparency was dropped" in convert(SAMPLES / "badge.png", "a.jpg")[0]
    Image.new("RGBA", (4, 4), "red").save("opaque.png")
    assert convert("opaque.png", "a.jpg") == []
    Path("a.dat").write_text("9 nan")
    assert "missing cells are black" in convert("a.dat", "a.jpg")[0]


@pytest.mark.parametrize(("quality", "sampling"), [(94, 2), (95, 0)])
def test_jpeg_keeps_all_colour_from_quality_95(quality, sampling):
    image = Image.open(SHAPES).resize((1501, 1203))
    poolconv.write("a.jpg", np.asarray(image), layout="hwc", white=255, quality=quality)
    image.save("b.jpg", quality=quality, subsampling=sampling)
    assert JpegImagePlugin.get_sampling(Image.open("a.jpg")) == sampling
    assert_same(as_rgba("a.jpg"), as_rgba("b.jpg"))


@pytest.mark.parametrize("extension", ["png", "jpg", "tif", "bmp"])
def test_density_from_exif_turns_with_the_picture(extension):
    exif = Image.Exif()
    exif.update({274: 6, 282: 600.0, 283: 200.0, 296: 2})
    Image.new("RGB", (8, 4)).save("a.jpg", exif=exif)
    convert("a.jpg", f"b.{extension}", "avgpool:2")
    assert Image.open(f"b.{extension}").info["dpi"] == pytest.approx((100, 300), abs=0.02)


def test_no_density_is_made_up_and_a_pixels_shape_is_kept():
    convert(SHAPES, "a.bmp")
    assert Image.open("a.bmp").info.get("dpi", (0, 0)) == (0, 0)
    by_pypng(np.zeros((2, 2), int), 2, greyscale=True, x_pixels_per_unit=1, y_pixels_per_unit=2)
    convert("a.png", "b.jpg")
    assert (Image.open("b.jpg").info["jfif_unit"], Image.open("b.jpg").info["jfif_density"]) == (0, (1, 2))


@pytest.mark.parametrize(
    ("source", "target"), list(itertools.product(["jpg", "tif"], ["png", "jpg", "tif", "webp", "avif"]))
)
def test_text_in_exif_keeps_its_bytes(source, target):
    text = "© Café".encode()
    if source == "tif":
        tifffile.imwrite("a.tif", np.zeros((8, 8), "u1"), extratags=[(33432, "s", 0, text)])
    else:
        exif = Image.Exif()
        exif[33432] = text
        Image.new("L", (8, 8)).save("a.jpg", exif=exif)
    convert(f"a.{source}", f"b.{target}", keep_metadata=True)
    assert Image.open(f"b.{target}").getexif()[33432].encode("latin-1") == text


def in_srgb(path):
    """The first pixel, as a viewer that honours the profile shows it."""
    with Image.open(path) as image:
        profile, srgb = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, profile, srgb, outputMode="RGB").getpixel((0, 0))


def tagged_png(mode, colour, **chunks):
    info = PngImagePlugin.PngInfo()
    for kind, body in chunks.items():
        info.add(kind.encode(), body)
    Image.new(mode, (8, 8), colour).save("a.png", pnginfo=info)


P3_IN_SRGB = (215, 93, 31)  # of Display P3's 200 100 50, by the two primaries' matrices


@pytest.mark.parametrize("extension", ["jpg", "tif", "webp", "avif"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_gamma_becomes_a_profile(extension, mode):
    tagged_png(mode, "#373737", gAMA=struct.pack(">I", 100_000))
    assert convert("a.png", f"b.{extension}", quality=100) == []
    assert in_srgb(f"b.{extension}") == pytest.approx((128, 128, 128), abs=1)  # sRGB's code for 55/255 of the light


@pytest.mark.parametrize("extension", ["jpg", "tif", "webp", "png"])
@pytest.mark.parametrize("source", ["png", "avif", "heic", "tif"])
def test_primaries_become_a_profile(source, extension):
    pixels = np.full((16, 16, 3), (200, 100, 50), "u1")
    tagged_png("RGB", (200, 100, 50), cICP=bytes([12, 13, 0, 1]))
    Path("a.avif").write_bytes(imagecodecs.avif_encode(pixels, 100, primaries=12, transfer=13))
    points = [each for value in (680, 320, 265, 690, 150, 60) for each in (value, 1000)]
    tifffile.imwrite("a.tif", pixels, extratags=[(318, "2I", 2, (3127, 10000, 329, 1000)), (319, "2I", 6, points)])
    if source == "heic":
        tags = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6, "full_range_flag": 1}
        pillow_heif.from_pillow(Image.fromarray(pixels)).save("a.heic", quality=-1, chroma=444, **tags)
    assert convert(f"a.{source}", f"b.{extension}", quality=100) == []
    if (source, extension) == ("tif", "png"):
        assert Image.open("b.png").info["chromaticity"] == (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
        return
    assert in_srgb(f"b.{extension}") == pytest.approx(P3_IN_SRGB, abs=3)


def test_hdr_is_kept_where_it_can_be_and_named_elsewhere():
    tagged_png("RGB", "red", cICP=bytes([9, 16, 0, 1]))
    assert convert("a.png", "b.avif") == [] and b"nclx\0\x09\0\x10" in Path("b.avif").read_bytes()
    assert convert("b.avif", "c.png") == [] and b"cICP\x09\x10\0\1" in Path("c.png").read_bytes()
    assert "colour tags were dropped" in convert("a.png", "b.jpg")[0]


def test_tags_that_say_srgb_need_no_profile_and_no_note():
    tagged_png("RGB", "red", sRGB=b"\1", gAMA=struct.pack(">I", 45455))
    assert convert("a.png", "b.jpg") == convert("a.png", "b.gif") == convert("a.png", "b.png") == []
    assert "icc_profile" not in Image.open("b.jpg").info and Image.open("b.png").info == {"srgb": 1, "gamma": 0.45455}


def press_profile():
    """An ICC profile whose table gives Lab for the 16 mixtures of full inks. The darkest is neutral, since versions of
    Little CMS differ in what they make of a tinted one."""
    mixtures = itertools.product((0, 1), repeat=4)
    labs = [
        (240 - 50 * c - 60 * m - 10 * y - 110 * k, 128 - 50 * c + 50 * m, 128 - 60 * c + 60 * y)
        for c, m, y, k in mixtures
    ]
    matrix = struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    table = (
        b"mft1\0\0\0\0\4\3\2\0"
        + matrix
        + bytes(range(256)) * 4
        + bytes(np.ravel(labs).tolist())
        + bytes(range(256)) * 3
    )
    head = struct.pack(
        ">I4xI4s4s4s12x4s28x3I", 144 + len(table), 0x02100000, b"prtr", b"CMYK", b"Lab ", b"acsp", 63190, 65536, 54061
    )
    return head.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("extension", ["jpg", "tif"])
def test_a_cmyk_profile_is_applied(extension):
    inks = Image.frombytes("CMYK", (9, 7), random_values((7, 9, 4), "uint8").tobytes())
    inks.save(f"a.{extension}", icc_profile=press_profile())
    with Image.open(f"a.{extension}") as image:
        srgb = ImageCms.createProfile("sRGB")
        expected = np.asarray(ImageCms.profileToProfile(image, io.BytesIO(press_profile()), srgb, outputMode="RGB"))
        assert np.abs(np.asarray(image.convert("RGB")) - expected.astype(int)).mean() > 10
    assert np.abs(read_hwc(f"a.{extension}") - expected.astype(int)).max() <= 1
    assert convert(f"a.{extension}", "b.png") == [] and "icc_profile" not in Image.open("b.png").info


def test_premultiplied_heic():
    pixels = np.full((16, 16, 4), (40, 20, 0, 51), "u1")
    pillow_heif.from_bytes("RGBa", (16, 16), pixels.tobytes()).save(
        "a.heic", quality=-1, chroma=444, matrix_coefficients=0
    )
    assert read_hwc("a.heic")[0, 0].tolist() == [200, 100, 0, 51]


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_large_signed_result(dtype):
    values = random_values((300, 300), "uint8")
    poolconv.write("a.tif", values.astype(dtype))
    convert("a.tif", "b.png", "conv:-1,1")
    steps = np.diff(values.astype(float))
    reach = np.abs(steps).max()
    assert_same(np.asarray(Image.open("b.png")), np.rint((steps + reach) * 255 / (2 * reach)))


def test_a_sidecars_no_data_value_is_an_index():
    aux = '<PAMDataset><PAMRasterBand band="1"><NoDataValue>0</NoDataValue></PAMRasterBand></PAMDataset>'
    Path("a.png.aux.xml").write_text(aux)
    by_pypng(np.array([[0, 1]]), 2, palette=[(9, 9, 9, 0), (255, 0, 0, 255)])
    assert read_hwc("a.png").tolist() == [[[9, 9, 9, 0], [255, 0, 0, 255]]]
    by_pypng(np.array([[0, 1]]), 2, palette=[(9, 9, 9), (255, 0, 0)])
    with pytest.raises(DataError, match="--palette indices"):
        poolconv.read("a.png")
    assert_same(poolconv.read("a.png", palette="indices"), [[np.nan, 1]])
