"""Each quick way gives what the plain one does."""

import gzip
import json
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from unittest import mock

import cv2  # noqa: F401  # some quick ways are taken only once it is loaded
import numpy as np
import pytest
import simplejpeg
import tifffile
from helpers import assert_close, assert_same, convert, random_values, read_hwc, run
from PIL import Image, ImageOps
from scipy import ndimage
from skimage import data

import poolconv
from poolconv import DataError
from poolconv.engine import statistics
from poolconv.formats.jpeg import ahead
from poolconv.formats.png.chunks import END, SIGNATURE, chunk
from poolconv.model.blocks import copy_into


def detailed(rows, cols):
    return np.tile(data.astronaut()[:300, :410], (6, 6, 1))[:rows, :cols]


def save_jpeg(picture, orientation=1, mode="RGB"):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(picture).convert(mode).save("a.jpg", quality=92, exif=exif)


def decibels(size):
    """How near `thumbnail` comes to Pillow's Lanczos filter on the whole picture."""
    convert("a.jpg", "a.npy", f"thumbnail:{size}")
    ours = np.load("a.npy")
    whole = np.atleast_3d(ImageOps.exif_transpose(Image.open("a.jpg"))).astype(np.float32)
    planes = [Image.fromarray(plane).resize(ours.shape[:-3:-1], Image.LANCZOS) for plane in np.moveaxis(whole, 2, 0)]
    return 10 * np.log10(255**2 / np.mean((ours - np.array(planes)) ** 2))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size", [70, 140, 230])
def test_a_thumbnail_that_the_decoder_began(orientation, size):
    save_jpeg(detailed(1201, 1609), orientation, "RGB" if orientation % 3 else "L")
    assert 40 < decibels(size) < 80  # any nearer, and the decoder cannot have shrunk it


@pytest.mark.parametrize("size", [74, 148, 235, 290])
def test_a_thumbnail_of_the_hardest_patterns(size):
    rings = 127 + 127 * np.cos((np.mgrid[:1600, :1600] ** 2).sum(0) / 1100)
    for pattern in (rings.astype(np.uint8), np.tile(data.checkerboard(), (8, 8))):
        save_jpeg(pattern, mode="L")
        assert decibels(size) > 40


