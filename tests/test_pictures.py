"""Pictures in and out, against second decoders."""

import io
import re
import struct
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import png
import pytest
import tifffile
from helpers import CORPUS, SAMPLES, assert_same, convert, random_values, read_hwc
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, ImageSequence

import poolconv
from poolconv import DataError

SHAPES = SAMPLES / "shapes.png"


def corpus(pattern):
    return pytest.mark.parametrize("path", sorted(CORPUS.glob(pattern)), ids=lambda path: path.name)


def pillow(path):
    with Image.open(path) as image:
        return np.atleast_3d(np.asarray(image))


def pypng(path):
    width, height, rows, info = png.Reader(bytes=Path(path).read_bytes()).read()
    values = np.array([list(row) for row in rows]).reshape(height, width, -1)
    if info.get("palette") and values.shape[2] == 1:
        return np.array(info["palette"])[values[..., 0]]
    top = 2 ** info["bitdepth"] - 1
    if "transparent" in info:
        values = np.dstack([values, top * (values != info["transparent"]).any(axis=2)])
    return values * max(255 // top, 1)


@corpus("pngsuite/*.png")
def test_pngsuite(path, capfd):
    with Image.open(path) as image:
        assert image.getexif().get(274, 1) == 1
    assert_same(read_hwc(path), pypng(path))
    assert capfd.readouterr() == ("", "")


@corpus("exif/*.jpg")
def test_orientations_of_photographs(path):
    with Image.open(path) as image:
        assert_same(read_hwc(path), np.asarray(ImageOps.exif_transpose(image)))


@corpus("formats/*")
def test_other_formats(path):
    if path.name == "multipage.tiff":
        assert [read_hwc(path, frame=number).shape[0] for number in (1, 2, 3)] == [10, 10, 20]
        return
    if "depth" in path.name:
        header = re.match(rb"P(.)\s(\d+)\s(\d+)\s(\d+)\s", data := path.read_bytes())
        expected = np.frombuffer(data[header.end() :], "u1" if int(header[4]) < 256 else ">u2").reshape(532, 510, -1)
        assert poolconv.read(path).white == int(header[4])
    elif re.search("16.*tif|32b", path.name):
        expected = np.atleast_3d(tifffile.imread(path))
        expected = expected.transpose(1, 2, 0) if "planar" in path.name else expected
    else:
        with Image.open(path) as image:
            mode = {"1": "L", "CMYK": "RGB", "P": "RGBA" if image.has_transparency_data else "RGB"}.get(
                image.mode, image.mode
            )
            frames = [image] if image.format == "MPO" else ImageSequence.Iterator(image)
            expected = np.array([np.atleast_3d(np.asarray(frame.convert(mode))) for frame in frames])
        expected = expected[0] if len(expected) == 1 else expected
    assert_same(read_hwc(path), expected)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("extension", ["png", "tif", "webp", "avif"])
def test_orientation(orientation, extension):
    image = Image.fromarray(random_values((6, 9, 3), "uint8"))
    image.getexif()[274] = orientation
    image.save(f"a.{extension}", exif=image.getexif().tobytes(), lossless=True)
    source = Image.open("a.avif") if extension == "avif" else image
    assert_same(read_hwc(f"a.{extension}"), np.asarray(ImageOps.exif_transpose(source)))


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("shape", [(8, 10), (8, 10, 3), (8, 10, 4)])
def test_deep_avif(bits, shape):
    values = random_values(shape, "uint16") >> 16 - bits
    Path("a.avif").write_bytes(imagecodecs.avif_encode(values, 100, bitspersample=bits))
    assert_same(read_hwc("a.avif"), np.atleast_3d(values))
    assert poolconv.read("a.avif").white == 2**bits - 1


def test_twelve_bit_jpeg():
    values = np.full((16, 16), 3000, np.uint16)
    Path("a.jpg").write_bytes(imagecodecs.jpeg8_encode(values, 100, bitspersample=12))
    assert_same(poolconv.read("a.jpg"), values)


def test_heic(monkeypatch):
    pillow_heif.from_pillow(Image.open(SHAPES)).save("a.heic", quality=-1, chroma=444)
    assert np.abs(read_hwc("a.heic") - pillow(SHAPES).astype(int)).max() <= 2
    Path("cut.heic").write_bytes(Path("a.heic").read_bytes()[:-200])
    with pytest.raises(DataError):
        poolconv.read("cut.heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(DataError, match=r"poolconv\[heic\]"):
        poolconv.read("a.heic")


@pytest.mark.parametrize("extension", ["png", "jpg", "tif", "webp", "avif", "gif", "bmp", "ppm", "pbm", "pfm", "npy"])
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.99])
def test_a_cut_file_is_an_error(extension, kept, capfd):
    convert(SHAPES, f"a.{extension}", "gray" if extension == "pbm" else "")
    data = Path(f"a.{extension}").read_bytes()
    Path("cut").write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(DataError, match=r"^cut: "):
        poolconv.read("cut")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("extension", ["gif", "tif", "webp", "png"])
