"""Damage that a decoder notices is reported, and what is harmless still opens."""

import io
import re
import struct
from pathlib import Path

import numpy as np
import png
import pytest
import simplejpeg
import tifffile
from helpers import assert_same, convert, random_values, read_hwc
from PIL import Image

import poolconv
from poolconv import DataError

PICTURE = Image.fromarray(random_values((12, 16, 3), "uint8")).resize((96, 64))


def jpeg(**options):
    file = io.BytesIO()
    PICTURE.save(file, "JPEG", **options)
    return file.getvalue()


def stray_bytes(data):
    return data.replace(b"\xff\xdb", b"\1\2\3\xff\xdb", 1)


def future_version(data):
    return data.replace(b"JFIF\0\1", b"JFIF\0\2", 1)


def zeroed_scan_fields(data):
    return data.replace(b"\x03\x11\0\x3f\0", b"\x03\x11\0\0\0", 1)


def zeros_before_the_end(data):
    return data[:-2] + bytes(40) + data[-2:]


def zeros_before_restarts(data):
    return re.sub(rb"(\xff[\xd0-\xd7])", bytes(12) + rb"\1", data)


HARMLESS = [stray_bytes, future_version, zeroed_scan_fields, zeros_before_the_end, zeros_before_restarts]


@pytest.mark.parametrize("oddity", HARMLESS)
def test_what_is_harmless_opens_and_hides_no_damage(oddity):
    clean = jpeg(restart_marker_rows=1)
    with pytest.raises(ValueError, match=r"Corrupt|Warning|Invalid"):
        simplejpeg.decode_jpeg(oddity(clean))
    Path("a.jpg").write_bytes(oddity(clean))
    assert convert("a.jpg", "b.png") == []
    assert_same(read_hwc("b.png"), np.asarray(Image.open(io.BytesIO(clean))))
    Path("a.jpg").write_bytes(oddity(clean[:-200] + clean[-2:]))
    with pytest.raises(DataError, match="damaged"):
        poolconv.read("a.jpg")


def flips_that_libjpeg_notices(data, start, stop):
    for place in range(start, stop, 7):
        damaged = bytearray(data)
        damaged[place] ^= 0x10
        try:
            simplejpeg.decode_jpeg(bytes(damaged))
        except ValueError as error:
            yield bytes(damaged), str(error)


@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}, {"progressive": True}])
def test_no_flipped_bit_that_libjpeg_notices_goes_unreported(options):
    data, extraneous = jpeg(**options), 0
    for damaged, warning in flips_that_libjpeg_notices(data, data.rindex(b"\xff\xda", 0, 900) + 14, len(data) - 2):
        extraneous += "extraneous" in warning
        Path("a.jpg").write_bytes(damaged)
        try:
            notes = convert("a.jpg", "b.bmp")
        except DataError:
            continue
        assert notes and re.search("0xd9|progression", warning), warning
    assert extraneous


def test_bytes_that_may_be_padding_are_opened_with_a_note():
    clean = jpeg()
    Path("a.jpg").write_bytes(clean[:-2] + bytes(range(1, 60)) + clean[-2:])
    [note] = convert("a.jpg", "b.png")
    assert "extraneous bytes" in note
    assert_same(read_hwc("b.png"), np.asarray(Image.open(io.BytesIO(clean))))


@pytest.mark.parametrize("mode", ["L", "RGB", "YCbCr"])
def test_a_damaged_jpeg_inside_a_tiff(mode):
    PICTURE.convert(mode).save("a.tif", compression="jpeg")
    assert np.abs(read_hwc("a.tif").squeeze() - np.asarray(Image.open("a.tif")).astype(int)).max() <= 1
    page, data = tifffile.TiffFile("a.tif").pages[0], bytearray(Path("a.tif").read_bytes())
    middle = page.dataoffsets[0] + page.databytecounts[0] // 2
    data[middle : middle + 2] = b"\xff\xd9"
    Path("a.tif").write_bytes(data)
    with pytest.raises(DataError, match="damaged"):
        poolconv.read("a.tif")


@pytest.mark.parametrize("kind", [b"IHDR", b"gAMA", b"pHYs", b"PLTE", b"tRNS", b"IDAT", b"tEXt"])
def test_a_wrong_checksum_matters_on_the_chunks_that_are_used(kind):
    file = io.BytesIO()
    png.Writer(1, 1, palette=[(1, 2, 3, 4)], gamma=1, x_pixels_per_unit=1, y_pixels_per_unit=2).write(file, [[0]])
    *chunks, end = png.Reader(bytes=file.getvalue()).chunks()
    file = io.BytesIO()
    png.write_chunks(file, [*chunks, (b"tEXt", b"Title\0x"), end])
    data = bytearray(file.getvalue())
    start = data.index(kind)
    data[start + 4 + struct.unpack_from(">I", data, start - 4)[0]] ^= 1
    Path("a.png").write_bytes(data)
    if kind == b"tEXt":
        assert read_hwc("a.png").tolist() == [[[1, 2, 3, 4]]]
        return
    with pytest.raises(DataError, match=f"{kind.decode()} chunk has a wrong checksum"):
        poolconv.read("a.png")