def test_a_thumbnail_of_a_padded_or_damaged_jpeg():
    save_jpeg(detailed(601, 809))
    whole = Path("a.jpg").read_bytes()
    Path("a.jpg").write_bytes(whole[:-2] + bytes(64) + whole[-2:])
    assert decibels(50) > 40
    Path("a.jpg").write_bytes(whole[: len(whole) // 2] + whole[-2:])
    with pytest.raises(DataError, match="damaged"):
        decibels(50)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_large_picture_is_turned_in_strips(orientation):
    save_jpeg(detailed(500, 900), orientation)
    assert_same(read_hwc("a.jpg"), np.asarray(ImageOps.exif_transpose(Image.open("a.jpg"))))


@pytest.mark.parametrize("shape", [(1, 40, 50), (3, 40, 50), (3, 200, 300)])
def test_eight_bits_round_half_to_even(shape):
    halves = (random_values(shape, "uint16") % 600 / 2 - 20).astype(np.float32)
    np.save("a.npy", halves)
    convert("a.npy", "a.png", white=255)
    assert_same(np.atleast_3d(Image.open("a.png")), np.rint(halves).clip(0, 255).transpose(1, 2, 0))


@pytest.mark.parametrize("side", [20, 300, 900])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_pngs_on_either_side_of_the_banded_decoder(side, mode):
    picture = Image.fromarray(detailed(side, side)).convert(mode)
    picture.save("a.png")
    assert_same(read_hwc("a.png"), np.atleast_3d(picture))


@pytest.mark.parametrize("last", ["threshold:0", "abs", "calc:x*c1+input", "flip scale:3", "as:a scale:2 add:a"])
def test_steps_that_work_in_the_result_give_what_they_do_apart(last):
    values = random_values((2, 300, 400), "float32")
    values[0, 5, 5] = np.nan
    first = poolconv.apply(values, "subtract:3 scale:2")
    expected = poolconv.apply(first, last.replace("input", "given"), operands={"given": values})
    assert_same(poolconv.apply(values, f"subtract:3 scale:2 {last}"), expected)
    assert np.isnan(expected).any() and np.isnan(values).sum() == 1


@pytest.mark.parametrize("percent", [0, 0.5, 30])
@pytest.mark.parametrize("misleading", [False, True])
def test_percentiles_of_a_large_grid(percent, misleading):
    values = random_values((700, 900), "float64")
    values[3, :9] = np.nan
    if misleading:  # every cell that the sample meets is far off
        values.reshape(-1)[:: values.size // statistics._SAMPLE | 1] += 1e4
    low, high = np.nanpercentile(values, (percent, 100 - percent))
    assert_close(poolconv.apply(values, f"contrast:{percent}"), ((values - low) / (high - low)).clip(0, 1), np.ones(1))


@pytest.mark.parametrize(("mode", "orientation"), [("RGB", 1), ("RGB", 6), ("L", 1), ("CMYK", 1)])
def test_a_jpeg_that_is_decoded_during_start_up(mode, orientation):
    save_jpeg(detailed(1201, 1609), orientation, mode)
    whole = Path("a.jpg").read_bytes()
    convert("a.jpg", "expected.npy")
    for content in (whole, whole[:-2] + bytes(64) + whole[-2:]):
        Path("a.jpg").write_bytes(content)
        run("a.jpg", "-fo", "a.npy")
        assert_same(np.load("a.npy"), np.load("expected.npy"))
    Path("a.jpg").write_bytes(whole[: len(whole) // 2] + whole[-2:])
    assert "damaged" in run("a.jpg", "-o", "b.npy", status=1).err


@pytest.mark.parametrize("side", [None, 70, 140, 230, 900])
def test_the_guess_at_what_is_decoded_is_right(side):
    save_jpeg(detailed(1201, 1609), 6)
    words = f"thumbnail:{side}" if side else ""
    convert("a.jpg", "expected.npy", words)
    with mock.patch("simplejpeg.decode_jpeg", wraps=simplejpeg.decode_jpeg) as decoder:
        ahead.begin("a.jpg", side)
        convert("a.jpg", "a.npy", words)
    assert decoder.call_count == 1
    assert_same(np.load("a.npy"), np.load("expected.npy"))


def test_pixels_that_were_decoded_ahead_serve_only_the_same_bytes():
    save_jpeg(detailed(99, 99))
    ahead.begin("a.jpg")
    save_jpeg(255 - detailed(99, 99))
    assert_same(read_hwc("a.jpg"), np.asarray(Image.open("a.jpg")))


def save_large_grid(separator=" ", point=".", faults=()):
    """About 7 MB. `faults` has lines to replace, by number."""
    values = np.random.default_rng(0).integers(-(10**6), 10**6, (7000, 100)) / 1000
    lines = [separator.join(f"{value:.3f}" for value in row).replace(".", point) for row in values.tolist()]
    for number, change in dict(faults).items():
        lines[number - 1] = change(lines[number - 1])
    Path("a.dat").write_text("a title\n" * 2 + "\n".join(lines) + "\n# " + "-" * 900_000)
    return values


@pytest.mark.parametrize(("separator", "point"), [(" ", "."), (",", "."), (";", ",")])
def test_a_large_text_grid_on_several_cores(separator, point):
    values = save_large_grid(
        separator, point, {2222: lambda line: f"{line} # a remark", 3333: lambda line: f"\n{line}"}
    )
    for jobs in (1, 2, 3):
        run("a.dat", "-fo", "a.npy", "-j", jobs)
        assert_same(np.load("a.npy"), values)


@pytest.mark.parametrize("number", [50, 6000])  # the first rows always go to another process
@pytest.mark.parametrize(
    "change", [lambda line: f"{line};1", lambda line: f"x{line}", lambda line: line.replace(",", ".")]
)
def test_a_fault_in_a_large_text_grid_is_found_on_any_core(number, change):
    save_large_grid(";", ",", {number: change})
    alone = run("a.dat", "--stats", "-j", 1, status=1).err
    assert f"line {number + 2}" in alone and run("a.dat", "--stats", "-j", 2, status=1).err == alone


def test_a_large_text_grid_through_pipes_on_several_cores():
    values = np.random.default_rng(0).integers(-999, 999, (9000, 100)) / 8
    values[::997, 3], values[4000:4400] = np.nan, 7
    text = "".join(" ".join(f"{value:g}" for value in row) + "\n" for row in values.tolist())
    for jobs in (1, 3):
        assert run("-j", jobs, stdin=text).out == text
    assert run(stdin=gzip.compress(text.encode(), 1)).out == text


def in_forks(work):
    """The results of a function's body for the items 0 to 39, in a process that has no other threads."""
    script = f"""
import json, os
from poolconv.runtime.forks import Forks
from poolconv.runtime.threads import running
first = os.getpid()
def compute(item):
    in_copy = os.getpid() != first
    {work}
with running(3), Forks(compute, worthwhile=True) as forks:
    print(json.dumps([result for _, result in forks.map((number, bytes(400_000)) for number in range(40))]))
"""
    return json.loads(subprocess.check_output([sys.executable, "-c", script], timeout=60))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_forks_share_the_work_and_keep_its_order_even_if_results_overfill_a_pipe():
    numbers, processes, _ = zip(*in_forks("return item[0], os.getpid(), 'x' * 1_200_000 * (item[0] < 9)"), strict=True)
    assert numbers == tuple(range(40)) and len(set(processes)) > 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("failure", ["1 / 0", "os.kill(os.getpid(), 9)"])
def test_a_fork_that_fails_leaves_its_work_to_the_first_process(failure):
    assert in_forks(f"return {failure} if in_copy and item[0] else item[0]") == list(range(40))


@pytest.mark.parametrize("layout", [{"tile": (32, 48)}, {"rowsperstrip": 30}, {"byteorder": ">"}])
@pytest.mark.parametrize(("compression", "planes"), [("zlib", "contig"), ("lzw", "separate"), ("zstd", "contig")])
@pytest.mark.parametrize(("dtype", "channels"), [("f2", 2), ("f4", 1), ("f4", 3), ("f8", 2)])
def test_floats_with_the_predictor_for_them(dtype, channels, compression, planes, layout):
    values = random_values((70, 100, channels), dtype)
    stored = np.moveaxis(values, 2, 0) if planes == "separate" else values
    options = {"compression": compression, "planarconfig": planes if channels > 1 else None, "metadata": None}
    tifffile.imwrite("a.tif", stored.squeeze(), photometric="minisblack", predictor=3, **options, **layout)
    assert_same(read_hwc("a.tif"), values)


@pytest.mark.parametrize("layout", ["hwc", "chw"])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16"])
@pytest.mark.parametrize(
    "word", ["gaussian:12", "gaussian:6x1:border=zero", "dog:6", "laplacian:6", "resize:scale=0.1", "resize:scale=1.1"]
)
def test_small_whole_numbers_that_products_widen_piece_by_piece(word, dtype, layout):
    values = random_values((3, 130, 4400) if layout == "chw" else (130, 4400, 3), dtype)
    result = poolconv.apply(values, word, layout=layout)
    assert result.dtype == np.float32
    assert_close(result, poolconv.apply(values.astype(float), word, layout=layout), values)
    if word == "gaussian:12":
        axes = (1, 2) if layout == "chw" else (0, 1)
        assert_close(result, ndimage.gaussian_filter(values.astype(float), 12, axes=axes), values)


def test_a_long_blur_of_small_whole_numbers_with_alpha():
    values = random_values((200, 1400, 4), "uint8")
    cover = ndimage.gaussian_filter(values[..., 3:].astype(float), 6, axes=(0, 1))
    colours = ndimage.gaussian_filter(values[..., :3] * values[..., 3:].astype(float), 6, axes=(0, 1)) / cover
    result = poolconv.apply(values, "gaussian:6", layout="hwc", alpha="last", white=255)
    assert_close(result, np.dstack([colours, cover]), values)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", ">u2", "float32", "float64"])
@pytest.mark.parametrize("shape", [(300, 501), (300, 512), (20_000, 1), (20_000, 5)])
def test_cells_with_gaps_are_copied_as_numpy_copies_them(shape, dtype):
    values = (random_values((*shape, 1), "uint16") % 301).astype(dtype)
    for step in (2, 3, 4, 8, -2):
        block = values[::-1, ::step]
        assert_same(copy_into(np.empty(block.shape, dtype), block), block)


def test_a_small_png_with_pixels_to_spare_is_left_to_libpng():
    def save(stream):
        header = struct.pack(">IIBB3x", 2, 1, 8, 0)
        Path("a.png").write_bytes(SIGNATURE + chunk(b"IHDR", header) + chunk(b"IDAT", stream) + END)

    for spare in (0, 3, 1000):
        save(zlib.compress(b"\1\5\2" + bytes(spare)))
        assert poolconv.read("a.png").tolist() == [[5, 7]]
    for stream in (zlib.compress(b"\1\5"), b"\x78\x01\xff\xff"):
        save(stream)
        with pytest.raises(DataError, match="damaged"):
            poolconv.read("a.png")


def test_the_decoder_sets_out_before_numpy_is_whole():
    save_jpeg(detailed(1201, 1609))
    script = """
import sys
from poolconv.cli import head_start
head_start.begin_decoding("a.jpg")
from poolconv.formats.jpeg.ahead import _guesses
_guesses[0].join()
print(_guesses[0].pixels.shape, *[name for name in sys.modules if name in ("simplejpeg", "numpy.lib")])
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed == "(1201, 1609, 3) simplejpeg numpy.lib\n"


@pytest.mark.parametrize(("channels", "options"), [(1, {}), (3, {}), (4, {"alpha": "last"})])
@pytest.mark.parametrize("layout", ["chw", "hwc"])
def test_a_curve_from_a_table_has_the_bits_of_the_formula(channels, options, layout):
    values = random_values((2100, 2001, channels) if layout == "hwc" else (channels, 2100, 2001), "uint8")
    corner = np.s_[:40, :40] if layout == "hwc" else np.s_[:, :40, :40]
    curve = poolconv.Pipeline("gamma:0.8", white=255, layout=layout, **options)
    assert_same(curve(values)[corner], curve(values[corner]))