def test_an_animation_cut_anywhere_is_an_error_or_whole(extension):
    values = random_values((3, 4, 5, 3), "uint8")
    first, *rest = map(Image.fromarray, values)
    first.save(f"a.{extension}", save_all=True, append_images=rest, lossless=True)
    data = Path(f"a.{extension}").read_bytes()
    assert_same(read_hwc(f"a.{extension}"), values)
    for length in range(8, len(data), 3):
        Path("cut").write_bytes(data[:length])
        try:
            back = read_hwc("cut")
        except DataError:
            continue
        assert_same(back, values)


def test_a_jpeg_with_a_piece_missing_is_an_error():
    convert(SHAPES, "a.jpg")
    data = Path("a.jpg").read_bytes()
    Path("a.jpg").write_bytes(data[:3000] + data[5000:])
    with pytest.raises(DataError, match="damaged"):
        poolconv.read("a.jpg")


@pytest.mark.filterwarnings("ignore:.*the JPEG decoder found")
@pytest.mark.parametrize("extension", ["png", "jpg", "tif", "webp", "avif", "gif", "bmp", "ppm", "npy"])
def test_damage_gives_a_result_or_our_error(extension):
    convert(SHAPES, f"a.{extension}", "resize:width=12")
    data, random = Path(f"a.{extension}").read_bytes(), np.random.default_rng(0)
    refused = 0
    for _ in range(250):
        damaged = bytearray(data)
        for place in random.integers(0, min(len(data), 300), 2):
            damaged[place] = random.integers(256)
        Path("damaged").write_bytes(damaged)
        try:
            poolconv.read("damaged", max_cells=10**6)
        except DataError:
            refused += 1
    assert refused


@given(
    st.integers(1, 4),
    st.sampled_from(["uint8", "uint16"]),
    st.integers(1, 9),
    st.integers(1, 9),
    st.sampled_from([None, 0, 9]),
)
def test_png_reads_back(channels, dtype, rows, cols, compression):
    values = random_values((rows, cols, channels), dtype)
    alpha = "last" if channels in (2, 4) else None
    poolconv.write(
        "a.png", values, layout="hwc", overwrite=True, white=np.iinfo(dtype).max, alpha=alpha, compression=compression
    )
    assert_same(pypng("a.png"), values)


@pytest.mark.parametrize("levels", [3, 256])
def test_png_of_many_strips(levels):
    values = (random_values((1500, 800, 3), "uint16") % levels).astype(np.uint8)
    poolconv.write("a.png", values, layout="hwc")
    assert_same(pillow("a.png"), values)
    stream = b"".join(body for kind, body in png.Reader(bytes=Path("a.png").read_bytes()).chunks() if kind == b"IDAT")
    assert len(zlib.decompress(stream)) == values.size + len(values)


@pytest.mark.parametrize("kind", range(6))
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_large_pngs_under_each_row_filter(kind, dtype):
    values = (np.asarray(Image.open(SHAPES).resize((1500, 1400))) + random_values((1400, 1500, 3), dtype) % 3).astype(
        dtype
    )
    data = imagecodecs.png_encode(values, 1, filter=8 << kind if kind < 5 else 0xF8)
    Path("a.png").write_bytes(data)
    assert_same(read_hwc("a.png"), values)
    Path("a.png").write_bytes(data[: len(data) // 2] + bytes(9) + data[len(data) // 2 + 9 :])
    with pytest.raises(DataError, match="damaged"):
        poolconv.read("a.png")


@corpus("photos/*.jpg")
@pytest.mark.parametrize(
    "stages", ["crop:height=700:top=900:width=2000", "avgpool:4", "gray gaussian:1.5 sobel maxpool:2"]
)
def test_png_size_is_near_pillows(path, stages):
    convert(path, "a.png", stages)
    Image.open("a.png").save("b.png")
    assert Path("a.png").stat().st_size <= 1.15 * Path("b.png").stat().st_size


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg_in_strips_has_the_pixels_of_one_pass(mode):
    image = Image.open(SHAPES).convert(mode).resize((3001, 2803))
    poolconv.write("a.jpg", np.asarray(image), layout="hwc", white=255)
    image.save("b.jpg", quality=90)
    assert_same(pillow("a.jpg"), pillow("b.jpg"))


@pytest.mark.parametrize(
    ("name", "options"), [("a.bmp", {}), ("a.ppm", {}), ("a.webp", {"quality": 100}), ("a.tif", {"compression": 6})]
)
def test_other_lossless_formats(name, options):
    convert(SHAPES, name, **options)
    assert_same(pillow(name), pillow(SHAPES))


def test_pnm_keeps_its_maxval_and_pfm_its_floats():
    Path("a.pgm").write_bytes(b"P2 # note\n2 1\n1023\n0 1000\n")
    convert("a.pgm", "b.pgm", "invert")
    assert Path("b.pgm").read_bytes() == b"P5\n2 1\n1023\n" + struct.pack(">HH", 1023, 23)
    assert convert("a.pgm", "b.png") == ["scaled 0..1023 to 0..65535"]
    values = random_values((3, 4), "float32")
    poolconv.write("a.pfm", values)
    assert_same(pillow("a.pfm")[..., 0], values)


@pytest.mark.parametrize(
    ("text", "options", "pixels", "note"),
    [
        ("0 7 255", {}, [0, 7, 255], None),
        ("0 0.25 1", {}, [0, 64, 255], "stretched 0..1 to 0..255"),
        ("-5 0 250", {}, [0, 5, 255], "stretched -5..250"),
        ("0.5 1.5 2.5 300", {"range": "clip"}, [0, 2, 2, 255], "clipped 1 value"),
        ("10 15 20", {"range": "10,20"}, [0, 128, 255], None),
        ("0 7 1000", {"depth": "16"}, [0, 7, 1000], None),
        ("# poolconv white=255\n-0.001 255.001", {}, [0, 255], None),
        (
            "# poolconv white=255\n-20 100 400",
            {},
            [0, 100, 255],
            "clipped 2 values outside 0..255 (down to -20 and up to 400)",
        ),
        ("# poolconv white=255\n10 20", {"range": "stretch"}, [0, 255], "stretched 10..20"),
        ("# poolconv white=65535\n257 65535", {}, [257, 65535], None),
        ("# poolconv white=65535\n257 65535", {"depth": "8"}, [1, 255], None),
    ],
)
def test_levels(text, options, pixels, note):
    Path("a.dat").write_text(text)
    notes = convert("a.dat", "a.png", **options)
    assert pypng("a.png").ravel().tolist() == pixels
    assert len(notes) == bool(note) and all(note in each for each in notes)


def test_missing_cells_and_alpha_in_pictures():
    Path("a.dat").write_text("9 nan\n")
    convert("a.dat", "a.png")
    convert("a.dat", "a.bmp")
    assert pypng("a.png").tolist() == [[[9, 255], [0, 0]]] and pillow("a.bmp").tolist() == [[[9], [0]]]
    convert(SAMPLES / "badge.png", "b.bmp")
    assert pillow("b.bmp")[0, 0].tolist() == [255, 255, 255] and pillow("b.bmp")[48, 20].tolist() == [235, 110, 30]
    convert(SAMPLES / "badge.png", "b.gif")
    assert_same(read_hwc("b.gif")[..., 3] > 0, pillow(SAMPLES / "badge.png")[..., 3] >= 128)


def test_a_fourth_channel_of_data_is_not_alpha():
    with pytest.raises(DataError, match="4 channels"):
        poolconv.write("a.png", np.zeros((4, 5, 5)))


@pytest.mark.parametrize("extension", ["gif", "webp", "avif"])
def test_animations_keep_their_frames_and_timing(extension):
    first, *rest = (Image.new("RGB", (16, 16), (level, 0, 0)) for level in (0, 100, 200))
    first.save("a.gif", save_all=True, append_images=rest, duration=[20, 50, 90], loop=0)
    convert("a.gif", f"b.{extension}", "maxpool:2")
    with Image.open(f"b.{extension}") as image:
        frames = [
            (frame.convert("RGB").getpixel((3, 3))[0], frame.info["duration"])
            for frame in ImageSequence.Iterator(image)
        ]
    np.testing.assert_allclose(frames, [(0, 20), (100, 50), (200, 90)], atol=3)
    with pytest.raises(DataError, match="--frame N"):
        convert("a.gif", "b.png")
    convert("a.gif", "b.png", frame=2)
    assert pillow("b.png")[0, 0, 0] == 100


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "avif", "tif"])
def test_metadata(extension):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif.update(
        {271: "Maker", 274: 6, 700: b"SECRET", 0x8825: {27: b"SECRET"}, 0x8769: {0x927C: b"SECRET", 0x8827: 200}}
    )
    Image.open(SHAPES).save("a.jpg", icc_profile=profile, exif=exif)
    name = f"b.{extension}"
    for stages, keep in (("box", False), ("box", True), ("gray", False)):
        convert("a.jpg", name, stages, keep_metadata=keep)
        data = Path(name).read_bytes()
        image = Image.open(io.BytesIO(data))
        assert image.info.get("icc_profile") == (profile if stages == "box" else None)
        assert image.getexif().get(271) == ("Maker" if keep else None)
        assert image.getexif().get(274, 1) == 1 and 0x8825 not in image.getexif() and b"SECRET" not in data


@pytest.mark.parametrize("source", ["shapes.png", "badge.png", "spots16.png"])
@pytest.mark.parametrize("between", ["dat", "json"])
@pytest.mark.parametrize("extension", ["png", "tif"])
@pytest.mark.parametrize(
    ("first", "second"), [("sobel:x", "abs invert"), ("avgpool:2", "maxpool:2"), ("gray gaussian", "gamma:0.5")]
)
def test_pipes_compose(source, between, extension, first, second):
    convert(SAMPLES / source, f"whole.{extension}", f"{first} {second}")
    convert(SAMPLES / source, f"half.{between}", first)
    convert(f"half.{between}", f"piped.{extension}", second)
    whole, piped = read_hwc(f"whole.{extension}"), read_hwc(f"piped.{extension}")
    assert whole.shape == piped.shape
    # Text computes in float64 and pictures in float32, so a value on a half can round the other way.
    assert np.abs(whole.astype(float) - piped).max() <= 1 and np.isclose(whole, piped, atol=0.05).mean() > 0.999


@pytest.mark.parametrize("extension", ["avif", "webp", "bmp", "gif"])
def test_pillows_own_pixel_limit_neither_applies_nor_changes(extension, monkeypatch):
    Image.fromarray(random_values((300, 400, 3), "uint8")).save(f"a.{extension}")
    with Image.open(f"a.{extension}") as image:
        expected = np.asarray(image.convert("RGB"))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert_same(read_hwc(f"a.{extension}"), expected)
    assert Image.MAX_IMAGE_PIXELS == 1000
